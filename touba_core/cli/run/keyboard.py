"""Reads lines from standard input, while the run's other branches go on."""

from __future__ import annotations

import asyncio
import os
import sys
import termios
from contextlib import suppress

from touba_core.cli.messages import is_terminal, say

_INPUT = 0


def is_attended() -> bool:
    """Whether a person can see a prompt and answer it."""
    if not (is_terminal(sys.stdin) and is_terminal(sys.stderr)):
        return False
    try:
        # A job in the background would be stopped at its first read.
        return os.tcgetpgrp(_INPUT) == os.getpgrp()
    except OSError:
        return True


class Keyboard:
    def __init__(self) -> None:
        self._unread = b""

    def forget_typing(self) -> None:
        """What was typed before a request was shown is no answer to it."""
        self._unread = b""
        with suppress(termios.error):
            termios.tcflush(_INPUT, termios.TCIFLUSH)

    async def line(self, prompt: str) -> str:
        """Raises `EOFError` at Ctrl-D, or at the end of the input."""
        say((f"{prompt}> ", "strong"), end="")
        while b"\n" not in self._unread and (more := await _read()):
            self._unread += more
        line, newline, self._unread = self._unread.partition(b"\n")
        is_typed = is_terminal(sys.stdin)
        if not (newline and is_typed):
            say()
        # A file may lack its last line break. Half a line in a terminal was never confirmed.
        if not newline and (is_typed or not line):
            raise EOFError
        return line.removesuffix(b"\r").decode("utf-8-sig", errors="replace")


async def _read() -> bytes:
    if sys.stdin is None:
        return b""
    loop, is_ready = asyncio.get_running_loop(), asyncio.Event()
    # A plain file cannot be waited for, and need not be.
    with suppress(OSError):
        loop.add_reader(_INPUT, is_ready.set)
        try:
            await is_ready.wait()
        finally:
            loop.remove_reader(_INPUT)
    try:
        return os.read(_INPUT, 65536)
    except OSError:
        return b""
