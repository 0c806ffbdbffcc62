"""Long work in steps, so that the server can answer requests between them.

Parsing and checking are generators. A search or a rename has its loops too deep in ordinary functions for
that, so it calls `checkpoint` in them, and `in_steps` makes a generator of it.
"""

from __future__ import annotations

import sys
import threading
import time
from collections.abc import Callable, Generator
from functools import cached_property
from types import FrameType
from typing import TypeVar

T = TypeVar("T")

Steps = Generator[None, None, T]

# Each step costs two switches of thread, for which a busy machine is slow.
_STEP_SECONDS = 0.002


def finished(steps: Steps[T]) -> T:
    """Runs all the remaining steps, and returns the result. Under `in_steps`, each ends at a checkpoint."""
    worker = _local.worker
    try:
        while True:
            next(steps)
            if worker:
                worker.pause_if_due()
    except StopIteration as end:
        result: T = end.value
        return result


def checkpoint() -> None:
    """Marks a place where work under `in_steps` may pause. No shared state may be half changed there."""
    if worker := _local.worker:
        worker.pause_if_due()


def in_steps(work: Callable[[], T]) -> Steps[T]:
    """Runs a function from one checkpoint to a later one at each step. Closing the generator unwinds it.

    A thread holds the function's stack, but it runs only while the caller waits, so nothing needs a lock.
    """
    results: list[T] = []
    worker = _Worker(lambda: results.append(work()))
    worker.start()
    try:
        while worker.step():
            yield
    finally:
        worker.abandon()
    return results.pop()


class _Abandoned(BaseException):
    """Unwinds work whose result is no longer wanted."""


class _Worker(threading.Thread):
    """A thread that takes turns with the one that steps it."""

    def __init__(self, work: Callable[[], None]) -> None:
        super().__init__(daemon=True)
        self._work = work
        self._may_run, self._has_paused = threading.Semaphore(0), threading.Semaphore(0)
        self._pause_at = 0.0
        self._has_ended = self._is_abandoned = False
        self._errors: list[BaseException] = []

    def run(self) -> None:
        _local.worker = self
        try:
            self._wait_for_turn()
            self._work()
        except _Abandoned:
            pass
        except BaseException as error:
            self._errors.append(error)
        finally:
            self._has_ended = True
            self._has_paused.release()

    def step(self) -> bool:
        """Lets the work run until it pauses, and returns whether any is left."""
        self._may_run.release()
        self._has_paused.acquire()
        if self._errors:
            raise self._errors.pop()
        return not self._has_ended

    def abandon(self) -> None:
        self._is_abandoned = True
        # As Python exits, a daemon thread can no longer run.
        while not (self._has_ended or sys.is_finalizing()):
            self.step()

    def pause_if_due(self) -> None:
        if time.perf_counter() > self._pause_at and not _is_in_cached_property(sys._getframe()):
            self._has_paused.release()
            self._wait_for_turn()

    def _wait_for_turn(self) -> None:
        self._may_run.acquire()
        if self._is_abandoned:
            raise _Abandoned
        self._pause_at = time.perf_counter() + _STEP_SECONDS


def _is_in_cached_property(frame: FrameType | None) -> bool:
    """Whether one is being computed. Another reader would compute it again, or on Python 3.11 deadlock."""
    while frame and frame.f_code is not cached_property.__get__.__code__:
        frame = frame.f_back
    return frame is not None


class _Local(threading.local):
    worker: _Worker | None = None


_local = _Local()
