"""The executor for the tools of MCP servers. A run and the bridge both make their calls through it."""

from __future__ import annotations

import asyncio
import json
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.printable import visible
from touba_core.manifest.mcp import values
from touba_core.manifest.mcp.binding import InvalidServerError, Server, bridge_call
from touba_core.manifest.mcp.record import ImportedTool, ImportRecord, RecordError, read_record
from touba_core.runtime.errors import Authority, Business, Handler, RunError
from touba_core.runtime.mcp.listing import load_client, tools_of
from touba_core.runtime.mcp.schema_changes import changed_argument
from touba_core.runtime.mcp.transport import ServerError
from touba_core.runtime.program import LoadedProgram, output_of
from touba_core.runtime.protocols import NotStarted, OnHandler, StillRunning, ToolCall, UnusableResult
from touba_core.runtime.redaction import Redactor
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.tools.handler_protocol import receipt_for
from touba_core.runtime.values import Object, compact, to_value

if TYPE_CHECKING:
    from touba_core.runtime.mcp.connection import Connection

# A server gets the call's `timeout_ms` to start, or this if it is more. The call's own time counts from then,
# so that a slow start never leaves a write too little time to finish.
MIN_START_MS = 5000
_MAX_ERROR_LENGTH = 2000
_IMPORT_AGAIN = "Run `touba import mcp` again."
_MAY_YET_WRITE = "The server may still make the write, so do not call it `not_applied` until it has stopped."


class _Target(NamedTuple):
    """What a binding names, loaded."""

    server: Server
    folder: Path | None
    record: ImportRecord
    tool: ImportedTool
    input_schema: object
    # The type that the program declares for the result. The bridge does not know it.
    output_type: str | None


