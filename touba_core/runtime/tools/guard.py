"""Tells a guard process about the running handlers, so that they end even if this process is killed."""

from __future__ import annotations

import os
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path
from subprocess import Popen

from touba_core.base.processes import ProcessTree, start
from touba_core.manifest.model import Binding

_SCRIPT = Path(__file__).with_name("guard_process.py")


class HandlerGuard:
    """The link to the guard process, which starts with the first handler and serves every run in this
    process.
    """

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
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
        # A guard that has died gets a successor. A run does not fail if none can start.
        with self._lock, suppress(OSError):
            self._deadlines[handler] = time.monotonic() + (binding.timeout_ms / 1000 if is_write else 0)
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


def _started() -> Popen[bytes]:
    # In a session of its own, it is spared by a signal to the runtime's whole group.
    command = (sys.executable, "-I", "-S", "-B", _SCRIPT, _SCRIPT.parents[3])
    return start(command, pipe_stdin=True, cwd="/")


guard = HandlerGuard()
# A forked copy that held the pipe open would hide this process's death.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=guard.detach)
