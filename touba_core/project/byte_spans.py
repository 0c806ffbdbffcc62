"""Converts offsets to the positions in AIR and `--json`: bytes of UTF-8, on lines that only LF ends."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from itertools import accumulate
from typing import NamedTuple

from touba_core.syntax.source_file import BYTE_ORDER_MARK, SourceFile

# Bytes are counted in advance at this interval, so that no lookup has to encode a very long line.
_STRIDE = 256


class ByteSpan(NamedTuple):
    start_byte: int
    end_byte: int
    start_line: int
    start_column: int
    end_line: int
    end_column: int


class ByteIndex:
    """The byte positions of one file. A byte order mark is not counted, so it does not change the AIR."""

    def __init__(self, file: SourceFile) -> None:
        self._skipped = int(file.text.startswith(BYTE_ORDER_MARK))
        self._text = text = file.text[self._skipped :]
        self._line_starts = [0, *(line_feed.end() for line_feed in re.finditer("\n", text))]
        pieces = (text[start : start + _STRIDE] for start in range(0, len(text), _STRIDE))
        self._bytes_before = list(accumulate(map(_size, pieces), initial=0))

    def span(self, start: int, end: int) -> ByteSpan:
        start_byte, start_line, start_column = self._point(start)
        end_byte, end_line, end_column = self._point(end)
        return ByteSpan(start_byte, end_byte, start_line, start_column, end_line, end_column)

    def offset(self, byte: int) -> int:
        """Converts a byte offset to an offset in code points of the file."""
        return self._skipped + bisect_left(range(len(self._text)), byte, key=self._byte)

    def _point(self, offset: int) -> tuple[int, int, int]:
        offset = min(max(offset - self._skipped, 0), len(self._text))
        line = bisect_right(self._line_starts, offset) - 1
        byte = self._byte(offset)
        return byte, line, byte - self._byte(self._line_starts[line])

    def _byte(self, offset: int) -> int:
        piece, rest = divmod(offset, _STRIDE)
        return self._bytes_before[piece] + _size(self._text[offset - rest : offset])


def _size(text: str) -> int:
    # An editor's buffer may hold half of a surrogate pair.
    return len(text.encode(errors="surrogatepass"))
