"""Signals a process group. Its callers are moving to `processes.kill_group`."""

from __future__ import annotations

import os
from contextlib import suppress


def signal_group(group: int, number: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
