"""Runs a tool's handler as a process. Neither it nor its children are left behind, even after a kill."""

from __future__ import annotations

import asyncio
import json
import os
import re
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base import processes
from touba_core.base.processes import ProcessTree, exit_description, pid_namespace, start_tree
from touba_core.base.processes.command_lookup import find_command
from touba_core.runtime.errors import Handler, RunError
from touba_core.runtime.protocols import NotStarted, ToolCall
from touba_core.runtime.tracebacks.reporting import Crash
from touba_core.runtime.values import Object

if TYPE_CHECKING:
    from touba_core.manifest.model import Binding

_SCRIPT = Path(__file__).with_name("guard_process.py")


class HandlerGuard:
    """The link to the guard process, which starts with the first handler and serves every run in this
    process.
    """

    def __init__(self) -> None:
        self._process: processes.Child | None = None
        self._lock = threading.Lock()
        # For each running handler, until when it may outlive the runtime.
        self._deadlines: dict[ProcessTree, float] = {}

    @property
    def handlers(self) -> list[ProcessTree]:
        """The running handlers. It takes no lock, because a signal handler may ask."""
        return list(self._deadlines)

    def watch(self, handler: ProcessTree, binding: Binding) -> None:
        # To cut an external write short could leave it half made, so it keeps the time that it was given.
        is_write = binding.effect_contract.kind == "external_write"
        self.allow(handler, binding.timeout_ms / 1000 if is_write else 0)

    def allow(self, handler: ProcessTree, seconds: float) -> None:
        """Has a handler killed if this process dies, but no sooner than `seconds` from now."""
        # A guard that has died gets a successor. A run does not fail if none can start.
        with self._lock, suppress(OSError):
            self._deadlines[handler] = time.monotonic() + seconds
            unreported = [handler]
            if self._process is None or self._process.poll() is not None:
                self._close()
                self._process, unreported = _started(), self.handlers
            for running in unreported:
                self._send(f"{running.leader} {running.tag} {self._deadlines[running] - time.monotonic()}")

    def forget(self, handler: ProcessTree) -> None:
        with self._lock, suppress(OSError):
            self._deadlines.pop(handler, None)
            self._send(str(handler.leader))

    def detach(self) -> None:
        """Drops the link without ending anything, as a forked copy of this process must."""
        self._deadlines.clear()
        self._close()

    def _close(self) -> None:
        process, self._process = self._process, None
        if process and process.stdin:
            process.stdin.close()

    def _send(self, line: str) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(f"{line}\n".encode())


def _started() -> processes.Child:
    # In a session of its own, it is spared by a signal to the runtime's whole group.
    command = (sys.executable, "-I", "-S", "-B", _SCRIPT, _SCRIPT.parents[3])
    return processes.start(command, pipe_stdin=True, cwd="/")


guard = HandlerGuard()
# A forked copy that held the pipe open would hide this process's death.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=guard.detach)


# How long a handler has between SIGTERM and SIGKILL.
GRACE_SECONDS = 0.2
# How long past its timeout a handler may take to be killed.
_SLACK_SECONDS = 2
_NOT_IMPORTED = r"(?:Cannot find (?:package|module)|No module named) ['\"](?:{})[./'\"]"
_MISSING_IMPORTS = {
    Handler.ToolHandlerSdkMissing: (r"@touba/sdk|touba_sdk", "the Touba SDK"),
    Handler.ToolHandlerSdkDependencyMissing: (r"ai|@ai-sdk|zod", "a package that the Touba SDK needs"),
}


class ProcessExecutor(NamedTuple):
    """The executor that starts the binding's handler as a new process for each call."""

    # Where a binding's `cwd` counts from, and where a handler with none starts.
    manifest: Path | None
    default_folder: Path | None
    on_handler: Callable[[int, Binding | None], None] | None

    @property
    def keeps_connections(self) -> bool:
        return False

    async def execute(self, call: ToolCall) -> bytes:
        cwd = call.binding.handler.cwd
        folder = self.manifest.parent / cwd if self.manifest and cwd is not None else self.default_folder
        return await handler_output(
            call.binding, folder, call.request, call.secrets, self.on_handler, call.on_start, call.on_output
        )


