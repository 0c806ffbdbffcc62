"""`touba fmt`, which formats sources in place."""

from __future__ import annotations

import codecs
import os
import sys
from pathlib import Path

import click

from touba_core.base.codes import Error
from touba_core.base.diagnostic import counted
from touba_core.base.spans import FileSpan, Span
from touba_core.cli.console import Refusal, write_output
from touba_core.cli.inputs import entries_in
from touba_core.project.atomic_writes import rewrite_file
from touba_core.project.disk import DiskEntry, Unreadable
from touba_core.project.program import Report
from touba_core.project.workspace import Workspace
from touba_core.syntax.formatter.format import format_file
from touba_core.syntax.formatter.whitespace import apply_whitespace_edits
from touba_core.syntax.source_file import BYTE_ORDER_MARK, SourceFile, parse

_STANDARD_INPUT = Path("<stdin>")


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True, type=click.Path(allow_dash=True))
@click.option("--check", "only_check", is_flag=True, help="Change nothing, and list what would change.")
def fmt(paths: tuple[str, ...], only_check: bool) -> None:
    """Format files in place.

    Formats each file, and each .tb file under a folder. `-` formats standard input to standard output.
    A declaration that cannot be parsed is left as it is. Exits 1 if there is one, or if --check finds a
    file to format, and 2 if a file cannot be read or written.
    """
    # Imported here because other commands should not pay for loading rich.
    from touba_core.cli import diagnostics

    sources = _sources(paths)
    broken = Workspace()
    errors: list[Report] = []
    failures: list[str] = []
    changed = 0
    for path in sources:
        try:
            file, is_changed = _format(path, only_check=only_check)
        except Refusal as refusal:
            failures.append(refusal.message)
            continue
        changed += is_changed
        if is_changed and only_check:
            write_output(f"{diagnostics.short_path(path)}\n")
        if found := _errors_left(path, file):
            broken.set_buffer(path, file)
            errors += found
    diagnostics.show(broken.snapshot, errors)
    if errors:
        click.echo("The declarations with these errors were not formatted.", err=True)
    if sources != [_STANDARD_INPUT] and (done := len(sources) - len(failures)):
        verb = "Would format" if only_check else "Formatted"
        click.echo(f"{verb} {changed:,} of {counted(done, 'file')}.", err=True)
    if failures:
        raise Refusal(*failures)
    raise SystemExit(1 if errors or (changed and only_check) else 0)


def _sources(arguments: tuple[str, ...]) -> list[Path]:
    if "-" in arguments:
        if len(arguments) > 1:
            raise click.UsageError("`-` cannot be given together with other paths.")
        return [_STANDARD_INPUT]
    for argument in arguments:
        if not argument:
            raise click.UsageError("A path is empty. Write `.` for the current folder.")
        # `touba fmt *` must not touch the README or a handler.
        if os.path.isfile(argument) and not argument.lower().endswith(".tb"):
            raise Refusal(
                f"{argument}: this is not a `.tb` file. To format it anyway, pipe it to `touba fmt -`."
            )
    return entries_in(map(Path, arguments))


def _format(path: Path, *, only_check: bool) -> tuple[SourceFile, bool]:
    """Formats one file. Returns it as it now is, and whether it needed formatting."""
    file = parse(_standard_input() if path == _STANDARD_INPUT else _read(path))
    changes = format_file(file).changes
    if changes and not only_check:
        file = parse(apply_whitespace_edits(file.text, changes), file)
        if path != _STANDARD_INPUT:
            try:
                rewrite_file(path, file.text.encode())
            except OSError as error:
                raise Refusal(f"{path} cannot be written: {error.strerror}.") from error
    if path == _STANDARD_INPUT and not only_check:
        write_output(file.text)
    return file, bool(changes)


def _standard_input() -> str:
    if sys.stdin is None:
        raise Refusal("Standard input is closed.")
    try:
        return sys.stdin.buffer.read().decode()
    except UnicodeDecodeError as error:
        raise Refusal("Standard input is not UTF-8 text.") from error
    except OSError as error:
        raise Refusal(f"Standard input cannot be read: {error.strerror}.") from error


def _read(path: Path) -> str:
    """Reads a file with its byte order mark, which the checker's own reading drops."""
    text = DiskEntry(path).text
    if isinstance(text, Unreadable):
        raise Refusal(str(text))
    try:
        with open(path, "rb") as file:
            return BYTE_ORDER_MARK + text if file.read(3) == codecs.BOM_UTF8 else text
    except OSError as error:
        raise Refusal(f"{path}: {error.strerror}") from error


def _errors_left(path: Path, file: SourceFile) -> list[Report]:
    """Lists the syntax errors of the chunks that the formatter leaves alone."""
    if not any(chunk.diagnostics for chunk in file.chunks):
        return []
    return [
        Report(FileSpan(path, start + at.start, start + at.end), found.code, found.message, found.help)
        for start in format_file(file).left_alone
        for found in file.chunks[file.index_at(start)].diagnostics
        if isinstance(found.code, Error) and isinstance(at := found.place, Span)
    ]
