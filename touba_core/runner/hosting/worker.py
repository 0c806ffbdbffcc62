"""The main module of a worker process. `child` describes the wire format.

Its arguments are the name of the job or class to serve, and the name of the pipe for notices.
"""

from __future__ import annotations

import asyncio
import os
import pickle
import pkgutil
import sys
import threading
import time
import traceback
from collections.abc import Callable, Coroutine
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, NoReturn

from touba_core.base import processes
from touba_core.base.internal_errors import type_and_location
from touba_core.manifest.model import Binding
from touba_core.runner.hosting.child import encode_frame, parse_header
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.protocols import RemoteCalls
from touba_core.runtime.tools.process import kill_all_handlers

# The parent gets this many streamed frames at once, and after them only so many a second.
_BURST, _PER_SECOND = 20_000, 100
_MAX_QUEUED_AFTER_CANCEL = 200
_POLL_SECONDS = 0.1
_SECONDS_TO_COMMIT = 2
_SECONDS_TO_REPLY = 60


class ParentChannel:
    """A worker's connection to its parent. A job is a coroutine function whose first argument is one.

    A thread does the writing, because a full pipe would stall a run and make its handlers time out. Another
    does the reading, so that a cancellation or the parent's exit is noticed in the middle of a computation.
    """

    def __init__(self, notices: int) -> None:
        self.cancellation = Cancellation()
        self._input, self._output = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
        nothing = os.open(os.devnull, os.O_RDWR)
        for descriptor in (0, 1):
            os.dup2(nothing, descriptor)
        self._notices = notices
        self._calls: SimpleQueue[bytes] = SimpleQueue()
        # Each frame, and whether it may be dropped.
        self._outbox: SimpleQueue[tuple[bytes, bool] | None] = SimpleQueue()
        self._streamed, self._since = 0, time.monotonic()
        self._writing_handlers: set[int | RemoteCalls] = set()
        self._is_orphaned = False
        self._loop: asyncio.AbstractEventLoop | None = None
        self._writer = threading.Thread(target=self._write, daemon=True)
        self._writer.start()
        threading.Thread(target=self._read, daemon=True).start()

    def send(self, kind: str, body: object) -> None:
        self._outbox.put((encode_frame(kind, body), False))

    def stream(self, kind: str, make_body: Callable[[], object], weight: int = 1) -> None:
        """Sends a frame unless there is a flood. It counts as `weight` frames against the rate limit."""
        if self._streamed < _BURST + _PER_SECOND * (time.monotonic() - self._since):
            self._streamed += weight
            self._outbox.put((encode_frame(kind, make_body()), True))

    def report_handler(self, group: int | RemoteCalls, binding: Binding | None) -> None:
        """Tells the parent that a handler has started, or with no `binding` that it has ended."""
        name = group if isinstance(group, int) else f"remote-{id(group)}"
        self._notify(name, binding.timeout_ms / 1000 if binding else 0)
        if binding and binding.effect_contract.kind == "external_write":
            self._writing_handlers.add(group)
        else:
            self._writing_handlers.discard(group)

    def request_time_to_reply(self) -> None:
        """Keeps the parent from killing a job whose work is done, which would only lose its result."""
        self._notify(0, _SECONDS_TO_REPLY)

    async def block_if_orphaned(self) -> None:
        if self._is_orphaned:
            await asyncio.Event().wait()

    def run_job(self, job: Callable[..., Coroutine[Any, Any, object]]) -> NoReturn:
        try:
            with asyncio.Runner() as runner:
                arguments = pickle.loads(self._calls.get())
                self._loop = runner.get_loop()
                self.send("reply", runner.run(job(self, *arguments)))
        except Exception as error:
            # The text of the exception could hold a secret.
            self.send("fault", f"The runtime had an internal error: {type_and_location(error)}.")
        self._outbox.put(None)
        self._writer.join()
        # Python's own exit would wait for the reading thread, and free a whole trace first.
        os._exit(0)

    def serve(self, service: object) -> NoReturn:
        while True:
            call = self._calls.get()
            try:
                method, *arguments = pickle.loads(call)
                self.send("reply", getattr(service, method)(*arguments))
            except Exception:
                self.send("fault", traceback.format_exc())

    def _notify(self, name: int | str, seconds: float) -> None:
        with suppress(OSError):
            os.write(self._notices, f"{name} {seconds}\n".encode())

    def _write(self) -> None:
        with suppress(OSError):
            for frame, is_droppable in iter(self._outbox.get, None):
                # A cancellation must not wait for a slow editor to read a flood, which the outcome has too.
                is_late = self.cancellation.cause and self._outbox.qsize() > _MAX_QUEUED_AFTER_CANCEL
                if not (is_droppable and is_late):
                    self._output.write(frame)
                if self._outbox.empty():
                    self._output.flush()
            self._output.flush()

    def _read(self) -> None:
        for kind, length in filter(None, map(parse_header, self._input)):
            body = self._input.read(length)
            if kind == "cancel":
                self.cancellation.request()
            else:
                self._calls.put(body)
        # The parent has gone, so the run is left as it is, to be resumed. Only a write that is under way may
        # finish, since nobody could otherwise tell whether it was made.
        self._is_orphaned = True
        if self._loop:
            time.sleep(_POLL_SECONDS)
            while self._writing_handlers:
                time.sleep(_POLL_SECONDS)
            # A handler's result is committed before the loop's next turn.
            with suppress(RuntimeError):
                self._loop.call_soon_threadsafe(_exit_at_once)
            time.sleep(_SECONDS_TO_COMMIT)
        _exit_at_once()


def _exit_at_once() -> NoReturn:
    kill_all_handlers()
    processes.kill_self()


def main() -> NoReturn:
    channel, target = ParentChannel(processes.inherited_fd(sys.argv[2])), pkgutil.resolve_name(sys.argv[1])
    if isinstance(target, type):
        channel.serve(target())
    channel.run_job(target)


if __name__ == "__main__":
    main()