def kill_all_handlers() -> None:
    """Kills the handlers of every run in this process. It is for a program that must exit at once."""
    for handler in guard.handlers:
        handler.kill()


# It cannot change while this process lives, and takes two reads of `/proc`.
_own_namespace = cache(pid_namespace)


def identity_of(tree: ProcessTree | None, binding: Binding) -> Object:
    """What `ToolCall.on_start` takes. With no `tree`, a server that we cannot see gets the call."""
    seconds = binding.timeout_ms / 1000 + _SLACK_SECONDS
    deadline = time.time() + seconds
    if tree is None:
        return {"pid": None, "tag": 0, "system": None, "deadline": deadline}
    identity = {"pid": tree.leader, "tag": tree.tag, "system": _own_namespace(), "deadline": deadline}
    # With no tag, as on macOS, only the time tells. A timeout's clock stands still while the machine sleeps.
    return identity if tree.tag else identity | {"awake": [now := time.monotonic(), now + seconds]}


def is_handler_running(identity: Object) -> bool:
    """Whether a handler or one of its children may still be running. `identity` is what `on_start` got.

    Where its processes cannot be seen or told from others, it counts as running until its timeout has passed.
    """
    is_in_time = time.time() < identity["deadline"]
    if identity["system"] != pid_namespace():
        return bool(is_in_time)
    tree = ProcessTree(identity["pid"], identity["tag"])
    start, end = identity.get("awake", (0, 0))
    return tree.is_alive() if is_in_time or start <= time.monotonic() < end else bool(tree.tagged_members())


def still_running(identity: Object) -> str | None:
    """Says so if the handler of a write may still be running."""
    if not is_handler_running(identity):
        return None
    if identity["pid"] is None:
        return (
            "A server may still be at work on an earlier write, so the outcome of that write is not known "
            "yet. Retry once its `timeout_ms` has passed."
        )
    return (
        f"The handler of an earlier write is still running, as process {identity['pid']}, so the outcome of "
        "that write is not known yet. It ends by its `timeout_ms` at the latest."
    )


