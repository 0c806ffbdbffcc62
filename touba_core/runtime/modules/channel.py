"""Overlapping calls to a module's process.

A message is one line: the number of its call, a verb, and JSON. The number stands outside the JSON so that an
unreadable value fails only its own call.

We send `load` (for each role, the names to look for), `read` (a role), `cancel`, or the role of a function
with its argument. The child answers `returned`, `raised`, `not_json` or `too_large`.
"""

from __future__ import annotations

import asyncio
import itertools
from contextlib import suppress

from touba_core.base.strict_json import RepeatedKeyError
from touba_core.runtime.modules.faults import Fault, ModuleError, raised
from touba_core.runtime.values import Value, compact, read_json

MOST_MESSAGE_BYTES = 8 * 1024 * 1024
# With room for the number and the verb.
MOST_LINE_BYTES = MOST_MESSAGE_BYTES + 64


class Channel:
    def __init__(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        self._writer = writer
        self._numbers = itertools.count()
        self._replies: dict[int, asyncio.Future[tuple[bytes, bytes]]] = {}
        self._listening = asyncio.create_task(self._listen(reader))
        self._is_open = True

    async def call(self, verb: str, argument: Value) -> Value:
        if len(payload := compact(argument).encode()) > MOST_MESSAGE_BYTES:
            raise ModuleError(Fault.PAYLOAD, "cannot be sent a request of more than 8 MiB")
        number = next(self._numbers)
        reply = self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            self._send(number, verb, payload)
            await asyncio.wait([reply, self._listening], return_when=asyncio.FIRST_COMPLETED)
        except asyncio.CancelledError:
            self._send(number, "cancel", b"null")
            raise
        finally:
            self._replies.pop(number, None)
        if not reply.done():
            raise ModuleError(Fault.UNAVAILABLE, "has lost its process")
        return _value(*reply.result())

    def hang_up(self) -> None:
        """Asks the child to leave."""
        self._is_open = False
        with suppress(OSError):
            self._writer.write_eof()

    def close(self) -> None:
        self._is_open = False
        self._writer.transport.abort()

    def _send(self, number: int, verb: str, payload: bytes) -> None:
        if self._is_open and not self._listening.done():
            self._writer.write(b"%d %b %b\n" % (number, verb.encode(), payload))

    async def _listen(self, reader: asyncio.StreamReader) -> None:
        # After a line that is too long or is no message, nothing more from the child can be believed.
        with suppress(OSError, ValueError, EOFError, asyncio.LimitOverrunError):
            while True:
                number, verb, payload = (await reader.readuntil()).split(b" ", 2)
                if reply := self._replies.pop(int(number), None):
                    reply.set_result((verb, payload))


def _value(verb: bytes, payload: bytes) -> Value:
    if verb == b"too_large":
        raise ModuleError(Fault.PAYLOAD, "gave a value of more than 8 MiB")
    with suppress(ValueError):
        if verb == b"returned":
            try:
                return read_json(payload)
            except RepeatedKeyError:
                raise ModuleError(Fault.PAYLOAD, "gave a value in which a key is given twice") from None
        if verb == b"raised":
            raise ModuleError(Fault.CALLBACK, raised(read_json(payload)))
    raise ModuleError(Fault.PAYLOAD, "gave a value that is not plain JSON")
