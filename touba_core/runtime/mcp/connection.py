"""One connection to an MCP server, which several calls may share.

It uses the client's session and not its `Client`, which sends a call again when the server asks for input.
The session declares no capabilities, and refuses a server's requests for sampling, elicitation and roots.
"""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

from mcp import types
from mcp.client.session import ClientSession
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import TypeAdapter, ValidationError

from touba_core import __version__
from touba_core.manifest.mcp.binding import Server
from touba_core.manifest.model import Binding
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.mcp.http import HttpTransport
from touba_core.runtime.mcp.stdio import StdioTransport
from touba_core.runtime.mcp.transport import (
    MAX_SETUP_BYTES,
    Request,
    ServerError,
    T,
    Transport,
    current_request,
)
from touba_core.runtime.protocols import OnHandler
from touba_core.runtime.values import Object, compact

MAX_PAGES = 1000
# How long the client has to end its session before it is cancelled.
_CLOSING_SECONDS = 2
# How long a server has to take the news that a call is cancelled.
_CANCELLING_SECONDS = 1
_AS_SENT: TypeAdapter[Any] = TypeAdapter(Any)
_LIBRARY_LOGGERS = ("mcp", "client", "httpx2", "httpcore2")


class Connection:
    """A session with a server, which starts at the first request.

    After any failure but the server's own error it is retired: it takes no new calls, since the server may
    be stuck or still at work, and it closes as soon as the calls that it has are done.
    """

    def __init__(
        self,
        server: Server,
        folder: Path | None,
        secrets: Mapping[str, str],
        on_handler: OnHandler | None = None,
    ) -> None:
        self._is_remote = server.url is not None
        self.transport: Transport = (
            HttpTransport(server, secrets, on_handler)
            if self._is_remote
            else StdioTransport(server, folder, secrets, on_handler)
        )
        self.is_closed = False
        self._is_retired = False
        self._calls: list[Binding] = []
        self._session: ClientSession | None = None
        # The client's task groups must be entered and left by one task, which no single call can be.
        self._owner: asyncio.Task[None] | None = None
        self._closer: asyncio.Task[None] | None = None
        self._start_error: Exception | None = None
        self._is_settled, self._is_closing = asyncio.Event(), asyncio.Event()
        self._listing: Request[dict[str, Object]] | None = None
        self._is_listing_stale = False
        self._cancelled_calls: list[asyncio.Task[Object]] = []

    @property
    def takes_calls(self) -> bool:
        has_ended = self.transport.has_ended or (self._owner is not None and self._owner.done())
        return not (self._is_retired or has_ended)

    @asynccontextmanager
    async def used_by(self, binding: Binding) -> AsyncIterator[None]:
        self._calls = [*self._calls, binding]
        try:
            self.transport.calls_changed(self._calls)
            yield
        finally:
            self._calls.remove(binding)
            self.transport.calls_changed(self._calls)
            if not (self._calls or self.takes_calls):
                await self.close()

    async def tools(self, deadline: float) -> dict[str, Object]:
        """The server's tools by name. They are listed once, and again if the server says they changed."""
        if self._listing is None or (self._is_listing_stale and self._listing.task.done()):
            self._is_listing_stale = False
            self._listing = self._request(self._list, None)
        elif (listed := self._listing.task).done() and not (listed.cancelled() or listed.exception()):
            return listed.result()
        try:
            return await self._outcome(self._listing, deadline)
        except ServerError:
            self._is_retired = True
            raise

    async def check_session(self, deadline: float) -> None:
        """Retires the connection if its session has expired, before a write could be left unknown by that."""
        ping = self._ping()
        try:
            with suppress(ServerError, RunError, TimeoutError):
                await self._outcome(ping, deadline)
        finally:
            ping.task.cancel()

    def _ping(self) -> Request[Object]:
        session = self._session
        assert session
        return self._request(lambda: session.send_request(types.PingRequest(), _AS_SENT), None)

    def before_write(self, binding: Binding) -> Object:
        """Prepares for a write, and returns what `ToolCall.on_start` takes."""
        # A front end counts the write's time from now, and not from the server's start.
        self.transport.calls_changed(self._calls)
        return self.transport.before_write(binding)

    async def call(self, name: str, arguments: Object, max_bytes: int, deadline: float) -> Object:
        """Sends one call, once, and returns the result as it was sent. `tools` must have returned."""
        session = self._session
        assert session
        message = types.CallToolRequest(params=types.CallToolRequestParams(name=name, arguments=arguments))
        request: Request[Object] = self._request(lambda: session.send_request(message, _AS_SENT), max_bytes)
        try:
            return await self._outcome(request, deadline)
        finally:
            # The client then tells the server that the call is cancelled.
            if request.task.cancel():
                self._cancelled_calls.append(request.task)

    def _request(self, exchange: Callable[[], Coroutine[Any, Any, T]], max_bytes: int | None) -> Request[T]:
        def forget(_: object) -> None:
            self.transport.requests.discard(request)
            self.transport.request_ended(request)

        request = Request(exchange, max_bytes)
        self.transport.requests.add(request)
        request.task.add_done_callback(forget)
        return request

    async def _outcome(self, request: Request[T], deadline: float) -> T:
        """Waits for a request. It raises `TimeoutError`, a `ServerError` or a `RunError`."""
        try:
            try:
                async with asyncio.timeout_at(deadline):
                    await request.is_over.wait()
            except TimeoutError:
                # A busy event loop may come to the deadline before the news of the reply.
                if not request.is_over.is_set():
                    if request.cause and not self._is_remote:
                        raise request.cause from None
                    raise
            if request.failure:
                raise request.failure
            if error := request.task.exception():
                raise await self._explained(error, request) from None
            return request.task.result()
        except BaseException as error:
            self._is_retired |= not isinstance(error, ServerError)
            raise

    async def _explained(self, error: BaseException, request: Request[Any]) -> Exception:
        """Replaces an exception of the client, whose text may quote anything that was sent or received."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, RunError):
            return error
        is_lost = isinstance(error, ConnectionClosedError)
        # Over HTTP, a server may send its JSON-RPC error with a status that says no more than "bad request".
        is_reply = isinstance(error, MCPError) and error.code in (types.INVALID_PARAMS, types.PARSE_ERROR)
        if request.cause and (self._is_remote or is_lost) and not is_reply:
            return request.cause
        if is_lost:
            return await self.transport.loss()
        if isinstance(error, MCPError):
            if error.code == types.PARSE_ERROR and error.message.startswith("Failed to parse"):
                return RunError(Handler.ToolHandlerInvalidJson, "The MCP server's reply is not JSON-RPC.")
            return ServerError(error.code, error.message)
        if isinstance(error, ValidationError):
            # A key that is not the protocol's own is data.
            steps = [str(step) for step in error.errors()[0]["loc"][:4]]
            place = ".".join(step for step in steps if step.isdecimal() or step in _PROTOCOL_KEYS)
            where = f", at `{place}`" if place else ""
            return _invalid(f"The MCP server's reply does not follow the protocol{where}.")
        if isinstance(error, RuntimeError) and "protocol version" in str(error):
            return _invalid("The MCP server speaks no version of the protocol that the package `mcp` knows.")
        message = f"The connection to the MCP server failed with `{type(error).__name__}`."
        return RunError(Handler.ToolHandlerProcessError, message)

    async def _list(self) -> dict[str, Object]:
        session = await self._connected()
        tools: dict[str, Object] = {}
        cursors: set[str] = set()
        params, size = None, 0
        while True:
            page = await session.list_tools(params=params)
            for tool in page.tools:
                listed = tool.model_dump(by_alias=True, mode="json", exclude_unset=True)
                size += len(compact(listed))
                if tools.setdefault(tool.name, listed) != listed:
                    raise _invalid("The MCP server lists two different tools under one name.")
            # An empty cursor is a cursor, but some servers end their list with one, and then start over.
            if page.next_cursor is None or (page.next_cursor in cursors and "" in cursors):
                return tools
            if page.next_cursor in cursors:
                raise _invalid("The MCP server's list of tools never ends: it repeats a page's cursor.")
            cursors.add(page.next_cursor)
            if len(cursors) >= MAX_PAGES or size > MAX_SETUP_BYTES:
                raise _invalid(f"The MCP server's list of tools is over {MAX_PAGES} pages or 16 MiB.")
            params = types.PaginatedRequestParams(cursor=page.next_cursor)

    async def _connected(self) -> ClientSession:
        self._owner = self._owner or asyncio.create_task(self._keep_open())
        await self._is_settled.wait()
        if self._session is None:
            raise self._start_error or await self.transport.loss()
        return self._session

    async def _keep_open(self) -> None:
        identity = types.Implementation(name="touba-lsp", version=__version__)
        try:
            async with (
                self.transport.streams() as (incoming, outgoing),
                ClientSession(
                    incoming, outgoing, client_info=identity, message_handler=self._heard
                ) as session,
            ):
                _silence_library()
                await self._negotiate(session)
                self._session = session
                self._is_settled.set()
                await self._is_closing.wait()
        except Exception as error:
            self._start_error = error
        finally:
            self._is_settled.set()

    async def _negotiate(self, session: ClientSession) -> None:
        """Agrees on a version: by the handshake of the older ones, or by the discovery of the newer."""
        # Over stdio, some older servers exit or fall silent if the first request is not the handshake.
        ways = [session.initialize, session.discover]
        first, second = reversed(ways) if self._is_remote else ways
        try:
            await first()
        except (MCPError, ValidationError, RuntimeError) as refusal:
            if isinstance(refusal, ConnectionClosedError):
                raise
            try:
                await second()
            except MCPError:
                if self._is_remote:
                    raise
                raise refusal from None

    async def _heard(self, message: object) -> None:
        self._is_listing_stale |= isinstance(message, types.ToolListChangedNotification)

    async def close(self) -> None:
        """Ends the session, and a server that it started. It goes on even if the caller is cancelled."""
        self._closer = self._closer or asyncio.create_task(self._close())
        await asyncio.shield(self._closer)

    async def _close(self) -> None:
        at_once, self._is_retired = self._is_retired, True
        try:
            if self._cancelled_calls:
                await self._deliver_cancellations()
            self._is_closing.set()
            for request in self.transport.requests:
                request.task.cancel()
            if self._owner and self._session:
                await asyncio.wait([self._owner], timeout=_CLOSING_SECONDS)
            while self._owner and self._owner.cancel():
                await asyncio.wait([self._owner], timeout=_CLOSING_SECONDS)
        finally:
            await self.transport.close(at_once=at_once)
            self.is_closed = True

    async def _deliver_cancellations(self) -> None:
        """Waits until the server has been told of the cancelled calls. To close would drop that message."""
        with suppress(TimeoutError):
            async with asyncio.timeout(_CANCELLING_SECONDS):
                await asyncio.wait(self._cancelled_calls)
                # The client has only queued it. It sends in order, so any answer to this proves delivery.
                await self._ping().is_over.wait()


_PROTOCOL_KEYS = {
    field.alias or name
    for model in (types.ListToolsResult, types.Tool, types.CallToolResult, types.TextContent)
    for name, field in model.model_fields.items()
}


def _invalid(message: str) -> RunError:
    return RunError(Handler.ToolHandlerInvalidResponse, message)


def _silence_library() -> None:
    """Drops what the client logs about our connections, which quotes messages. Other clients keep theirs."""
    for name in list(logging.root.manager.loggerDict):
        if name.partition(".")[0] in _LIBRARY_LOGGERS:
            logging.getLogger(name).addFilter(_is_of_another_client)


def _is_of_another_client(_: logging.LogRecord) -> bool:
    return current_request.get(None) is None
