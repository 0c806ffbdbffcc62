"""Converts between offsets in code points and the client's positions, in the encoding that it chose."""

from __future__ import annotations

from bisect import bisect_right
from itertools import accumulate
from weakref import WeakKeyDictionary

from lsprotocol import types

from touba_core.syntax.source_file import BYTE_ORDER_MARK, SourceFile

_CODECS = {"utf-8": ("utf-8", 1), "utf-16": ("utf-16-le", 2), "utf-32": ("utf-32-le", 4)}
# A trace may be one line of megabytes. On a longer line than this, widths are counted once, at this interval.
_STRIDE = 1024


class Columns:
    def __init__(self, encoding: str = "utf-16") -> None:
        self._codec, self._unit = _CODECS[encoding]
        self._widths: WeakKeyDictionary[SourceFile, list[int]] = WeakKeyDictionary()

    def offset(self, file: SourceFile, position: types.Position) -> int:
        """Converts a position, clamping its column to the line's end or to the start of a character."""
        start, line = file.line(position.line)
        # An editor that sends a byte order mark counts it as a character.
        if position.line == 0 and file.start:
            start, line = 0, BYTE_ORDER_MARK + line
        ends = range(start + 1, start + min(len(line), position.character) + 1)
        return start + bisect_right(ends, position.character, key=lambda end: self._between(file, start, end))

    def position(self, file: SourceFile, offset: int) -> types.Position:
        line, start = file.line_start(offset)
        if line == 0 and file.start:
            start = 0
        return types.Position(line, self._between(file, start, min(offset, file.offsets[-1])))

    def range(self, file: SourceFile, start: int, end: int) -> types.Range:
        return types.Range(self.position(file, start), self.position(file, end))

    def width(self, text: str) -> int:
        return len(text.encode(self._codec, "surrogatepass")) // self._unit

    def _between(self, file: SourceFile, start: int, end: int) -> int:
        if end - start <= _STRIDE:
            return self.width(file.text[start:end])
        return self._before(file, end) - self._before(file, start)

    def _before(self, file: SourceFile, offset: int) -> int:
        text = file.text
        if file not in self._widths:
            pieces = (text[start : start + _STRIDE] for start in range(0, len(text), _STRIDE))
            self._widths[file] = list(accumulate(map(self.width, pieces), initial=0))
        piece, rest = divmod(offset, _STRIDE)
        return self._widths[file][piece] + self.width(text[offset - rest : offset])
