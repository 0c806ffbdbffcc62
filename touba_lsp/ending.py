"""Stops the server's loop when the editor has gone, even in the middle of a check that never returns."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
import time
from collections.abc import Callable

from touba_lsp.processes import is_running

# How long the messages that came before the end may still take.
GRACE_SECONDS = 10.0
_LOOK_EVERY_SECONDS = 0.5
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGINT", "SIGHUP") if hasattr(signal, name)]


class Ending:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self._loop = loop
        for number in _SIGNALS:
            if number == signal.SIGTERM or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._interrupt)

    def begin(self) -> None:
        """For any thread but the loop's, since it waits."""
        self._loop.call_soon_threadsafe(self._loop.stop)
        time.sleep(GRACE_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)

    def follow(self, editor: int | None) -> None:
        """Another of the editor's children may hold our input open after its death."""
        # From a container the editor cannot be seen, and on Windows to look for a process would kill it.
        if os.name == "posix" and editor is not None and editor > 0 and is_running(editor):
            in_background(lambda: self._outwait(editor))

    def shield(self) -> None:
        """From here on, no signal cuts the tidying short."""
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)

    def _outwait(self, editor: int) -> None:
        while is_running(editor):
            time.sleep(_LOOK_EVERY_SECONDS)
        self.begin()

    def _interrupt(self, *_: object) -> None:
        # Python drops an exception that it raises inside a finalizer.
        self._loop.call_soon_threadsafe(self._loop.stop)
        raise KeyboardInterrupt


def in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()
