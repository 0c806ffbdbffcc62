"""Transports for pipes and children that use threads, and so work with any event loop.

On Windows, only the proactor loop has such transports, and only for pipes that asyncio has made itself.
"""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, TYPE_CHECKING

if TYPE_CHECKING:
    from touba_core.base.processes import Child

_CHUNK_BYTES = 64 * 1024


def _in_background(work: Callable[[], None]) -> None:
    threading.Thread(target=work, daemon=True).start()


def _post(loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *arguments: object) -> None:
    # The loop may have been closed.
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *arguments)


def exit_of(process: Child) -> asyncio.Future[int]:
    """A future for a child's status."""
    loop = asyncio.get_running_loop()
    exited: asyncio.Future[int] = loop.create_future()

    def settle(status: int) -> None:
        if not exited.done():
            exited.set_result(status)

    _in_background(lambda: _post(loop, settle, process.wait()))
    return exited


class PipeReader(asyncio.ReadTransport):
    """Reads an unbuffered pipe. Its thread closes the pipe, since to close one during a read would block."""

    def __init__(self, pipe: IO[bytes], on_data: Callable[[bytes], object], on_end: Callable[[], object]):
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._pipe, self._on_data, self._on_end = pipe, on_data, on_end
        self._is_closing = self._is_paused = False
        # Cleared while a chunk waits for the loop, so that a flood cannot fill our memory.
        self._may_read = threading.Event()
        _in_background(self._read)

    def _read(self) -> None:
        with suppress(OSError), self._pipe:
            while not self._is_closing and (data := self._pipe.read(_CHUNK_BYTES)):
                self._may_read.clear()
                _post(self._loop, self._deliver, data)
                if not self._is_closing:
                    self._may_read.wait()
        _post(self._loop, self.close)

    def _deliver(self, data: bytes) -> None:
        if not self._is_closing:
            self._on_data(data)
        if not self._is_paused:
            self._may_read.set()

    def pause_reading(self) -> None:
        self._is_paused = True

    def resume_reading(self) -> None:
        self._is_paused = False
        self._may_read.set()

    def is_closing(self) -> bool:
        return self._is_closing

    def close(self) -> None:
        if not self._is_closing:
            self._is_closing = True
            self._may_read.set()
            _post(self._loop, self._on_end)


class PipeWriter(asyncio.WriteTransport):
    """Writes to an unbuffered pipe. What was written before `close` is still sent."""

    def __init__(self, pipe: IO[bytes], on_end: Callable[[], object]) -> None:
        super().__init__()
        self._loop = asyncio.get_running_loop()
        self._pipe, self._on_end = pipe, on_end
        self._is_closing = False
        self._chunks: SimpleQueue[bytes | None] = SimpleQueue()
        _in_background(self._write)

    def _write(self) -> None:
        with suppress(OSError), self._pipe:
            for chunk in iter(self._chunks.get, None):
                rest = memoryview(chunk)
                while rest:
                    rest = rest[self._pipe.write(rest) :]
        self._is_closing = True
        _post(self._loop, self._on_end)

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if not self._is_closing:
            self._chunks.put(bytes(data))

    def write_eof(self) -> None:
        self.close()

    def is_closing(self) -> bool:
        return self._is_closing

    def close(self) -> None:
        self._is_closing = True
        self._chunks.put(None)


class ChildTransport(asyncio.SubprocessTransport):
    """A child whose three streams are piped."""

    def __init__(self, process: Child, protocol: asyncio.SubprocessProtocol) -> None:
        super().__init__()
        assert process.stdin
        self._process, self._protocol = process, protocol
        self._status: int | None = None
        self._open_outputs = {1, 2}
        self._pipes: dict[int, asyncio.BaseTransport] = {
            0: PipeWriter(process.stdin, partial(protocol.pipe_connection_lost, 0, None))
        }
        for fd, pipe in ((1, process.stdout), (2, process.stderr)):
            assert pipe
            on_data = partial(protocol.pipe_data_received, fd)
            self._pipes[fd] = PipeReader(pipe, on_data, partial(self._output_ended, fd))
        protocol.connection_made(self)
        exit_of(process).add_done_callback(self._exited)

    def _output_ended(self, fd: int) -> None:
        self._open_outputs.remove(fd)
        self._protocol.pipe_connection_lost(fd, None)
        self._finish_if_over()

    def _exited(self, exited: asyncio.Future[int]) -> None:
        self._status = exited.result()
        self._pipes[0].close()
        self._protocol.process_exited()
        self._finish_if_over()

    def _finish_if_over(self) -> None:
        if self._status is not None and not self._open_outputs:
            self._protocol.connection_lost(None)

    def get_pid(self) -> int:
        return self._process.pid

    def get_returncode(self) -> int | None:
        return self._status

    def get_pipe_transport(self, fd: int) -> asyncio.BaseTransport | None:
        return self._pipes.get(fd)

    def close(self) -> None:
        for pipe in self._pipes.values():
            pipe.close()
        with suppress(OSError):
            self._process.kill()
