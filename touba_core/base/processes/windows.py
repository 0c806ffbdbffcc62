"""Processes on Windows: job objects and hidden consoles. `posix` documents the interface.

A child starts suspended, and is put in its job before it runs, so none of its descendants is outside. That
covers the real process behind a launcher, such as a virtual environment's `python.exe` or a `.cmd` file. It
has a console of its own, with no window, which keeps a Ctrl-C in ours from reaching it.
"""

from __future__ import annotations

import errno
import msvcrt
import os
import signal
import sys
import time
from contextlib import asynccontextmanager, suppress
from weakref import WeakValueDictionary

from touba_core.base.processes import win32

# Set by hand, since importing `typing` would slow the guard's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import asyncio
    import socket
    from collections.abc import AsyncIterator, Callable, Mapping, Sequence
    from pathlib import Path
    from typing import IO, Any, NoReturn

    from touba_core.base.processes import Child

assert sys.platform == "win32"

INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
# When its console closes, a process is ended whatever it does, as if it were killed.
HANG_UPS: tuple[int, ...] = ()

_POLL_SECONDS = 0.005
_PIPE_POLL_SECONDS = 0.02
# Killing is asynchronous, and waits for a process's pending I/O.
_KILLING_SECONDS = 2
# The children of `start`. A `Popen` holds its process's handle, so the pid cannot be reused meanwhile.
_children: WeakValueDictionary[int, Child] = WeakValueDictionary()

lower_priority = win32.lower_priority


def _spawn(command: list[str], cwd: str | Path | None, **options: Any) -> Child:
    from subprocess import Popen

    from touba_core.base.processes.programs import batch_command_line

    environment = options.get("env") or os.environ
    if line := batch_command_line(command, environment):
        # A shim such as `npx.cmd` names `node` bare, and `cmd.exe` would look in its folder first.
        options["env"] = {**environment, "NoDefaultCurrentDirectoryInExePath": "1"}
    return Popen(line or command, bufsize=0, cwd=cwd, **options)


def _resolved(command: Sequence[str | Path], cwd: str | Path | None) -> list[str]:
    from touba_core.base.processes.programs import windows_command

    # Windows' own error would not say that it is the folder that is missing.
    if cwd is not None and not os.path.isdir(cwd):
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), cwd)
    return windows_command(command, cwd)


def _spawn_in_job(
    command: list[str], cwd: Path | None, *, may_outlive_us: bool, **options: Any
) -> tuple[Child, ProcessTree]:
    from subprocess import CREATE_NO_WINDOW

    child = _spawn(command, cwd, creationflags=CREATE_NO_WINDOW | win32.CREATE_SUSPENDED, **options)
    try:
        process = win32.Process.child(child.pid)
        tree = ProcessTree(child.pid, _tag_of(process))
        job = tree.own_job = win32.Job.create(tree.job_name)
        job.add(process)
        if may_outlive_us:
            job.keep_open_in(process)
        process.resume()
    except BaseException:
        with child:
            child.kill()
        raise
    return child, tree


def start(
    command: Sequence[str | Path],
    *,
    pipe_stdin: bool = False,
    pipe_stdout: bool = False,
    pass_fds: Sequence[int] = (),
    cwd: str | None = None,
    detached: bool = True,
) -> Child:
    from subprocess import CREATE_NO_WINDOW, DEVNULL, PIPE, STARTUPINFO

    handles = [msvcrt.get_osfhandle(descriptor) for descriptor in pass_fds]
    for handle in handles:
        os.set_handle_inheritable(handle, True)
    try:
        child = _spawn(
            _resolved(command, cwd),
            cwd,
            stdin=PIPE if pipe_stdin else DEVNULL,
            stdout=PIPE if pipe_stdout else DEVNULL,
            stderr=DEVNULL,
            startupinfo=STARTUPINFO(lpAttributeList={"handle_list": handles}),
            # With no console to share, a child that is not detached would open a window too.
            creationflags=CREATE_NO_WINDOW if detached or not win32.has_console() else 0,
        )
    finally:
        for handle in handles:
            os.set_handle_inheritable(handle, False)
    _children[child.pid] = child
    return child


