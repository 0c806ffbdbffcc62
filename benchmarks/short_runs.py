"""The start of `touba run`, and the growth of `touba test`: `python -m benchmarks.short_runs`."""

from __future__ import annotations

import compileall
import json
import random
import tempfile
from pathlib import Path

import click

import touba_core
from benchmarks.commands import HEADING, PYTHON, Command, measured, row

_LIBRARIES = "import asyncio, sqlite3, click; from pydantic import BaseModel"
_ONE_STATEMENT = "module one\n\nstrategy Main\n    gives Int\n    do\n        give 6 * 7\n"
_LOOP = """module bench

tool Pay
    takes amount as Int
    gives Int

strategy Main
    takes amounts as List of Int
    uses Pay
    do
        for amount in amounts
            Pay
                with amount as amount
"""
_TOOL = "tool:bench/Pay"
_SIZES = (1000, 10_000)


def _scenario(size: int, *, is_shuffled: bool) -> str:
    """Writes a scenario with a reply and an expected call for each amount. Each reply follows the last."""
    amounts = list(range(size))
    listed = random.Random(size).sample(amounts, size) if is_shuffled else amounts
    replies = [
        {"when": {"amount": n}, "id": f"p{n}", "after": [f"p{n - 1}"] if n else [], "value": n}
        for n in listed
    ]
    calls = [{"to": _TOOL, "arguments": {"amount": n}, "times": 1} for n in listed]
    scenario = {
        "scenario_version": "touba-scenario-v1",
        "program": "bench.tb",
        "entry": "strategy:bench/Main",
        "inputs": {"amounts": amounts},
        "limits": {"max_loop_iterations": size},
        "tools": {_TOOL: replies},
        "expect": {"status": "success", "calls": calls},
    }
    return json.dumps(scenario, separators=(",", ":"))


def _start(folder: Path, rounds: int) -> None:
    (folder / "one.tb").write_text(_ONE_STATEMENT)
    commands = {
        "run": Command(folder, ["run", "one.tb", "--output", "result"], lambda out: b"42" in out.read()),
        "imports": Command(folder, ["-c", _LIBRARIES], lambda out: not out.read(), program=PYTHON),
    }
    run, imports = measured(commands, rounds).values()
    click.echo(row("importing asyncio, sqlite3, click and pydantic's `BaseModel`", imports))
    click.echo(row("`touba run` of one statement", run, run.seconds / imports.seconds, "those imports", 2))


def _growth(folder: Path, rounds: int, *, is_shuffled: bool) -> None:
    (folder / "bench.tb").write_text(_LOOP)
    commands = {}
    for size in _SIZES:
        name = f"{size}.scenario.json"
        (folder / name).write_text(_scenario(size, is_shuffled=is_shuffled))
        commands[name] = Command(folder, ["test", name], lambda out: b"1 passed" in out.read())
    small, large = measured(commands, rounds).values()
    work = f"`touba test`, {_SIZES[1]:,} replies and calls {'shuffled' if is_shuffled else 'in order'}"
    click.echo(row(work, large, large.seconds / small.seconds, f"{_SIZES[0]:,}", 11))


def report(rounds: int = 3) -> None:
    # As an installation does. Otherwise each start may compile the sources again.
    compileall.compile_dir(Path(touba_core.__file__).parent, quiet=1)
    click.echo(HEADING)
    with tempfile.TemporaryDirectory() as folder:
        _start(Path(folder), 5 * rounds)
        for is_shuffled in (False, True):
            _growth(Path(folder), rounds, is_shuffled=is_shuffled)


@click.command()
@click.option("--rounds", default=3, show_default=True, type=click.IntRange(1))
def main(rounds: int) -> None:
    report(rounds)


if __name__ == "__main__":
    main()
