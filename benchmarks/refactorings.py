"""The server's processor time to offer a refactoring in a long file, and to work out its edit."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.one_file import scratch_folder
from benchmarks.programs import TOUBA
from benchmarks.servers import OURS, Running, started
from benchmarks.table import Against, row
from benchmarks.timing import WARM_UP, require
from benchmarks.typist import Typist

# The ends of each selection, from the edited line: the statement `bind base`, its name, and its function's.
_SELECTIONS = {
    "extract": ((-3, 8), (-3, 45)),
    "inline": ((-3, 13), (-3, 13)),
    "move": ((-7, 9), (-7, 9)),
}
_EDITS = 5


def rows(lines: int, rounds: int) -> Iterator[str]:
    with _lone_folder() as folder, started(OURS, folder) as running:
        typist = Typist(running, TOUBA.write(folder, lines), TOUBA)
        typist.adds_lines = False
        for _ in range(WARM_UP):
            typist.keystroke()
        keystroke = _processor_time(running, typist.keystroke, rounds)
        for kind in _SELECTIONS:
            offer = partial(_offer_after_keystroke, typist, kind)
            offer()
            figure = _processor_time(running, offer, rounds)
            work = f"processor: keystroke and offers at a place to {kind}, {lines:,} lines"
            yield row(work, {OURS: figure}, Against("a keystroke", keystroke, None))
            figure = _processor_time(running, partial(_choose, typist, kind), _EDITS)
            yield row("the same, and the edit of one", {OURS: figure}, None)


@contextmanager
def _lone_folder() -> Iterator[Path]:
    """A folder with no neighbours. Those are searched for scenarios, and would differ on each machine."""
    with scratch_folder() as parent:
        (folder := parent / "project").mkdir()
        yield folder


def _offer_after_keystroke(typist: Typist, kind: str) -> Any:
    typist.keystroke()
    offered = typist.refactorings(*_SELECTIONS[kind])
    enabled = [one for one in offered if one["kind"] == f"refactor.{kind}" and "disabled" not in one]
    require(enabled, f"nothing to {kind} was offered")
    return enabled[0]


def _choose(typist: Typist, kind: str) -> None:
    resolved = typist.client.request("codeAction/resolve", _offer_after_keystroke(typist, kind))
    require(resolved.get("edit"), f"the action to {kind} has no edit")


def _processor_time(running: Running, work: Callable[[], object], rounds: int) -> float:
    """The mean in milliseconds. The system counts in ticks, which are longer than one request."""
    before = sum(running.process.cpu_times()[:2])
    for _ in range(rounds):
        work()
    return float(sum(running.process.cpu_times()[:2]) - before) * 1000 / rounds
