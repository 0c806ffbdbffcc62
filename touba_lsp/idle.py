"""Ends a helper process that has had no work for a while, to give its memory back."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from touba_core.project.snapshot import Snapshot

# A new process takes a second to start and has no cached answers, so it should outlast a pause for thought.
_IDLE_SECONDS = 300
# But the server holds about 80 times the size of its sources, so with many it cannot afford that.
_IDLE_SECONDS_IF_LARGE = 10
_LARGE_SOURCE_BYTES = 1_000_000


class IdleTimer:
    """Calls `stop` once the last use of a process is long enough ago. Uses must not overlap."""

    def __init__(self, snapshot: Callable[[], Snapshot], stop: Callable[[], None]) -> None:
        self._snapshot, self._stop = snapshot, stop
        self._timer: asyncio.TimerHandle | None = None

    @contextmanager
    def in_use(self) -> Iterator[None]:
        if self._timer:
            self._timer.cancel()
        loop = asyncio.get_running_loop()
        try:
            yield
        finally:
            self._timer = loop.call_later(_IDLE_SECONDS_IF_LARGE, self._stop_if_large)

    def _stop_if_large(self) -> None:
        if self._snapshot().files.disk.source_bytes() > _LARGE_SOURCE_BYTES:
            self._stop()
        else:
            left = _IDLE_SECONDS - _IDLE_SECONDS_IF_LARGE
            self._timer = asyncio.get_running_loop().call_later(left, self._stop)
