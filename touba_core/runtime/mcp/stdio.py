"""The transport to an MCP server that is a child process. It is guarded and ended as a handler is.

The client's own stdio transport reads lines of any length, and its process would outlive a killed runtime.
"""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from mcp.types import JSONRPCError, JSONRPCResponse, jsonrpc_message_adapter

from touba_core.base.processes import ProcessTree, exit_description, start_tree
from touba_core.base.processes.command_lookup import find_on, server_search_path
from touba_core.manifest.mcp.binding import Server
from touba_core.manifest.model import Binding
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.mcp.transport import MAX_SETUP_BYTES, Request, foremost, is_write
from touba_core.runtime.protocols import OnHandler
from touba_core.runtime.tools.process import GRACE_SECONDS, guard, identity_of, start_failure
from touba_core.runtime.tracebacks.reporting import Crash
from touba_core.runtime.values import Object

_CHUNK_BYTES = 64 * 1024
_KEPT_OUTPUT_BYTES = 64 * 1024
_MAX_UNREAD_INPUT_BYTES = 16 * 1024 * 1024
# How long a server has to exit once its input has ended.
_EXIT_SECONDS = 1


class _Pipes(asyncio.subprocess.SubprocessStreamProtocol):
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader

    def __init__(self) -> None:
        super().__init__(_CHUNK_BYTES, asyncio.get_running_loop())
        self.has_exited = asyncio.Event()

    def process_exited(self) -> None:
        super().process_exited()
        self.has_exited.set()


class _Outgoing(ObjectSendStream[SessionMessage]):
    """Writes the session's messages straight to the pipe, which keeps what the server has yet to read."""

    def __init__(self, stdin: asyncio.StreamWriter) -> None:
        self._stdin = stdin

    async def send(self, item: SessionMessage) -> None:
        # A server that sends requests and reads no answers would fill our memory. Its calls time out.
        is_answer = isinstance(item.message, JSONRPCResponse | JSONRPCError)
        if is_answer and self._stdin.transport.get_write_buffer_size() > _MAX_UNREAD_INPUT_BYTES:
            return
        # A server that has gone is reported by whoever reads its output.
        if not self._stdin.is_closing():
            line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
            self._stdin.write(f"{line}\n".encode())

    async def aclose(self) -> None:
        """Leaves the pipe to the transport, which gives the server time to exit."""


class _Incoming(ObjectReceiveStream[SessionMessage]):
    """Lets the session read the pipe itself. A queue and a task between them would slow every call."""

    def __init__(self, messages: AsyncGenerator[SessionMessage, None]) -> None:
        self._messages = messages

    async def receive(self) -> SessionMessage:
        try:
            return await anext(self._messages)
        except StopAsyncIteration:
            raise anyio.EndOfStream from None

    async def aclose(self) -> None:
        await self._messages.aclose()


