"""Processes on Linux and macOS: sessions, process groups and signals."""

from __future__ import annotations

import os
import resource
import signal
import sys
import time
from contextlib import asynccontextmanager, suppress

# Set by hand, since importing `typing` would slow the guard's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import asyncio
    import socket
    import subprocess
    from collections.abc import AsyncIterator, Awaitable, Callable, Mapping, Sequence
    from pathlib import Path
    from typing import IO, NoReturn

assert sys.platform != "win32"

INTERRUPTS = (signal.SIGINT, signal.SIGTERM)
HANG_UPS = (signal.SIGHUP,)

# Linux has not enforced RLIMIT_LOCKS since 2.4.25, but every process still inherits it.
_RLIMIT_LOCKS = 10
_POLL_SECONDS = 0.005
# Leads a process group, and kills it when our end of its standard input closes. It is a process of its own
# because a child that is stuck in a loop could not notice our death.
_TETHER = ("/bin/sh", "-c", "read _; kill -s KILL 0")


def start(
    command: Sequence[str | Path],
    *,
    pipe_stdin: bool = False,
    pipe_stdout: bool = False,
    pass_fds: Sequence[int] = (),
    cwd: str | None = None,
    detached: bool = True,
) -> subprocess.Popen[bytes]:
    """Starts a child with unbuffered pipes. Its standard error is dropped, since it could hold a secret.

    A detached child leads its own process group, so a Ctrl-C or a signal to our group does not reach it.
    """
    from subprocess import DEVNULL, PIPE, Popen

    return Popen(
        command,
        bufsize=0,
        stdin=PIPE if pipe_stdin else DEVNULL,
        stdout=PIPE if pipe_stdout else DEVNULL,
        stderr=DEVNULL,
        pass_fds=pass_fds,
        cwd=cwd,
        start_new_session=detached,
    )


def name_for_child(descriptor: int) -> str:
    """The argument from which a child gets one of its `pass_fds`, with `inherited_fd`."""
    return str(descriptor)


def inherited_fd(name: str) -> int:
    return int(name)


async def connect_read_pipe(protocol: asyncio.Protocol, pipe: IO[bytes]) -> asyncio.ReadTransport:
    import asyncio

    return (await asyncio.get_running_loop().connect_read_pipe(lambda: protocol, pipe))[0]


async def connect_write_pipe(protocol: asyncio.Protocol, pipe: IO[bytes]) -> asyncio.WriteTransport:
    import asyncio

    return (await asyncio.get_running_loop().connect_write_pipe(lambda: protocol, pipe))[0]


def watch_pipe(descriptor: int, on_readable: Callable[[], object]) -> Callable[[], object]:
    """Has the running loop call back when a pipe may have data. It returns the function that stops this."""
    import asyncio

    loop = asyncio.get_running_loop()
    os.set_blocking(descriptor, False)
    loop.add_reader(descriptor, on_readable)
    return lambda: loop.remove_reader(descriptor)


def read_available(descriptor: int) -> bytes:
    """Reads some of what a watched pipe holds now, which may be nothing."""
    try:
        return os.read(descriptor, 1 << 16)
    except BlockingIOError:
        return b""


def run(command: Sequence[str], env: Mapping[str, str], seconds: float) -> tuple[int, bytes, bytes]:
    """Runs a child with no input, and returns its status, standard output and standard error.

    After `seconds`, it kills the child and raises `TimeoutError`.
    """
    import subprocess

    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=env, timeout=seconds
        )
    except subprocess.TimeoutExpired:
        raise TimeoutError from None
    return done.returncode, done.stdout, done.stderr


async def start_tree(
    protocol: asyncio.SubprocessProtocol,
    command: Sequence[str],
    cwd: Path | None,
    env: Mapping[str, str],
    *,
    stays_in_our_tree: bool = False,
) -> tuple[asyncio.SubprocessTransport, ProcessTree]:
    """Starts a detached child with all three streams piped, and tags it so that its descendants are found.

    With `stays_in_our_tree`, it keeps this process's tag if there is one, so whoever ends us ends it too.
    """
    import asyncio

    transport, _ = await asyncio.get_running_loop().subprocess_exec(
        lambda: protocol, *command, cwd=cwd, env=env, start_new_session=True
    )
    if stays_in_our_tree and (_tag_of(os.getpid()) or 0) >> 48 == 1:
        return transport, ProcessTree(transport.get_pid())
    return transport, ProcessTree.tagged(transport.get_pid())


@asynccontextmanager
async def tethered(
    program: Sequence[str], arguments: Sequence[str]
) -> AsyncIterator[tuple[socket.socket, asyncio.Future[int]]]:
    """Runs a child that, with its own children, outlives neither the block nor this process.

    It yields a socket to the child, and a future that ends when the child exits. The child's output is
    dropped. An argument before `arguments` tells it where its end of the socket is: here, a descriptor.
    """
    import socket

    ours, theirs = socket.socketpair()
    with ours, theirs:
        async with _tethered([*program, str(theirs.fileno()), *arguments], [theirs.fileno()]) as exited:
            theirs.close()
            yield ours, exited


