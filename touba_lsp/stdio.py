"""Runs the server on standard input and output."""

from __future__ import annotations

import asyncio
import gc
import json
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, BinaryIO, cast

from pygls import io_
from pygls.protocol import JsonRPCProtocol

from touba_lsp.features import create_server
from touba_lsp.protocol import StrictProtocol


def serve() -> int:
    """Returns the exit code."""
    reader, writer = _take_pipes()
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(name)s: %(message)s")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    server = create_server()
    server.protocol.set_writer(io_.StdoutWriter(writer))
    # Collections would otherwise walk all of lsprotocol's classes, again and again.
    gc.freeze()
    # Unlike pygls's own reader, a daemon thread cannot hold up the exit.
    threading.Thread(target=_read, args=(reader, _Relay(loop, server.protocol)), daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            loop.run_forever()
    finally:
        server.previews.remove_files()
    return 0 if server.protocol.is_shut_down else 1


def _take_pipes() -> tuple[BinaryIO, BinaryIO]:
    """Keeps the protocol's pipes from stray prints and from child processes."""
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    os.dup2(sys.stderr.fileno(), 1)
    return pipes


class _Relay:
    """Stands in for the protocol in pygls's read loop, and hands whole messages to the main thread.

    pygls would take every nested object with a `jsonrpc` key for a message.
    """

    def __init__(self, loop: asyncio.AbstractEventLoop, protocol: StrictProtocol) -> None:
        self.loop = loop
        self._protocol = protocol

    def structure_message(self, data: dict[str, Any]) -> dict[str, Any]:
        return data

    def handle_message(self, message: object) -> None:
        self.loop.call_soon_threadsafe(self._protocol.receive, message)

    def handle_error(self, error: Exception, source: object) -> None:
        cause = error.msg if isinstance(error, json.JSONDecodeError) else type(error).__name__
        self.loop.call_soon_threadsafe(self._protocol.refuse_unreadable, cause)


def _read(reader: BinaryIO, relay: _Relay) -> None:
    try:
        io_.run(threading.Event(), reader, cast(JsonRPCProtocol, relay), error_handler=relay.handle_error)
    finally:
        relay.loop.call_soon_threadsafe(relay.loop.stop)
