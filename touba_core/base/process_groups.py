"""Signals to a process together with all that it has started."""

from __future__ import annotations

import os
from contextlib import suppress


def signal_group(group: int, number: int) -> None:
    """A group that has ended is no error. For one of zombies alone, macOS denies permission."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, number)
