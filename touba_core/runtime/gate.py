"""The slots that branches share for external calls, and the locks on memories."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager

# The ref of a memory, and `read` or `write`.
Accesses = Sequence[tuple[str, str]]


class Gate:
    """First come, first served. Readers of a memory share it, and a writer is alone."""

    def __init__(self, slots: int) -> None:
        self._slots = slots
        self._inside: list[Accesses] = []
        self._queue: deque[tuple[Accesses, asyncio.Event]] = deque()

    @asynccontextmanager
    async def passed(self, accesses: Accesses = ()) -> AsyncIterator[None]:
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
            memory == other and "write" in (mode, its) for memory, mode in held for other, its in wanted
        )
