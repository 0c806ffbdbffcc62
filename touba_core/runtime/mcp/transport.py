"""What a connection needs of its transport, and the request through which a transport reports a failure."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from contextvars import ContextVar, copy_context
from typing import Any, Generic, Protocol, TypeVar

from touba_core.manifest.model import Binding
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.tracebacks.reporting import Crash
from touba_core.runtime.values import Object

T = TypeVar("T")

# The limit on a message that answers no call, such as a page of tools.
MAX_SETUP_BYTES = 16 * 1024 * 1024


class ServerError(Exception):
    """A server's JSON-RPC error. Its text is the server's, so it may hold a secret."""

    def __init__(self, code: int, text: str) -> None:
        self.code = code
        self.text = text


class Request(Generic[T]):
    """An exchange with a server that is under way, in a task of its own."""

    def __init__(self, exchange: Callable[[], Coroutine[Any, Any, T]], max_payload_bytes: int | None) -> None:
        self._is_call = max_payload_bytes is not None
        self.max_bytes = max_payload_bytes or MAX_SETUP_BYTES
        # Why the transport gave up on it.
        self.failure: RunError | None = None
        # What went wrong below the protocol. It explains the client's error, should one follow.
        self.cause: RunError | None = None
        self.may_be_sent = False
        self.printed_bytes = 0
        self.is_over = asyncio.Event()
        context = copy_context()
        context.run(current_request.set, self)
        self.task = asyncio.create_task(exchange(), context=context)
        self.task.add_done_callback(self._finished)

    def _finished(self, task: asyncio.Task[T]) -> None:
        # Otherwise asyncio would log an exception that nobody waited for, and its text may hold a secret.
        if not task.cancelled():
            task.exception()
        self.is_over.set()

    def fail(self, error: RunError) -> None:
        if not self.is_over.is_set():
            self.failure = error
            self.is_over.set()

    def too_large(self) -> RunError:
        limit = f"its `max_payload_bytes` of {self.max_bytes}" if self._is_call else "16 MiB as it started"
        return RunError(Handler.ToolHandlerOutputTooLarge, f"The MCP server wrote more than {limit}.")


# The client sends each message in the context of the task that asked, so this is set in all of its tasks.
current_request: ContextVar[Request[Any]] = ContextVar("current_request")


def is_write(binding: Binding) -> bool:
    return binding.effect_contract.kind == "external_write"


def foremost(bindings: list[Binding]) -> Binding | None:
    """The call that stands for all. A front end sees one handler, and spares it while a write needs it."""
    return max(bindings, key=lambda binding: (is_write(binding), binding.timeout_ms), default=None)


class Transport(Protocol):
    """Carries a connection's messages, and knows what can be said of the server behind it."""

    # The requests under way. The connection keeps it up to date.
    requests: set[Request[Any]]

    @property
    def has_ended(self) -> bool:
        """Whether the server is known to take no more requests."""

    @property
    def may_have_expired(self) -> bool:
        """Whether the server may have dropped its session unnoticed since the last request."""

    def streams(self) -> AbstractAsyncContextManager[tuple[Any, Any]]:
        """Reaches the server, and yields the streams of a `ClientSession`. It may raise a `RunError`."""

    async def close(self, *, at_once: bool) -> None:
        """Ends what `streams` started. Unless `at_once`, a server gets a moment to exit by itself."""

    def calls_changed(self, bindings: list[Binding]) -> None:
        """Takes the bindings of the calls that now use the connection."""

    def request_ended(self, request: Request[Any]) -> None: ...

    def before_write(self, binding: Binding) -> Object:
        """Prepares for a write, and returns what `ToolCall.on_start` takes."""

    async def loss(self) -> RunError:
        """Says why the connection closed."""

    def output(self) -> Crash | None:
        """Takes what the server has printed lately."""
