"""Coordinates the branches of `parallel`: the limit on external calls, and how a group pauses and ends."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import asynccontextmanager

from touba_core.runtime.errors import Ending, Halted, Paused

# The ref of a memory, and `read` or `write`.
Accesses = Sequence[tuple[str, str]]


class CallLimiter:
    """Limits the external calls that branches make at once, first come, first served.

    It also locks memories: readers share one, and a writer has it alone.
    """

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._inside: list[Accesses] = []
        self._queue: deque[tuple[Accesses, asyncio.Event]] = deque()

    @asynccontextmanager
    async def slot(self, accesses: Accesses = ()) -> AsyncIterator[None]:
        turn = asyncio.Event()
        self._queue.append((accesses, turn))
        self._admit()
        try:
            await turn.wait()
            yield
        finally:
            if turn.is_set():
                self._inside.remove(accesses)
            else:
                self._queue.remove((accesses, turn))
            self._admit()

    def _admit(self) -> None:
        while self._queue and len(self._inside) < self._slots and not self._conflicts(self._queue[0][0]):
            accesses, turn = self._queue.popleft()
            self._inside.append(accesses)
            turn.set()

    def _conflicts(self, wanted: Accesses) -> bool:
        held = (access for accesses in self._inside for access in accesses)
        return any(
            memory == other and "write" in (mode, wanted_mode)
            for memory, mode in held
            for other, wanted_mode in wanted
        )


class ParallelState:
    """The state that the branches of a group share with each other and with the groups nested in it."""

    def __init__(
        self, on_first_ending: Callable[[Ending], None], *, is_resumed: bool, is_pausing: bool
    ) -> None:
        # The first failure, stop or cancellation.
        self.ending: Ending | None = None
        self.first_to_end: str | None = None
        # Some branch waits. The others go on to their own waits, and start nothing.
        self.is_pausing = is_pausing
        self._on_first_ending = on_first_ending
        # The workers that have not yet come to a dispatch, or to their end.
        self._still_replaying = 1
        self._is_rebuilt = asyncio.Event()
        if not is_resumed:
            self._is_rebuilt.set()

    def end(self, ending: Ending, branch_id: str) -> None:
        if self.ending is None:
            self.ending, self.first_to_end = ending, branch_id
            self._on_first_ending(ending)

    def halt_if_ended(self) -> None:
        if self.ending:
            raise Halted

    def refuse_to_dispatch_while_ending(self) -> None:
        self.halt_if_ended()
        if self.is_pausing:
            raise Paused

    async def rebuilt(self) -> None:
        """After a resume, waits until every branch has replayed as far as its next dispatch or its end.

        A later branch may hold a rejection or a failure, which must stop the earlier ones from dispatching.
        """
        if not self._is_rebuilt.is_set():
            self._arrive()
            await self._is_rebuilt.wait()
            # The last to arrive would otherwise be the first to dispatch.
            await asyncio.sleep(0)

    async def share(self, work: Callable[[], Awaitable[None]], width: int) -> None:
        """Runs `width` copies of `work` at once. Even if one raises, the others are awaited."""
        working = width

        async def worker() -> None:
            nonlocal working
            try:
                await work()
            except Exception:
                self.ending = self.ending or Halted()
                raise
            finally:
                working -= 1
                # The last one hands its place back to the caller, which goes on.
                if working:
                    self._arrive()

        self._still_replaying += max(width - 1, 0)
        for raised in await asyncio.gather(*(worker() for _ in range(width)), return_exceptions=True):
            if raised is not None:
                raise raised

    def _arrive(self) -> None:
        self._still_replaying -= 1
        if self._still_replaying <= 0:
            self._is_rebuilt.set()