def name_for_child(descriptor: int) -> str:
    return str(msvcrt.get_osfhandle(descriptor))


def inherited_fd(name: str) -> int:
    os.set_handle_inheritable(int(name), False)
    return msvcrt.open_osfhandle(int(name), os.O_NOINHERIT)


async def connect_read_pipe(protocol: asyncio.Protocol, pipe: IO[bytes]) -> asyncio.ReadTransport:
    from touba_core.base.processes.threaded import PipeReader

    transport = PipeReader(pipe, protocol.data_received, lambda: protocol.connection_lost(None))
    protocol.connection_made(transport)
    return transport


async def connect_write_pipe(protocol: asyncio.Protocol, pipe: IO[bytes]) -> asyncio.WriteTransport:
    from touba_core.base.processes.threaded import PipeWriter

    transport = PipeWriter(pipe, lambda: protocol.connection_lost(None))
    protocol.connection_made(transport)
    return transport


def watch_pipe(descriptor: int, on_readable: Callable[[], object]) -> Callable[[], object]:
    import asyncio

    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def poll() -> None:
        nonlocal timer
        timer = loop.call_later(_PIPE_POLL_SECONDS, poll)
        if win32.bytes_in_pipe(msvcrt.get_osfhandle(descriptor)):
            on_readable()

    timer = loop.call_later(_PIPE_POLL_SECONDS, poll)
    return lambda: timer.cancel()


def read_available(descriptor: int) -> bytes:
    count = win32.bytes_in_pipe(msvcrt.get_osfhandle(descriptor))
    return os.read(descriptor, count) if count else b""


def run(command: Sequence[str], env: Mapping[str, str], seconds: float) -> tuple[int, bytes, bytes]:
    from subprocess import DEVNULL, PIPE, TimeoutExpired

    streams = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE}
    child, tree = _spawn_in_job(_resolved(command, None), None, may_outlive_us=False, env=env, **streams)
    with child:
        try:
            output, errors = child.communicate(timeout=seconds)
        except TimeoutExpired:
            raise TimeoutError from None
        finally:
            tree.kill()
    return child.returncode, output, errors


async def start_tree(
    protocol: asyncio.SubprocessProtocol,
    command: Sequence[str],
    cwd: Path | None,
    env: Mapping[str, str],
    *,
    stays_in_our_tree: bool = False,
) -> tuple[asyncio.SubprocessTransport, ProcessTree]:
    """Jobs nest, so every child stays in our tree."""
    from subprocess import PIPE

    from touba_core.base.processes.programs import SYSTEM_ROOT, in_utf8_mode
    from touba_core.base.processes.threaded import ChildTransport

    # Without SYSTEMROOT, Python and Node can load neither sockets nor random numbers.
    environment = {"SYSTEMROOT": SYSTEM_ROOT} | {name.upper(): value for name, value in env.items()}
    streams = {"stdin": PIPE, "stdout": PIPE, "stderr": PIPE}
    command = in_utf8_mode(_resolved(command, cwd))
    child, tree = _spawn_in_job(command, cwd, may_outlive_us=True, env=environment, **streams)
    return ChildTransport(child, protocol), tree


@asynccontextmanager
async def tethered(
    program: Sequence[str], arguments: Sequence[str]
) -> AsyncIterator[tuple[socket.socket, asyncio.Future[int]]]:
    """Node cannot take a socket by its handle, so the child is given a loopback address to connect to.

    Any local process could do that, so it must first send the token that it finds on its standard input.
    """
    import asyncio
    import socket
    from subprocess import DEVNULL, PIPE

    from touba_core.base.processes.programs import in_utf8_mode
    from touba_core.base.processes.threaded import exit_of

    token = os.urandom(32).hex().encode()
    with socket.socket() as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_EXCLUSIVEADDRUSE, 1)
        listener.bind(("127.0.0.1", 0))
        listener.listen()
        address = "{}:{}".format(*listener.getsockname())
        command = in_utf8_mode(_resolved([*program, address, *arguments], None))
        streams = {"stdin": PIPE, "stdout": DEVNULL, "stderr": DEVNULL}
        child, tree = _spawn_in_job(command, None, may_outlive_us=False, **streams)
        exited = exit_of(child)
        # What the child has started could hold its socket open after its death.
        exited.add_done_callback(lambda _: tree.kill())
        try:
            assert child.stdin
            with suppress(OSError), child.stdin:
                child.stdin.write(token)
            with await _caller_with(token, listener, exited) as channel:
                listener.close()
                yield channel, exited
        finally:
            await tree.end(0)
            await asyncio.wait([exited], timeout=_KILLING_SECONDS)


