"""Keystroke to diagnostics, for our server and an empty one in the same run: `python -m benchmarks`."""

from __future__ import annotations

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import click

from benchmarks.client import Client, started
from benchmarks.programs import EDITED_LINE, program

SERVERS = {
    "touba-lsp": [sys.executable, "-P", "-m", "touba_lsp", "--stdio"],
    "empty": [sys.executable, "-P", str(Path(__file__).with_name("empty_server.py"))],
}
_WARM_UP = 20


class Typist:
    """Types in a body in the middle of the file. Every edit has new text, and every second adds a line."""

    def __init__(self, client: Client, path: Path) -> None:
        self._client, self._uri, self._version = client, path.as_uri(), 1
        text = path.read_text()
        lines = text.split("\n")
        self._line = lines.index(EDITED_LINE, len(lines) // 2)
        self._length = len(EDITED_LINE)
        item = {"uri": self._uri, "languageId": "touba", "version": 1, "text": text}
        client.notify("textDocument/didOpen", {"textDocument": item})
        self._expect_none()

    def keystroke(self) -> float:
        """Milliseconds until its diagnostics arrive."""
        self._version += 1
        line = f"{EDITED_LINE}{self._version}"
        added = self._version % 2
        started_at = time.perf_counter()
        self._replace_line(f"        # note {self._version}\n" * added + line)
        self._expect_none()
        elapsed = time.perf_counter() - started_at
        self._line += added
        return elapsed * 1000

    def is_checked(self) -> bool:
        """Shows that the empty lists came from a server that was looking."""
        self._version += 1
        self._replace_line("        give nothing")
        return bool(self._client.diagnostics(self._version))

    def _replace_line(self, text: str) -> None:
        start, end = ({"line": self._line, "character": column} for column in (0, self._length))
        self._length = len(text.rpartition("\n")[2])
        document = {"uri": self._uri, "version": self._version}
        changes = [{"range": {"start": start, "end": end}, "text": text}]
        self._client.notify("textDocument/didChange", {"textDocument": document, "contentChanges": changes})

    def _expect_none(self) -> None:
        if found := self._client.diagnostics(self._version):
            raise click.ClickException(f"The program should be valid, but: {found[0]['message']}")


def measure(lines: int, keystrokes: int) -> dict[str, list[float]]:
    with ExitStack() as stack:
        path = Path(stack.enter_context(tempfile.TemporaryDirectory()), "bench.tb")
        path.write_text(program(lines))
        typists = {
            name: Typist(stack.enter_context(started(command, path.parent)), path)
            for name, command in SERVERS.items()
        }
        # The servers take turns, so that a busy moment of the machine hits both.
        rounds = [[typist.keystroke() for typist in typists.values()] for _ in range(_WARM_UP + keystrokes)]
        if not typists["touba-lsp"].is_checked():
            raise click.ClickException("The server missed an error.")
    return {name: [times[index] for times in rounds[_WARM_UP:]] for index, name in enumerate(typists)}


@click.command()
@click.option("--lines", multiple=True, default=[1000, 10_000], show_default=True)
@click.option("--keystrokes", default=300, show_default=True, type=click.IntRange(2))
def main(lines: tuple[int, ...], keystrokes: int) -> None:
    click.echo(
        "| Lines | touba-lsp, median | 95th percentile | Empty server, median | 95th percentile | Ratio |"
    )
    click.echo("|---|---|---|---|---|---|")
    for count in lines:
        ours, floor = measure(count, keystrokes).values()
        figures = [
            f"{figure:.1f} ms"
            for times in (ours, floor)
            for figure in (statistics.median(times), statistics.quantiles(times, n=20)[-1])
        ]
        ratio = statistics.median(ours) / statistics.median(floor)
        click.echo(f"| {count:,} | {' | '.join(figures)} | {ratio:.2f} |")


main()
