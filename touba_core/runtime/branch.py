"""One line of execution, and its place in the journal.

A branch counts a *tick* at each check of budgets or secrets, and at each operation that lets something in
from outside. Between ticks it only computes, so a resume runs it again from its start: silently and from
the journal as far as it had come, and live from there.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext

from touba_core.runtime.concurrency import Accesses, ParallelState
from touba_core.runtime.errors import (
    Authority,
    Business,
    Cancelled,
    FailureCode,
    Provider,
    RunError,
    as_record,
    from_record,
)
from touba_core.runtime.run import Run
from touba_core.runtime.values import Object, Value

# Plain computation never awaits anything, so without this it would starve the other branches.
_TICKS_PER_TURN = 500
# A decision is checked against the agent's rights and types only after it is on record.
_REFUSALS_OF_DECISIONS = (
    Authority.AgentCapabilityNotAllowed,
    Authority.AgentStepLimitExceeded,
    Business.AgentCapabilityArgumentsInvalid,
    Business.AgentInterfaceResultTypeMismatch,
    Provider.AgentDecisionProviderNoSelection,
)


def _diverged() -> RunError:
    message = "The run no longer follows the steps in its journal."
    error = RunError(Business.InvalidHumanApprovalCheckpoint, message)
    error.is_correctable = True
    return error


class Branch:
    """A sequential line of execution: the run's root, or one item of a `parallel` group."""

    def __init__(
        self,
        run: Run,
        name: str = "",
        parallel_state: ParallelState | None = None,
        facts: Object | None = None,
    ) -> None:
        self.run = run
        self.id = name
        self.parallel_state = parallel_state
        # Keys that are added to each of its events.
        self.facts = facts or {}
        self.tick = 0
        self.groups = 0
        self.messages: list[Object] = []
        # How many external writes under it were made, or may have been.
        self.writes = 0
        self._frontier = run.journal.frontier.get(name, 0)
        self.is_live = False
        if not self._frontier:
            self._go_live()

    @property
    def has_begun(self) -> bool:
        return self._frontier > 0

    def _go_live(self) -> None:
        self.is_live = True
        self.run.clock.start()

    def _advance(self, what: str) -> Object | None:
        if self.parallel_state:
            self.parallel_state.halt_if_ended()
        self.tick += 1
        if self.tick > self._frontier:
            self.run.journal.advance(self.id, self.tick)
            self._go_live()
        record = self.run.journal.records.get((self.id, self.tick))
        if record and record["what"] != what:
            raise _diverged()
        return record

    async def checked(self, check: Callable[[], None]) -> None:
        """Makes a check at a tick, because its answer depends on the time or the host. A replay skips it."""
        if self.tick % _TICKS_PER_TURN == _TICKS_PER_TURN - 1:
            await asyncio.sleep(0)
        if record := self._advance("check"):
            raise from_record(record["ending"])
        if not self.is_live:
            self.run.notice_cancellation()
            return
        try:
            check()
        except RunError as error:
            self.run.journal.stage(self.id, self.tick, {"what": "check", "ending": as_record(error)})
            raise
        except Cancelled:
            # The check was not made, and a retry must not take it as passed.
            self.run.journal.advance(self.id, self.tick - 1)
            raise

    async def check_secrets(self, value: Value, code: FailureCode, what: str) -> None:
        """Scans a value for secrets at a tick. An operation scans its own values directly."""
        await self.checked(lambda: self.run.host.secrets.refuse_if_in(value, code, what))

    async def recorded(self, what: str, perform: Callable[[Operation], Awaitable[Value]]) -> Value:
        """Performs an operation once in the life of the run, and later replays its result or its failure.

        `perform` returns JSON, and must not pass a tick itself.
        """
        record = self._advance(what) or {}
        if "value" in record or "ending" in record:
            self.writes += record.get("writes", 0)
            if "ending" in record:
                raise from_record(record["ending"])
            return record["value"]
        # Only its last operation can have been left open. To perform another could repeat a write.
        if self.tick < self._frontier:
            raise _diverged()
        self._go_live()
        operation, started_ms = Operation(self, what, record), self.run.clock.total_ms
        try:
            value = await perform(operation)
        except RunError as error:
            error.is_correctable = True
            operation.settle(ending=as_record(error), started_ms=started_ms)
            raise
        operation.settle(value=value)
        return value

    def note_failure(self, error: RunError) -> None:
        """If the branch has failed because its last decision was refused, lets a retry ask for another."""
        record = self.run.journal.records.get((self.id, self.tick))
        is_decision = record and record["what"] in ("agent", "decision") and "value" in record
        if record and is_decision and error.code in _REFUSALS_OF_DECISIONS:
            self.run.journal.stage(self.id, self.tick, record | {"refused_with": error.code})

    @asynccontextmanager
    async def turn_to_dispatch(self, accesses: Accesses = ()) -> AsyncIterator[None]:
        """Waits until the branch may call a tool or a provider, and holds its slot during the block."""
        if self.parallel_state:
            await self.parallel_state.rebuilt()
        async with self.run.limiter.slot(accesses) if self.parallel_state else nullcontext():
            if hold := self.run.controls.before_dispatch:
                await hold()
            if self.parallel_state:
                self.parallel_state.refuse_to_dispatch_while_ending()
            yield


class Operation:
    """The journal record of a tool call, a decision, an answer or a group, while it is under way."""

    def __init__(self, branch: Branch, what: str, record: Object) -> None:
        self._branch = branch
        self._what = what
        self.tick = branch.tick
        # What an earlier segment noted of it, before it paused or died.
        self.begun: Object | None = record.get("begun")
        self.is_resumed = self.begun is not None
        self.writes: int = record.get("writes", 0)
        self._has_dispatched = False
        self._is_write = False

    def begin(self, **facts: object) -> Object:
        self.begun = facts
        self._stage()
        return facts

    def note_write(self, *, may_be_made: bool) -> None:
        counts = self._branch.run.progress.counts
        counts["writes"] = counts.get("writes", 0) + may_be_made - self.writes
        self.writes = int(may_be_made)

    def dispatching(self, *, is_write: bool = False) -> None:
        """Commits the record before the call starts. `settle` then commits its outcome too."""
        self._branch.run.commit(is_write=is_write)
        self.note_dispatch(is_write=is_write)

    def note_dispatch(self, *, is_write: bool) -> None:
        """Has `settle` commit the outcome. The caller sees to the record of the call's start."""
        self._has_dispatched, self._is_write = True, is_write

    def settle(self, **outcome: object) -> None:
        self._branch.writes += self.writes
        self._stage(**outcome)
        if self._has_dispatched:
            self._branch.run.commit()
            if self._is_write:
                self._branch.run.sync_soon()

    def foresee(self, ending: Object) -> None:
        """Records how the operation will end, while it still waits for running calls."""
        self.begin(**(self.begun or {}), ending=ending)

    def _stage(self, **outcome: object) -> None:
        record = {"what": self._what, "begun": self.begun, "writes": self.writes, **outcome}
        self._branch.run.journal.stage(self._branch.id, self.tick, record)
