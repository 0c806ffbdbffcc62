"""The command, its flags and its exit code."""

from __future__ import annotations

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import click

from touba_core.authority.json_report import assumptions, entry_json
from touba_core.cli.authority import text
from touba_core.cli.authority.comparing import Compared, compare
from touba_core.cli.authority.programs import Examined, examine
from touba_core.cli.console import Refusal, one_line, write_output
from touba_core.cli.inputs import with_snapshot
from touba_core.cli.run.flags import LIMIT_FLAGS, option_of, options_from
from touba_core.ide.authority.wording import unaffordable
from touba_core.project.git import GitError
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.runner.errors import InputError
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.options import Options

_LIMITS = [option_of(flag) for flag in LIMIT_FLAGS]


@click.command("authority")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="PATH...")
@click.option(
    "--manifest",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Count its approvals and limits. With --against, it is the project's by default.",
)
@click.option("--json", "as_json", is_flag=True, help="Print {assumes, entries}.")
@click.option("--against", metavar="GIT_REF", help="Print as Markdown what has changed since this ref.")
@with_snapshot
def authority(
    snapshot: Snapshot,
    paths: tuple[Path, ...],
    manifest: Path | None,
    as_json: bool,
    against: str | None,
    **limits: Any,
) -> None:
    """Show what each entry can reach, under which approval, and at what worst cost.

    Each PATH is a source or a folder of them. The limit flags are those of `run`.

    The exit code is 1 if a program has errors, or if authority has widened since --against.
    """
    # Nearly all that is made lives to the end, and searching it for garbage would take a quarter of the time.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    with _refusals():
        flags = {
            one.opts[0]: limits[one.name] for one in _LIMITS if one.name and limits[one.name] is not None
        }
        options = Options(**options_from(flags, {}))
        programs = examine(snapshot, paths, manifest, options, finds_manifest=against is not None)
        compared = None if against is None else compare(snapshot, paths, programs, against, options)
    _warn(snapshot, programs)
    if as_json:
        write_output(_json(programs, options, compared))
    elif compared:
        write_output(compared.markdown())
    else:
        text.show(programs)
    raise SystemExit(1 if compared and compared.has_widened else 0)


authority.params += _LIMITS


@contextmanager
def _refusals() -> Iterator[None]:
    try:
        yield
    except (AdmissionError, GitError, InputError, UnreadableError) as error:
        raise Refusal(str(error)) from error


def _warn(snapshot: Snapshot, programs: list[Examined]) -> None:
    warnings = [
        warning
        for one in programs
        for shortfall in one.analysis.shortfalls
        if shortfall.ref in one.entries and (warning := unaffordable(shortfall).warning(one.program))
    ]
    if warnings:
        # Imported here because most programs should not pay for loading rich.
        from touba_core.cli import diagnostics

        diagnostics.show(snapshot, warnings)


def _entries(programs: list[Examined]) -> list[dict[str, Any]]:
    """One that several programs import is told once, with the worst that any of their budgets allows."""
    found: dict[tuple[str, Path], dict[str, Any]] = {}
    for one in programs:
        for ref, path in one.entries.items():
            entry = entry_json(one.analysis, ref)
            worst = found.setdefault((ref, path), entry)["worst_case"]
            for name, most in entry["worst_case"].items():
                worst[name] = None if None in (most, worst[name]) else max(most, worst[name])
    return list(found.values())


def _json(programs: list[Examined], options: Options, compared: Compared | None) -> str:
    entries = _entries(programs)
    return (
        one_line(
            {"assumes": assumptions(options), "entries": entries, **(compared.plain() if compared else {})}
        )
        + "\n"
    )
