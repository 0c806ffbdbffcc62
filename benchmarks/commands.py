"""Measures `touba` commands from the shell, in processor time, which other work affects least."""

from __future__ import annotations

import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, NamedTuple

import click

PYTHON = (sys.executable, "-P")
_TOUBA = (*PYTHON, "-m", "touba_lsp")
_LAUNCHER = (*PYTHON, "-S", str(Path(__file__).with_name("launcher.py")))
HEADING = "| Work | Processor time | Peak memory | Ratio | Target |\n|---|---|---|---|---|"


class Command(NamedTuple):
    folder: Path
    arguments: Sequence[str]
    # Whether its standard output shows that it did the work.
    is_right: Callable[[IO[bytes]], bool]
    exit_code: int = 0
    program: Sequence[str] = _TOUBA


class Usage(NamedTuple):
    seconds: float
    megabytes: float


def measured(commands: Mapping[str, Command], rounds: int) -> dict[str, Usage]:
    """The median use of each command. They take turns, so that a busy moment of the machine hits them all."""
    runs = [{name: _usage(name, command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: Usage(*map(statistics.median, zip(*(run[name] for run in runs), strict=True)))
        for name in commands
    }


def _usage(name: str, command: Command) -> Usage:
    with (
        tempfile.TemporaryFile() as output,
        tempfile.TemporaryFile() as errors,
        tempfile.NamedTemporaryFile() as report,
    ):
        line = [*_LAUNCHER, report.name, *command.program, *command.arguments]
        process = subprocess.run(line, cwd=command.folder, stdout=output, stderr=errors, check=False)
        output.seek(0)
        if process.returncode != command.exit_code or not command.is_right(output):
            errors.seek(0)
            output.seek(0)
            said = (errors.read(2000) + output.read(2000)).decode(errors="replace")
            raise click.ClickException(f"The benchmark is void: {name} went wrong.\n{said}")
        return Usage(*map(float, report.read().split()))


def row(work: str, usage: Usage, ratio: float | None = None, to: str = "", most: float | None = None) -> str:
    """A line of the table. `most` is the highest ratio that meets the target."""
    shown = target = ""
    if ratio is not None:
        shown = f"{ratio:.2f} \N{MULTIPLICATION SIGN} {to}"
        target = "" if most is None else f"{most:g}, {'met' if ratio <= most else 'missed'}"
    return f"| {work} | {usage.seconds:.2f} s | {usage.megabytes:.0f} MB | {shown} | {target} |"
