"""`touba authority` against `touba compile`, from the shell: `python -m benchmarks.authority`."""

from __future__ import annotations

import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

_TOOLS, _SKILLS, _AGENTS, _STRATEGIES = 100, 800, 50, 50
_LAYER = 80
_ROUNDS = 5
_TAKES = '    description "It is."\n    takes n as Int\n    gives Int\n'
_COMMANDS = {
    "compile": ["compile", "bench.tb", "--stdout"],
    "authority": ["authority", "bench.tb"],
    "authority --json": ["authority", "bench.tb", "--json"],
}


def program() -> str:
    """Ten layers of skills. Each calls two of the layer below, and every tenth also one of any layer."""
    chance = random.Random(0)
    parts = [f"tool Tool{n}\n{_TAKES}    requires network\n" for n in range(_TOOLS)]
    for n in range(_SKILLS):
        below = n - n % _LAYER - _LAYER
        shared = [f"Skill{below + chance.randrange(_LAYER)}" for _ in range(2)] if below >= 0 else []
        again = [f"Skill{chance.randrange(_SKILLS)}"] if n % 10 == 0 else []
        parts.append(
            _composer(f"skill Skill{n}", [f"Tool{n % _TOOLS}", *shared, *again], approves=n % 7 == 0)
        )
    for n in range(_AGENTS):
        uses = "".join(f"    uses Skill{one}\n" for one in chance.sample(range(_SKILLS), 3))
        parts.append(
            f'agent Agent{n}\n{_TAKES}    responsibility "Work."\n{uses}    callable_by strategy Run{n}\n'
        )
    parts += (
        _composer(f"strategy Run{n}", [f"Agent{n}", f"Skill{_SKILLS - 1 - n}"], approves=False)
        for n in range(_STRATEGIES)
    )
    return "module bench\n\n" + "\n".join(parts)


def _composer(header: str, callees: list[str], *, approves: bool) -> str:
    lines = ["human.approve", "    with context as n", "    into approval"] * approves
    for index, callee in enumerate(callees):
        block = "if n > 0" if index % 2 else f"for item{index} in [1, 2]"
        lines += block, f"    {callee}", "        with n as n - 1", f"        into result{index}"
    uses = "".join(f"    uses {callee}\n" for callee in dict.fromkeys(callees))
    return f"{header}\n{_TAKES}{uses}    do\n" + "".join(f"        {line}\n" for line in [*lines, "give n"])


def report() -> None:
    seconds: dict[str, list[float]] = {name: [] for name in _COMMANDS}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "bench.tb").write_text(program())
        # The commands take turns, so that a busy moment of the machine hits them all.
        for name, arguments in [*_COMMANDS.items()] * _ROUNDS:
            started = time.perf_counter()
            command = [sys.executable, "-P", "-m", "touba_lsp", *arguments]
            output = subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout
            seconds[name].append(time.perf_counter() - started)
    entries = json.loads(output)["entries"]
    if len(entries) != _TOOLS + _SKILLS + _AGENTS + _STRATEGIES or not all(
        entry["tools"] for entry in entries
    ):
        raise click.ClickException("`touba authority` got the entries wrong.")
    floor = statistics.median(seconds["compile"])
    routes = sum(len(entry["tools"]) for entry in entries)
    click.echo(f"| 1,000 declarations, {routes:,} routes | Median | Ratio |\n|---|---|---|")
    for name, times in seconds.items():
        click.echo(
            f"| `touba {name}` | {statistics.median(times):.2f} s | {statistics.median(times) / floor:.2f} |"
        )


if __name__ == "__main__":
    report()
