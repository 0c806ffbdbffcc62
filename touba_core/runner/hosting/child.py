"""The parent's end of a worker process, and the wire format that the two share.

Both directions carry frames: `<kind> <length>`, a line break, and that many bytes of pickle. The parent sends
`call` and `cancel`. The worker answers each call with `reply` or `fault`, and may stream other kinds before
that. A second pipe carries notices, `<process group> <seconds that it may still run>`, which must never queue
behind a flood of frames.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from touba_core.base import processes
from touba_core.runner.errors import CannotRunError

# How long a cancelled job has to stop by itself, once no handler is running.
_GRACE_SECONDS = 3.0
_POLL_SECONDS = 0.05
_FRAMES_PER_TURN = 20


class WorkerError(Exception):
    """A worker gave no reply. The message says why, as a sentence."""


class WorkerDiedError(WorkerError):
    """A worker's process ended before it replied."""


def encode_frame(kind: str, body: object = None) -> bytes:
    data = pickle.dumps(body)
    return b"%b %d\n%b" % (kind.encode(), len(data), data)


def parse_header(line: bytes) -> tuple[str, int] | None:
    """Returns a frame's kind and length, or None for stray output such as a `sitecustomize` may print."""
    words = line.decode(errors="replace").split()
    return (words[0], int(words[1])) if len(words) == 2 and words[1].isdecimal() else None


