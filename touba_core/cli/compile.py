"""`touba compile`."""

from __future__ import annotations

from pathlib import Path

import click

from touba_core.cli import json_report
from touba_core.cli.inputs import readable_program, warnings_of, with_snapshot
from touba_core.cli.streams import Refusal, write_output
from touba_core.project.disk import real_path, replace_file
from touba_core.project.snapshot import Snapshot, UnreadableError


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
    from touba_core.cli import terminal
    from touba_core.cli.json_text import InputError
    from touba_core.cli.out_files import check_writable
    from touba_core.compiler.linker import program_text

    shown_errors = [] if as_json else program.errors
    terminal.show(snapshot, [*shown_errors, *warnings_of(snapshot, program)])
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
        json_report.write_compile(snapshot, program.errors, air)
    elif air and to_stdout:
        write_output(air)
    raise SystemExit(1 if program.errors else 0)
