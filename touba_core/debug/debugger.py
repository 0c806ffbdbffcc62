"""A debug session: a run, the moment of it that the author is looking at, and perhaps a fork of it.

The real run never goes back. It stays held at its last moment while replays show the earlier ones, so
nothing that it has done can be done again.
"""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Iterator
from functools import cached_property, partial
from typing import Literal, NamedTuple, Protocol

from touba_core.air.loader.type_syntax import TEXT
from touba_core.base.diagnostic import listing
from touba_core.debug import stacks
from touba_core.debug.breakpoints import Breakpoint
from touba_core.debug.evaluation import (
    LONGEST_TEXT,
    PROSE,
    CompiledExpression,
    Printer,
    Variable,
    compile_expression,
    with_all_data,
)
from touba_core.debug.live import MAIN, LiveRun, Thread, Timeline, WaitPoint
from touba_core.debug.replay import journal_at, replay
from touba_core.debug.source_map import DebugError, SourceMap, Spot
from touba_core.debug.stacks import StackFrame, VariableScope
from touba_core.runtime import runs
from touba_core.runtime.errors import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.options import Controls
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.program import LoadedProgram
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.tracebacks.reporting import Traceback
from touba_core.runtime.values import Object

StepKind = Literal["in", "over", "out"]


class _PendingStep(NamedTuple):
    stride: StepKind
    thread: Thread
    # The depth of the frame that the step starts in.
    depth: int

    def ends_at(self, timeline: Timeline, moment: int) -> bool:
        if timeline.spots[moment] is None:
            return False
        owner, depth = timeline.owner(moment), timeline.depths[moment]
        if owner.number in self.thread.ancestors:
            return True
        if self.stride == "in":
            return owner is self.thread or self.thread.number in owner.ancestors
        return owner is self.thread and (depth < self.depth if self.stride == "out" else depth <= self.depth)


StopReason = Literal["entry", "step", "breakpoint", "pause", "exception", "wait", "return"]
ErrorKind = Literal["refusal", "failure"]


def error_kind(error: RunError) -> ErrorKind:
    return "refusal" if error.family == "authority" else "failure"


class StopEvent(NamedTuple):
    reason: StopReason
    moment: int
    breakpoints: tuple[int, ...] = ()


class ThreadState(NamedTuple):
    """A thread at a stop."""

    thread: Thread
    stack: list[StackFrame]
    # It was held on arrival at the spot that it shows, so the timeline does not have that spot yet.
    is_ahead: bool
    # It is an agent whose decision is still to come.
    is_deciding: bool
    decision: str | None


class DebugListener(Protocol):
    def stopped(self, stop: StopEvent) -> None: ...

    def shown(self, text: str) -> None:
        """Receives the text of a `show`."""

    def logged(self, text: str, spot: Spot) -> None: ...

    def noticed(self, text: str) -> None:
        """Receives a notice for the author, such as that the run waits before it asks a model again."""

    def crashed(self, traceback: Traceback) -> None: ...

    def asked_model(self, exchange: Exchange) -> None: ...

    def ended(self, outcome: Outcome, *, is_fork: bool) -> None: ...

    def broke(self, error: BaseException) -> None: ...