class Child:
    """One worker process, which starts at the first call.

    Its `target` is a `module:name`, so that the parent need not import it and it may lie in a higher layer.
    That is either a job for `run`, or a class whose one instance serves each `call`.
    """

    def __init__(self, target: str, on_frame: Callable[[str, Any], None] | None = None) -> None:
        self._target, self._on_frame = target, on_frame
        self._process: processes.Child | None = None
        self._requests: asyncio.WriteTransport | None = None
        self._frames = asyncio.StreamReader()
        self._notices: tuple[int, int] | None = None
        self._stop_watching_notices: Callable[[], object] = lambda: None
        self._partial_notice = b""
        # When each running handler times out, by its process group. Calls to a remote server have a name.
        self._handlers: dict[int | bytes, float] = {}
        self._kill_after = 0.0
        self._killer: asyncio.Task[None] | None = None
        self._is_detached = False

    async def call(self, *arguments: object) -> Any:
        """Sends one request and returns its reply. Calls must not overlap.

        Raises `WorkerError`, or `OSError` if no process can be started.
        """
        request = _encode_call(arguments)
        requests = self._requests or await self._start()
        if self._is_detached:
            requests.close()
        else:
            requests.write(request + encode_frame("cancel") if self._killer else request)
        with suppress(asyncio.IncompleteReadError):
            return await self._read_reply()
        status = await self._wait_for_exit()
        self.detach()
        raise WorkerDiedError(f"The run's process {processes.exit_description(status)}.")

    async def run(self, *arguments: object) -> Any:
        """Calls a job, and returns or raises only once its process and all its handlers have ended."""
        try:
            reply = await self.call(*arguments)
        except WorkerError:
            await self._wait_for_handlers()
            raise
        else:
            await self._wait_for_handlers()
            return reply
        finally:
            self.detach()
            self.kill_orphans()

    async def run_for_request(self, *arguments: object) -> Any:
        """As `run`, but cancelling the awaiting task cancels the job, so that it can clean up."""
        try:
            return await asyncio.shield(self.run(*arguments))
        except asyncio.CancelledError:
            self.cancel()
            raise
        except OSError as error:
            raise CannotRunError(f"No process can be started: {error.strerror}.") from error

    def cancel(self) -> None:
        """Asks the job to stop, and kills the process if it has not done so after a grace period."""
        if self._killer is None and not self._is_detached:
            self._postpone_kill(_GRACE_SECONDS)
            self._killer = asyncio.create_task(self._kill_when_due())
            if self._requests and not self._requests.is_closing():
                self._requests.write(encode_frame("cancel"))

    def detach(self) -> None:
        """Closes the pipes to the worker. It then exits by itself, and leaves its run to be resumed."""
        self._is_detached = True
        if self._killer:
            self._killer.cancel()
        if self._requests and not self._requests.is_closing():
            self._requests.close()
        if self._notices:
            self._read_notices()
            self._stop_watching_notices()
            for descriptor in self._notices:
                os.close(descriptor)
            self._notices = None

    def kill_orphans(self) -> None:
        """Kills the handlers of a worker that has died. A live worker ends its own."""
        if self._process and self._process.returncode is not None:
            while self._handlers:
                if isinstance(group := self._handlers.popitem()[0], int):
                    processes.kill_group(group)

    async def _start(self) -> asyncio.WriteTransport:
        ours, theirs = self._notices = os.pipe()
        self._stop_watching_notices = processes.watch_pipe(ours, self._read_notices)
        notices = processes.name_for_child(theirs)
        command = (sys.executable, "-P", "-m", f"{__package__}.worker", self._target, notices)
        # Not through asyncio, whose transport would kill it as the parent exits, perhaps during a write.
        self._process = processes.start(command, pipe_stdin=True, pipe_stdout=True, pass_fds=[theirs])
        assert self._process.stdin
        assert self._process.stdout
        await processes.connect_read_pipe(asyncio.StreamReaderProtocol(self._frames), self._process.stdout)
        self._requests = await processes.connect_write_pipe(asyncio.Protocol(), self._process.stdin)
        return self._requests

    async def _read_reply(self) -> Any:
        while True:
            for _ in range(_FRAMES_PER_TURN):
                if (header := parse_header(await self._frames.readuntil())) is None:
                    continue
                kind, body = header[0], pickle.loads(await self._frames.readexactly(header[1]))
                if kind == "reply":
                    return body
                if kind == "fault":
                    raise WorkerError(body)
                if self._on_frame:
                    self._on_frame(kind, body)
            # Reading what is buffered never yields, and the parent's other work must get its turn.
            await asyncio.sleep(0)

    async def _wait_for_exit(self) -> int:
        assert self._process is not None
        while (status := self._process.poll()) is None:
            await asyncio.sleep(_POLL_SECONDS / 10)
        return status

    async def _wait_for_handlers(self) -> None:
        """Lets the handlers of a dead worker finish, since to cut one short could leave a write half made."""
        await self._wait_for_exit()
        self.detach()
        while self._busy_handlers():
            await asyncio.sleep(_POLL_SECONDS)

    def _read_notices(self) -> None:
        while self._notices and (data := processes.read_available(self._notices[0])):
            *lines, self._partial_notice = (self._partial_notice + data).split(b"\n")
            for group, seconds in map(bytes.split, lines):
                self._note_handler(int(group) if group.isdigit() else group, float(seconds))

    def _note_handler(self, group: int | bytes, seconds: float) -> None:
        """Records a notice: 0 seconds for a handler that has ended, and group 0 for the worker itself."""
        if group and seconds:
            self._handlers[group] = time.monotonic() + seconds
        else:
            self._handlers.pop(group, None)
            self._postpone_kill(seconds + _GRACE_SECONDS)

    def _postpone_kill(self, seconds: float) -> None:
        self._kill_after = max(self._kill_after, time.monotonic() + seconds)

    async def _kill_when_due(self) -> None:
        while self._process is None or time.monotonic() < self._kill_after:
            if self._busy_handlers():
                self._postpone_kill(_GRACE_SECONDS)
            await asyncio.sleep(_POLL_SECONDS)
        processes.kill_group(self._process.pid)

    def _busy_handlers(self) -> list[int | bytes]:
        now = time.monotonic()
        in_time = [group for group, end in self._handlers.items() if now < end]
        # A call to a remote server has no process of its own, and lasts no longer than the worker.
        worker = self._process.pid if self._process and self._process.returncode is None else None
        return [
            group for group in in_time if (processes.is_running(group) if isinstance(group, int) else worker)
        ]


def _encode_call(arguments: tuple[object, ...]) -> bytes:
    # Pickle takes two stack frames for each level of nesting, and JSON one. Any value that a client could
    # send must reach the runtime, which is the one to refuse it.
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(3 * limit)
    try:
        return encode_frame("call", arguments)
    finally:
        sys.setrecursionlimit(limit)
