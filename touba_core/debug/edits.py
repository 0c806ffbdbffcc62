"""Between the lines of a source as it was launched and as it is on the disk now."""

from __future__ import annotations

from difflib import SequenceMatcher

from touba_core.project.disk import Entry
from touba_core.project.module import Module
from touba_core.syntax.chunk import LINE_BREAK


class Edits:
    """The author may save a file during a run, and its breakpoints must hold all the same."""

    def __init__(self, module: Module) -> None:
        self._path = module.path
        self._launched = LINE_BREAK.split(module.file.text)
        self._reported = self._launched
        self._present = self._launched
        self._read: Entry | None = None
        # Each stretch that differs or agrees: its lines as launched, and now.
        self._stretches: list[tuple[range, range]] = []

    def launched_line(self, line: int) -> int | None:
        """None for one that has been added."""
        for then, now in self._compared():
            if line in now:
                return _across(line, now, then) if then else None
        return len(self._launched)

    def present_line(self, line: int) -> int:
        """For one that has been deleted, it is the line that follows."""
        return next(_across(line, then, now) for then, now in self._compared() if line in then)

    def take_news(self) -> bool:
        """Whether the file differs from the launched text in a way that no earlier call has reported."""
        self._compared()
        is_news = self._present not in (self._launched, self._reported)
        self._reported = self._present
        return is_news

    def _compared(self) -> list[tuple[range, range]]:
        entry = Entry(self._path)
        if self._read is None or self._read.stamp != entry.stamp:
            self._present = LINE_BREAK.split(entry.text) if isinstance(entry.text, str) else self._launched
            self._read, self._stretches = entry, _stretches(self._launched, self._present)
        return self._stretches


def _stretches(then: list[str], now: list[str]) -> list[tuple[range, range]]:
    if then == now:
        return [(range(len(then)), range(len(now)))]
    changes = SequenceMatcher(None, then, now).get_opcodes()
    return [(range(*change[1:3]), range(*change[3:])) for change in changes]


def _across(line: int, own: range, other: range) -> int:
    return other.start + min(line - own.start, max(len(other) - 1, 0))
