"""The process that ends the handlers of a runtime that was killed. `guard.py` starts it.

Standard input brings lines of `<process group> <seconds that it may outlive the runtime from now>`, or the
group alone once it has ended. The end of the input is the runtime's death. It runs as a bare script, to start
quickly, so it imports nothing of ours.
"""

import os
import signal
import sys
import time

_LOOK_EVERY_SECONDS = 0.05


def _reaches(group: int, number: int) -> bool:
    try:
        os.killpg(group, number)
    except OSError:
        return False
    return True


def main() -> None:
    deadlines: dict[int, float] = {}
    for group, *seconds in map(bytes.split, sys.stdin.buffer):
        if seconds:
            deadlines[int(group)] = time.monotonic() + float(seconds[0])
        else:
            deadlines.pop(int(group), None)
    while deadlines:
        for running, deadline in list(deadlines.items()):
            is_due = time.monotonic() >= deadline
            # A group is forgotten as soon as it is empty, because its number may be given to another.
            if not _reaches(running, signal.SIGKILL if is_due else 0) or is_due:
                del deadlines[running]
        time.sleep(_LOOK_EVERY_SECONDS if deadlines else 0)


if __name__ == "__main__":
    main()
