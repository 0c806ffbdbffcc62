"""Runs the server on standard input and output."""

from __future__ import annotations

import asyncio
import gc
import logging
import signal
import threading
from contextlib import suppress
from typing import BinaryIO

from pygls import io_
from pygls.exceptions import JsonRpcException

from touba_lsp.features import create_server
from touba_lsp.pipes import bodies, take_pipes
from touba_lsp.protocol import StrictProtocol


def serve() -> int:
    """Returns the exit code."""
    reader, writer = take_pipes()
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_a_fault)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    server = create_server()
    server.protocol.set_writer(io_.StdoutWriter(writer))
    # Collections would otherwise walk all of lsprotocol's classes, again and again.
    gc.freeze()
    # Unlike pygls's own reader, a daemon thread cannot hold up the exit.
    threading.Thread(target=_read, args=(reader, loop, server.protocol), daemon=True).start()
    try:
        with suppress(KeyboardInterrupt):
            loop.run_forever()
    finally:
        server.runs.leave()
        server.previews.remove_files()
    return 0 if server.protocol.is_shut_down else 1


def _read(reader: BinaryIO, loop: asyncio.AbstractEventLoop, protocol: StrictProtocol) -> None:
    try:
        for body in bodies(reader):
            loop.call_soon_threadsafe(protocol.receive, body)
    finally:
        loop.call_soon_threadsafe(loop.stop)


def _is_a_fault(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for each request that fails, but one that we refuse has had its answer."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))
