"""Runs the server on standard input and output."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import sys
from contextlib import suppress
from typing import BinaryIO, NoReturn

from pygls import io_
from pygls.exceptions import JsonRpcException

from touba_lsp import collector
from touba_lsp.ending import Ending, in_background
from touba_lsp.features import create_server
from touba_lsp.omissions import Omissions
from touba_lsp.pipes import bodies, take_pipes
from touba_lsp.protocol import StrictProtocol


def serve() -> NoReturn:
    reader, writer = take_pipes()
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(name)s: %(message)s")
    logging.getLogger("pygls.protocol.json_rpc").addFilter(_is_a_fault)
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    server = create_server()
    server.protocol.set_writer(io_.StdoutWriter(writer))
    collector.resume()
    # The thread that reads gets to run only once it has waited this long within one turn of the sweep.
    sys.setswitchinterval(0.0001)
    Omissions(server).watch(loop)
    ending = Ending(loop)
    server.protocol.on_editor_known = ending.follow
    in_background(lambda: _read(reader, loop, server.protocol, ending))
    try:
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()
    finally:
        ending.shield()
        server.runs.leave()
        server.previews.remove_files()
    # Python's own exit would wait for a thread that still compiles, and for a pipe that nobody reads.
    atexit._run_exitfuncs()
    os._exit(0 if server.protocol.is_shut_down else 1)


def _read(
    reader: BinaryIO, loop: asyncio.AbstractEventLoop, protocol: StrictProtocol, ending: Ending
) -> None:
    try:
        for body in bodies(reader):
            protocol.foresee(body)
            loop.call_soon_threadsafe(protocol.receive, body)
    finally:
        ending.begin()


def _is_a_fault(record: logging.LogRecord) -> bool:
    """pygls logs a traceback for each request that fails, but one that we refuse has had its answer."""
    return not (record.exc_info and isinstance(record.exc_info[1], JsonRpcException))
