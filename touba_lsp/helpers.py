"""The server's two helper processes, one for reviews and one for the solver, and when each must end.

Each takes 50 to 120 MB, so it ends once it has been idle for a while. In a large workspace, where the server
itself takes as much, only one lives at a time. Reviews go first there, since views wait for them.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from touba_core.project.snapshot import Snapshot
from touba_core.runner.hosting.child import Child, WorkerDiedError

_REVIEWER = "touba_core.ide.authority.reviewer:Reviewer"
_VERIFIER = "touba_core.ide.verification.service:VerificationService"
# A new process takes a second to start and has no cached answers, so it should outlast a pause for thought.
_IDLE_SECONDS = 300
_IDLE_SECONDS_IF_LARGE = 10
_LARGE_SOURCE_BYTES = 1_000_000


def is_large(snapshot: Snapshot) -> bool:
    """Whether the workspace has so many sources that the server must be sparing with memory."""
    return snapshot.files.disk.source_bytes() > _LARGE_SOURCE_BYTES


class StoppedError(Exception):
    """A helper was stopped before it had answered."""


class _Helper:
    """A service in a child process, which starts at the first call and again if it has ended."""

    def __init__(self, service: str, snapshot: Callable[[], Snapshot]) -> None:
        self._service, self._snapshot = service, snapshot
        self._child: Child | None = None
        self._idle_timer: asyncio.TimerHandle | None = None
        self._stopped = asyncio.Event()
        # The calls of stopped processes, which end once those have exited.
        self._calls: set[asyncio.Task[object]] = set()

    async def call(self, arguments: tuple[object, ...]) -> object:
        """Raises `StoppedError`, `WorkerError` or `OSError`. Calls must not overlap."""
        if self._idle_timer:
            self._idle_timer.cancel()
        try:
            if self._child:
                with suppress(WorkerDiedError):
                    return await self._until_stopped(self._child, arguments)
            self._child = Child(self._service)
            return await self._until_stopped(self._child, arguments)
        finally:
            self._idle_timer = asyncio.get_running_loop().call_later(
                _IDLE_SECONDS_IF_LARGE, self._stop_if_large
            )

    def stop(self) -> None:
        self._stopped.set()
        if self._child:
            self._child.detach()
            self._child = None

    async def _until_stopped(self, child: Child, arguments: tuple[object, ...]) -> object:
        stopped = self._stopped = asyncio.Event()
        call, giving_up = asyncio.create_task(child.call(*arguments)), asyncio.create_task(stopped.wait())
        self._calls.add(call)
        call.add_done_callback(self._forget)
        try:
            await asyncio.wait([call, giving_up], return_when=asyncio.FIRST_COMPLETED)
        finally:
            giving_up.cancel()
        if stopped.is_set():
            raise StoppedError
        return call.result()

    def _forget(self, call: asyncio.Task[object]) -> None:
        self._calls.discard(call)
        # Or asyncio would log the death of a stopped process.
        if not call.cancelled():
            call.exception()

    def _stop_if_large(self) -> None:
        if is_large(self._snapshot()):
            self.stop()
        else:
            left = _IDLE_SECONDS - _IDLE_SECONDS_IF_LARGE
            self._idle_timer = asyncio.get_running_loop().call_later(left, self.stop)


class Helpers:
    """Sends requests to the two processes, and has them take turns in a large workspace."""

    def __init__(self, snapshot: Callable[[], Snapshot]) -> None:
        self._snapshot = snapshot
        self._reviewer, self._verifier = _Helper(_REVIEWER, snapshot), _Helper(_VERIFIER, snapshot)
        self._review_turn = asyncio.Lock()
        self._reviews_under_way = 0
        self._no_reviews = asyncio.Event()
        self._no_reviews.set()

    @contextmanager
    def reviewing(self) -> Iterator[None]:
        """Marks a series of reviews, so that the verifier does not take a turn between two of them."""
        self._reviews_under_way += 1
        self._no_reviews.clear()
        try:
            yield
        finally:
            self._reviews_under_way -= 1
            if not self._reviews_under_way:
                self._no_reviews.set()

    async def review(self, *arguments: object) -> object:
        """Calls the reviewer. Raises `WorkerError` or `OSError`."""
        # If a cancelled call left its reply unread, the next one would get it.
        return await asyncio.shield(self._review(arguments))

    async def _review(self, arguments: tuple[object, ...]) -> object:
        with self.reviewing():
            async with self._review_turn:
                if is_large(self._snapshot()):
                    self._verifier.stop()
                return await self._reviewer.call(arguments)

    async def wait_for_verifiers_turn(self) -> None:
        while self._reviews_under_way and is_large(self._snapshot()):
            await self._no_reviews.wait()

    async def verify(self, *arguments: object) -> object:
        """Calls the verifier. Raises `StoppedError`, `WorkerError` or `OSError`. Calls must not overlap."""
        if is_large(self._snapshot()):
            if self._reviews_under_way:
                raise StoppedError
            self._reviewer.stop()
        return await self._verifier.call(arguments)

    def stop_verifier(self) -> None:
        self._verifier.stop()
