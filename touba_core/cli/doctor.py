"""`touba doctor`, which says what a run of the project would lack, and how to supply it."""

from __future__ import annotations

import platform
from collections.abc import Iterator
from pathlib import Path

import click

from touba_core import __version__
from touba_core.cli.console import indented, write_output
from touba_core.cli.reference import hidden_reference
from touba_core.cli.workflow import WorkflowCommand, absolute, json_option, print_lines, root_option
from touba_core.project.disk import real_path
from touba_core.project.host_files import DEFAULT_PROFILE, project_around
from touba_core.project.workspace import Workspace
from touba_core.runner.doctor import Check, diagnose
from touba_core.runner.errors import InputError


@click.command(cls=WorkflowCommand)
@root_option
@click.option("--entry", metavar="REF", help="Check a run of this entry, by its ref or its name.")
@click.option("--profile", default=DEFAULT_PROFILE, metavar="NAME", help="The run profile. By default, dev.")
@json_option
def doctor(root: Path | None, entry: str | None, profile: str, as_json: bool) -> None:
    """Check what a run of the project will need.

    It starts no handler. Like a run, it loads the provider and the approval host, and asks a model's server
    whether it accepts the key and the name. Exits 1 if a check fails.
    """
    if root and not root.is_dir():
        raise InputError(f"{root} is not a folder.")
    snapshot = Workspace().snapshot
    root = project_around(snapshot, real_path(absolute(root or Path())))
    installed = f"touba-lsp {__version__}, on Python {platform.python_version()}"
    if other := hidden_reference():
        installed += f".{other}"
    checks = [Check("installation", "ok", installed), *diagnose(snapshot, root, profile, entry)]
    failures = sum(check.status == "failed" for check in checks)
    if as_json:
        results = [check._asdict() for check in checks]
        write_output(indented({"ok": not failures, "root": str(root), "checks": results}))
    else:
        print_lines(*_table(checks))
        if failures:
            print_lines("", f"{failures} {'check' if failures == 1 else 'checks'} failed.")
    raise SystemExit(1 if failures else 0)


def _table(checks: list[Check]) -> Iterator[str]:
    width = max(len(check.name) for check in checks)
    for check in checks:
        status = "FAILED" if check.status == "failed" else check.status
        label = f"{status:7}  {check.name:{width}}  "
        yield label + check.message
        if check.remedy:
            yield " " * len(label) + check.remedy
