"""Stops the server's loop when the editor has gone, even in the middle of a check that never returns."""

from __future__ import annotations

import asyncio
import threading
import time
from collections.abc import Callable

from touba_core.base.processes import is_running, on_termination, terminate_self

# How long the messages that arrived before the shutdown may still take.
GRACE_SECONDS = 10.0
_POLL_SECONDS = 0.5


class Shutdown:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        on_termination(self._interrupt, unless_ignored=True)

    def begin(self) -> None:
        """Stops the loop, by force after the grace period. It blocks, so call it from another thread."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        time.sleep(GRACE_SECONDS)
        terminate_self()

    def watch_editor(self, editor: int | None) -> None:
        """Shuts down when the editor exits, since another of its children may keep our input open."""
        # A container hides the editor's process.
        if editor is not None and editor > 0 and is_running(editor):
            in_background(lambda: self._wait_for_exit(editor))

    def ignore_signals(self) -> None:
        """Ignores signals from now on, so that none interrupts the clean-up."""
        on_termination(None)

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
