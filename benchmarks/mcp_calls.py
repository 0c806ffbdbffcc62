"""A run's calls to an MCP server against those of the `mcp` client alone: `python -m benchmarks mcp`."""

from __future__ import annotations

import asyncio
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zoneinfo import ZoneInfo

import click

from benchmarks.timing import require
from touba_core.compiler.linker import program_text
from touba_core.project.workspace import Workspace
from touba_core.runtime import runs
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.state.journal import Journal
from touba_core.runtime.state.store import Store
from touba_core.runtime.values import Object

CALLS = 100
TARGET = 1.5

_SERVER = Path(sys.executable).with_name("mcp-server-time")
_TOOL = "get_current_time"
_PROGRAM = """module bench

import tool GetCurrentTime from clock

strategy InTurn
    takes zones as List of Text
    uses GetCurrentTime
    do
        for zone in zones
            GetCurrentTime
                with timezone as zone
"""
# The first call ends each side's start-up, and is not timed.
_ZONES = ["UTC", *["Asia/Tokyo", "Europe/Paris", "Africa/Dakar", "America/Lima"] * (CALLS // 4)]
_COLUMNS = (f"{CALLS} calls", "Wall time", "Ratio", "Target", "Processor time", "Ratio")


class Times(NamedTuple):
    """Milliseconds of wall time, and of the processor time of this process, which is not the server's."""

    wall: float
    processor: float

    @classmethod
    def now(cls) -> Times:
        return cls(time.perf_counter() * 1000, time.process_time() * 1000)

    def since(self, start: Times) -> Times:
        return Times(self.wall - start.wall, self.processor - start.processor)


def imported(folder: Path, *flags: str) -> str:
    """Imports the server's tool into a new project, and returns the AIR of a program that calls it."""
    (source := folder / "src/bench.tb").parent.mkdir(parents=True)
    touba = str(_SERVER.with_name("touba"))
    command = [touba, "import", "mcp", "clock", "--tool", _TOOL, "--grant", *flags, "--", str(_SERVER)]
    done = subprocess.run(command, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    require(done.returncode == 0, f"the import failed: {done.stderr.strip()}")
    source.write_text(_PROGRAM)
    return program_text(Workspace().snapshot.program(source))


def in_a_run(folder: Path, air: str, writes: int) -> Times:
    completions: list[Times] = []

    def note(event: Object) -> None:
        if event["kind"] == "call_completed":
            completions.append(Times.now())

    store, asked = Store(folder), runs.Start(air, "InTurn", {"zones": _ZONES})
    options = Options(manifest=folder / "touba.manifest.json", max_loop_iterations=len(_ZONES))
    outcome = asyncio.run(runs.start(store, asked, options, Controls(on_event=note)))
    if outcome.failure:
        raise click.ClickException(outcome.failure.message)
    with closing(Journal.open(store.journal_path(outcome.run_id))) as journal:
        records = [journal.records[place] for place in sorted(journal.records)]
        require(sum(write.is_applied for write in journal.writes()) == writes, "the journal lacks writes")
    _check([record["value"] for record in records if record["what"] == "tool"])
    return completions[CALLS].since(completions[0])


async def with_the_client(log: BinaryIO | None = None) -> Times:
    """With a `log`, a line is synced to it before each call, the least that a journal of writes must do."""
    # Only this part needs the extra.
    from mcp import Client, StdioServerParameters

    async with Client(StdioServerParameters(command=str(_SERVER))) as client:
        results = [await client.call_tool(_TOOL, {"timezone": _ZONES[0]})]
        start = Times.now()
        for zone in _ZONES[1:]:
            if log:
                log.write(b"a call begins\n")
                os.fsync(log.fileno())
            results.append(await client.call_tool(_TOOL, {"timezone": zone}))
        taken = Times.now().since(start)
    _check([result.structured_content or {} for result in results])
    return taken


def _check(results: list[Object]) -> None:
    require([result.get("timezone") for result in results] == _ZONES, "a call has no result of its own")
    for result in results:
        told, present = datetime.fromisoformat(result["datetime"]), datetime.now(ZoneInfo(result["timezone"]))
        is_right = told.utcoffset() == present.utcoffset() and abs((present - told).total_seconds()) < 600
        require(is_right, "a result is not the time in its zone")


def _row(name: str, times: list[Times], alone: list[Times], target: float | None = None) -> str:
    """A ratio is the median of the rounds' own ratios, since the machine's speed changes between rounds."""
    wall, processor = map(statistics.median, zip(*times, strict=True))
    pairs = list(zip(times, alone, strict=True))
    by_wall = statistics.median(one.wall / other.wall for one, other in pairs)
    by_processor = statistics.median(one.processor / other.processor for one, other in pairs)
    verdict = f"{target}, {'met' if by_wall <= target else 'missed'}" if target else ""
    return f"| {name} | {wall:.0f} ms | {by_wall:.2f} | {verdict} | {processor:.0f} ms | {by_processor:.2f} |"


def report(rounds: int = 15) -> None:
    if not _SERVER.exists():
        raise click.ClickException("For `mcp-server-time`, run `pip install -e '.[mcp,test]'`.")
    with tempfile.TemporaryDirectory() as temporary, open(Path(temporary, "log"), "wb", buffering=0) as log:
        reading, writing = (Path(temporary, name).resolve() for name in ("reading", "writing"))
        works: list[Callable[[], Times]] = [
            partial(in_a_run, reading, imported(reading, "--read-only", _TOOL), 0),
            lambda: asyncio.run(with_the_client()),
            partial(in_a_run, writing, imported(writing), len(_ZONES)),
            lambda: asyncio.run(with_the_client(log)),
        ]
        # They take turns, with the client between the runs, so that a busy moment hits both sides.
        taken = [[work() for work in works] for _ in range(rounds)]
    reads, alone, writes, synced = map(list, zip(*taken, strict=True))
    click.echo(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
    click.echo(_row("the `mcp` client alone", alone, alone))
    click.echo(_row("a run, confirmed reads", reads, alone, TARGET))
    click.echo(_row("a run, external writes (the default)", writes, alone, TARGET))
    click.echo(_row("the client, and one disk sync for each call", synced, alone))


@click.command()
@click.option("--rounds", default=15, show_default=True, type=click.IntRange(1))
def main(rounds: int) -> None:
    report(rounds)


if __name__ == "__main__":
    main()
