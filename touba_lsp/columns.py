"""Between offsets in code points and the client's positions, in the units that it chose."""

from __future__ import annotations

from bisect import bisect_right

from lsprotocol import types

from touba_core.syntax.source_file import BYTE_ORDER_MARK, SourceFile

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}


class Columns:
    def __init__(self, encoding: str = "utf-16") -> None:
        self._codec, self._unit = _CODECS[encoding]

    def offset(self, file: SourceFile, position: types.Position) -> int:
        """A column past the end of its line is the end, and one inside a character is its start."""
        start, line = file.line(position.line)
        if position.line == 0 and _has_mark(file):
            start, line = 0, BYTE_ORDER_MARK + line
        line = line[: position.character]
        if line.isascii():
            return start + len(line)
        ends = range(1, len(line) + 1)
        return start + bisect_right(ends, position.character, key=lambda end: self.width(line[:end]))

    def position(self, file: SourceFile, offset: int) -> types.Position:
        line, before = file.line_at(offset)
        if line == 0 and offset > 0 and _has_mark(file):
            before = file.text[:offset]
        return types.Position(line, self.width(before))

    def range(self, file: SourceFile, start: int, end: int) -> types.Range:
        return types.Range(self.position(file, start), self.position(file, end))

    def width(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._unit


def _has_mark(file: SourceFile) -> bool:
    """Editors hide a byte order mark. One that sends it counts it as a character."""
    return file.chunks[0].text == BYTE_ORDER_MARK
