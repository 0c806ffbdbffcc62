"""Serves a Python module over the channel that `loader.Channel` describes.

It runs on the user's interpreter, so it keeps to the standard library and to Python 3.8.
"""

from __future__ import annotations

import asyncio
import importlib.util
import inspect
import json
import os
import socket
import sys
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from types import ModuleType
from typing import Any

MAX_FRAMES, MAX_TEXT = 100, 1_000_000


def imported(path: str) -> ModuleType:
    here = os.path.dirname(os.path.realpath(__file__))
    sys.path[:] = [os.path.dirname(path), *(entry for entry in sys.path if entry != here)]
    sys.argv[:] = [path]
    # Under its own name, a neighbour that imports it shares its state. It must not displace a loaded module.
    name = os.path.basename(path)[: -len(".py")]
    if name in sys.modules or "." in name:
        name = "_touba_host_module"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec
    assert spec.loader
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def described(error: BaseException, path: str, *, with_text: bool) -> dict[str, Any]:
    """An exception's classes and frames. Its text may hold a secret, so it is left out unless asked for."""
    start = error.__traceback__
    while start and start.tb_next and is_ours(start.tb_frame.f_code.co_filename):
        start = start.tb_next
    frames = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(start)]
    if isinstance(error, SyntaxError) and isinstance(error.filename, str) and isinstance(error.lineno, int):
        frames.append((error.filename, error.lineno))
    frames = [(file, line) for file, line in reversed(frames) if line and not is_ours(file)]
    kinds = type(error).__mro__
    # A class that was made at run time may be named after data.
    declared = (one for one in kinds if getattr(sys.modules.get(one.__module__), one.__name__, None) is one)
    text = "".join(traceback.format_exception(type(error), error, start)) if with_text else ""
    return {
        "error": next(kind for kind in kinds if kind.__module__ == "builtins").__name__,
        "line": next((line for file, line in frames if file == path), None),
        "type": next(declared).__name__,
        "frames": [(encodable(file), line) for file, line in frames[:MAX_FRAMES]],
        "text": encodable(text[:MAX_TEXT]),
        "is_cut_off": len(text) > MAX_TEXT,
    }


def is_ours(file: str) -> bool:
    return file == __file__ or file.startswith("<frozen importlib")


def encodable(text: str) -> str:
    return text.encode(errors="backslashreplace").decode()


def has_only_text_keys(value: object) -> bool:
    """Whether every key is a string. `json` would quietly turn the keys `1` and `"1"` into one."""
    if isinstance(value, dict):
        return all(isinstance(key, str) and has_only_text_keys(member) for key, member in value.items())
    return not isinstance(value, (list, tuple)) or all(map(has_only_text_keys, value))


class Server:
    def __init__(self, channel: socket.socket, path: str, max_bytes: int, *, sends_tracebacks: bool) -> None:
        self._channel = channel
        self._path = path
        self._max_bytes = max_bytes
        self._sends_tracebacks = sends_tracebacks
        self._lines = channel.makefile("rb")
        self._loop = asyncio.new_event_loop()
        self._exports: dict[str, Any] = {}
        self._calls: dict[bytes, asyncio.Task[None]] = {}

    def serve(self) -> None:
        # The import runs on the main thread with no loop running, as it would in a script.
        asyncio.set_event_loop(self._loop)
        call, _, wanted = self._lines.readline().split(b" ", 2)
        try:
            module = imported(self._path)
            for role, names in json.loads(wanted).items():
                found = (getattr(module, name, None) for name in names)
                self._exports[role] = next((one for one in found if one is not None), None)
        except BaseException as error:
            self._send(call, b"raised", described(error, self._path, with_text=self._sends_tracebacks))
            return
        present = {role: callable(one) for role, one in self._exports.items() if one is not None}
        self._send(call, b"returned", present)
        asyncio.set_event_loop(self._loop)
        self._loop.run_until_complete(self._take_calls())

    async def _take_calls(self) -> None:
        while line := await on_thread(self._lines.readline):
            call, verb, payload = line.split(b" ", 2)
            if verb == b"read":
                self._send(call, b"returned", self._exports[json.loads(payload)])
            elif verb != b"cancel":
                self._calls[call] = self._loop.create_task(self._answer(call, verb.decode(), payload))
            elif call in self._calls:
                self._calls[call].cancel()
        for task in self._calls.values():
            task.cancel()
        await asyncio.gather(*self._calls.values(), return_exceptions=True)

    async def _answer(self, call: bytes, role: str, payload: bytes) -> None:
        try:
            value = await on_thread(lambda: self._exports[role](json.loads(payload)))
            self._send(call, b"returned", await value if inspect.isawaitable(value) else value)
        except BaseException as error:
            cause = error.args[0] if isinstance(error, RaisedOnThread) else error
            self._send(call, b"raised", described(cause, self._path, with_text=self._sends_tracebacks))
        finally:
            del self._calls[call]

    def _send(self, call: bytes, verb: bytes, value: object) -> None:
        try:
            payload = json.dumps(value, ensure_ascii=False, allow_nan=False, separators=(",", ":")).encode()
            if not has_only_text_keys(value):
                verb, payload = b"not_json", b"null"
        except Exception:
            verb, payload = b"not_json", b"null"
        if len(payload) > self._max_bytes:
            verb, payload = b"too_large", b"null"
        with suppress(OSError):
            self._channel.sendall(b" ".join([call, verb, payload]) + b"\n")


class RaisedOnThread(Exception):
    """Wraps what a thread raised, since a `StopIteration` would leave its future pending for good."""


def on_thread(function: Callable[[], Any]) -> asyncio.Future[Any]:
    """Calls a function in a new thread. A pool would queue calls behind those that hang, and delay exit."""
    future: Future[Any] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(function())
            except BaseException as error:
                future.set_exception(RaisedOnThread(error))

    threading.Thread(target=run, daemon=True).start()
    return asyncio.wrap_future(future)


def connected(address: str) -> socket.socket:
    """The socket to the runtime: a descriptor, or on Windows a port that wants the token on our input."""
    host, _, number = address.rpartition(":")
    if not host:
        os.set_inheritable(int(number), False)
        return socket.socket(fileno=int(number))
    channel = socket.socket()
    channel.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    channel.connect((host, int(number)))
    channel.sendall(sys.stdin.buffer.read())
    return channel


if __name__ == "__main__":
    Server(connected(sys.argv[1]), sys.argv[2], int(sys.argv[3]), sends_tracebacks=sys.argv[4] == "1").serve()
