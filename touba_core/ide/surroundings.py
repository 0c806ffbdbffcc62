"""Where a line stands among the lines of its declaration, going by indentation alone.

The line being typed is blank or half written, so the tree often has no node for it.
"""

from __future__ import annotations

from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from touba_core.project.module import Item, Module
from touba_core.syntax.chunk import code_lines
from touba_core.syntax.lexer import INDENT_WIDTH

# The texts of a line's tokens.
Words = list[str]


class _IndentedLine(NamedTuple):
    start: int
    width: int
    words: Words


class LineContext(NamedTuple):
    # The item in whose block the line is. A line at the margin has none.
    item: Item | None
    # The lines that it is indented under, from the item's header inwards.
    parents: list[Words]
    # The other lines of its block.
    above: list[Words]
    below: list[Words]
    # Whether lines are indented under it.
    has_block: bool
    # Where the line of the innermost parent starts.
    parent_start: int = 0

    @property
    def siblings(self) -> list[Words]:
        return [*self.above, *self.below]

    def following(self, keyword: str) -> set[str]:
        """The second word of each sibling line that starts with the keyword, as in `with name`."""
        return {words[1] for words in self.siblings if words[0] == keyword and words[1:]}

    def has_line(self, *start: str) -> bool:
        return any(tuple(words[: len(start)]) == start for words in self.siblings)


def surroundings(module: Module, line_start: int, indent: str) -> LineContext:
    item, width = _item_from(module, line_start), len(indent.expandtabs(INDENT_WIDTH))
    lines = list(_lines(item)) if item else []
    above = [line for line in lines if line.start < line_start]
    below = [line for line in lines if line.start > line_start]
    has_block = bool(below) and below[0].width > width
    if not (width and above):
        return LineContext(None, [], [], [], has_block)
    inner: list[_IndentedLine] = []
    for line in reversed(above[1:]):
        if line.width < (inner[-1].width if inner else width):
            inner.append(line)
    parents = [above[0], *reversed(inner)]
    return LineContext(
        item,
        [line.words for line in parents],
        _level_with(above[:0:-1], width)[::-1],
        _level_with(below, width),
        has_block,
        parents[-1].start,
    )


def _item_from(module: Module, offset: int) -> Item | None:
    """The last item that starts at or before the offset."""
    file = module.file
    indices = range(file.index_at(offset), -1, -1)
    return next((module.item_at(file.offsets[index]) for index in indices if file.chunks[index].item), None)


def _lines(item: Item) -> Iterator[_IndentedLine]:
    for line in code_lines(item.chunk):
        start = item.offset + line.tokens[0].start - len(line.indent)
        yield _IndentedLine(start, line.width, [token.text for token in line.tokens[:-1]])


def _level_with(lines: list[_IndentedLine], width: int) -> list[Words]:
    in_block = takewhile(lambda line: line.width >= width, lines)
    return [line.words for line in in_block if line.width == width]
