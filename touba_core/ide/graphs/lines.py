"""The lines of code in a declaration, without indentation or comments."""

from __future__ import annotations

from bisect import bisect_left, bisect_right

from touba_core.base.places import Span
from touba_core.syntax.chunk import Chunk


class CodeLines:
    def __init__(self, chunk: Chunk) -> None:
        self._text = chunk.text
        self._spans: list[Span] = []
        for leaf in chunk.leaves:
            if not leaf.text.strip():
                continue
            if self._spans and "\n" not in chunk.text[self._spans[-1].end : leaf.start]:
                self._spans[-1] = Span(self._spans[-1].start, leaf.end)
            else:
                self._spans.append(Span.of(leaf))

    def within(self, start: int, end: int) -> list[Span]:
        """Each that the span touches, whole."""
        first = bisect_right(self._spans, start, key=lambda line: line.end)
        return self._spans[first : bisect_left(self._spans, end, key=lambda line: line.start)]

    def before(self, offset: int) -> Span:
        return self._spans[bisect_right(self._spans, offset, key=lambda line: line.end) - 1]

    def text(self, span: Span) -> str:
        return self._text[span.start : span.end]

    def with_margins(self, first: Span, last: Span) -> Span:
        end = self._text.find("\n", last.end)
        return Span(self._text.rfind("\n", 0, first.start) + 1, len(self._text) if end < 0 else end)
