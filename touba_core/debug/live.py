"""A run under the debugger, and the timeline that it records.

A *moment* is an index into the timeline. It is an arrival at a statement, a tool or a decision, or else a
wait or a failure, which happen where their thread last arrived.
"""

from __future__ import annotations

import asyncio
from array import array
from bisect import bisect_right
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, suppress
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from touba_core.base.processes import kill_group
from touba_core.base.refs import branch_steps
from touba_core.debug.source_map import SourceMap, Spot
from touba_core.manifest.model import Binding
from touba_core.runtime.branch import Branch
from touba_core.runtime.budgets import CODES
from touba_core.runtime.errors import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.options import Controls
from touba_core.runtime.outcome import Outcome, Wait
from touba_core.runtime.protocols import RemoteCalls
from touba_core.runtime.run import Run
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.state.journal import Progress
from touba_core.runtime.values import Object

MAIN = 1
# The first budget is the time.
_COUNTED = list(CODES)[1:]
_MAX_COUNT = 2**32 - 1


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


class WaitPoint(NamedTuple):
    """A wait, with all that a fork needs of that moment beyond the journal's finished records."""

    # Unique in the session, so that an answer cannot reach a wait that it was not meant for.
    number: int
    wait: Wait
    moment: int
    progress: Progress
    # For each branch that had not ended: its tick, and the record there as it was then.
    frontier: dict[str, tuple[int, Object | None]]
    answer: object = None


class Timeline:
    """The order of a run's moments. It holds no variables: those come from replaying the journal."""

    def __init__(self) -> None:
        self.threads: list[Thread] = []
        self.by_branch: dict[str, Thread] = {}
        self.groups: dict[int | None, list[Thread]] = {}
        # By moment. A spot is None where no step ends.
        self.spots: list[Spot | None] = []
        self.depths = array("B")
        self._owners = array("I")
        self._used = array("I")
        self.waits: dict[int, WaitPoint] = {}
        self.failures: dict[int, RunError] = {}
        # A replay asks no model, so each exchange is kept here, with the first moment that follows it.
        self.exchanges: list[tuple[int, Exchange]] = []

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
        self._used.append(min(int(run.clock.total_ms), _MAX_COUNT))
        self._used.extend([counts.get(kind, 0) for kind in _COUNTED])
        return len(self.spots) - 1

    def owner(self, moment: int) -> Thread:
        return self.threads[self._owners[moment] - MAIN]

    def used(self, moment: int) -> dict[str, int]:
        """How much of each kind of budget was used by a moment."""
        start = moment * len(CODES)
        return dict(zip(CODES, self._used[start : start + len(CODES)], strict=True))

    def up_to(self, moment: int) -> Timeline:
        past, end = Timeline(), moment + 1
        past.spots, past.depths, past._owners = self.spots[:end], self.depths[:end], self._owners[:end]
        past._used = self._used[: end * len(CODES)]
        past.waits = {at: waited for at, waited in self.waits.items() if at < end}
        past.failures = {at: error for at, error in self.failures.items() if at < end}
        past.exchanges = [(at, exchange) for at, exchange in self.exchanges if at < end]
        begun = self.waits[moment].frontier
        for thread in self.threads:
            if thread.branch_id in begun or thread.has_ended_by(moment):
                ended_at = thread.ended_at if thread.has_ended_by(moment) else None
                arrivals = thread.arrivals[: thread.arrivals_by(moment)]
                past.add_thread(replace(thread, arrivals=arrivals, ended_at=ended_at))
        return past


# The debugger reads only a failure from the trace.
_MAX_EVENTS = 1000


