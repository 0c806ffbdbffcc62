"""Adapts pygls's protocol so that it answers every request and does not touch documents.

No other module may use a private name of pygls. Check this one before widening the pinned version.
"""

from __future__ import annotations

import asyncio
import enum
import json
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO

from cattrs import Converter
from lsprotocol import types
from pygls import io_
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer
from pygls.protocol import LanguageServerProtocol, default_converter

from touba_core.base.cooperative import checkpoint

# pygls's own copy of a document splits lines at characters that editors do not, and rewrites the
# positions of an edit before any handler sees them.
_DOCUMENT_METHODS = (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_CHANGE,
    types.TEXT_DOCUMENT_DID_CLOSE,
)
_MAX_CANCELLATION_BYTES = 256
# The long lists of a reply lie no deeper than this, as in a map's `drawing.nodes`.
_LEVELS_ENCODED_IN_STEPS = 3

_Refusal = tuple[types.ErrorCodes | types.LSPErrorCodes, str]


@dataclass(frozen=True)
class Serialised:
    """A result that is already JSON. Converting thousands of objects takes longer than computing them."""

    json: str


def range_json(at: types.Range) -> dict[str, object]:
    """Converts a range to plain JSON."""
    return {
        "start": {"line": at.start.line, "character": at.start.character},
        "end": {"line": at.end.line, "character": at.end.character},
    }


def location_json(at: types.Location) -> dict[str, object]:
    return {"uri": at.uri, "range": range_json(at.range)}


def position_of(value: object) -> types.Position | None:
    """Parses a position in a command's JSON argument. Returns None if it is malformed."""
    match value:
        case {"line": line, "character": column}:
            if all(type(part) is int and 0 <= part < 2**31 for part in (line, column)):
                return types.Position(line, column)
    return None


def tolerant_converter() -> Converter:
    """Returns a converter that accepts unknown enum values from a newer client, as LSP requires."""

    def member_or_raw(value: object, enumeration: type[enum.Enum]) -> object:
        return next((member for member in enumeration if member.value == value), value)

    converter: Converter = default_converter()  # type: ignore[no-untyped-call]
    for kind in vars(types).values():
        if isinstance(kind, enum.EnumMeta):
            converter.register_structure_hook(kind, member_or_raw)
    return converter


def _without_null_ranges(message: dict[str, Any]) -> dict[str, Any]:
    """Removes the null range that some clients send with a full-text change, which lsprotocol refuses."""
    match message:
        case {"method": types.TEXT_DOCUMENT_DID_CHANGE, "params": {"contentChanges": list(changes)}}:
            for change in changes:
                if isinstance(change, dict) and change.get("range") is None:
                    change.pop("range", None)
                    change.pop("rangeLength", None)
    return message


def _id_cancelled_by(message: object) -> int | str | None:
    match message:
        case {"method": types.CANCEL_REQUEST, "params": {"id": int(request_id) | str(request_id)}}:
            return request_id
    return None