class StdioTransport:
    """Speaks lines of JSON with a server that it starts."""

    may_have_expired = False

    def __init__(
        self,
        server: Server,
        folder: Path | None,
        secrets: Mapping[str, str],
        on_handler: OnHandler | None,
    ) -> None:
        self.requests: set[Request[Any]] = set()
        self._server = server
        self._folder = folder
        self._secrets = secrets
        self._on_handler = on_handler
        self._pipes = _Pipes()
        self._process: asyncio.SubprocessTransport | None = None
        self._tree: ProcessTree | None = None
        self._tasks: list[asyncio.Task[None]] = []
        self._is_output_open = True
        self._is_drained = asyncio.Event()
        self._printed = bytearray()
        self._calls: list[Binding] = []
        self._announced: Binding | None = None
        self._write_deadline = 0.0
        # For each reply that could not be read, what makes the error of the request that it answered.
        self._unread: list[Callable[[Request[Any]], RunError]] = []

    @property
    def has_ended(self) -> bool:
        return self._pipes.has_exited.is_set() or not self._is_output_open or bool(self._unread)

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        await self._start()
        self._tasks = [asyncio.create_task(self._read_errors()), asyncio.create_task(self._watch())]
        try:
            yield _Incoming(self._messages()), _Outgoing(self._pipes.stdin)
        finally:
            self._is_output_open = False
            self._tasks.append(asyncio.create_task(self._discard_output()))

    async def _start(self) -> None:
        server, folder = self._server, self._folder or Path()
        given = dict(server.env) | {name: self._secrets[handle] for name, handle in server.secret_env}
        path = server_search_path(folder, server.path, given.get("PATH", os.environ.get("PATH", "")))
        # The bridge has no HOME either, and `npx` and `uvx` keep their packages there.
        environment = {"HOME": os.path.expanduser("~")} | get_default_environment() | given
        environment["PATH"] = os.pathsep.join(path)
        name, *arguments = server.command
        try:
            if (program := find_on(name, path, folder)) is None:
                message = f"The MCP server cannot start: the command `{name}` is not on the PATH."
                raise RunError(Handler.ToolHandlerProcessError, message)
            # A bridge that a wrapper starts is a handler, and its server must not outlive it.
            self._process, self._tree = await start_tree(
                self._pipes, [program, *arguments], self._folder, environment, stays_in_our_tree=True
            )
        except (OSError, ValueError) as error:
            message = f"The MCP server cannot start: {start_failure(error, name, self._folder)}."
            raise RunError(Handler.ToolHandlerProcessError, message) from None
        guard.allow(self._tree, 0)
        self.calls_changed(self._calls)

    async def _messages(self) -> AsyncGenerator[SessionMessage, None]:
        async for line in self._lines():
            try:
                message = jsonrpc_message_adapter.validate_json(line, by_name=False)
            except ValueError:
                # Many servers print a banner or a log where only messages belong.
                self._note_printed(line + b"\n")
                if line.startswith(b"{") and b'"jsonrpc"' in line:
                    self._note_unread(_not_a_message)
            else:
                yield SessionMessage(message)
        self._is_output_open = False

    async def _discard_output(self) -> None:
        """Reads on after the session, so that a full pipe does not keep the server from exiting."""
        while await self._pipes.stdout.read(_CHUNK_BYTES):
            pass

    async def _lines(self) -> AsyncIterator[bytes]:
        """The lines of standard output. One that no request under way has room for is never kept."""
        line: bytearray | None = bytearray()
        while chunk := await self._pipes.stdout.read(_CHUNK_BYTES):
            for index, piece in enumerate(chunk.split(b"\n")):
                if index:
                    if line:
                        yield bytes(line).removeprefix(b"\xef\xbb\xbf")
                    line = bytearray()
                if line is not None and piece:
                    line += piece
                    if len(line) > max((one.max_bytes for one in self.requests), default=MAX_SETUP_BYTES):
                        line = None
                        self._note_unread(Request.too_large)
        if line:
            yield bytes(line)

    def _note_unread(self, error: Callable[[Request[Any]], RunError]) -> None:
        if len(self._unread) <= len(self.requests):
            self._unread.append(error)
        for request in self.requests:
            request.cause = error(request)
        self._fail_unanswered()

    def request_ended(self, request: Request[Any]) -> None:
        # One that was given up may be the one whose reply was unreadable.
        if self._unread and request.task.cancelled():
            self._unread.pop()
        self._fail_unanswered()

    def _fail_unanswered(self) -> None:
        # Whose reply was unreadable shows only once the others have come. Those calls must not fail with it.
        if len(self.requests) <= len(self._unread):
            for request, error in zip(self.requests, self._unread, strict=False):
                request.fail(error(request))

    async def _read_errors(self) -> None:
        while chunk := await self._pipes.stderr.read(_CHUNK_BYTES):
            self._note_printed(chunk)
        self._is_drained.set()

    def _note_printed(self, data: bytes) -> None:
        self._printed += data
        if len(self._printed) > _KEPT_OUTPUT_BYTES:
            # Whole lines go, since the rest of one may be too little of a secret to be recognised.
            del self._printed[: self._printed.find(b"\n", -_KEPT_OUTPUT_BYTES) + 1 or None]
        for request in self.requests:
            request.printed_bytes += len(data)
            if request.printed_bytes > request.max_bytes:
                request.fail(request.too_large())

    async def _watch(self) -> None:
        """Ends the children of a server that has exited, since they may hold its output open."""
        await self._pipes.has_exited.wait()
        await self._end_tree()

    async def _end_tree(self) -> None:
        if tree := self._tree:
            try:
                await tree.end(GRACE_SECONDS)
            finally:
                # The run may go on for long, and the leader's pid may be given to another process.
                self.calls_changed([])
                self._tree = None
                guard.forget(tree)

    def calls_changed(self, bindings: list[Binding]) -> None:
        self._calls = bindings
        if self._tree is None:
            return
        longest = foremost(bindings)
        if self._write_deadline and not (longest and is_write(longest)):
            self._write_deadline = 0
            guard.allow(self._tree, 0)
        if self._on_handler and (longest or self._announced):
            self._announced = longest
            self._on_handler(self._tree.leader, longest)

    def before_write(self, binding: Binding) -> Object:
        assert self._tree
        self._write_deadline = max(self._write_deadline, time.monotonic() + binding.timeout_ms / 1000)
        guard.allow(self._tree, self._write_deadline - time.monotonic())
        return identity_of(self._tree, binding)

    async def loss(self) -> RunError:
        await _within(_EXIT_SECONDS, self._pipes.has_exited)
        await _within(GRACE_SECONDS, self._is_drained)
        status = self._process.get_returncode() if self._process else None
        what = "closed its output" if status is None else exit_description(status)
        code = Handler.ToolHandlerNonZeroExit if status else Handler.ToolHandlerProcessError
        return RunError(code, f"The MCP server {what} before it replied.")

    def output(self) -> Crash | None:
        printed, self._printed = self._printed, bytearray()
        return Crash(printed.decode(errors="backslashreplace"), self._folder) if printed else None

    async def close(self, *, at_once: bool) -> None:
        if not self._process:
            return
        try:
            if not at_once:
                self._pipes.stdin.close()
                await _within(_EXIT_SECONDS, self._pipes.has_exited)
        finally:
            try:
                await self._end_tree()
                await _within(_EXIT_SECONDS, self._pipes.has_exited)
                await _within(GRACE_SECONDS, self._is_drained)
            finally:
                for task in self._tasks:
                    task.cancel()
                self._process.close()


def _not_a_message(_: Request[Any]) -> RunError:
    return RunError(Handler.ToolHandlerInvalidJson, "The MCP server wrote a reply that is not JSON-RPC.")


async def _within(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
