"""Reads and writes DAP messages, and checks the arguments of requests."""

from __future__ import annotations

import json
from contextlib import suppress
from itertools import count
from typing import Any, BinaryIO, NamedTuple, TypeVar

from touba_core.base.strict_json import repeated_keys
from touba_core.debug.source_map import DebugError
from touba_core.runner.types import Object

T = TypeVar("T")

_NOUNS = {
    int: "a whole number from 0",
    str: "a text",
    bool: "true or false",
    list: "a list",
    dict: "an object",
}
# DAP wants a number for each kind of error. The text tells ours apart.
_ERROR_ID = 1


class Request(NamedTuple):
    seq: int
    command: str
    arguments: Any
    # Why it must be refused, whatever it asks for.
    complaint: str | None = None


def without_none(**fields: object) -> Object:
    return {key: value for key, value in fields.items() if value is not None}


def parse_request(body: bytes) -> Request | None:
    """Parses a message, or returns None if it is not a request and so cannot be answered."""
    with suppress(ValueError, RecursionError):
        match json.loads(body):
            case {"type": "request", "seq": int(seq)} as message:
                repeats = repeated_keys(body.decode())
                complaint = repeats[0].message if repeats else None
                return Request(seq, str(message.get("command", "")), message.get("arguments"), complaint)
    return None


def optional(arguments: object, key: str, kind: type[T], default: T) -> T:
    """Reads an argument that may be absent or null."""
    return (
        default
        if isinstance(arguments, dict) and arguments.get(key) is None
        else required(arguments, key, kind)
    )


def required(arguments: object, key: str, kind: type[T]) -> T:
    value: Any = arguments.get(key) if isinstance(arguments, dict) else None
    # Lua clients cannot tell an empty list from an empty object.
    if value in ([], {}) and kind in (list, dict):
        return kind()
    if not isinstance(value, kind) or (
        isinstance(value, int) and kind is int and (type(value) is bool or value < 0)
    ):
        raise DebugError(f"`{key}` must be {_NOUNS[kind]}.")
    return value


class Wire:
    """Writes responses and events to the client."""

    def __init__(self, pipe: BinaryIO) -> None:
        self._pipe = pipe
        self._numbers = count(1)
        # While a request is handled, its events wait for the response.
        self._deferred: list[tuple[str, Object]] | None = None

    def defer_events(self) -> None:
        self._deferred = []

    def event(self, name: str, **body: object) -> None:
        if self._deferred is None:
            self.event_at_once(name, **body)
        else:
            self._deferred.append((name, body))

    def event_at_once(self, name: str, **body: object) -> None:
        self._send({"type": "event", "event": name, "body": without_none(**body)})

    def output(self, category: str, text: str, **place: object) -> None:
        self.event("output", category=category, output=f"{text}\n", **place)

    def respond(self, request: Request, body: Object | None) -> None:
        self._respond(request, success=True, body=body)

    def refuse(self, request: Request, reason: str, *, is_shown: bool) -> None:
        # `format` is a template, so braces of the text itself must come in as a variable.
        text = (
            {"format": "{reason}", "variables": {"reason": reason}} if "{" in reason else {"format": reason}
        )
        error = {"id": _ERROR_ID, **text, "showUser": is_shown}
        self._respond(request, success=False, message=reason, body={"error": error})

    def _respond(self, request: Request, **fields: object) -> None:
        about = {"type": "response", "request_seq": request.seq, "command": request.command}
        deferred, self._deferred = self._deferred or [], None
        self._send(about | without_none(**fields))
        for name, body in deferred:
            self.event_at_once(name, **body)

    def _send(self, message: Object) -> None:
        data = json.dumps({"seq": next(self._numbers), **message}).encode()
        # A client that has gone is noticed at the end of its requests.
        with suppress(OSError):
            self._pipe.write(b"Content-Length: %d\r\n\r\n%b" % (len(data), data))
            self._pipe.flush()
