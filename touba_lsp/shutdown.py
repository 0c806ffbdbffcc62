"""Stops the server's loop when the editor has gone, even in the middle of a check that never returns."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable

from touba_core.base.processes import is_running, terminate_self

# How long the messages that arrived before the shutdown may still take.
GRACE_SECONDS = 10.0
_POLL_SECONDS = 0.5
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


class Shutdown:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        for number in _SIGNALS:
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._interrupt)

    def begin(self) -> None:
        """Stops the loop, by force after the grace period. It blocks, so call it from another thread."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        time.sleep(GRACE_SECONDS)
        terminate_self()

    def watch_editor(self, editor: int | None) -> None:
        """Shuts down when the editor exits, since another of its children may keep our input open."""
        # A container hides the editor's process, and on Windows probing a process would kill it.
        if os.name == "posix" and editor is not None and editor > 0 and is_running(editor):
            in_background(lambda: self._wait_for_exit(editor))

    def ignore_signals(self) -> None:
        """Ignores signals from now on, so that none interrupts the clean-up."""
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    def _wait_for_exit(self, editor: int) -> None:
        while is_running(editor):
            time.sleep(_POLL_SECONDS)
        self.begin()

    def _interrupt(self, *_: object) -> None:
        # Python drops an exception that it raises inside a finalizer.
        self._loop.call_soon_threadsafe(self._loop.stop)
        raise KeyboardInterrupt


def in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