class LiveRun:
    """A run that is held as a whole when one branch stops. It starts held, and `on_moment` may `hold` it."""

    run: Run

    def __init__(
        self,
        sources: SourceMap,
        timeline: Timeline,
        wait_numbers: Iterator[int],
        on_moment: Callable[[int, Frame], None],
    ) -> None:
        self.timeline = timeline
        self.controls = Controls(
            stepper=self,
            on_handler=self._handler_changed,
            before_dispatch=lambda: self._wait_while_held(None),
            max_events=_MAX_EVENTS,
        )
        self.has_arrived = asyncio.Event()
        # The innermost frame of each thread that is alive.
        self.frames: dict[Thread, Frame] = {}
        # The threads that were held as they arrived, before the timeline recorded the arrival.
        self.held_on_arrival: set[Thread] = set()
        self.open_wait: WaitPoint | None = None
        # Hit counts by the id of a breakpoint.
        self.hits: Counter[int] = Counter()
        # By process group or connection, whether the handler writes.
        self.handlers: dict[int | RemoteCalls, bool] = {}
        # The failure of a call whose handler was killed here is no fault of the program.
        self.has_killed_a_handler = False
        self._sources = sources
        self._wait_numbers = wait_numbers
        self._on_moment = on_moment
        # A fork replays what its timeline has already.
        self._to_replay = Counter({thread: len(thread.arrivals) for thread in timeline.threads})
        self._alive = {thread: None for thread in timeline.threads if thread.ended_at is None}
        self.is_held = True
        self._held_clock = ExitStack()
        self._queue: list[tuple[Thread | None, asyncio.Event]] = []
        self._answered = asyncio.Event()

    @property
    def is_ending(self) -> bool:
        return self.controls.cancellation.cause is not None

    async def outcome(self, start: Callable[[Controls], Awaitable[Outcome]]) -> Outcome:
        outcome = await start(self.controls)
        # The last handler may finish during a stop, and the run must not end while it is stopped.
        if self.has_arrived.is_set():
            await self._wait_while_held(None)
        return outcome

    def hold(self) -> None:
        self.is_held = True
        self._held_clock.enter_context(self.run.clock.held())

    def release(self, first: Thread | None = None) -> None:
        """Resumes the threads, `first` first, so a step that only computes ends before the others move."""
        self.is_held = False
        self._held_clock.close()
        queue, self._queue = self._queue, []
        for _, turn in sorted(queue, key=lambda waiting: waiting[0] is not first):
            turn.set()

    def give_answer(self, answer: object) -> None:
        assert self.open_wait is not None
        self.timeline.waits[self.open_wait.moment] = self.open_wait._replace(answer=answer)
        self.open_wait = None
        self._answered.set()

    def cancel(self, *, spares_writes: bool = True) -> None:
        self.controls.cancellation.request()
        self.release()
        for group, is_write in self.handlers.items():
            if is_write and spares_writes:
                continue
            self.has_killed_a_handler = True
            if isinstance(group, int):
                kill_group(group)
            else:
                group.abandon()

    def _handler_changed(self, group: int | RemoteCalls, binding: Binding | None) -> None:
        if binding is None:
            del self.handlers[group]
            return
        self.handlers[group] = binding.effect_contract.kind == "external_write"
        if self.is_ending:
            self.cancel()

    async def _wait_while_held(self, thread: Thread | None) -> None:
        while self.is_held and not self.is_ending:
            self._queue.append((thread, turn := asyncio.Event()))
            await turn.wait()

    def _thread_of(self, frame: Frame) -> Thread:
        timeline, branch = self.timeline, frame.branch
        if known := timeline.by_branch.get(branch.id):
            return known
        thread = Thread(MAIN + len(timeline.threads), branch.id, frame.definition.name)
        if branch.parallel_state:
            parent = timeline.by_branch[branch.facts["parent_branch_id"] or ""]
            thread.ancestors, thread.group = (*parent.ancestors, parent.number), parent.arrivals[-1]
            thread.index = int(branch_steps(branch.id)[-1])
            prefix = f"{parent.name} / " if parent.ancestors else ""
            thread.name = f"{prefix}{thread.name} [{thread.index}]"
        self._alive[thread] = None
        return timeline.add_thread(thread)

    # The runtime's `Stepper` protocol

    async def reached(self, frame: Frame) -> None:
        if not self.has_arrived.is_set():
            self.run = frame.run
            # A scenario is made from the journal, and a run that never calls or waits would have none.
            with suppress(RunError):
                self.run.commit()
            self.has_arrived.set()
            if self.is_held:
                self.hold()
        thread = self._thread_of(frame)
        if thread.ended_at is None:
            self.frames[thread] = frame
        if self._to_replay[thread]:
            self._to_replay[thread] -= 1
            return
        if self.is_held:
            self.held_on_arrival.add(thread)
            await self._wait_while_held(thread)
            self.held_on_arrival.remove(thread)
        _leave_if_ended(frame)
        moment = self.timeline.add(thread, self._sources.stop_at(frame), frame.depth, frame.run)
        thread.arrivals.append(moment)
        self._on_moment(moment, frame)
        if self.is_held:
            await self._wait_while_held(thread)

    async def failed(self, frame: Frame, error: RunError) -> None:
        thread = self.timeline.by_branch.get(frame.branch.id)
        # A branch that fails before it arrives anywhere is seen at its `parallel` statement.
        if thread is None or not frame.branch.is_live or error.was_seen:
            return
        error.was_seen = True
        await self._wait_while_held(thread)
        moment = self.timeline.add(thread, None, frame.depth, frame.run)
        # The error itself would keep its frames alive.
        self.timeline.failures[moment] = RunError(error.code, error.message, **error.details)
        self._on_moment(moment, frame)
        await self._wait_while_held(thread)

    async def answer(self, frame: Frame, wait: Wait) -> object:
        self.open_wait = waited = await self.add_wait(frame, wait)
        self._answered.clear()
        self._on_moment(waited.moment, frame)
        try:
            await self._answered.wait()
        finally:
            self.open_wait = None
        return self.timeline.waits[waited.moment].answer

    async def add_wait(self, frame: Frame, wait: Wait, answer: object = None) -> WaitPoint:
        """Records a wait in the timeline. One that a scenario has answered is no stop, but can be forked."""
        thread, run = self._thread_of(frame), frame.run
        await self._wait_while_held(thread)
        _leave_if_ended(frame)
        moment = self.timeline.add(thread, None, frame.depth, run)
        progress = deepcopy(run.progress)
        progress.elapsed_ms = run.clock.total_ms
        ticks = {one.branch_id: self._tick_of(one) for one in self._alive}
        frontier = {name: (tick, run.journal.records.get((name, tick))) for name, tick in ticks.items()}
        waited = WaitPoint(next(self._wait_numbers), wait, moment, progress, frontier, answer)
        self.timeline.waits[moment] = waited
        return waited

    def _tick_of(self, thread: Thread) -> int:
        """A thread's tick, which is at least the journal's, since a fork's branch may still be replaying."""
        tick = self.frames[thread].branch.tick if thread in self.frames else 0
        return max(tick, self.run.journal.frontier.get(thread.branch_id, 0))

    async def branching(self, frame: Frame, enter: Callable[[int], Awaitable[object]]) -> None:
        """Does nothing: a live group starts its own branches."""

    def branch_ended(self, branch: Branch) -> None:
        thread = self.timeline.by_branch.get(branch.id)
        if thread and thread.ended_at is None:
            thread.ended_at, thread.last_tick = len(self.timeline), branch.tick
            del self._alive[thread]
            self.frames.pop(thread, None)


def _leave_if_ended(frame: Frame) -> None:
    """Halts a branch whose group has ended, so that nobody is stopped or asked in a dead branch."""
    if frame.branch.parallel_state:
        frame.branch.parallel_state.halt_if_ended()