@asynccontextmanager
async def _tethered(command: Sequence[str], pass_fds: Sequence[int]) -> AsyncIterator[asyncio.Task[int]]:
    import asyncio
    from subprocess import DEVNULL, PIPE

    def spawn(
        command: Sequence[str], stdin: int, group: int, fds: Sequence[int]
    ) -> Awaitable[asyncio.subprocess.Process]:
        return asyncio.create_subprocess_exec(
            *command, stdin=stdin, stdout=DEVNULL, stderr=DEVNULL, process_group=group, pass_fds=fds
        )

    def kill_tethered(_: object = None) -> None:
        # Once the tether is gone, its pid may be given to another process.
        if tether.returncode is None:
            kill_group(tether.pid)

    started = [tether := await spawn(_TETHER, PIPE, 0, ())]
    try:
        started.append(child := await spawn(command, DEVNULL, tether.pid, pass_fds))
        # What the child has forked would hold `pass_fds` open after its death.
        exited = asyncio.create_task(child.wait())
        exited.add_done_callback(kill_tethered)
        yield exited
    finally:
        kill_tethered()
        for process in started:
            # The child may have left the group.
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    os.kill(process.pid, signal.SIGKILL)
        for process in started:
            await process.communicate()


def kill_group(leader: int) -> None:
    """Kills a detached child and its process group. A group that has already ended is no error."""
    _signal_group(leader, signal.SIGKILL)


def kill_self() -> NoReturn:
    """Ends this process at once, with no exit hooks."""
    os.kill(os.getpid(), signal.SIGKILL)
    raise SystemExit


def terminate_self() -> None:
    """Sends this process SIGTERM, which is how another thread interrupts the main one."""
    os.kill(os.getpid(), signal.SIGTERM)


def lower_priority() -> None:
    """Lets other processes go first when the processors are busy."""
    with suppress(OSError):
        os.nice(5)


def is_running(pid: int) -> bool:
    """Whether any process has this pid. False also for one that we cannot see, or that another user owns."""
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError, OverflowError):
        return False
    return not _is_zombie(pid)


def is_own_file(path: Path) -> bool:
    """Whether a file belongs to the user that this process runs as. Raises `OSError`."""
    return path.stat().st_uid == os.geteuid()


def pid_namespace() -> str:
    """Names the space in which process ids have their meaning: on Linux, this boot and this container."""
    try:
        with open("/proc/sys/kernel/random/boot_id") as boot:
            return f"{boot.read().strip()} {os.readlink('/proc/self/ns/pid')}"
    except OSError:
        return os.uname().nodename


class ProcessTree:
    """The leader of a session and its descendants.

    A descendant can leave the process group and lose its parent, as a daemon does. On Linux it is found all
    the same by the tree's `tag`, a random number that it has inherited as an unused resource limit. An
    environment variable would not do, because a handler's environment is fixed by its binding. Elsewhere the
    tag is 0, and the tree is the process group.
    """

    def __init__(self, leader: int, tag: int = 0) -> None:
        self.leader = leader
        self.tag = tag

    @classmethod
    def tagged(cls, leader: int) -> ProcessTree:
        """Tags a process that has just started, and the children that it has already."""
        # It is exact as a JSON number, and far above any limit that a person would set.
        tag = 1 << 48 | int.from_bytes(os.urandom(6))
        return cls(leader, tag if _set_tag(leader, tag) else 0)

    def tagged_members(self) -> list[int]:
        """The live processes that carry the tag. A reused process id cannot put a stranger among them."""
        if not self.tag:
            return []
        return [pid for pid in _all_pids() if _tag_of(pid) == self.tag and not _is_zombie(pid)]

    def is_leader_alive(self) -> bool:
        return _group_of(self.leader) == self.leader and not _is_zombie(self.leader)

    def is_alive(self) -> bool:
        return bool(self.tagged_members()) or self._is_group_alive()

    def _is_group_alive(self) -> bool:
        try:
            os.killpg(self.leader, 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            return sys.platform == "linux"
        pids = _all_pids()
        return not pids or any(_group_of(pid) == self.leader and not _is_zombie(pid) for pid in pids)

    def kill(self) -> None:
        self._signal(signal.SIGKILL)

    async def end(self, grace_seconds: float) -> None:
        """Asks whatever is left of the tree to terminate, and kills it after the grace period."""
        if self.is_alive():
            try:
                await self._signal_and_wait(signal.SIGTERM, grace_seconds)
            finally:
                self.kill()
            await self._signal_and_wait(signal.SIGKILL, grace_seconds)

    async def _signal_and_wait(self, number: int, seconds: float) -> None:
        import asyncio

        deadline = time.monotonic() + seconds
        self._signal(number)
        while self.is_alive() and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
            # A process may have forked between being found and being killed.
            if number == signal.SIGKILL:
                self.kill()

    def _signal(self, number: int) -> None:
        _signal_group(self.leader, number)
        for pid in self.tagged_members():
            if _group_of(pid) != self.leader:
                with suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)


def _signal_group(leader: int, number: int) -> None:
    # For a group of zombies alone, macOS denies permission.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(leader, number)


def _all_pids() -> list[int]:
    """The ids of all processes, or none on a system that has no `/proc`."""
    with suppress(OSError):
        return [int(name) for name in os.listdir("/proc") if name.isdecimal()]
    return []


def _is_zombie(pid: int) -> bool:
    # In a container, nothing may ever reap an orphan that has ended.
    with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
        return file.read().rpartition(b") ")[2].startswith(b"Z")
    return False


def _group_of(pid: int) -> int | None:
    with suppress(OSError):
        return os.getpgid(pid)
    return None


def _tag_of(pid: int) -> int | None:
    if sys.platform == "linux":
        with suppress(OSError):
            return resource.prlimit(pid, _RLIMIT_LOCKS)[0]
    return None


def _set_tag(pid: int, tag: int) -> bool:
    if sys.platform != "linux":
        return False
    try:
        resource.prlimit(pid, _RLIMIT_LOCKS, (tag, resource.RLIM_INFINITY))
    except (OSError, ValueError):
        return False
    with suppress(OSError), open(f"/proc/{pid}/task/{pid}/children", "rb") as file:
        for child in file.read().split():
            _set_tag(int(child), tag)
    return True