class Debugger:
    def __init__(self, sources: SourceMap, listener: DebugListener, wait_numbers: Iterator[int]) -> None:
        self.sources = sources
        self.error_filters: set[ErrorKind] = set()
        # The run is real, and can reach a tool that makes an external write.
        self.can_write = False
        # These two are empty while the run goes on.
        self.stop: StopEvent | None = None
        self.positions: dict[int, ThreadState] = {}
        self._listener = listener
        self._wait_numbers = wait_numbers
        self._breakpoints: dict[Spot, list[Breakpoint]] = {}
        self._step: _PendingStep | None = None
        # Why the very next statement is to be a stop.
        self._next_stop_reason: StopReason | None = None
        # A thread that was held on arrival has already been shown at the spot that it is about to record.
        self._seen: Thread | None = None
        self._forked_at = 0
        self._tasks: dict[LiveRun, asyncio.Task[None]] = {}
        self.original = self.live = self._new_run(Timeline())

    @property
    def timeline(self) -> Timeline:
        return self.live.timeline

    @property
    def is_fork(self) -> bool:
        return self.live is not self.original

    @property
    def is_rehearsal(self) -> bool:
        return self.is_fork or self.original.run.options.rehearse

    @property
    def is_in_the_past(self) -> bool:
        return self.stop is not None and self.stop.moment < len(self.timeline) - 1

    @property
    def has_written(self) -> bool:
        """Whether the run has made an external write, or may have."""
        run = self.original.run
        return not run.options.rehearse and run.progress.counts.get("writes", 0) > 0

    @cached_property
    def _program(self) -> LoadedProgram:
        return with_all_data(self.original.run.program, self.sources.program)

    @cached_property
    def printer(self) -> Printer:
        return Printer(self._program.types, self.original.run.host.secrets)

    def redacted(self, text: str) -> str:
        return self.original.run.host.secrets.redacted(text) if self.original.has_arrived.is_set() else text

    # Starting and ending

    async def load(self, start: Callable[[Controls], Awaitable[Outcome]]) -> Outcome | None:
        """Brings the run to its first statement. If the run ends before that, returns its outcome."""
        running = asyncio.ensure_future(self.original.outcome(start))
        arrival = asyncio.ensure_future(self.original.has_arrived.wait())
        await asyncio.wait([running, arrival], return_when=asyncio.FIRST_COMPLETED)
        arrival.cancel()
        if running.done():
            return running.result()
        self._watch(self.original, running)
        return None

    def begin(self, *, stops_on_entry: bool) -> None:
        self._next_stop_reason = "entry" if stops_on_entry else None
        self.live.release()

    def cancel(self, *, spares_writes: bool = True) -> None:
        self.stop, self.positions = None, {}
        for live in (self.live, self.original):
            live.cancel(spares_writes=spares_writes)
        self.live = self.original

    async def wait_until_ended(self, seconds: float) -> bool:
        return not self._tasks or not (await asyncio.wait(self._tasks.values(), timeout=seconds))[1]

    def _new_run(self, timeline: Timeline) -> LiveRun:
        live = LiveRun(self.sources, timeline, self._wait_numbers, lambda *at: self._on_moment(live, *at))
        live.controls.on_message = self._listener.shown
        live.controls.on_event = self._pass_on_notice
        live.controls.on_traceback = self._listener.crashed
        live.controls.on_exchange = partial(self._keep_exchange, timeline)
        return live

    def _keep_exchange(self, timeline: Timeline, exchange: Exchange) -> None:
        timeline.exchanges.append((len(timeline), exchange))
        self._listener.asked_model(exchange)

    def _pass_on_notice(self, event: Object) -> None:
        if notice := event["payload"].get("notice"):
            self._listener.noticed(notice)

    def _watch(self, live: LiveRun, running: Awaitable[Outcome]) -> None:
        async def watch() -> None:
            try:
                outcome = await running
                if live is self.original:
                    self._listener.ended(outcome, is_fork=False)
                elif live is self.live and not self.original.is_ending:
                    self._listener.ended(outcome, is_fork=True)
                    await self.leave_fork()
            except Exception as error:
                self._listener.broke(error)
            finally:
                del self._tasks[live]

        self._tasks[live] = asyncio.ensure_future(watch())

    # Breakpoints

    def set_breakpoints(self, breakpoints: Iterable[Breakpoint]) -> None:
        self._breakpoints = {}
        for one in breakpoints:
            self._breakpoints.setdefault(one.spot, []).append(one)

    def _on_moment(self, live: LiveRun, moment: int, frame: Frame) -> None:
        if not live.is_ending and (stop := self._reason_to_stop(moment, frame)):
            live.hold()
            # The branches that a group has just started get to their first statement before this.
            asyncio.get_running_loop().call_soon(self._show_live, stop)

    def _reason_to_stop(self, moment: int, frame: Frame) -> StopEvent | None:
        timeline = self.timeline
        if (spot := timeline.spots[moment]) is None:
            return StopEvent("wait", moment) if moment in timeline.waits else self._failure_at(moment)
        due = tuple(one.id for one in self._breakpoints.get(spot, ()) if self._is_hit(one, frame))
        if self._seen and self._seen is timeline.owner(moment):
            self._seen = None
            return None
        if self._next_stop_reason:
            return StopEvent(self._next_stop_reason, moment)
        if due:
            return StopEvent("breakpoint", moment, due)
        return StopEvent("step", moment) if self._step and self._step.ends_at(timeline, moment) else None

    def _failure_at(self, moment: int) -> StopEvent | None:
        error = self.timeline.failures.get(moment)
        return StopEvent("exception", moment) if error and error_kind(error) in self.error_filters else None

    def _is_hit(self, one: Breakpoint, frame: Frame) -> bool:
        try:
            if one.condition and not one.condition.value(self._program, frame.values):
                return False
        except DebugError as error:
            self._listener.logged(f"The breakpoint's condition has failed. {error}", one.spot)
            return True
        self.live.hits[one.id] += 1
        if (is_due := one.is_due(self.live.hits[one.id])) and one.message:
            self._listener.logged("".join(self._interpolate(piece, frame) for piece in one.message), one.spot)
        return is_due and not one.message

    def _interpolate(self, piece: CompiledExpression | str, frame: Frame) -> str:
        if isinstance(piece, str):
            return piece
        try:
            value = piece.value(self._program, frame.values)
        except DebugError as error:
            return f"<{error}>"
        return self.printer.text(
            Variable("", value, PROSE if piece.type_ref == TEXT else piece.type_ref), LONGEST_TEXT
        )

    async def _past_stops(self, last: int) -> dict[int, StopEvent]:
        """Where the run would have stopped up to that moment, with the breakpoints as they are now."""
        timeline, unmet = self.timeline, set()
        table: dict[Spot | None, list[Breakpoint]] = {
            spot: [one for one in ones if not one.message] for spot, ones in self._breakpoints.items()
        }

        def visit(moment: int, frame: Frame) -> None:
            for one in table.get(timeline.spots[moment], ()):
                if not self._may_hold(one.condition, frame):
                    unmet.add((moment, one))

        if any(one.condition for ones in table.values() for one in ones):
            await replay(self.live.run, self.sources, timeline, last, visit)
        stops = {at: stop for at in timeline.failures if at <= last and (stop := self._failure_at(at))}
        hits: Counter[Breakpoint] = Counter()
        for moment, spot in zip(range(last + 1), timeline.spots, strict=False):
            if spot in table:
                hits.update(met := [one for one in table[spot] if (moment, one) not in unmet])
                if due := tuple(one.id for one in met if one.is_due(hits[one])):
                    stops[moment] = StopEvent("breakpoint", moment, due)
        return stops

    def _may_hold(self, condition: CompiledExpression | None, frame: Frame) -> bool:
        try:
            return condition is None or bool(condition.value(self._program, frame.values))
        except DebugError:
            return True

    # Stepping

    def position(self, thread: int) -> ThreadState:
        self.current_stop()
        if thread not in self.positions:
            raise DebugError(f"There is no thread {thread}.")
        return self.positions[thread]

    def current_stop(self) -> StopEvent:
        if self.stop is None:
            raise DebugError("The run is not stopped.")
        return self.stop

    async def step_or_continue(self, stride: StepKind | None = None, thread: int = MAIN) -> None:
        """Takes one step, or with no `stride` continues to the next reason to stop."""
        now, timeline, step = self.current_stop().moment, self.timeline, None
        self._warn_of_edits()
        if stride:
            position = self.position(thread)
            step = _PendingStep(stride, position.thread, position.stack[0].depth)
            is_seen = position.is_ahead and self.sources.stop_at(self.live.frames[position.thread])
            self._seen = position.thread if is_seen else None
        self._step = step
        if self.is_in_the_past:
            later = range(now + 1, len(timeline))
            end = next((at for at in later if step.ends_at(timeline, at)), None) if step else None
            stops = await self._past_stops(later[-1] if end is None else end)
            if (first := min((at for at in stops if at > now), default=None)) is not None:
                return await self._show(stops[first])
            if end is not None:
                return await self._show(StopEvent("step", end))
        if waited := self.live.open_wait:
            return await self._show(StopEvent("wait", waited.moment))
        return self._resume(step.thread if step else timeline.owner(len(timeline) - 1))

    def _warn_of_edits(self) -> None:
        """Warns that the run lacks a saved edit, or the author may think that a corrected amount is paid."""
        if self.is_fork or not (edited := self.sources.newly_edited()):
            return
        names = listing(path.name for path in edited)
        warning = f"The run still has the old text of {names}, without the changes saved since its launch."
        if self.can_write:
            raise DebugError(f"{warning} It has not moved. Restart to run them, or do this again to go on.")
        self._listener.noticed(f"{warning} Restart to run them.")

    def _resume(self, first: Thread | None) -> None:
        self.stop, self.positions = None, {}
        self.live.release(first)

    async def step_back(self, thread: int) -> None:
        """Goes back one statement: the reverse of a step over."""
        position, timeline = self.position(thread), self.timeline
        step = _PendingStep("over", position.thread, position.stack[0].depth)
        earlier = (at for at in range(self.current_stop().moment, -1, -1) if step.ends_at(timeline, at))
        # The first is where the thread came to the spot that it shows.
        if not (position.is_ahead or position.is_deciding):
            next(earlier, None)
        found = next(earlier, None)
        await self._show(StopEvent("step", found or 0))

    async def reverse_continue(self) -> None:
        now = self.current_stop().moment
        stops = await self._past_stops(now - 1) if now else {}
        await self._show(stops[max(stops)] if stops else StopEvent("entry", 0))

    def pause(self) -> None:
        """Stops the run at once, even while a handler is running."""
        if self.stop or self.live.is_held or self.live.is_ending:
            return
        if not self.live.frames or not len(self.timeline):
            self._next_stop_reason = "pause"
            return
        self.live.hold()
        self._show_live(StopEvent("pause", len(self.timeline) - 1))

    async def _show(self, stop: StopEvent) -> None:
        if stop.moment == len(self.timeline) - 1:
            self._show_live(StopEvent("wait", stop.moment) if self.live.open_wait else stop)
        else:
            frames = await replay(self.live.run, self.sources, self.timeline, stop.moment)
            self._stop_at(stop, frames, set())

    def _show_live(self, stop: StopEvent) -> None:
        if not self.live.is_ending:
            self._stop_at(stop, self.live.frames, self.live.held_on_arrival)

    def _stop_at(self, stop: StopEvent, frames: dict[Thread, Frame], held_on_arrival: set[Thread]) -> None:
        self.positions = {}
        for thread in sorted(frames, key=lambda one: one.number):
            state = frames[thread].agent_state
            stack = stacks.stack_of(frames[thread], self.sources)
            decision = stacks.decision_text(state) if state else None
            is_deciding = state is not None and decision is None
            self.positions[thread.number] = ThreadState(
                thread, stack, thread in held_on_arrival, is_deciding, decision
            )
        self.stop, self._seen, self._next_stop_reason = stop, None, None
        self._listener.stopped(stop)

    @property
    def focus(self) -> ThreadState:
        """The thread that has stopped. If that has ended since, it is the run itself."""
        owner = self.timeline.owner(self.current_stop().moment)
        return self.positions.get(owner.number) or self.positions[MAIN]

    # Inspecting

    def scopes(self, frame: StackFrame) -> list[VariableScope]:
        moment, timeline = self.current_stop().moment, self.timeline
        made = [
            one for at, one in timeline.exchanges if at <= moment and one.invocation_id == frame.invocation_id
        ]
        exchanges = [stacks.exchanges_scope(made)] if made else []
        return [*frame.scopes, *exchanges, stacks.budgets(self.live.run, timeline.used(moment))]

    def evaluate(self, text: str, frame: StackFrame) -> Variable:
        expression = compile_expression(text, self.sources.program, frame.spot.module, frame.locals)
        value = expression.value(self._program, frame.values)
        return Variable(
            text, value, expression.type_ref, f"({text})" if " " in text.strip() else text.strip()
        )

    # Waits and forks

    def open_wait(self) -> WaitPoint:
        if self.live.open_wait is None:
            raise DebugError("The run waits for nothing.")
        if self.is_in_the_past:
            raise DebugError("You are looking at the past. Continue to the wait, and answer it there.")
        return self.live.open_wait

    def answer(self, answer: object) -> None:
        """Answers the open wait and resumes the run, continuing a step if one was under way."""
        waited = self.open_wait()
        self._warn_of_edits()
        self.live.give_answer(answer)
        self._resume(self.timeline.owner(waited.moment))

    def fork(self, waited: WaitPoint, answer: object) -> None:
        """Starts a rehearsal from a wait with another answer, and stops at the first statement after it."""
        parent, stop = self.live, self.current_stop()
        timeline = parent.timeline.up_to(waited.moment)
        timeline.waits[waited.moment] = waited._replace(answer=answer)
        journal = journal_at(waited, parent.run.journal, parent.timeline)
        self.live = fork = self._new_run(timeline)
        if parent is self.original:
            self._forked_at = stop.moment
        else:
            parent.cancel()
        fork.controls.answers, fork.controls.texts = {waited.wait.id: answer}, parent.controls.texts
        self._step = _PendingStep("in", timeline.owner(waited.moment), 0)
        self._watch(fork, fork.outcome(partial(runs.fork, parent.run, journal)))
        self._resume(None)

    async def leave_fork(self) -> None:
        fork, self.live, self._step = self.live, self.original, None
        self.stop, self.positions = None, {}
        fork.cancel()
        await self._show(StopEvent("return", self._forked_at))
