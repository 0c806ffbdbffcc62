"""The process of a module. Neither it nor its children outlive the run, even if we are killed."""

from __future__ import annotations

import asyncio
import os
import signal
import socket
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path

from touba_core.base.process_groups import signal_group
from touba_core.runtime.modules.channel import MOST_LINE_BYTES, MOST_MESSAGE_BYTES, Channel
from touba_core.runtime.modules.faults import Fault, ModuleError
from touba_core.runtime.modules.interpreters import command_for

# How long a module has to run its exit hooks.
_GRACE_SECONDS = 0.5
# The guard leads the module's process group, and kills it when our end of a pipe closes. It is a process of
# its own because a module that is stuck in a loop could not notice our death.
_GUARD = ("/bin/sh", "-c", "read _; kill -s KILL 0")


@asynccontextmanager
async def module_process(module: Path) -> AsyncIterator[Channel]:
    async with AsyncExitStack() as stack:
        processes: list[Process] = []
        stack.push_async_callback(_kill, processes)
        ours, theirs = map(stack.enter_context, socket.socketpair())
        arguments = [str(theirs.fileno()), str(module), str(MOST_MESSAGE_BYTES)]
        command = [*command_for(module), *arguments]
        processes.append(guard := await _start(list(_GUARD), PIPE, group=0))
        processes.append(child := await _start(command, DEVNULL, guard.pid, theirs.fileno()))
        theirs.close()
        channel = Channel(*await asyncio.open_connection(sock=ours, limit=MOST_LINE_BYTES))
        stack.callback(channel.close)
        # What the module has forked would hold the channel open after its death.
        exited = asyncio.create_task(child.wait())
        exited.add_done_callback(lambda _: _kill_group(guard))
        try:
            yield channel
        finally:
            channel.hang_up()
            await asyncio.wait([exited], timeout=_GRACE_SECONDS)


async def _start(command: list[str], stdin: int, group: int, *kept: int) -> Process:
    # What a module prints may hold a secret that we know nothing of, such as a model's key, so it is dropped.
    try:
        return await asyncio.create_subprocess_exec(
            *command, stdin=stdin, stdout=DEVNULL, stderr=DEVNULL, process_group=group, pass_fds=kept
        )
    except OSError as error:
        raise ModuleError(Fault.UNAVAILABLE, f"cannot start with `{command[0]}`: {error.strerror}") from None


def _kill_group(guard: Process) -> None:
    # Once the guard is gone, its number may be given to another process.
    if guard.returncode is None:
        signal_group(guard.pid, signal.SIGKILL)


async def _kill(processes: list[Process]) -> None:
    if processes:
        _kill_group(processes[0])
    for process in processes:
        # A module may have left the group.
        if process.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(process.pid, signal.SIGKILL)
    for process in processes:
        await process.communicate()
