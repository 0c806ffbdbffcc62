"""Runs a command, and writes its processor time and peak memory to a file: `launcher.py FILE COMMAND…`.

A process's peak memory starts at that of its parent. This parent is small, and the benchmark is not.
"""

import os
import sys


def main() -> int:
    report, *command = sys.argv[1:]
    _, status, usage = os.wait4(os.posix_spawn(command[0], command, os.environ), 0)
    with open(report, "w") as file:
        print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, file=file)
    return os.waitstatus_to_exitcode(status)


if __name__ == "__main__":
    sys.exit(main())
