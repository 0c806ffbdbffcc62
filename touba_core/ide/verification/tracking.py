"""Follows the statements of a verified text through the edits that are made before the next verification."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from difflib import SequenceMatcher
from pathlib import Path
from typing import NamedTuple

from touba_core.base.sequences import common_prefix_length
from touba_core.base.spans import FileSpan
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile

# Comparing the lines of a larger change would delay a keystroke.
_MAX_COMPARED_LINES = 400


class Mark(NamedTuple):
    """Some text on one line of a file as it was verified."""

    path: Path
    line: int
    text: str

    @classmethod
    def of(cls, snapshot: Snapshot, span: FileSpan) -> Mark:
        file = snapshot.source(span.path)
        line, start = file.line_start(span.start)
        return cls(span.path, line, file.line(line)[1][span.start - start : span.end - start])


class MarkTracker:
    """Knows the present line of each mark. It catches up when it is asked, which is after each edit."""

    def __init__(self, verified: Mapping[Path, SourceFile], marks: Iterable[Mark]) -> None:
        self._files: dict[Path, SourceFile] = {}
        # The present line for each verified one.
        self._lines: dict[Path, dict[int, int]] = {}
        for mark in marks:
            self._lines.setdefault(mark.path, {})[mark.line] = mark.line
            if mark.path in verified:
                self._files[mark.path] = verified[mark.path]
        self._count = sum(map(len, self._lines.values()))

    @property
    def has_lost_marks(self) -> bool:
        return sum(map(len, self._lines.values())) < self._count

    def span(self, snapshot: Snapshot, mark: Mark | None) -> FileSpan | None:
        """Where a mark is now, or None if its line has been deleted."""
        if mark is None or not isinstance(file := snapshot.files.source(mark.path), SourceFile):
            return None
        lines = self._lines.get(mark.path, {})
        if (last := self._files.setdefault(mark.path, file)) is not file:
            self._files[mark.path], self._lines[mark.path] = file, (lines := _moved(last, file, lines))
        if mark.line not in lines:
            return None
        start, text = file.line(lines[mark.line])
        code = mark.text if mark.text and mark.text in text else text.strip()
        start += text.index(code)
        return FileSpan(mark.path, start, start + len(code)) if code else None


def _moved(old: SourceFile, new: SourceFile, lines: dict[int, int]) -> dict[int, int]:
    # An edit keeps the chunks that it does not touch, so only the others are read.
    same_start = common_prefix_length(old.chunks, new.chunks)
    same_end = common_prefix_length(old.chunks[same_start:][::-1], new.chunks[same_start:][::-1])
    first = old.first_lines[same_start]
    before, after = (_code(file, first, file.first_lines[len(file.chunks) - same_end]) for file in (old, new))
    found = {key: _line_after(before, after, line - first) for key, line in lines.items()}
    return {key: first + line for key, line in found.items() if line is not None}


def _code(file: SourceFile, first: int, last: int) -> list[str]:
    return [file.line(number)[1].strip() for number in range(first, last + 1)]


def _line_after(before: list[str], after: list[str], line: int) -> int | None:
    """Finds a line of `before` in `after`. It may also lie above or below both."""
    start = common_prefix_length(before, after)
    end = common_prefix_length(before[start:][::-1], after[start:][::-1])
    if line < start:
        return line
    if line >= len(before) - end:
        return line + len(after) - len(before)
    old, new, line = before[start : len(before) - end], after[start : len(after) - end], line - start
    if max(len(old), len(new)) > _MAX_COMPARED_LINES:
        return start + new.index(old[line]) if new.count(old[line]) == 1 else None
    changes = SequenceMatcher(None, old, new, autojunk=False).get_opcodes()
    kind, old_start, old_end, new_start, new_end = next(one for one in changes if one[1] <= line < one[2])
    if kind == "equal" or old_end - old_start == new_end - new_start:
        return start + new_start + line - old_start
    # The line was moved, split or joined, or deleted.
    if new.count(old[line]) == 1:
        return start + new.index(old[line])
    pieces = (at for at in range(new_start, new_end) if _is_piece(new[at], old[line]))
    return next((start + at for at in pieces), None)


def _is_piece(one: str, other: str) -> bool:
    return bool(one and other) and (other in one or other.startswith(one))
