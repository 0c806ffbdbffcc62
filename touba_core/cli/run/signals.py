"""Ctrl-C and SIGTERM. The first lets running handlers finish, so that the outcome of each write is known."""

from __future__ import annotations

import os
import signal
import sys
from collections.abc import Callable
from contextlib import suppress

from touba_core.cli.messages import is_terminal
from touba_core.runtime.cancellation import COMMAND_LINE, Cancellation
from touba_core.runtime.tools.process import kill_all_handlers

EXIT_CANCELLED = 5


def cancel_on_signals(cancellation: Cancellation, last_words: Callable[[], None]) -> None:
    """The event loop's own handlers would not run while a program only computes."""

    def cancel(*_: object) -> None:
        cancellation.request(COMMAND_LINE)
        handle_with(leave)
        # The signal may have come in the middle of a write to the buffered stream.
        with suppress(OSError):
            start = b"\n" if is_terminal(sys.stderr) else b""
            os.write(2, start + b"Cancelling. Running handlers may finish; interrupt again to kill them.\n")

    def leave(*_: object) -> None:
        handle_with(signal.SIG_IGN)
        try:
            kill_all_handlers()
            last_words()
        finally:
            os._exit(EXIT_CANCELLED)

    def handle_with(handler: Callable[..., None] | signal.Handlers) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, handler)

    handle_with(cancel)
    # Closing the terminal is no wish to cancel: the run stays as it is, to be resumed.
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        signal.signal(signal.SIGHUP, leave)
