"""The order in which a run came to things. It holds no values: those come from replaying the journal.

A *moment* is a number. It is an arrival at a statement, a tool or a decision, or else a wait or a failure,
which happen where their thread last arrived.
"""

from __future__ import annotations

from array import array
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from touba_core.debug.sources import Spot
from touba_core.runtime.budgets import CODES
from touba_core.runtime.endings import RunError
from touba_core.runtime.outcome import Wait
from touba_core.runtime.run import Run
from touba_core.runtime.state.journal import Progress
from touba_core.runtime.values import Object

MAIN = 1
# The first budget is the time.
_COUNTED = list(CODES)[1:]
_LARGEST_COUNT = 2**32 - 1


@dataclass(eq=False)
class Thread:
    """The run itself, or one branch of a `parallel`."""

    number: int
    branch_id: str
    name: str
    # The numbers of the threads that wait for it to end.
    ancestors: tuple[int, ...] = ()
    # The moment of its `parallel` statement, and its place in that list.
    group: int | None = None
    index: int = 0
    arrivals: array[int] = field(default_factory=lambda: array("Q"))
    # The first moment without it, and its branch's last tick.
    ended_at: int | None = None
    last_tick: int = 0

    def arrivals_by(self, moment: int) -> int:
        return bisect_right(self.arrivals, moment)

    def has_ended_by(self, moment: int) -> bool:
        return self.ended_at is not None and self.ended_at <= moment


class Waited(NamedTuple):
    """A wait, with all that a fork needs of that moment beyond the journal's finished records."""

    # No two in one session have the same, so an answer cannot reach a wait that it was not meant for.
    number: int
    wait: Wait
    moment: int
    progress: Progress
    # For each branch that had not ended: its tick, and the record there as it was then.
    frontier: dict[str, tuple[int, Object | None]]
    answer: object = None


class Timeline:
    def __init__(self) -> None:
        self.threads: list[Thread] = []
        self.by_branch: dict[str, Thread] = {}
        self.groups: dict[int | None, list[Thread]] = {}
        # By moment. A spot is None where no step ends.
        self.spots: list[Spot | None] = []
        self.depths = array("B")
        self._owners = array("I")
        self._used = array("I")
        self.waits: dict[int, Waited] = {}
        self.failures: dict[int, RunError] = {}

    def __len__(self) -> int:
        return len(self.spots)

    def add_thread(self, thread: Thread) -> Thread:
        self.threads.append(thread)
        self.by_branch[thread.branch_id] = thread
        self.groups.setdefault(thread.group, []).append(thread)
        return thread

    def add(self, thread: Thread, spot: Spot | None, depth: int, run: Run) -> int:
        counts = run.progress.counts
        self.spots.append(spot)
        self.depths.append(depth)
        self._owners.append(thread.number)
        self._used.append(min(int(run.clock.total_ms), _LARGEST_COUNT))
        self._used.extend([counts.get(kind, 0) for kind in _COUNTED])
        return len(self.spots) - 1

    def owner(self, moment: int) -> Thread:
        return self.threads[self._owners[moment] - MAIN]

    def used(self, moment: int) -> dict[str, int]:
        """By the kind of budget."""
        start = moment * len(CODES)
        return dict(zip(CODES, self._used[start : start + len(CODES)], strict=True))

    def up_to(self, moment: int) -> Timeline:
        past, end = Timeline(), moment + 1
        past.spots, past.depths, past._owners = self.spots[:end], self.depths[:end], self._owners[:end]
        past._used = self._used[: end * len(CODES)]
        past.waits = {at: waited for at, waited in self.waits.items() if at < end}
        past.failures = {at: error for at, error in self.failures.items() if at < end}
        begun = self.waits[moment].frontier
        for thread in self.threads:
            if thread.branch_id in begun or thread.has_ended_by(moment):
                ended_at = thread.ended_at if thread.has_ended_by(moment) else None
                arrivals = thread.arrivals[: thread.arrivals_by(moment)]
                past.add_thread(replace(thread, arrivals=arrivals, ended_at=ended_at))
        return past
