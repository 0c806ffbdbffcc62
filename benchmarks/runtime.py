"""What the runtime adds to the handlers that it starts: `python -m benchmarks.runtime`."""

from __future__ import annotations

import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import click

from touba_core.compiler.linker import program_text
from touba_core.project.workspace import Workspace
from touba_core.runtime import runs
from touba_core.runtime.options import Controls, Options
from touba_core.runtime.state.store import Store

_PROGRAM = """module bench

tool Echo
    takes seconds as Float
    gives Float

strategy InTurn
    takes pauses as List of Float
    uses Echo
    do
        for seconds in pauses
            Echo
                with seconds as seconds

strategy AtOnce
    takes pauses as List of Float
    uses Echo
    do
        parallel Echo
            each seconds in pauses
            with seconds as seconds
            max_concurrency 16
            max_items 16
            into results
"""
_HANDLER = """import json, sys, time
request = json.load(sys.stdin)
time.sleep(request["arguments"]["seconds"])
reply = {"ok": True, "value": 0}
if effect := request.get("effect"):
    del effect["attempt_index"]
    reply["effect_receipt"] = {**effect, "outcome": "applied"}
print(json.dumps(reply))
"""
_COMMAND = [sys.executable, "handler.py"]
_COLUMNS = ("Work", "A run", "The handlers alone", "Ratio")


class Work(NamedTuple):
    name: str
    entry: str
    pauses: list[float]
    contract: dict[str, str]


WORKS = [
    Work("100 tool calls", "InTurn", [0] * 100, {"kind": "none"}),
    Work("100 external writes", "InTurn", [0] * 100, {"kind": "external_write", "retry_mode": "none"}),
    Work("16 half-second calls in `parallel`", "AtOnce", [0.5] * 16, {"kind": "none"}),
]


def in_a_run(work: Work, folder: Path, air: str) -> None:
    binding = {
        "handler": {"kind": "process", "command": _COMMAND[0], "args": _COMMAND[1:], "cwd": "."},
        "grants": [],
        "effect_contract": work.contract,
        "timeout_ms": 60_000,
        "max_payload_bytes": 65536,
    }
    manifest = folder / "touba.manifest.json"
    manifest.write_text(
        json.dumps({"manifest_version": "touba-manifest-v1", "bindings": {"tool:bench/Echo": binding}})
    )
    asked = runs.Start(air, work.entry, {"pauses": work.pauses})
    outcome = asyncio.run(runs.start(Store(folder), asked, Options(manifest=manifest), Controls()))
    if outcome.failure:
        raise click.ClickException(outcome.failure.message)


def directly(work: Work, folder: Path) -> None:
    def started(seconds: float) -> subprocess.Popen[bytes]:
        pipe, environment = subprocess.PIPE, {"PYTHONDONTWRITEBYTECODE": "1"}
        process = subprocess.Popen(_COMMAND, cwd=folder, env=environment, stdin=pipe, stdout=pipe)
        assert process.stdin is not None
        with process.stdin:
            process.stdin.write(json.dumps({"arguments": {"seconds": seconds}}).encode())
        return process

    processes = map(started, work.pauses)
    for process in list(processes) if work.entry == "AtOnce" else processes:
        with process:
            assert process.stdout is not None
            json.load(process.stdout)


@click.command()
@click.option("--rounds", default=7, show_default=True, type=click.IntRange(1))
def main(rounds: int) -> None:
    click.echo(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        (folder / "handler.py").write_text(_HANDLER)
        (folder / "bench.tb").write_text(_PROGRAM)
        air = program_text(Workspace().snapshot.program(folder / "bench.tb"))
        for work in WORKS:
            ours, floor = [], []
            # The two take turns, so that a busy moment of the machine hits both.
            for _ in range(rounds):
                started_at = time.perf_counter()
                in_a_run(work, folder, air)
                ours.append((halfway := time.perf_counter()) - started_at)
                directly(work, folder)
                floor.append(time.perf_counter() - halfway)
            run, alone = statistics.median(ours), statistics.median(floor)
            click.echo(f"| {work.name} | {run:.2f} s | {alone:.2f} s | {run / alone:.2f} |")


if __name__ == "__main__":
    main()
