"""From an edit to an answer, for our server and an empty one in the same run: `python -m benchmarks`."""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from itertools import product
from pathlib import Path

import click

from benchmarks import authority
from benchmarks.client import started
from benchmarks.programs import program
from benchmarks.typist import WORKS, Typist, Work

SERVERS = {
    "touba-lsp": [sys.executable, "-P", "-m", "touba_lsp", "--stdio"],
    "empty": [sys.executable, "-P", str(Path(__file__).with_name("empty_server.py"))],
}
_WARM_UP = 20
# The longer one lets the server start what it does when typing pauses.
_BETWEEN_KEYS_SECONDS, _BETWEEN_BURSTS_SECONDS = 0.05, 0.5
_COLUMNS = (
    *("Edit, then", "Lines", "touba-lsp, median", "95th percentile"),
    *("Empty server, median", "95th percentile", "Ratio"),
)


def measure(work: Work, lines: int, keystrokes: int, burst: int | None) -> dict[str, list[float]]:
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bench.tb")
        path.write_text(program(lines))
        typists = {
            name: Typist(stack.enter_context(started(command, path.parent)), path, work)
            for name, command in SERVERS.items()
        }
        # The servers take turns, so that a busy moment of the machine hits both.
        rounds = []
        for number in range(_WARM_UP + keystrokes):
            if burst:
                time.sleep(_BETWEEN_KEYS_SECONDS if number % burst else _BETWEEN_BURSTS_SECONDS)
            rounds.append([typist.keystroke() for typist in typists.values()])
        if not typists["touba-lsp"].answered_rightly():
            raise click.ClickException(f"The server got the {work.name} wrong.")
    return {name: [times[index] for times in rounds[_WARM_UP:]] for index, name in enumerate(typists)}


@click.command()
@click.option("--lines", multiple=True, default=[1000, 10_000], show_default=True)
@click.option("--keystrokes", default=300, show_default=True, type=click.IntRange(2))
@click.option("--burst", type=click.IntRange(1), help="Pause after this many keystrokes.")
def main(lines: tuple[int, ...], keystrokes: int, burst: int | None) -> None:
    click.echo(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
    for count, work in product(lines, WORKS):
        ours, floor = measure(work, count, keystrokes, burst).values()
        figures = [
            f"{figure:.1f} ms"
            for times in (ours, floor)
            for figure in (statistics.median(times), statistics.quantiles(times, n=20)[-1])
        ]
        ratio = statistics.median(ours) / statistics.median(floor)
        click.echo(f"| {work.name} | {count:,} | {' | '.join(figures)} | {ratio:.2f} |")
    click.echo()
    authority.report()


if __name__ == "__main__":
    main()