async def _caller_with(token: bytes, listener: socket.socket, exited: asyncio.Future[int]) -> socket.socket:
    """The first connection that sends the token, or one that has ended if the child exits before that."""
    import asyncio
    import hmac
    import socket

    listener.setblocking(False)
    received: dict[socket.socket, bytes] = {}
    try:
        while not exited.done():
            with suppress(OSError):
                caller = listener.accept()[0]
                caller.setblocking(False)
                received[caller] = b""
            for caller, start in received.items():
                with suppress(OSError):
                    received[caller] += caller.recv(len(token) - len(start))
                if hmac.compare_digest(received[caller], token):
                    del received[caller]
                    return caller
            await asyncio.sleep(_POLL_SECONDS)
    finally:
        for stranger in received:
            stranger.close()
    ours, theirs = socket.socketpair()
    theirs.close()
    return ours


def kill_group(leader: int) -> None:
    """Windows soon reuses a pid, so this kills only a child of `start` or the leader of one of our jobs."""
    if child := _children.get(leader):
        with suppress(OSError):
            child.kill()
    elif process := win32.Process.find(leader):
        ProcessTree(leader, _tag_of(process)).kill()


def kill_self() -> NoReturn:
    # On Windows this is `TerminateProcess`, and the number is the status.
    os.kill(os.getpid(), win32.KILLED_STATUS)
    raise SystemExit


def terminate_self() -> None:
    signal.raise_signal(signal.SIGTERM)


def is_running(pid: int) -> bool:
    process = win32.Process.find(pid)
    return process is not None and process.is_running()


def is_own_file(path: Path) -> bool:
    return win32.is_owned_by_us(str(path))


def pid_namespace() -> str:
    import socket

    return f"Windows {socket.gethostname()}"


def _tag_of(process: win32.Process) -> int:
    # It is exact as a JSON number, and comes round again only after 28 years.
    return process.creation_time() % (1 << 53)


class ProcessTree:
    """A process and its descendants, which are a job.

    The `tag` is the leader's time of creation. With the pid it names the job, so any process can find the
    tree, and a reused pid is not taken for it. The job lasts while its starter or its leader lives. When both
    have gone, Windows kills whatever is left in it.
    """

    def __init__(self, leader: int, tag: int = 0) -> None:
        self.leader = leader
        self.tag = tag
        # Global, since a retry may come from another session of the same user.
        self.job_name = f"Global\\touba-{leader}-{tag}"
        # Only in the process that started the tree.
        self.own_job: win32.Job | None = None

    def _job(self) -> win32.Job | None:
        return self.own_job or win32.Job.find(self.job_name)

    def tagged_members(self) -> list[int]:
        try:
            job = self._job()
        except PermissionError:
            return [self.leader]
        return job.members() if job else []

    def is_leader_alive(self) -> bool:
        process = win32.Process.find(self.leader)
        return process is not None and process.is_running() and _tag_of(process) == self.tag

    def is_alive(self) -> bool:
        return bool(self.tagged_members()) or self.is_leader_alive()

    def kill(self) -> None:
        with suppress(PermissionError):
            if job := self._job():
                job.kill()

    async def end(self, grace_seconds: float) -> None:
        """Kills what is left of the tree at once, since Windows has no way to ask a process to terminate."""
        import asyncio

        deadline = time.monotonic() + _KILLING_SECONDS
        while self.is_alive() and time.monotonic() < deadline:
            self.kill()
            await asyncio.sleep(_POLL_SECONDS)
