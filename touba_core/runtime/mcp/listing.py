"""Lists a server's tools for an import, and loads the extra `mcp` when a server is first used."""

from __future__ import annotations

import asyncio
import importlib
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.base.diagnostic import shortened
from touba_core.base.installation import extra_command
from touba_core.base.printable import visible
from touba_core.manifest.mcp.binding import Server
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.mcp.transport import ServerError
from touba_core.runtime.protocols import NotStarted
from touba_core.runtime.redaction import Redactor, without_controls
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.values import Object

if TYPE_CHECKING:
    from touba_core.runtime.mcp.connection import Connection

_MAX_ERROR_LENGTH = 2000
_SHOWN_OUTPUT = 2000


class ListingError(Exception):
    """A server's tools could not be listed. Neither text holds a secret or a control character."""

    def __init__(self, message: str, output: str = "") -> None:
        super().__init__(message)
        # The end of what the server printed.
        self.output = output


async def load_client() -> None:
    """Imports the client, in a thread: it takes a second, which would count against other calls' timeouts."""
    try:
        await asyncio.to_thread(importlib.import_module, f"{__package__}.connection")
    except ImportError:
        message = f"MCP servers need the extra `mcp`. Install it with `{extra_command('mcp')}`."
        raise NotStarted(Handler.ToolHandlerSdkMissing, message) from None


async def tools_of(
    connection: Connection, deadline: float, timeout_ms: int, redactor: Redactor
) -> dict[str, Object]:
    """Starts the server if need be, and returns its tools. No call has been sent, whatever fails."""
    try:
        return await connection.tools(deadline)
    except TimeoutError:
        message = f"The MCP server did not start and list its tools within {timeout_ms} ms."
        raise NotStarted(Handler.ToolHandlerTimeout, message, provider_timeout_ms=timeout_ms) from None
    except ServerError as error:
        text = visible(shortened(redactor.redacted(error.text), _MAX_ERROR_LENGTH))
        message = f"The MCP server refused to connect or to list its tools, with error {error.code}: {text}"
        raise NotStarted(Handler.ToolHandlerProcessError, message) from None
    except RunError as error:
        raise NotStarted(error.code, error.message) from None


async def list_tools(
    server: Server, folder: Path, secrets: Mapping[str, str], timeout_ms: int = 60_000
) -> list[Object]:
    """Connects, and returns every tool as the server lists it. `secrets` are values by handle."""
    if missing := [handle for handle in server.handles if not secrets.get(handle)]:
        raise ListingError(f"The secret `{missing[0]}`, which the MCP server needs, has no value.")
    try:
        await load_client()
    except RunError as error:
        raise ListingError(error.message) from None
    from touba_core.runtime.mcp.connection import Connection

    connection, redactor = Connection(server, folder, secrets), Redactor(secrets.values())
    deadline = asyncio.get_running_loop().time() + timeout_ms / 1000
    try:
        try:
            tools = list((await tools_of(connection, deadline, timeout_ms, redactor)).values())
        finally:
            await connection.close()
    except RunError as error:
        crash = connection.transport.output()
        text = crash.text if crash else ""
        text = without_controls(redactor.redacted(text, max(len(text) - _SHOWN_OUTPUT, 0)))
        raise ListingError(error.message, "\n".join(map(visible, text.strip().splitlines()))) from None
    if Secrets.of(secrets).found_in(tools):
        raise ListingError("A secret's value is in the MCP server's list of tools, which would be stored.")
    return tools
