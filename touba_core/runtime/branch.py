"""One line of execution, and its place in the journal.

A branch counts a *tick* at each check of budgets or secrets, and at each operation that lets something in
from outside. Between ticks it only computes, so a resume runs it again from its start: silently and from
the journal as far as it had come, and live from there.
"""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, nullcontext
from typing import TYPE_CHECKING

from touba_core.runtime.concurrency import Accesses, Crew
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
from touba_core.runtime.values import Object, Value

if TYPE_CHECKING:
    from touba_core.runtime.run import Run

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


def _astray() -> RunError:
    message = "The run no longer takes the course that its journal records."
    error = RunError(Business.InvalidHumanApprovalCheckpoint, message)
    error.may_be_mended = True
    return error


class Branch:
    def __init__(
        self, run: Run, name: str = "", crew: Crew | None = None, facts: Object | None = None
    ) -> None:
        self.run = run
        self.id = name
        self.crew = crew
        # What its events carry.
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
        if self.crew:
            self.crew.halt_if_ended()
        self.tick += 1
        if self.tick > self._frontier:
            self.run.journal.advance(self.id, self.tick)
            self._go_live()
        record = self.run.journal.records.get((self.id, self.tick))
        if record and record["what"] != what:
            raise _astray()
        return record

    async def checked(self, check: Callable[[], None]) -> None:
        """For a check whose answer depends on the moment or on the host, which a resume may have changed."""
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

    async def vet(self, value: Value, code: FailureCode, what: str) -> None:
        """The secret scan, for a value that is met outside an operation."""
        await self.checked(lambda: self.run.host.secrets.vet(value, code, what))

    async def recorded(self, what: str, perform: Callable[[Operation], Awaitable[Value]]) -> Value:
        """`perform` gives JSON or fails, once in the life of the run. It must not pass a tick itself."""
        record = self._advance(what) or {}
        if "value" in record or "ending" in record:
            self.writes += record.get("writes", 0)
            if "ending" in record:
                raise from_record(record["ending"])
            return record["value"]
        # Only its last operation can have been left open. To perform another could repeat a write.
        if self.tick < self._frontier:
            raise _astray()
        self._go_live()
        operation, started_ms = Operation(self, what, record), self.run.clock.total_ms
        try:
            value = await perform(operation)
        except RunError as error:
            error.may_be_mended = True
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
        if self.crew:
            await self.crew.rebuilt()
        async with self.run.gate.passed(accesses) if self.crew else nullcontext():
            if hold := self.run.controls.before_dispatch:
                await hold()
            if self.crew:
                self.crew.refuse_to_dispatch_while_ending()
            yield


class Operation:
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
        """It is on record before it starts, and its outcome will be before the run goes on."""
        self._branch.run.commit(is_write=is_write)
        self._has_dispatched, self._is_write = True, is_write

    def settle(self, **outcome: object) -> None:
        self._branch.writes += self.writes
        self._stage(**outcome)
        if self._has_dispatched:
            self._branch.run.commit(is_write=self._is_write)

    def foresee(self, ending: Object) -> None:
        """Notes how it will end, while there is still something to wait for."""
        self.begin(**(self.begun or {}), ending=ending)

    def _stage(self, **outcome: object) -> None:
        record = {"what": self._what, "begun": self.begun, "writes": self.writes, **outcome}
        self._branch.run.journal.stage(self._branch.id, self.tick, record)
