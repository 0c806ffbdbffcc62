"""Our server beside an empty one and two native ones, in one run: `python -m benchmarks`."""

from __future__ import annotations

import compileall
from collections.abc import Callable, Iterable
from itertools import chain
from pathlib import Path

import click

from benchmarks import (
    authority,
    checking,
    folders,
    large_project,
    mcp_calls,
    meanwhile,
    one_file,
    refactorings,
    short_runs,
    verification,
)
from benchmarks.servers import ALL
from benchmarks.table import HEADING

# Each of these prints a table of its own.
_REPORTS: dict[str, Callable[[], None]] = {
    "authority": authority.report,
    "checking": checking.report,
    "folders": folders.report,
    "verify": verification.report,
    "runs": short_runs.report,
    "mcp": mcp_calls.report,
}
_PARTS = (
    "keystrokes",
    "requests",
    "questions",
    "refactorings",
    "start",
    "project",
    "rules",
    "meanwhile",
    "check",
    "memory",
    *_REPORTS,
)


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(_PARTS))
@click.option("--lines", multiple=True, default=[1000, 10_000], show_default=True)
@click.option("--keystrokes", default=300, show_default=True, type=click.IntRange(2))
@click.option("--burst", type=click.IntRange(1), help="Pause after this many keystrokes.")
def main(parts: tuple[str, ...], lines: tuple[int, ...], keystrokes: int, burst: int | None) -> None:
    """Measures these parts, or else all."""
    if missing := [server.name for server in ALL if not Path(server.command[0]).exists()]:
        raise click.ClickException(f"For {' and '.join(missing)}, run `pip install -e '.[benchmarks]'`.")
    # As an installation does. Otherwise each start may compile the sources again.
    for package in ("touba_core", "touba_lsp"):
        compileall.compile_dir(Path(__file__).parent.parent / package, quiet=1)
    rows: dict[str, Iterable[str]] = {
        "keystrokes": chain(
            *(one_file.keystrokes(count, keystrokes, burst) for count in lines),
            *(one_file.keystrokes_while_verifying(count, keystrokes) for count in lines),
            one_file.keystrokes_in_a_signature(max(lines), keystrokes),
        ),
        "requests": one_file.keystrokes_with_requests(max(lines), keystrokes),
        "questions": one_file.questions(max(lines), keystrokes),
        "refactorings": refactorings.rows(max(lines), keystrokes),
        "start": chain(*map(one_file.starts, lines)),
        "project": large_project.in_the_server(keystrokes),
        "rules": large_project.with_rules(),
        "meanwhile": meanwhile.rows(max(lines)),
        "check": large_project.on_the_command_line(),
        "memory": one_file.endurance(),
    }
    click.echo(HEADING)
    for part in parts or _PARTS:
        for row in rows.get(part, ()):
            click.echo(row)
    for part in parts or _PARTS:
        if part in _REPORTS:
            click.echo()
            _REPORTS[part]()


if __name__ == "__main__":
    main()
