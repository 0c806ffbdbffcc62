"""The processes that a test has caused, as /proc shows them."""

from contextlib import suppress
from pathlib import Path

import pytest

needs_proc = pytest.mark.skipif(
    not Path("/proc/self/stat").exists(), reason="It looks for processes in /proc."
)


def descendants(pid):
    """Their command lines, by id."""
    found = {}
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            for child in map(int, listing.read_text().split()):
                found |= {child: Path(f"/proc/{child}/cmdline").read_text(), **descendants(child)}
    return found
