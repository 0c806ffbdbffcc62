"""How long to pause between two polls of the disk."""

from __future__ import annotations

from collections import deque

_MIN_PAUSE_SECONDS = 0.5
# With many files or a slow disk, polling takes no more than this share of the time.
_BUSY_SHARE = 0.02
_POLLS_COMPARED = 3


class PollingPace:
    """The pauses of one polling loop, which grow only once several polls in a row have been slow.

    A single poll may meet an import, a locked journal or a busy machine. If that counted, a second of delay
    would hide all changes for most of a minute.
    """

    def __init__(self) -> None:
        self._durations = deque([0.0], maxlen=_POLLS_COMPARED)

    def pause_after(self, poll_seconds: float) -> float:
        self._durations.append(poll_seconds)
        return max(_MIN_PAUSE_SECONDS, min(self._durations) / _BUSY_SHARE)