def _is_unexpected(record: logging.LogRecord) -> bool:
    """Filters out the traceback that pygls logs for a request that we refused on purpose."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))


class StrictProtocol(LanguageServerProtocol):
    def __init__(self, server: LanguageServer, converter: Converter) -> None:
        super().__init__(server, converter)
        for method in _DOCUMENT_METHODS:
            del self.fm.builtin_features[method]
        self.on_initialize: Callable[[int | None], None] = lambda pid: None
        # The ids of requests whose cancellation has been read but not yet handled.
        self._cancelled: set[int | str | None] = set()

    @property
    def is_shut_down(self) -> bool:
        return self._shutdown

    def write_to(self, output: BinaryIO) -> None:
        self.set_writer(io_.StdoutWriter(output))
        logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_unexpected)

    def note_cancellation(self, body: bytes) -> None:
        """Records a cancellation as soon as it is read, so that it can overtake its queued request."""
        if len(body) <= _MAX_CANCELLATION_BYTES and b"cancelRequest" in body:
            with suppress(ValueError):
                self._cancelled.add(_id_cancelled_by(json.loads(body)))

    def receive(self, body: bytes) -> None:
        try:
            message = json.loads(body)
        except (ValueError, RecursionError) as error:
            cause = error.msg if isinstance(error, json.JSONDecodeError) else type(error).__name__
            self._refuse(None, types.ErrorCodes.ParseError, f"This message is not JSON: {cause}.")
            return
        if not isinstance(message, dict) or message.get("jsonrpc") != self.VERSION:
            request_id = message.get("id") if isinstance(message, dict) else None
            self._refuse(request_id, types.ErrorCodes.InvalidRequest, "This is not a JSON-RPC 2.0 message.")
            return
        if not isinstance(message.get("id"), int | str | None):
            self._refuse(None, types.ErrorCodes.InvalidRequest, "An id is a whole number or a string.")
            return
        self._cancelled.discard(_id_cancelled_by(message))
        refusal = self._refusal_of(message["method"], "id" in message) if "method" in message else None
        refusal = refusal or self._cancellation_of(message)
        if refusal is None:
            try:
                structured = self.structure_message(_without_null_ranges(message))
            except JsonRpcException:
                refusal = (
                    types.ErrorCodes.InvalidParams,
                    f"The params of {message.get('method')} are invalid.",
                )
            else:
                self.handle_message(structured)
                if isinstance(structured, types.InitializeRequest):
                    self.on_initialize(structured.params.process_id)
        if refusal and "method" in message and "id" in message:
            self._refuse(message["id"], *refusal)
        elif (
            refusal
            and refusal[0] == types.ErrorCodes.InvalidParams
            and message.get("method") in _DOCUMENT_METHODS
        ):
            text = f"{refusal[1]} Touba may now see other text than you do. Close the file and open it again."
            self.notify(types.WINDOW_SHOW_MESSAGE, types.ShowMessageParams(types.MessageType.Error, text))

    def _cancellation_of(self, message: dict[str, Any]) -> _Refusal | None:
        """Refuses a cancelled read-only request. Commands still run, so that their effects never race."""
        method = message.get("method", "")
        is_read_only = method.startswith("textDocument/") or method == types.WORKSPACE_SYMBOL
        if is_read_only and message.get("id") is not None and message["id"] in self._cancelled:
            return types.LSPErrorCodes.RequestCancelled, "The request was cancelled before it began."
        return None

    def _refusal_of(self, method: object, has_id: bool) -> _Refusal | None:
        has_started = self._workspace is not None
        if not isinstance(method, str):
            return types.ErrorCodes.InvalidRequest, "A method is a string."
        if has_id and method in types.METHOD_TO_TYPES and self.get_result_type(method) is None:
            return types.ErrorCodes.InvalidRequest, f"{method} is a notification, so it takes no id."
        if method == types.EXIT:
            return None
        if self._shutdown:
            return types.ErrorCodes.InvalidRequest, "The server has been shut down."
        if method == types.INITIALIZE:
            return (
                (types.ErrorCodes.InvalidRequest, "The server is already running.") if has_started else None
            )
        if not has_started:
            return types.ErrorCodes.ServerNotInitialized, "The first request must be `initialize`."
        if method not in {*self.fm.features, *self.fm.builtin_features, types.CANCEL_REQUEST}:
            return types.ErrorCodes.MethodNotFound, f"The server does not offer {method}."
        return None

    def _execute_handler(self, msg_id: int | str, *others: Any, **named: Any) -> None:
        """Runs a handler, then frees its future. pygls leaks those of notifications and of its own steps."""
        super()._execute_handler(msg_id, *others, **named)
        if future := self._request_futures.get(msg_id):
            future.add_done_callback(partial(self._forget, msg_id))

    def _forget(self, msg_id: int | str, future: object) -> None:
        # Its result may have been another future, which has taken its place.
        if self._request_futures.get(msg_id) is future:
            del self._request_futures[msg_id]

    def _send_response(
        self, msg_id: int | str, result: Any = None, error: types.ResponseError | None = None
    ) -> None:
        if isinstance(result, asyncio.Future):
            # Unlike an async handler, one that returns a future starts before the next edit is applied, and
            # `$/cancelRequest` reaches its work.
            self._request_futures[msg_id] = result  # type: ignore[assignment]
            result.add_done_callback(partial(self._send_handler_result, msg_id=msg_id))
        elif isinstance(result, Serialised):
            self._result_types.pop(msg_id, None)
            self._send_members(f'"id":{json.dumps(msg_id)},"result":{result.json}')
        elif error is None:
            # pygls would swallow the error of a result that is not JSON, and never answer.
            self._send_response(msg_id, Serialised(self._encoded(result, levels=0)))
        else:
            super()._send_response(msg_id, result, error)

    def serialised_in_steps(self, result: object) -> Serialised:
        """Converts a long result to JSON, with a checkpoint at each of its items."""
        if isinstance(result, types.WorkspaceEdit):
            members = {"changes": result.changes, "documentChanges": result.document_changes}
            result = {name: value for name, value in members.items() if value is not None}
        return Serialised(self._encoded(result, _LEVELS_ENCODED_IN_STEPS))

    def _encoded(self, value: object, levels: int) -> str:
        checkpoint()
        if levels and isinstance(value, list):
            return f"[{','.join(self._encoded(item, levels - 1) for item in value)}]"
        if levels and isinstance(value, dict):
            members = (f"{json.dumps(key)}:{self._encoded(item, levels - 1)}" for key, item in value.items())
            return f"{{{','.join(members)}}}"
        return json.dumps(self._converter.unstructure(value), default=self._serialize_message)

    def notify_serialised(self, method: str, params: Serialised) -> None:
        self._send_members(f'"method":"{method}","params":{params.json}')

    def _send_members(self, members: str) -> None:
        body = f'{{"jsonrpc":"{self.VERSION}",{members}}}'.encode()
        # A client that has gone also closes our input, which ends the server.
        with suppress(BrokenPipeError):
            if self.writer:
                self.writer.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))

    def _refuse(self, request_id: Any, code: types.ErrorCodes | types.LSPErrorCodes, message: str) -> None:
        self._send_data(
            {"jsonrpc": self.VERSION, "id": request_id, "error": {"code": code, "message": message}}
        )