class _Listener(asyncio.SubprocessProtocol):
    """Collects a handler's output, and sets `is_over` when there is nothing more to wait for."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._is_stdout_open = True
        self.output = {1: bytearray(), 2: bytearray()}
        self.has_exited, self.is_over, self.is_drained = asyncio.Event(), asyncio.Event(), asyncio.Event()
        # The descriptors of the streams that went over the limit.
        self.too_large: set[int] = set()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        assert isinstance(transport, asyncio.SubprocessTransport)
        self._process = transport

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        room = self._max_bytes - len(self.output[fd])
        self.output[fd] += data[:room]
        if len(data) > room:
            self.too_large.add(fd)
            self.is_over.set()
        else:
            self._check_if_over()

    def pipe_connection_lost(self, fd: int, exc: Exception | None) -> None:
        if fd == 1:
            self._is_stdout_open = False
            self._check_if_over()

    def process_exited(self) -> None:
        self.has_exited.set()
        self._check_if_over()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_drained.set()

    def _check_if_over(self) -> None:
        # A background child may hold standard output open, so its end is awaited only while the reply is
        # unfinished: the rest may be in the pipe, or on its way through a child such as `tee`.
        if self.has_exited.is_set() and (
            not self._is_stdout_open or self._process.get_returncode() or not _is_unfinished(self.output[1])
        ):
            self.is_over.set()


def _is_unfinished(output: bytearray) -> bool:
    """Whether more bytes could still make a JSON object of it."""
    text = output.decode(errors="replace").strip()
    if not text.startswith("{"):
        return not text
    try:
        json.JSONDecoder(parse_int=str).raw_decode(text)
    except (ValueError, RecursionError):
        return True
    return False


async def handler_output(
    binding: Binding,
    folder: Path | None,
    line: bytes,
    secrets: dict[str, str],
    watch: Callable[[int, Binding | None], None] | None = None,
    on_start: Callable[[Object], None] | None = None,
    on_output: Callable[[Crash], None] | None = None,
) -> bytes:
    """Sends `line` to a new process of the binding's handler, and returns its standard output.

    `on_start` gets the process's identity for `is_handler_running`. If it raises, `line` is never sent.
    `on_output` gets its standard error, if it wrote any.
    """
    handler, listener = binding.handler, _Listener(binding.max_payload_bytes)
    if (command := find_command(handler.command)) is None:
        message = (
            f"The handler cannot start: `{handler.command}`: it is not on the system path or on the PATH."
        )
        raise NotStarted(Handler.ToolHandlerProcessError, message)
    try:
        environment = {"PYTHONDONTWRITEBYTECODE": "1", **secrets}
        process, tree = await start_tree(listener, [command, *handler.args], folder, environment)
    except (OSError, ValueError) as error:
        message = f"The handler cannot start: {start_failure(error, handler.command, folder)}."
        raise NotStarted(Handler.ToolHandlerProcessError, message) from None
    is_done = False
    try:
        # Before the request is sent, so that no handler is ever at work unguarded or unrecorded.
        guard.watch(tree, binding)
        if watch:
            watch(tree.leader, binding)
        if on_start:
            on_start(identity_of(tree, binding))
        stdin = process.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(line)
        stdin.write_eof()
        with suppress(TimeoutError):
            async with asyncio.timeout(binding.timeout_ms / 1000):
                await listener.is_over.wait()
        is_done = listener.is_over.is_set()
        # A busy event loop may come to the deadline before the news that the handler has finished.
        has_exited = not tree.is_leader_alive()
    finally:
        try:
            await _end(tree, listener)
        finally:
            guard.forget(tree)
            if watch:
                watch(tree.leader, None)
            process.close()
    if on_output and (errors := listener.output[2]):
        # Bytes that are not UTF-8 become escapes, in which a secret is still recognised.
        on_output(Crash(errors.decode(errors="backslashreplace"), folder, 2 in listener.too_large))
    status = process.get_returncode()
    is_done = is_done or (has_exited and (status != 0 or not _is_unfinished(listener.output[1])))
    return _checked(binding, listener, status if is_done else None)


def start_failure(error: OSError | ValueError, command: str, folder: Path | None) -> str:
    """Says why a process could not be started, and repeats no argument or secret."""
    is_folder = getattr(error, "filename", None) in (folder, str(folder))
    what = "its folder" if is_folder else f"`{command}`"
    problem = "half of a surrogate pair" if isinstance(error, UnicodeError) else "a NUL character"
    reason = error.strerror if isinstance(error, OSError) else f"an argument or a secret holds {problem}"
    return f"{what}: {reason}"


async def _end(tree: ProcessTree, listener: _Listener) -> None:
    """Ends whatever is left of the handler and its children, and reads the rest of their output."""
    await tree.end(GRACE_SECONDS)
    await listener.has_exited.wait()
    # A process that could not be found or killed may hold the pipes open for ever.
    with suppress(TimeoutError):
        async with asyncio.timeout(GRACE_SECONDS):
            await listener.is_drained.wait()


def _checked(binding: Binding, listener: _Listener, status: int | None) -> bytes:
    if listener.too_large:
        message = f"The handler wrote more than its `max_payload_bytes` of {binding.max_payload_bytes}."
        raise RunError(Handler.ToolHandlerOutputTooLarge, message)
    if status is None:
        message = f"The handler did not finish within its `timeout_ms` of {binding.timeout_ms}."
        raise RunError(Handler.ToolHandlerTimeout, message, provider_timeout_ms=binding.timeout_ms)
    if status == 0:
        return bytes(listener.output[1])
    # Standard error may hold anything, so none of it goes into a message, which is stored.
    errors = listener.output[2].decode(errors="replace")
    for code, (names, what) in _MISSING_IMPORTS.items():
        if re.search(_NOT_IMPORTED.format(names), errors):
            raise RunError(code, f"The handler cannot import {what}.")
    raise RunError(Handler.ToolHandlerNonZeroExit, f"The handler {exit_description(status)}.")
