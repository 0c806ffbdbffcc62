"""What can be told of a process that is not our child."""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path


def is_running(pid: int) -> bool:
    """False also for one that we cannot see, or that belongs to another user."""
    try:
        os.kill(pid, 0)
    except (ProcessLookupError, PermissionError, OverflowError):
        return False
    # In a container, nothing may ever reap an orphan that has ended.
    with suppress(OSError):
        return not Path(f"/proc/{pid}/stat").read_bytes().rpartition(b") ")[2].startswith(b"Z")
    return True
