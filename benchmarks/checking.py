"""`touba check` against `ty check`, and on long chains: `python -m benchmarks.checking`."""

from __future__ import annotations

import json
import sys
import tempfile
from pathlib import Path

import click

from benchmarks.chains import BOTTOMS, write_chain
from benchmarks.commands import HEADING, Command, measured, row
from benchmarks.projects import write_project, write_python_project

_MODULES = 1000


def check_of(folder: Path, *, is_valid: bool = True) -> Command:
    arguments = ["check", "--json", "src"]
    return Command(folder, arguments, lambda out: json.load(out)["ok"] == is_valid, 0 if is_valid else 1)


def report(rounds: int = 3) -> None:
    click.echo(HEADING)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_project(folder, _MODULES)
        write_python_project(folder / "python", _MODULES)
        program = [str(Path(sys.executable).with_name("ty"))]
        ty = Command(folder / "python", ["check"], lambda out: b"All checks passed" in out.read(), 0, program)
        ours, theirs = measured({"touba": check_of(folder), "ty": ty}, rounds).values()
        click.echo(row(f"`ty check`, {_MODULES:,} modules", theirs))
        click.echo(row(f"`touba check`, {_MODULES:,} modules", ours, ours.seconds / theirs.seconds, "ty", 4))
        for shape, bottom in BOTTOMS.items():
            commands = {}
            for size in (_MODULES // 10, _MODULES):
                write_chain(place := folder / shape / str(size), size, bottom)
                commands[f"{size} above {shape}"] = check_of(place, is_valid=bottom.is_valid)
            short, long = measured(commands, rounds).values()
            work = f"a chain of {_MODULES:,} above {shape}"
            click.echo(row(work, long, long.seconds / short.seconds, f"one of {_MODULES // 10}", 11))


@click.command()
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
def main(rounds: int) -> None:
    """Measures `touba check` on a project of 1,000 modules, and on chains."""
    report(rounds)


if __name__ == "__main__":
    main()
