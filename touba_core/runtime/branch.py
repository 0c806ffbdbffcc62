"""One line of execution, and its place in the journal.

A branch counts a *tick* at each check of the budgets and at each operation that lets something in from
outside. Between ticks it only computes, so a resume runs it again from its start: silently and from the
journal as far as it had come, and live from there.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from touba_core.runtime.codes import Business
from touba_core.runtime.endings import Ending, Halted, Paused, RunError, as_record, from_record
from touba_core.runtime.values import Object, Value

if TYPE_CHECKING:
    from touba_core.runtime.run import Run

# Plain computation never awaits anything, so without this it would starve the other branches.
_TICKS_PER_TURN = 500


@dataclass
class Crew:
    """The branches of a group, with those of the groups inside it."""

    # The first failure, stop or cancellation.
    ending: Ending | None = None
    first_to_end: str | None = None
    # Some branch waits. The others go on to their own waits, and start nothing.
    is_pausing: bool = False
    on_first_ending: Callable[[Ending], None] | None = None

    def end(self, ending: Ending, branch_id: str) -> None:
        if self.ending is None:
            self.ending, self.first_to_end = ending, branch_id
            if self.on_first_ending:
                self.on_first_ending(ending)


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
        if self.crew and self.crew.ending:
            raise Halted
        self.tick += 1
        if self.tick > self._frontier:
            self.run.journal.advance(self.id, self.tick)
            self._go_live()
        record = self.run.journal.records.get((self.id, self.tick))
        if record and record["what"] != what:
            message = "The run no longer takes the course that its journal records."
            raise RunError(Business.InvalidHumanApprovalCheckpoint, message)
        return record

    async def checked(self, check: Callable[[], None]) -> None:
        """For a check whose answer depends on the moment, as that of a budget does."""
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

    async def recorded(self, what: str, perform: Callable[[Operation], Awaitable[Value]]) -> Value:
        """`perform` gives JSON or fails, once in the life of the run. It must not pass a tick itself."""
        record = self._advance(what) or {}
        if "value" in record or "ending" in record:
            self.writes += record.get("writes", 0)
            if "ending" in record:
                raise from_record(record["ending"])
            return record["value"]
        self._go_live()
        operation = Operation(self, what, record.get("begun"))
        try:
            value = await perform(operation)
        except RunError as error:
            operation.settle(ending=as_record(error))
            raise
        operation.settle(value=value)
        return value

    def refuse_to_dispatch_while_ending(self) -> None:
        if self.crew and (self.crew.ending or self.crew.is_pausing):
            raise Halted if self.crew.ending else Paused


class Operation:
    def __init__(self, branch: Branch, what: str, begun: Object | None) -> None:
        self._branch = branch
        self._what = what
        self.tick = branch.tick
        # What an earlier segment noted of it, before it paused or died.
        self.begun = begun
        self.is_resumed = begun is not None
        self.writes = 0
        self._has_dispatched = False
        self._is_write = False

    def begin(self, **facts: object) -> Object:
        self.begun = facts
        self._stage()
        return facts

    def dispatching(self, *, is_write: bool = False) -> None:
        """It is on record before it starts, and its outcome will be before the run goes on."""
        self._branch.run.commit(is_write=is_write)
        self._has_dispatched, self._is_write = True, is_write

    def settle(self, **outcome: object) -> None:
        self._branch.writes += self.writes
        self._stage(**outcome, writes=self.writes)
        if self._has_dispatched:
            self._branch.run.commit(is_write=self._is_write)

    def foresee(self, ending: Object) -> None:
        """Notes how it will end, while there is still something to wait for."""
        self.begin(**(self.begun or {}), ending=ending)

    def _stage(self, **outcome: object) -> None:
        record = {"what": self._what, "begun": self.begun, **outcome}
        self._branch.run.journal.stage(self._branch.id, self.tick, record)
