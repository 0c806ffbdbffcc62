"""Ctrl-C and SIGTERM. The first lets running handlers finish, so that the outcome of each write is known."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from touba_core.cli.messages import is_terminal
from touba_core.runtime.cancellation import SIGNAL, Cancellation
from touba_core.runtime.tools.process import kill_all_handlers

EXIT_CANCELLED = 5


class Signals:
    """The event loop's own handlers would not run while a program only computes."""

    def __init__(self, last_words: Callable[[], None]) -> None:
        self.cancellation = Cancellation()
        self._last_words = last_words
        self._handlers: set[int] = set()
        _on_interrupt(self._cancel)
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
            signal.signal(signal.SIGHUP, self._hang_up)

    @contextmanager
    def leaving_at_once(self) -> Iterator[None]:
        _on_interrupt(self._leave)
        try:
            yield
        finally:
            _on_interrupt(self._cancel)

    def on_handler(self, group: int, binding: object) -> None:
        (self._handlers.discard if binding is None else self._handlers.add)(group)

    def _cancel(self, *_: object) -> None:
        self.cancellation.request(SIGNAL)
        _on_interrupt(self._leave)
        # The signal may have come in the middle of a write to the buffered stream.
        with suppress(OSError):
            start = b"\n" if is_terminal(sys.stderr) else b""
            os.write(2, start + b"Cancelling. Running handlers may finish; interrupt again to kill them.\n")

    def _hang_up(self, *_: object) -> None:
        """Closing the terminal leaves the run to be resumed, unless that would cut a handler short."""
        signal.signal(signal.SIGHUP, signal.SIG_IGN)
        (self._cancel if self._handlers else self._leave)()

    def _leave(self, *_: object) -> None:
        _on_interrupt(signal.SIG_IGN)
        try:
            kill_all_handlers()
            self._last_words()
        finally:
            os._exit(EXIT_CANCELLED)


def _on_interrupt(handler: Callable[..., None] | signal.Handlers) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)
