"""`touba authority` on folders of many modules: `python -m benchmarks.folders`."""

from __future__ import annotations

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO

import click

from benchmarks.commands import HEADING, Command, measured, row
from benchmarks.projects import write_project

_SHORT, _LONG, _MODULES = 30, 300, 1000
_MAX_MEGABYTES = 500
_TOOL = """\
tool Pay{n}
    description "Pays."
    takes cents as Int
    gives Int

"""
_SKILL = """\
skill Step{n}
    description "Passes it on."
    takes cents as Int
    gives Int
{uses}    do
{calls}        give cents
"""


def write_chain(folder: Path, modules: int, *, each_has_a_tool: bool) -> None:
    """Each module's skill calls that of the module before it. The first has a tool, and perhaps all do."""
    (folder / "src").mkdir(parents=True)
    for n in range(modules):
        has_tool = each_has_a_tool or n == 0
        callees = [f"Pay{n}"] * has_tool + [f"Step{n - 1}"] * (n > 0)
        text = f"module link{n}\n\n" + f"import skill Step{n - 1} from link{n - 1}\n\n" * (n > 0)
        text += _TOOL.format(n=n) * has_tool + _SKILL.format(
            n=n,
            uses="".join(f"    uses {callee}\n" for callee in callees),
            calls="".join(f"        {callee}\n            with cents as cents\n" for callee in callees),
        )
        (folder / f"src/link{n}.tb").write_text(text)


def _has_skills(count: int, *, as_json: bool) -> Callable[[IO[bytes]], bool]:
    """Counts in pieces, since a child's peak memory is never reported as less than its parent's."""
    mark = b'{"ref": "skill:' if as_json else b"\nskill "

    def check(output: IO[bytes]) -> bool:
        found, rest = 0, b"\n"
        while piece := output.read(1 << 20):
            found += (text := rest + piece).count(mark)
            rest = text[1 - len(mark) :]
        return found == count

    return check


def report(rounds: int = 3) -> None:
    click.echo(HEADING)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for shape, each_has_a_tool in (("one tool", False), ("a tool in each", True)):
            for size in (_SHORT, _LONG):
                write_chain(folder / shape / str(size), size, each_has_a_tool=each_has_a_tool)
        for size in (_MODULES // 10, _MODULES):
            (folder / str(size)).mkdir()
            write_project(folder / str(size), size)
        for flags in ([], ["--json"]):
            _report_with(folder, flags, rounds)


def _report_with(folder: Path, flags: list[str], rounds: int) -> None:
    def command(place: Path, skills: int) -> Command:
        return Command(place, ["authority", "src", *flags], _has_skills(skills, as_json=bool(flags)))

    title = f"`{' '.join(['authority', *flags])}`"
    for shape in ("one tool", "a tool in each"):
        commands = {str(size): command(folder / shape / str(size), size) for size in (_SHORT, _LONG)}
        short, long = measured(commands, rounds).values()
        work = f"{title}, a chain of {_LONG} with {shape}"
        click.echo(row(work, long, long.seconds / short.seconds, f"one of {_SHORT}", _LONG / _SHORT))
    commands = {str(size): command(folder / str(size), 2 * size) for size in (_MODULES // 10, _MODULES)}
    few, many = measured(commands, rounds).values()
    work = f"{title}, {_MODULES:,} modules"
    click.echo(row(work, many, many.seconds / few.seconds, f"{_MODULES // 10} modules", 11))
    click.echo(row("the same, by memory", many, many.megabytes / _MAX_MEGABYTES, f"{_MAX_MEGABYTES} MB", 1))


@click.command()
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
def main(rounds: int) -> None:
    """Measures `touba authority` on chains of modules, and on a project of 1,000."""
    report(rounds)


if __name__ == "__main__":
    main()
