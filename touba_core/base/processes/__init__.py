"""Starts, signals and ends processes. No other package knows how the operating system does that.

`posix` and `windows` have the same interface, which `posix` documents. The guard process and the server's
start-up import this, so both import `asyncio` and `subprocess` lazily.
"""

from __future__ import annotations

import signal
import sys

if sys.platform == "win32":
    from touba_core.base.processes import windows as _system
else:
    from touba_core.base.processes import posix as _system

# Set by hand, since importing `typing` would slow the guard's start.
TYPE_CHECKING = False
if TYPE_CHECKING:
    import subprocess
    from collections.abc import Callable
    from pathlib import Path

    Child = subprocess.Popen[bytes]
    # None ignores the signal.
    SignalHandler = Callable[..., object] | None

ProcessTree = _system.ProcessTree
connect_read_pipe = _system.connect_read_pipe
connect_write_pipe = _system.connect_write_pipe
inherited_fd = _system.inherited_fd
is_own_file = _system.is_own_file
is_running = _system.is_running
kill_group = _system.kill_group
kill_self = _system.kill_self
lower_priority = _system.lower_priority
name_for_child = _system.name_for_child
pid_namespace = _system.pid_namespace
read_available = _system.read_available
run = _system.run
start = _system.start
start_tree = _system.start_tree
terminate_self = _system.terminate_self
tethered = _system.tethered
watch_pipe = _system.watch_pipe

# The status of a crash on Windows is an NTSTATUS, which is looked up in hexadecimal.
_FIRST_WINDOWS_FAULT = 0xC0000000


def environment_python(environment: Path) -> Path:
    """The interpreter of a virtual environment."""
    return environment / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")


def on_termination(handler: SignalHandler, *, unless_ignored: bool = False) -> None:
    """Installs a signal handler for each way of asking this process to end. Only a program's main may.

    With `unless_ignored`, a SIGINT or SIGHUP that is ignored, as under `nohup`, stays so.
    """
    for number in (*_system.INTERRUPTS, *_system.HANG_UPS):
        _install(number, handler, unless_ignored=unless_ignored and number != signal.SIGTERM)


def on_interrupt(handler: SignalHandler) -> None:
    """Installs a signal handler for Ctrl-C and SIGTERM."""
    for number in _system.INTERRUPTS:
        _install(number, handler, unless_ignored=False)


def on_hang_up(handler: SignalHandler) -> None:
    """Installs a signal handler for the closing of the terminal, unless that signal is ignored."""
    for number in _system.HANG_UPS:
        _install(number, handler, unless_ignored=True)


def _install(number: int, handler: SignalHandler, *, unless_ignored: bool) -> None:
    if not (unless_ignored and signal.getsignal(number) == signal.SIG_IGN):
        signal.signal(number, handler or signal.SIG_IGN)


def exit_description(status: int) -> str:
    """Words for a child's return code, to follow its name."""
    if status >= _FIRST_WINDOWS_FAULT:
        return f"exited with status 0x{status:X}"
    return f"was ended by signal {-status}" if status < 0 else f"exited with status {status}"
