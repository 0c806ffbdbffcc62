"""The process that ends the handlers of a runtime that was killed. `guard.py` starts it.

Standard input brings lines of `<handler's pid> <its tag> <seconds that it may outlive the runtime from now>`,
or the pid alone once it has ended. The end of the input is the runtime's death. It runs as a bare script, to
start quickly, with the folder that holds `touba_core` as its argument.
"""

import os
import sys
import time
from collections.abc import Iterator

_POLL_SECONDS = 0.05
_REST_SECONDS = 0.01
_PIPE_BYTES = 64 * 1024
# A process that SIGKILL has not ended by then is out of our reach.
_KILLING_SECONDS = 2


def _lines() -> Iterator[bytes]:
    """The lines of standard input. It rests between reads, so that most lines need not wake this process."""
    unfinished = b""
    while chunk := os.read(sys.stdin.fileno(), _PIPE_BYTES):
        *lines, unfinished = (unfinished + chunk).split(b"\n")
        yield from lines
        time.sleep(_REST_SECONDS)


def main() -> None:
    sys.path.append(sys.argv[1])
    from touba_core.base.processes import ProcessTree

    handlers: dict[int, tuple[ProcessTree, float]] = {}
    for pid, *rest in map(bytes.split, _lines()):
        if rest:
            handlers[int(pid)] = ProcessTree(int(pid), int(rest[0])), time.monotonic() + float(rest[1])
        else:
            handlers.pop(int(pid), None)
    now = time.monotonic()
    deadlines = {tree: max(now, deadline) for tree, deadline in handlers.values()}
    while deadlines:
        for tree in list(deadlines):
            now = time.monotonic()
            # The time that a write is given is the handler's own, and does not pass to its children.
            if not tree.is_leader_alive():
                deadlines[tree] = min(deadlines[tree], now)
            if now >= deadlines[tree]:
                tree.kill()
                # A tree is forgotten as soon as it is empty, because its leader's pid may be reused.
                if not tree.is_alive() or now > deadlines[tree] + _KILLING_SECONDS:
                    del deadlines[tree]
        time.sleep(_POLL_SECONDS if deadlines else 0)


if __name__ == "__main__":
    main()