class McpExecutor:
    """Carries the calls of every binding that names the bridge, over connections that last until `close`."""

    keeps_connections = True

    def __init__(
        self,
        manifest: Path | None,
        default_folder: Path | None,
        secrets: Secrets,
        on_handler: OnHandler | None = None,
        program: LoadedProgram | None = None,
    ) -> None:
        self._program = program
        self._manifest = manifest
        self._default_folder = default_folder
        self._secrets = secrets
        self._redactor = Redactor(secrets.values)
        self._on_handler = on_handler
        self._targets: dict[str, _Target] = {}
        self._records: dict[Path, ImportRecord] = {}
        # The connection that takes the next call, by the server, its folder and the tool's secrets.
        self._current: dict[tuple[Server, Path | None, frozenset[tuple[str, str]]], Connection] = {}
        self._open: list[Connection] = []

    async def execute(self, call: ToolCall) -> bytes | Object:
        request = json.loads(call.request)
        target = self._targets.get(request["tool_ref"]) or self._load(request["tool_ref"], call)
        try:
            arguments = values.wire_arguments(target.record, target.tool, request["arguments"])
        except values.ConversionError as error:
            raise NotStarted(Business.ToolInputSchemaInvalid, str(error)) from None
        if not self._current:
            await load_client()
        connection = self._connection(target, call.secrets)
        if connection.transport.may_have_expired:
            async with connection.used_by(call.binding):
                await connection.check_session(asyncio.get_running_loop().time() + _start_ms(call) / 1000)
            connection = self._connection(target, call.secrets)
        try:
            async with connection.used_by(call.binding):
                result = await self._send(connection, target, arguments, call)
        except ServerError as error:
            _report_output(connection, call)
            return self._failure(f"McpError{error.code}", error.text, request.get("effect"))
        except RunError as error:
            _report_output(connection, call)
            # A server of ours has ended by now, unless other calls still need it.
            if type(error) is RunError and target.server.command and not connection.is_closed:
                raise StillRunning(error.code, error.message, **error.details) from None
            if type(error) is RunError and target.server.url and request.get("effect"):
                raise RunError(error.code, f"{error.message} {_MAY_YET_WRITE}", **error.details) from None
            raise
        if result.get("isError"):
            _report_output(connection, call)
            text = values.content_text(result.get("content") or [])
            return self._failure("McpToolError", text, request.get("effect"))
        if result.get("resultType", "complete") != "complete":
            text = "The server asked for more input, which a run does not give."
            return self._failure("McpInputRequired", text, request.get("effect"))
        return self._success(target, result, request.get("effect"), call.binding.max_payload_bytes)

    def _load(self, tool_ref: str, call: ToolCall) -> _Target:
        cwd = call.binding.handler.cwd
        folder = self._manifest.parent / cwd if self._manifest and cwd is not None else self._default_folder
        try:
            named = bridge_call(call.binding.handler)
            assert named
            path = (folder or Path()) / named.record
            record = self._records[path] = self._records.get(path) or read_record(path)
        except InvalidServerError as error:
            message = f"The binding's `args` do not name an MCP server. {error}"
            raise NotStarted(Handler.ToolHandlerProcessError, message) from None
        except RecordError as error:
            raise NotStarted(Handler.ToolHandlerProcessError, str(error)) from None
        tool, listed = record.tool(named.tool), record.listing(named.tool)
        if not (tool and listed):
            message = f"The import record has no tool `{visible(named.tool)}`. {_IMPORT_AGAIN}"
            raise NotStarted(Handler.ToolHandlerProcessError, message)
        if missing := [handle for handle in named.server.handles if handle not in call.secrets]:
            message = f"The MCP server needs the secret `{missing[0]}`, which the tool does not declare."
            raise NotStarted(Handler.ToolHandlerEnvironmentInvalid, message)
        schema = listed.get("inputSchema", {})
        output_type = output_of(self._program.callables[tool_ref]) if self._program else None
        self._targets[tool_ref] = _Target(named.server, folder, record, tool, schema, output_type)
        return self._targets[tool_ref]

    def _connection(self, target: _Target, secrets: dict[str, str]) -> Connection:
        key = (target.server, target.folder, frozenset(secrets.items()))
        connection = self._current.get(key)
        if connection is None or not connection.takes_calls:
            from touba_core.runtime.mcp.connection import Connection

            connection = Connection(target.server, target.folder, secrets, self._on_handler)
            self._current[key] = connection
            self._open = [*(one for one in self._open if not one.is_closed), connection]
        return connection

    async def _send(
        self, connection: Connection, target: _Target, arguments: Object, call: ToolCall
    ) -> Object:
        binding, name, now = call.binding, target.tool.wire_name, asyncio.get_running_loop().time
        start_ms = _start_ms(call)
        listed = (await tools_of(connection, now() + start_ms / 1000, start_ms, self._redactor)).get(name)
        change = listed and changed_argument(target.input_schema, listed["inputSchema"], arguments)
        if change or not listed:
            what = f"has changed since it was imported: {change}" if change else "is no longer listed"
            message = f"The MCP server's tool `{name}` {what}. {_IMPORT_AGAIN}"
            raise NotStarted(Handler.McpToolChanged, visible(message))
        if connection.transport.has_ended:
            loss = await connection.transport.loss()
            raise NotStarted(loss.code, loss.message)
        if call.on_start:
            call.on_start(connection.before_write(binding))
        try:
            deadline = now() + binding.timeout_ms / 1000
            return await connection.call(name, arguments, binding.max_payload_bytes, deadline)
        except TimeoutError:
            message = f"The MCP server did not reply within the `timeout_ms` of {binding.timeout_ms}."
            raise RunError(
                Handler.ToolHandlerTimeout, message, provider_timeout_ms=binding.timeout_ms
            ) from None

    def _failure(self, code: str, text: str, effect: Object | None) -> bytes:
        # A server may fail halfway through a write, and the protocol has no way to say that it did not.
        error = {"code": code, "message": self._redactor.redacted(text, 0, min(len(text), _MAX_ERROR_LENGTH))}
        reply = {"ok": False, "error": error, **receipt_for(effect, "unknown")}
        return compact(reply).encode(errors="replace")

    def _success(self, target: _Target, result: Object, effect: Object | None, max_bytes: int) -> Object:
        # The whole result is scanned, before the fields that the type lacks are dropped.
        if self._secrets.found_in(result):
            code = Authority.SecretValueInEffectArtifact if effect else Authority.SecretValueInResult
            raise UnusableResult(code, f"A secret's value is in the result of `{target.tool.name}`.")
        narrowed = None
        if self._program and target.output_type:
            narrowed = partial(self._program.types.without_unknown_fields, type_ref=target.output_type)
        try:
            value = to_value(values.touba_result(target.record, target.tool, result, narrowed))
        except values.ConversionError as error:
            raise UnusableResult(Handler.ToolOutputSchemaInvalid, str(error)) from None
        except (ValueError, RecursionError) as error:
            message = f"The MCP server's result cannot be used: {error}."
            raise UnusableResult(Handler.ToolHandlerInvalidJson, message) from None
        reply = {"ok": True, "value": value, **receipt_for(effect, "applied")}
        # A shared connection reads as much as the call with the highest limit allows.
        if max(len(compact(reply).encode()), len(compact(result).encode())) > max_bytes:
            message = f"The MCP server wrote more than its `max_payload_bytes` of {max_bytes}."
            raise UnusableResult(Handler.ToolHandlerOutputTooLarge, message)
        return reply

    async def close(self) -> None:
        await asyncio.gather(*(connection.close() for connection in self._open))


def _start_ms(call: ToolCall) -> int:
    return max(call.binding.timeout_ms, MIN_START_MS)


def _report_output(connection: Connection, call: ToolCall) -> None:
    if printed := connection.transport.output():
        call.on_output(printed)
