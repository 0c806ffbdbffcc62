"""`touba check` and `touba compile`, with their JSON reports."""

from __future__ import annotations

import gc
import json
from collections.abc import Iterable
from itertools import groupby
from pathlib import Path

import click

from touba_core.cli.annotations import OutputFormat, annotations_of, with_output_format, write_annotations
from touba_core.cli.console import Refusal, write_output
from touba_core.cli.inputs import entries_in, with_snapshot
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.disk import real_path, replace_file
from touba_core.project.program import Report, ReportedWarnings, in_file_order
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.runner.errors import InputError
from touba_core.runner.programs import readable_program, warnings_of


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON report on standard output.")
@with_output_format
@with_snapshot
def check(
    snapshot: Snapshot, paths: tuple[Path, ...], as_json: bool, output_format: OutputFormat | None
) -> None:
    """Report errors and warnings.

    Each file, and each .tb file under a folder, is checked as the entry of its own program.
    Exits 0 if all are accepted, 1 on errors, and 2 if a file cannot be read.
    """
    # Trees and facts have no cycles, and the more there are, the longer the collector takes to find none.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    entries = entries_in(paths)
    # Programs that share a module share its errors.
    distinct: dict[object, Report] = {}
    told = ReportedWarnings()
    warnings: list[Report] = []
    unreadable: dict[str, None] = {}
    for entry in entries:
        try:
            program = readable_program(snapshot, entry)
        except UnreadableError as error:
            unreadable[str(error)] = None
        else:
            distinct |= {(error.span, error.code, error.message): error for error in program.errors}
            # The JSON format has warnings only for a program that is accepted.
            if not (as_json and program.errors):
                warnings += warnings_of(snapshot, program, told)
        snapshot.release(entry)
    errors = list(distinct.values())
    if not (as_json or output_format):
        # Imported here because `--json` and the server should not pay for loading rich.
        from touba_core.cli import diagnostics

        diagnostics.show(snapshot, [*errors, *warnings], None if unreadable else len(entries))
    if unreadable:
        raise Refusal(*unreadable)
    if output_format:
        write_annotations(output_format, annotations_of(snapshot, [*errors, *warnings]))
    if as_json:
        _print_json(
            ok=not errors, diagnostics=_as_json(snapshot, errors), warnings=_as_json(snapshot, warnings)
        )
    raise SystemExit(1 if errors else 0)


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
