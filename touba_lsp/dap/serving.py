"""Runs the adapter on standard input and output, until the client disconnects or goes."""

from __future__ import annotations

import asyncio
import os
import signal
import threading
from typing import BinaryIO, NoReturn

from touba_core.runtime.tools.process import kill_all_handlers
from touba_lsp.dap.adapter import Adapter
from touba_lsp.dap.wire import Request, Wire, request_in
from touba_lsp.pipes import bodies, take_pipes


def serve() -> NoReturn:
    reader, writer = take_pipes()
    try:
        asyncio.run(_serve(reader, Adapter(Wire(writer))))
    finally:
        kill_all_handlers()
    # Python's own exit would wait for the lock of the pipe that the other thread is reading.
    os._exit(0)


async def _serve(reader: BinaryIO, adapter: Adapter) -> None:
    loop = asyncio.get_running_loop()
    requests: asyncio.Queue[Request | None] = asyncio.Queue()

    def leave(*_: object) -> None:
        adapter.interrupt()
        loop.call_soon_threadsafe(requests.put_nowait, None)

    def read() -> None:
        try:
            for request in filter(None, map(request_in, bodies(reader))):
                # One long expression keeps the loop from its next turn.
                if request.command in ("terminate", "disconnect"):
                    adapter.interrupt()
                loop.call_soon_threadsafe(requests.put_nowait, request)
        finally:
            leave()

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, leave)
    threading.Thread(target=read, daemon=True).start()
    while request := await requests.get():
        await adapter.handle(request)
        if request.command == "disconnect":
            return
    await adapter.disconnect({})
