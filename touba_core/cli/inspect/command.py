"""`touba inspect`."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import click

from touba_core.cli.console import Refusal, indented, write_output
from touba_core.cli.inspect import artifacts as kinds
from touba_core.cli.inspect.artifacts import Artifact, read_artifact
from touba_core.cli.inspect.comparison import findings
from touba_core.cli.inspect.text import report_text
from touba_core.cli.out_files import check_writable, write_file
from touba_core.project.disk import real_path
from touba_core.runner.errors import InputError
from touba_core.runtime.values import Object

_PATH = click.Path(path_type=Path, readable=False)
_FLAGS = {
    "source": ((kinds.SOURCE,), "A .tb file."),
    "air": ((kinds.AIR,), "An AIR file."),
    "trace": ((kinds.TRACE, kinds.RESULT), "A trace or a run result."),
    "manifest": ((kinds.MANIFEST,), "A manifest."),
    "resource_bindings": ((kinds.RESOURCES,), "Resource bindings."),
    "run_plan": ((kinds.PLAN,), "A run plan."),
}


def _with_kind_flags(command: Callable[..., None]) -> Callable[..., None]:
    for name, (_, help) in reversed(_FLAGS.items()):
        flag = f"--{name.replace('_', '-')}"
        command = click.option(flag, multiple=True, type=_PATH, metavar="FILE", help=help)(command)
    return command


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=_PATH)
@_with_kind_flags
@click.option("--json", "as_json", is_flag=True, help="Report in JSON.")
@click.option("--report-out", type=_PATH, metavar="FILE", help="Also write the report to this file.")
def inspect(
    files: tuple[Path, ...], as_json: bool, report_out: Path | None, **flagged: tuple[Path, ...]
) -> None:
    """Report what files hold, and why a run failed.

    Reads source, AIR, traces, run results, manifests, resource bindings, run plans and scenarios, and opens
    no other file. Exits 1 if one has problems, and 2 if one cannot be read as any of these.
    """
    given: list[tuple[Path, tuple[str, ...]]] = [(path, ()) for path in files]
    given += ((path, expected) for name, (expected, _) in _FLAGS.items() for path in flagged[name])
    if not given:
        raise click.UsageError("Name a file to inspect.")
    if report_out and real_path(report_out) in (real_path(path) for path, _ in given):
        raise Refusal(f"--report-out would overwrite {report_out}, which is being inspected.")
    try:
        if report_out:
            check_writable(report_out, "--report-out")
        found = [read_artifact(path, expected) for path, expected in given]
    except InputError as error:
        raise Refusal(str(error)) from error
    text = (indented if as_json else report_text)(_report(found))
    if report_out:
        try:
            write_file(report_out, text)
        except OSError as error:
            raise Refusal(f"{report_out} cannot be written: {error.strerror}.") from error
    write_output(text)
    raise SystemExit(1 if any(artifact.facts.get("problems") for artifact in found) else 0)


def _report(found: list[Artifact]) -> Object:
    return {
        "inspect_version": "touba-inspect-v1",
        "inputs": [str(artifact.path) for artifact in found],
        "artifact": found[0].kind if len(found) == 1 else "multi_artifacts",
        "artifacts": [{"kind": one.kind, "path": str(one.path), "facts": one.facts} for one in found],
        "comparison": findings(found),
    }
