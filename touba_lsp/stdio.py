"""Runs the server on standard input and output."""

from __future__ import annotations

import asyncio
import atexit
import logging
import os
import sys
from contextlib import suppress
from typing import BinaryIO, NoReturn

from touba_lsp import gc_tuning
from touba_lsp.features import create_server
from touba_lsp.pipes import bodies, take_pipes
from touba_lsp.protocol import StrictProtocol
from touba_lsp.shutdown import Shutdown, in_background
from touba_lsp.skipped_files import SkippedFiles


def serve() -> NoReturn:
    reader, writer = take_pipes()
    logging.basicConfig(level=logging.ERROR, format="%(asctime)s %(name)s: %(message)s")
    loop = asyncio.new_event_loop()
    asyncio.set_event_loop(loop)
    server = create_server()
    server.protocol.write_to(writer)
    gc_tuning.resume()
    # While the sweep holds the GIL, the reader thread waits this long for it.
    sys.setswitchinterval(0.0001)
    SkippedFiles(server).watch(loop)
    shutdown = Shutdown(loop)
    server.protocol.on_initialize = shutdown.watch_editor
    in_background(lambda: _read(reader, loop, server.protocol, shutdown))
    try:
        with suppress(KeyboardInterrupt, SystemExit):
            loop.run_forever()
    finally:
        shutdown.ignore_signals()
        server.runs.leave()
        server.previews.remove_files()
    # Python's own exit would wait for a thread that still compiles, and for a pipe that nobody reads.
    atexit._run_exitfuncs()
    os._exit(0 if server.protocol.is_shut_down else 1)


def _read(
    reader: BinaryIO, loop: asyncio.AbstractEventLoop, protocol: StrictProtocol, shutdown: Shutdown
) -> None:
    try:
        for body in bodies(reader):
            protocol.note_cancellation(body)
            loop.call_soon_threadsafe(protocol.receive, body)
    finally:
        shutdown.begin()
