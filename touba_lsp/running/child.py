"""The server's end of a worker process."""

from __future__ import annotations

import asyncio
import json
import os
import signal
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from touba_core.base.process_groups import signal_group
from touba_lsp.processes import is_running

# How long a cancelled run has to stop by itself, once no handler is running.
_GRACE_SECONDS = 3.0
_LOOK_EVERY_SECONDS = 0.05
_FRAMES_PER_TURN = 20


class Child:
    def __init__(self, on_stream: Callable[[str, bytes], None]) -> None:
        self._on_stream = on_stream
        self._process: Popen[bytes] | None = None
        self._orders: asyncio.WriteTransport | None = None
        # When each running handler times out, by its process group.
        self._handlers: dict[int, float] = {}
        self._unread = b""
        self._spared_until = 0.0
        self._killer: asyncio.Task[None] | None = None
        self._is_left = False
        # The last frame of each kind.
        self.frames: dict[str, bytes] = {}

    async def run(self, job: dict[str, Any]) -> None:
        """Returns when the process and all its handlers have ended."""
        loop, line = asyncio.get_running_loop(), f"{json.dumps(job)}\n".encode()
        notices, theirs = os.pipe()
        try:
            os.set_blocking(notices, False)
            loop.add_reader(notices, self._read_notices, notices)
            # Its standard error could hold a secret. Its own session keeps a terminal's Ctrl-C from it.
            command = (sys.executable, "-P", "-m", "touba_lsp.running.worker", str(theirs))
            # Not through asyncio, whose transport would kill it as the server exits, perhaps during a write.
            self._process = process = Popen(
                command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, pass_fds=[theirs], start_new_session=True
            )
            frames = asyncio.StreamReader()
            await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(frames), process.stdout)
            self._orders, _ = await loop.connect_write_pipe(asyncio.Protocol, process.stdin)
            if self._is_left:
                self._orders.close()
            else:
                self._orders.write(line + b"cancel\n" * (self._killer is not None))
            await self._read_frames(frames)
            while process.poll() is None:
                await asyncio.sleep(_LOOK_EVERY_SECONDS / 10)
            self._read_notices(notices)
        finally:
            loop.remove_reader(notices)
            os.close(notices)
            os.close(theirs)
            self.leave()
        await self._see_handlers_out()

    @property
    def death(self) -> str:
        """Why there is no result."""
        if fault := self.frames.get("fault"):
            return f"The runtime has a fault of its own: {json.loads(fault)}."
        status = (self._process and self._process.returncode) or 0
        how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
        return f"The run's process {how}."

    def cancel(self) -> None:
        if self._killer is None and not self._is_left:
            self._spare(_GRACE_SECONDS)
            self._killer = asyncio.create_task(self._kill_when_due())
            if self._orders and not self._orders.is_closing():
                self._orders.write(b"cancel\n")

    def leave(self) -> None:
        """The worker then ends by itself, and its run can be resumed."""
        self._is_left = True
        if self._killer:
            self._killer.cancel()
        if self._orders and not self._orders.is_closing():
            self._orders.close()

    async def _read_frames(self, pipe: asyncio.StreamReader) -> None:
        with suppress(asyncio.IncompleteReadError):
            while True:
                for _ in range(_FRAMES_PER_TURN):
                    header = (await pipe.readuntil()).decode(errors="replace").split()
                    # A `sitecustomize` may print before the worker has taken the pipe.
                    if len(header) == 2 and header[1].isdecimal():
                        self.frames[header[0]] = body = await pipe.readexactly(int(header[1]))
                        self._on_stream(header[0], body)
                # Reading what is buffered never yields, and requests must get their turn.
                await asyncio.sleep(0)

    def _read_notices(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            while data := os.read(pipe, 1 << 16):
                *lines, self._unread = (self._unread + data).split(b"\n")
                for group, seconds in map(bytes.split, lines):
                    self._note(int(group), float(seconds))

    def _note(self, group: int, seconds: float) -> None:
        if group and seconds:
            self._handlers[group] = time.monotonic() + seconds
        else:
            self._handlers.pop(group, None)
            self._spare(seconds + _GRACE_SECONDS)

    def _spare(self, seconds: float) -> None:
        self._spared_until = max(self._spared_until, time.monotonic() + seconds)

    async def _kill_when_due(self) -> None:
        while self._process is None or time.monotonic() < self._spared_until:
            if self._busy_handlers():
                self._spare(_GRACE_SECONDS)
            await asyncio.sleep(_LOOK_EVERY_SECONDS)
        signal_group(self._process.pid, signal.SIGKILL)

    def _busy_handlers(self) -> list[int]:
        now = time.monotonic()
        return [group for group, deadline in self._handlers.items() if now < deadline and is_running(group)]

    async def _see_handlers_out(self) -> None:
        """Those of a worker that died. To cut one short could leave a write half made."""
        try:
            while self._busy_handlers():
                await asyncio.sleep(_LOOK_EVERY_SECONDS)
        finally:
            self.kill_orphans()

    def kill_orphans(self) -> None:
        """A worker that lives ends its own handlers."""
        if self._process and self._process.returncode is not None:
            while self._handlers:
                signal_group(self._handlers.popitem()[0], signal.SIGKILL)
