"""The transport to an MCP server at a URL: the client's streamable HTTP, with limits and plain errors.

The client posts each message once. It resumes a broken stream with a GET, which repeats no call, and it
follows a redirect only within the origin, so no header goes to another.
"""

from __future__ import annotations

import asyncio
import os
import ssl
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

import httpx2
from mcp.client.streamable_http import streamable_http_client

from touba_core.manifest.mcp.binding import HEADER_VALUE, Server, is_loopback
from touba_core.manifest.model import Binding
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.mcp.transport import Request, current_request, foremost
from touba_core.runtime.protocols import NotStarted, OnHandler
from touba_core.runtime.tools.process import identity_of
from touba_core.runtime.values import MAX_CHARACTERS, Object

# How long a server has to confirm the end of a session.
_CLOSING_SECONDS = 1
# A session that has been idle for longer is checked before it gets a call.
IDLE_SECONDS = 1


class HttpTransport:
    """Speaks streamable HTTP with a server that is not ours to start or to end."""

    def __init__(
        self,
        server: Server,
        secrets: Mapping[str, str],
        on_handler: OnHandler | None,
    ) -> None:
        self.requests: set[Request[Any]] = set()
        self._server = server
        self._secrets = secrets
        self._on_handler = on_handler
        self.has_ended = False
        self._client: _Client | None = None
        # By the wall clock, which also runs while this machine sleeps.
        self._used_at = time.time()

    @property
    def may_have_expired(self) -> bool:
        return bool(self._client and self._client.has_session) and time.time() - self._used_at >= IDLE_SECONDS

    @asynccontextmanager
    async def streams(self) -> AsyncIterator[tuple[Any, Any]]:
        url = self._server.url
        assert url
        try:
            # A proxy from the environment would read a token that is meant for this machine alone.
            direct = httpx2.AsyncHTTPTransport() if is_loopback(url) else None
            client = self._client = _Client(headers=self._headers(), timeout=None, transport=direct)
        except (OSError, ValueError, ImportError) as error:
            message = (
                "The MCP server cannot be reached with the proxy or the certificates that the environment "
                f"names (`{type(error).__name__}`)."
            )
            raise RunError(Handler.ToolHandlerProcessError, message) from None
        connecting = streamable_http_client(
            url, http_client=client, max_sse_event_size=MAX_CHARACTERS, keep_open_on_network_error=True
        )
        async with client, connecting as streams:
            yield streams

    def _headers(self) -> dict[str, str]:
        server = self._server
        for handle in server.handles:
            if not HEADER_VALUE.fullmatch(self._secrets[handle]):
                message = (
                    f"The secret `{handle}` cannot be sent in a header: it must be printable ASCII, with no "
                    "space or line break at either end."
                )
                raise RunError(Handler.ToolHandlerEnvironmentInvalid, message)
        headers = dict(server.headers) | {name: self._secrets[one] for name, one in server.secret_headers}
        if server.bearer:
            headers["Authorization"] = f"Bearer {self._secrets[server.bearer]}"
        # A compressed reply could be far larger than the bytes that are counted.
        return headers | {"Accept-Encoding": "identity"}

    def calls_changed(self, bindings: list[Binding]) -> None:
        if self._on_handler:
            self._on_handler(self, foremost(bindings))

    def abandon(self) -> None:
        self.has_ended = True
        for request in self.requests:
            request.fail(
                RunError(Handler.ToolHandlerProcessError, "The call to the MCP server was given up.")
            )

    def request_ended(self, request: Request[Any]) -> None:
        self._used_at = time.time()

    def before_write(self, binding: Binding) -> Object:
        return identity_of(None, binding)

    async def loss(self) -> RunError:
        message = "The connection to the MCP server ended before it replied."
        return RunError(Handler.ToolHandlerProcessError, message)

    def output(self) -> None:
        """A remote server's output cannot be seen."""

    async def close(self, *, at_once: bool) -> None:
        """Leaving `streams` has ended the session."""


class _Client(httpx2.AsyncClient):
    """Limits each response, and tells the request under way what went wrong with it."""

    has_session = False

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        asker, is_message = current_request.get(), request.method == "POST"
        was_sent, asker.may_be_sent = asker.may_be_sent, True
        try:
            async with asyncio.timeout(_CLOSING_SECONDS if request.method == "DELETE" else None):
                response = await super().send(request, **options)
        except (httpx2.ConnectError, httpx2.ProxyError) as error:
            if is_message:
                place = request.url.netloc.decode()
                message = f"The MCP server at `{place}` cannot be reached: {_reason(error)}."
                asker.cause = (RunError if was_sent else NotStarted)(Handler.ToolHandlerProcessError, message)
            raise
        if is_message:
            asker.cause = _refusal(response)
            self.has_session |= "mcp-session-id" in request.headers
        assert isinstance(response.stream, httpx2.AsyncByteStream)
        if response.headers.get("content-encoding", "identity").lower() != "identity":
            message = "The MCP server compressed its reply, though it was asked not to."
            asker.fail(RunError(Handler.ToolHandlerInvalidResponse, message))
            await response.aclose()
            raise httpx2.DecodingError(message)
        # The stream of notifications lasts as long as the session, and the client limits each of its events.
        is_events = request.method == "GET" and response.is_success
        response.stream = _Limited(response.stream, asker, may_outlast=is_events)
        return response


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, asker: Request[Any], *, may_outlast: bool) -> None:
        self._stream = stream
        self._asker = asker
        self._may_outlast = may_outlast

    async def __aiter__(self) -> AsyncIterator[bytes]:
        asker, size = self._asker, 0
        async for chunk in self._stream:
            size += len(chunk)
            if size > asker.max_bytes and not (self._may_outlast and asker.task.done()):
                asker.fail(asker.too_large())
                raise httpx2.ReadError("The response is over its limit.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def _refusal(response: httpx2.Response) -> RunError | None:
    if response.is_success:
        return None
    status = response.status_code
    phrase = next((f" ({known.phrase})" for known in HTTPStatus if known == status), "")
    message = f"The MCP server answered with HTTP status {status}{phrase}."
    if status in (401, 403):
        message += " Check the token that it is sent."
    elif response.has_redirect_location:
        message += " A redirect is followed only within the URL's origin, so give the server's own URL."
    elif status == 404 and "mcp-session-id" in response.request.headers:
        message += " Its session has ended."
    elif status in (404, 405):
        message += " Check the URL's path. Streamable HTTP is usually at `/mcp`, and `/sse` is not supported."
    return RunError(Handler.ToolHandlerProcessError, message)


def _reason(error: BaseException) -> str:
    """The system's words for why a connection failed. The library's own text may quote a proxy's password."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, ssl.SSLError):
            return f"TLS failed ({getattr(cause, 'verify_message', None) or cause.reason})"
        if isinstance(cause, OSError) and cause.errno:
            return os.strerror(cause.errno) if cause.errno > 0 else str(cause.strerror)
        inner = cause.exceptions[0] if isinstance(cause, BaseExceptionGroup) else None
        cause = inner or cause.__cause__ or cause.__context__
    return "the proxy refused" if isinstance(error, httpx2.ProxyError) else "the connection failed"
