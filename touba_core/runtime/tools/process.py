"""Runs one handler process. Whatever goes wrong, neither it nor its children are left behind."""

from __future__ import annotations

import asyncio
import re
import shutil
import signal
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from touba_core.base.process_groups import signal_group
from touba_core.manifest.model import Binding
from touba_core.runtime.codes import Handler
from touba_core.runtime.endings import RunError
from touba_core.runtime.tools.guard import guard

# How long a handler has between SIGTERM and SIGKILL.
_GRACE_SECONDS = 0.2
_NOT_IMPORTED = r"(?:Cannot find (?:package|module)|No module named) ['\"](?:{})[./'\"]"
_MISSING_IMPORTS = {
    Handler.ToolHandlerSdkMissing: (r"@touba/sdk|touba_sdk", "the Touba SDK"),
    Handler.ToolHandlerSdkDependencyMissing: (r"ai|@ai-sdk|zod", "a package that the Touba SDK needs"),
}


class NotStarted(RunError):
    """So nothing can have been written."""


def kill_all_handlers() -> None:
    """For a host that must end at once."""
    for group in guard.groups:
        signal_group(group, signal.SIGKILL)


def find_node() -> str | None:
    return shutil.which("node")


class _Listener(asyncio.SubprocessProtocol):
    def __init__(self, most_bytes: int) -> None:
        self._most_bytes = most_bytes
        self.output = {1: bytearray(), 2: bytearray()}
        self.has_exited, self.is_over = asyncio.Event(), asyncio.Event()
        self.is_too_large = False

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if len(self.output[fd]) + len(data) > self._most_bytes:
            self.is_too_large = True
            self.is_over.set()
        else:
            self.output[fd] += data

    def process_exited(self) -> None:
        self.has_exited.set()

    def connection_lost(self, exc: Exception | None) -> None:
        self.is_over.set()


async def handler_output(
    binding: Binding,
    folder: Path | None,
    line: bytes,
    secrets: dict[str, str],
    watch: Callable[[int, Binding | None], None] | None = None,
) -> bytes:
    handler, listener = binding.handler, _Listener(binding.max_payload_bytes)
    # The environment has no PATH, so any other bare name is looked for on the system's default one.
    command = (find_node() if handler.command in ("node", "node.exe") else None) or handler.command
    try:
        process, _ = await asyncio.get_running_loop().subprocess_exec(
            lambda: listener,
            command,
            *handler.args,
            cwd=folder,
            env={"PYTHONDONTWRITEBYTECODE": "1", **secrets},
            start_new_session=True,
        )
    except (OSError, ValueError) as error:
        what = (
            "its folder"
            if getattr(error, "filename", None) in (folder, str(folder))
            else f"`{handler.command}`"
        )
        unfit = "half of a surrogate pair" if isinstance(error, UnicodeError) else "a NUL character"
        reason = error.strerror if isinstance(error, OSError) else f"an argument or a secret holds {unfit}"
        raise NotStarted(
            Handler.ToolHandlerProcessError, f"The handler cannot start: {what}: {reason}."
        ) from None
    group, is_done = process.get_pid(), False
    try:
        # Before the request is sent, so that no handler is ever at work unguarded.
        guard.watch(group, binding)
        if watch:
            watch(group, binding)
        stdin = process.get_pipe_transport(0)
        assert isinstance(stdin, asyncio.WriteTransport)
        stdin.write(line)
        stdin.write_eof()
        with suppress(TimeoutError):
            async with asyncio.timeout(binding.timeout_ms / 1000):
                await listener.is_over.wait()
        is_done = listener.is_over.is_set() and not listener.is_too_large
    finally:
        try:
            if not is_done:
                await _end(group, listener)
        finally:
            guard.forget(group)
            if watch:
                watch(group, None)
            process.close()
    return _checked(binding, listener, process.get_returncode() if is_done else None)


async def _end(group: int, listener: _Listener) -> None:
    signal_group(group, signal.SIGTERM)
    try:
        with suppress(TimeoutError):
            await asyncio.wait_for(listener.has_exited.wait(), _GRACE_SECONDS)
    finally:
        signal_group(group, signal.SIGKILL)
    await listener.has_exited.wait()


def _checked(binding: Binding, listener: _Listener, status: int | None) -> bytes:
    if listener.is_too_large:
        message = f"The handler wrote more than its `max_payload_bytes` of {binding.max_payload_bytes}."
        raise RunError(Handler.ToolHandlerOutputTooLarge, message)
    if status is None:
        message = f"The handler did not finish within its `timeout_ms` of {binding.timeout_ms}."
        raise RunError(Handler.ToolHandlerTimeout, message, provider_timeout_ms=binding.timeout_ms)
    if status == 0:
        return bytes(listener.output[1])
    # Standard error may hold anything, so it is only searched, and never shown.
    errors = listener.output[2].decode(errors="replace")
    for code, (names, what) in _MISSING_IMPORTS.items():
        if re.search(_NOT_IMPORTED.format(names), errors):
            raise RunError(code, f"The handler cannot import {what}.")
    how = f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
    raise RunError(Handler.ToolHandlerNonZeroExit, f"The handler {how}.")
