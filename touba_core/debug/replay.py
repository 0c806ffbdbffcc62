"""Runs the program again from the journal, to see it as it was at an earlier moment.

Every branch's frontier lies beyond reach, so none ever goes live: there is no manifest, provider or secret
here, and an operation that the journal has not finished is an error.
"""

from __future__ import annotations

import sys
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from copy import deepcopy

from touba_core.debug.live import Thread, Timeline, WaitPoint
from touba_core.debug.source_map import DebugError, SourceMap
from touba_core.runtime.branch import Branch
from touba_core.runtime.errors import Ending, RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.interpreter import run_entry, run_event
from touba_core.runtime.options import Controls
from touba_core.runtime.outcome import Wait
from touba_core.runtime.run import Host, Run
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.state.journal import Journal, Progress
from touba_core.runtime.state.journal_lock import NoCommitLock
from touba_core.runtime.values import Object

# A time budget can run out in the middle of an expression, which no record holds.
_DIVERGED = "The run cannot be replayed as far as that."

Visit = Callable[[int, Frame], None]


class _Arrived(Exception):
    """Unwinds a branch that has reached the wanted moment, and leaves its frames as they are."""


async def replay(
    run: Run, sources: SourceMap, timeline: Timeline, moment: int, visit: Visit | None = None
) -> dict[Thread, Frame]:
    """The innermost frame of each thread that was alive then. `visit` sees every arrival up to it."""
    journal = Journal(run.journal.path, run.journal.header, run.journal.air, Progress())
    journal.records = run.journal.records
    journal.frontier = dict.fromkeys(timeline.by_branch, sys.maxsize)
    stepper = _ReplayStepper(sources, timeline, moment, visit)
    controls = Controls(stepper=stepper, cancellation=run.controls.cancellation)
    lock = NoCommitLock(run.store, journal)
    root = Branch(Run(run.program, run.options, controls, Host(Secrets()), lock))
    try:
        with suppress(Ending):
            await (run_entry(root) if journal.header.event is None else run_event(root))
    except _Arrived:
        return stepper.frames
    raise DebugError(_DIVERGED)


class _ReplayStepper:
    def __init__(self, sources: SourceMap, timeline: Timeline, moment: int, visit: Visit | None) -> None:
        self._sources = sources
        self._timeline = timeline
        self._moment = moment
        self._visit = visit
        self._passed: Counter[Thread] = Counter()
        self.frames: dict[Thread, Frame] = {}

    async def reached(self, frame: Frame) -> None:
        thread = self._timeline.by_branch[frame.branch.id]
        if self._is_done(thread):
            raise DebugError(_DIVERGED)
        at = thread.arrivals[self._passed[thread]]
        if self._sources.stop_at(frame) is not self._timeline.spots[at]:
            raise DebugError(_DIVERGED)
        self._passed[thread] += 1
        if self._visit:
            self._visit(at, frame)
        if self._is_done(thread):
            if not thread.has_ended_by(self._moment):
                self.frames[thread] = frame
            if not self._wanted_under(thread):
                raise _Arrived

    async def branching(self, frame: Frame, enter: Callable[[int], Awaitable[object]]) -> None:
        thread = self._timeline.by_branch[frame.branch.id]
        for branch in self._wanted_under(thread):
            with suppress(_Arrived):
                await enter(branch.index)
        if self._is_done(thread):
            raise _Arrived

    def _is_done(self, thread: Thread) -> bool:
        passed = self._passed[thread]
        return passed == len(thread.arrivals) or thread.arrivals[passed] > self._moment

    def _wanted_under(self, thread: Thread) -> list[Thread]:
        branches = self._timeline.groups.get(thread.arrivals[self._passed[thread] - 1], ())
        begun = (branch for branch in branches if branch.arrivals_by(self._moment))
        return [branch for branch in begun if self._visit or not branch.has_ended_by(self._moment)]

    async def failed(self, frame: Frame, error: RunError) -> None:
        """Does nothing: the timeline has recorded it already."""

    async def answer(self, frame: Frame, wait: Wait) -> object:
        raise DebugError(_DIVERGED)

    def branch_ended(self, branch: Branch) -> None:
        """Does nothing: the timeline has recorded it already."""


def journal_at(waited: WaitPoint, original: Journal, timeline: Timeline) -> Journal:
    """A copy of a run's journal as it was at one of its waits."""
    progress = deepcopy(waited.progress)
    progress.waits, progress.unknown_writes = [waited.wait._asdict()], {}
    journal = Journal(original.path, original.header, original.air, progress)
    ended = (thread for thread in timeline.threads if thread.has_ended_by(waited.moment))
    frontier = journal.frontier = {thread.branch_id: thread.last_tick for thread in ended}
    frontier |= {name: tick - 1 for name, (tick, _) in waited.frontier.items()}
    journal.records = {
        (name, tick): record
        for (name, tick), record in original.records.items()
        if tick <= frontier.get(name, 0)
    }
    for name, (tick, last) in waited.frontier.items():
        frontier[name] = tick
        if last and _is_kept(last):
            journal.records[name, tick] = last
    return journal


def _is_kept(record: Object) -> bool:
    """Whether a fork keeps a branch's last record. An unfinished tool call or approval is started again.

    A group must keep its width, and a decision has already been charged.
    """
    return "value" in record or "ending" in record or record["what"] in ("group", "decision")
