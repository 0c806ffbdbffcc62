"""`touba check` and `touba compile`, with their JSON reports."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import click

from touba_core.base.codes import is_error
from touba_core.base.diagnostic import counted
from touba_core.cli.annotations import (
    Annotation,
    Location,
    OutputFormat,
    annotations_of,
    with_output_format,
    write_annotations,
)
from touba_core.cli.console import Refusal, command_line, near_path, say, write_output
from touba_core.cli.inputs import sources_at, with_lookup, with_snapshot
from touba_core.cli.process import building_until_exit
from touba_core.ide.project_check import CheckResult, Selection, check_selection, fix_selection
from touba_core.project.atomic_writes import replace_file
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.disk import MAX_FOLDERS, real_path
from touba_core.project.host_files import project_around
from touba_core.project.layout import LookupOptions
from touba_core.project.program import Report, in_file_order
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.project.workspace import Workspace
from touba_core.runner.errors import InputError
from touba_core.runner.programs import readable_program, warnings_of


class _Note(NamedTuple):
    """Something to tell about a whole file or folder, which is not a diagnostic."""

    code: str
    path: Path
    text: str


@click.command()
@click.argument("paths", metavar="[PATH]...", nargs=-1, type=click.Path(path_type=Path))
@click.option("--fix", is_flag=True, help="First apply the safe fixes, and update generated code.")
@click.option(
    "--deny-warnings", is_flag=True, help="Also exit with 1 on a missing binding or any other warning."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON report on standard output.")
@with_output_format
@with_lookup
def check(
    lookup: LookupOptions,
    paths: tuple[Path, ...],
    fix: bool,
    deny_warnings: bool,
    as_json: bool,
    output_format: OutputFormat | None,
) -> None:
    """Report errors and warnings.

    Each PATH is a file or a folder; the default is the project around the working directory. Each .tb file is
    checked as the entry of its own program. Manifests, secrets profiles, project files, scenarios, rules,
    settings and generated code are checked against the sources, as in an editor.

    Exits 0 if all are accepted, 1 on errors, and 2 if a file cannot be read or written.
    """
    workspace = Workspace(lookup)
    # Trees and facts have no cycles, and the more there are, the longer the collector takes to find none.
    click.get_current_context().with_resource(building_until_exit(workspace))
    selection = _selection(workspace.snapshot, paths)
    fixes = fix_selection(workspace, selection) if fix else None
    if fixes:
        applied = (_Note("Fixed", path, _summary(titles)) for path, titles in fixes.applied.items())
        _tell([*applied, *(_Note("NotFixed", *pair) for pair in fixes.withheld.items())], output_format)
    result = check_selection(workspace.snapshot, selection, warns_of_refused_files=not as_json)
    _refuse_empty_folders(selection, result)
    partly = f"It has over {MAX_FOLDERS:,} folders, so JSON files in the deepest ones were not checked."
    _tell([_Note("NotChecked", folder, partly) for folder in result.partly_searched], output_format)

    snapshot, reports = result.snapshot, [*result.errors, *result.warnings]
    is_denied = deny_warnings and bool(result.warnings or result.partly_searched)
    if not (as_json or output_format):
        if reports:
            # Imported here because a check with nothing to draw should not pay for loading rich.
            from touba_core.cli import diagnostics

            diagnostics.show(snapshot, reports)
        if not result.unreadable:
            _summarize(in_file_order(reports), len(result.checked))
        if is_denied and not (result.errors or result.unreadable):
            say(("The check fails because of --deny-warnings.", "bad"))
    unwritten = [f"{path}: {reason}" for path, reason in fixes.failed.items()] if fixes else []
    if result.unreadable or unwritten:
        raise Refusal(*result.unreadable, *unwritten)
    is_ok = not (result.errors or is_denied)
    if output_format:
        found = annotations_of(snapshot, reports)
        write_annotations(
            output_format, (one._replace(level="error") for one in found) if is_denied else found
        )
    if as_json:
        lists = {
            "diagnostics": _as_json(snapshot, result.errors),
            "warnings": _as_json(snapshot, result.warnings),
        }
        if fixes:
            lists["fixed"] = [{"path": str(path), "fixes": titles} for path, titles in fixes.applied.items()]
        _print_json(ok=is_ok, **lists)
    raise SystemExit(0 if is_ok else 1)


def _summarize(reports: Sequence[Report], files_checked: int) -> None:
    errors = [report for report in reports if is_error(report.code)]
    if reports:
        subject, first = ("an error", errors[0]) if errors else ("a warning", reports[0])
        say(f"For more about {subject}, run `{command_line('explain', first.code)}`.")
    warning_count = len(reports) - len(errors)
    counts = f"{counted(len(errors), 'error', zero='no')}, {counted(warning_count, 'warning', zero='no')}"
    say((f"Checked {counted(files_checked, 'file')}: {counts}.", "strong"))


def _selection(snapshot: Snapshot, paths: Sequence[Path]) -> Selection:
    paths = paths or [project_around(snapshot, real_path(Path()))]
    files = [file for path in paths if not os.path.isdir(path) for file in sources_at(path)]
    return Selection(files, {real_path(path): sources_at(path) for path in paths if os.path.isdir(path)})


def _refuse_empty_folders(selection: Selection, result: CheckResult) -> None:
    for folder, sources in selection.folders.items():
        if not (sources or result.unreadable or any(path.is_relative_to(folder) for path in result.checked)):
            shown = folder if (near := near_path(folder)) == "." else near
            raise Refusal(f"{shown}: this folder holds no `.tb` file")


def _summary(titles: Iterable[str]) -> str:
    parts = (
        title if count == 1 else f"{title} ({count:,} times)" for title, count in Counter(titles).items()
    )
    return f"{'. '.join(parts)}."


def _tell(notes: Iterable[_Note], output_format: OutputFormat | None) -> None:
    # GitHub's runner reads commands on standard error too, and a note may quote a source or a file's name.
    if output_format == "github":
        write_annotations(
            output_format, (Annotation(code, "note", text, Location(path)) for code, path, text in notes)
        )
        return
    for code, path, text in notes:
        say(("Fixed ", "good") if code == "Fixed" else ("Note: ", "warning"), f"{near_path(path)}: {text}")


@click.command("compile")
@click.argument("source", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--out", "-o", type=click.Path(dir_okay=False, path_type=Path), help="The .air.json file to write."
)
@click.option("--stdout", "to_stdout", is_flag=True, help="Print the AIR instead.")
@click.option("--json", "as_json", is_flag=True, help="Print {ok, air, diagnostics} on standard output.")
@with_snapshot
def compile_command(
    snapshot: Snapshot, source: Path, out: Path | None, to_stdout: bool, as_json: bool
) -> None:
    """Compile SOURCE, with all that it imports, to AIR.

    If the program has errors, the exit code is 1 and an existing output file is left as it was.
    """
    if (out is not None) == to_stdout:
        raise click.UsageError("Give exactly one of --out and --stdout.")
    if out and not out.name.endswith(".air.json"):
        raise click.UsageError("The name given to --out must end in .air.json.")
    try:
        program = readable_program(snapshot, real_path(source))
    except UnreadableError as error:
        raise Refusal(str(error)) from error
    # Imported here because other commands should not pay for loading pydantic and rich.
    from touba_core.cli import diagnostics
    from touba_core.cli.out_files import check_writable
    from touba_core.compiler.linker import program_text

    shown_errors = [] if as_json else program.errors
    diagnostics.show(snapshot, [*shown_errors, *warnings_of(snapshot, program)])
    air = None if program.errors else program_text(program)
    if air and out:
        try:
            check_writable(out, "--out", "air")
            replace_file(out, air.encode())
        except InputError as error:
            raise Refusal(str(error)) from error
        except OSError as error:
            raise Refusal(f"{out} cannot be written: {error.strerror}.") from error
    if as_json:
        _print_json(
            ok=not program.errors, air=air and json.loads(air), diagnostics=_as_json(snapshot, program.errors)
        )
    elif air and to_stdout:
        write_output(air)
    raise SystemExit(1 if program.errors else 0)


def _print_json(**report: object) -> None:
    write_output(json.dumps(report, indent=2, ensure_ascii=False) + "\n")


def _as_json(snapshot: Snapshot, reports: Iterable[Report]) -> list[object]:
    entries: list[object] = []
    for path, in_file in groupby(in_file_order(reports), key=lambda report: report.span.path):
        index = ByteIndex(snapshot.source(path))
        entries += (
            {
                "code": report.code,
                "message": report.sentences,
                "source_ref": {"source_id": str(path), **index.span(*report.span[1:])._asdict()},
            }
            for report in in_file
        )
    return entries
