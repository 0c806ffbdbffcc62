"""What differs between a POSIX terminal and a Windows console: its keys, its input, and a shell's quotes."""

from __future__ import annotations

import io
import os
import re
import shlex
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from concurrent.futures import Future

_STDIN = 0
_CHUNK_BYTES = 65536


def quoted_for_windows(word: str) -> str:
    """Quotes with double quotes, the only ones that both cmd and PowerShell know."""
    if re.fullmatch(r"[\w.:\\/=-]+", word):
        return word
    # Backslashes are special only before a quote.
    return '"' + re.sub(r'(\\+)(?="|\Z)', r"\1\1", word).replace('"', '""') + '"'


def shell_command(words: Sequence[str]) -> str:
    """Joins words into a command that the user can paste into this system's shell."""
    return " ".join(map(quoted_for_windows if sys.platform == "win32" else shlex.quote, words))


if sys.platform == "win32":
    import ctypes
    import msvcrt
    import threading

    END_OF_INPUT = "Ctrl-Z, Enter"

    _ENABLE_VIRTUAL_TERMINAL_PROCESSING = 4
    _kernel = ctypes.WinDLL("kernel32")
    # A read cannot be cancelled, so one that nobody awaits any more serves the next caller.
    _pending_read: Future[bytes] | None = None

    def _handle(descriptor: int) -> ctypes.c_void_p:
        return ctypes.c_void_p(msvcrt.get_osfhandle(descriptor))

    def _console_mode(stream: TextIO) -> int | None:
        mode = ctypes.c_ulong()
        with suppress(OSError):
            if _kernel.GetConsoleMode(_handle(stream.fileno()), ctypes.byref(mode)):
                return mode.value
        return None

    def is_terminal(stream: TextIO | None) -> bool:
        # `isatty` is true of NUL too.
        return stream is not None and stream.isatty() and _console_mode(stream) is not None

    def is_in_foreground() -> bool:
        return True

    def prepare_output() -> None:
        for stream in (sys.stdout, sys.stderr):
            if not isinstance(stream, io.TextIOWrapper):
                continue
            if (mode := _console_mode(stream)) is None:
                stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
            else:
                _kernel.SetConsoleMode(_handle(stream.fileno()), mode | _ENABLE_VIRTUAL_TERMINAL_PROCESSING)

    def discard_typed_input() -> None:
        global _pending_read
        if is_terminal(sys.stdin):
            _kernel.FlushConsoleInputBuffer(_handle(_STDIN))
            if _pending_read and _pending_read.done():
                _pending_read = None

    async def read_input() -> bytes:
        import asyncio
        from concurrent.futures import Future

        global _pending_read
        if _pending_read is None:
            _pending_read = Future()
            _pending_read.set_running_or_notify_cancel()
            threading.Thread(target=_read_into, args=(_pending_read,), daemon=True).start()
        data = await asyncio.wrap_future(_pending_read)
        _pending_read = None
        return data

    def _read_into(result: Future[bytes]) -> None:
        data = b""
        # Unlike `os.read`, this gives a console's text as UTF-8, whatever its code page.
        with suppress(OSError), open(_STDIN, "rb", buffering=0, closefd=False) as stream:
            data = stream.read(_CHUNK_BYTES)
        result.set_result(data)

else:
    # The keys that end the input.
    END_OF_INPUT = "Ctrl-D"

    def is_terminal(stream: TextIO | None) -> bool:
        return stream is not None and stream.isatty()

    def is_in_foreground() -> bool:
        """Whether this process may read its terminal. A job in the background would be stopped for that."""
        try:
            return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
        except OSError:
            return True

    def prepare_output() -> None:
        """On Windows, makes pipes and files get UTF-8 and plain line breaks, and a console show colours."""

    def discard_typed_input() -> None:
        """Drops what has been typed in the terminal and not yet read."""
        import termios

        with suppress(termios.error):
            termios.tcflush(_STDIN, termios.TCIFLUSH)

    async def read_input() -> bytes:
        """Reads some of standard input while the event loop goes on. It is empty at the end."""
        import asyncio

        loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
        # A plain file cannot be waited for, and need not be.
        with suppress(OSError):
            loop.add_reader(_STDIN, is_ready.set)
            try:
                await is_ready.wait()
            finally:
                loop.remove_reader(_STDIN)
        try:
            return os.read(_STDIN, _CHUNK_BYTES)
        except OSError:
            return b""
