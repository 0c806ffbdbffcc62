"""`touba check`."""

from __future__ import annotations

import gc
from pathlib import Path

import click

from touba_core.cli import json_report
from touba_core.cli.inputs import entries_in, readable_program, warnings_of, with_snapshot
from touba_core.cli.streams import Refusal
from touba_core.project.program import Report, Told
from touba_core.project.snapshot import Snapshot, UnreadableError


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--json", "as_json", is_flag=True, help="Print one JSON report on standard output.")
@with_snapshot
def check(snapshot: Snapshot, paths: tuple[Path, ...], as_json: bool) -> None:
    """Report errors and warnings.

    Each file, and each .tb file under a folder, is checked as the entry of its own program.
    Exits 0 if all are accepted, 1 on errors, and 2 if a file cannot be read.
    """
    # Trees and facts have no cycles, and the more there are, the longer each search for one takes.
    gc.disable()
    click.get_current_context().call_on_close(gc.enable)
    entries = entries_in(paths)
    # Programs that share a module share its errors.
    distinct: dict[object, Report] = {}
    told = Told()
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
    if not as_json:
        # Imported here because `--json` and the server should not pay for loading rich.
        from touba_core.cli import terminal

        terminal.show(snapshot, [*errors, *warnings], None if unreadable else len(entries))
    if unreadable:
        raise Refusal(*unreadable)
    if as_json:
        json_report.write_check(snapshot, errors, warnings)
    raise SystemExit(1 if errors else 0)
