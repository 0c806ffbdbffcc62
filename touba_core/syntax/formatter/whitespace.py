"""Whitespace edits: between the tokens of a line, and on the blank and comment lines between code."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from touba_core.syntax.chunk import FORMS, braces_of_holes
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.tokens import Line, Token


class WhitespaceEdit(NamedTuple):
    start: int
    end: int
    text: str
    # A declaration's indentation edits must be applied together, or a statement could change blocks.
    is_indentation: bool = False

    def shifted(self, offset: int) -> WhitespaceEdit:
        return WhitespaceEdit(self.start + offset, self.end + offset, self.text, self.is_indentation)


def respaced(start: int, old: str, new: str, *, is_indentation: bool = False) -> list[WhitespaceEdit]:
    """The smallest edit that turns the blanks `old` at `start` into `new`."""
    if old == new:
        return []
    kept = min(len(old), len(new)) if old.startswith(new) or new.startswith(old) else 0
    return [WhitespaceEdit(start + kept, start + len(old), new[kept:], is_indentation)]


def apply_whitespace_edits(text: str, edits: Iterable[WhitespaceEdit]) -> str:
    """Applies edits, which must be in the order of the text."""
    pieces, done = [], 0
    for edit in edits:
        pieces += [text[done : edit.start], edit.text]
        done = edit.end
    return "".join([*pieces, text[done:]])


_TOUCH_WHAT_FOLLOWS = frozenset(("(", "[", ".", ".."))
_TOUCH_WHAT_PRECEDES = frozenset((")", "]", ",", ".", ".."))


def spacing(line: Line) -> Iterator[WhitespaceEdit]:
    holes = set(braces_of_holes(line))
    for left, right in pairwise(line.tokens[:-1]):
        is_in_template = (
            left in holes
            or right in holes
            or left.kind in ("template_start", "template_text")
            or right.kind == "template_end"
        )
        wanted = "" if is_in_template or _touch(left, right) else " "
        if right.prefix != wanted:
            yield from respaced(left.end, right.prefix, wanted)
    yield from _line_end(*line.tokens[-2:])


def _touch(left: Token, right: Token) -> bool:
    # `not` is the operator if a blank follows it, and a name if none does. Nothing calls a name.
    if left.text == "not" and (left.kind == "keyword" or not right.prefix):
        return not right.prefix and right.text != "("
    return (
        left.text in _TOUCH_WHAT_FOLLOWS
        or right.text in _TOUCH_WHAT_PRECEDES
        or (right.text == "(" and left.text in FORMS)
        or (left.text == "{" and right.text == "}")
    )


def _line_end(last: Token, line_break: Token) -> Iterator[WhitespaceEdit]:
    blanks, mark, rest = line_break.prefix.partition("#")
    is_spaced = bool(mark) if last.text != "not" else last.kind == "keyword" or bool(mark and blanks)
    yield from respaced(last.end, blanks, " " if is_spaced else "")
    yield from trailing_blanks(rest, line_break.start)


def trailing_blanks(text: str, end: int) -> list[WhitespaceEdit]:
    """The edit that removes the trailing blanks of a text that ends at the offset `end`."""
    count = len(text) - len(text.rstrip(" \t"))
    return [WhitespaceEdit(end - count, end, "")] if count else []


_LINE = re.compile(r"(?!\Z)(?P<indent>[ \t]*+)(?P<comment>[^\n]*?)(?P<end>\r?\n|\Z)")


class GapColumns(NamedTuple):
    """The indentation of the code around a gap, as it was before formatting."""

    # By level: the line above and the headers over it, then the block that it may open.
    above: Sequence[int] = ()
    below: int = 0
    level_below: int = 0
    tab_width: int = INDENT_WIDTH

    def level_of(self, indent: str) -> int:
        """The level for a comment: that of the line below, unless it is in a block that ends first."""
        width = len(indent.expandtabs(self.tab_width))
        closing = range(self.level_below + 1, len(self.above)) if width > self.below else ()
        return max((level for level in closing if self.above[level] <= width), default=self.level_below)


def gap_edits(
    text: str, columns: GapColumns, *, may_start_blank: bool = True, may_end_blank: bool = True
) -> Iterator[WhitespaceEdit]:
    lines = list(_LINE.finditer(text))
    last_comment = max((line.start() for line in lines if line["comment"]), default=-1)
    may_be_blank = may_start_blank
    for line in lines:
        if line["comment"]:
            wanted = " " * INDENT_WIDTH * columns.level_of(line["indent"])
            yield from respaced(line.start(), line["indent"], wanted, is_indentation=True)
            yield from trailing_blanks(line["comment"], line.end("comment"))
        elif may_be_blank and (may_end_blank or line.start() < last_comment):
            yield from respaced(line.start(), line["indent"], "")
        else:
            yield WhitespaceEdit(*line.span(), "")
        may_be_blank = bool(line["comment"])


def place_for_blank_line(text: str, columns: GapColumns) -> int | None:
    """The offset for a blank line, after the comments that end the item above. None if the gap has one."""
    lines = list(_LINE.finditer(text))
    if not all(line["comment"] for line in lines):
        return None
    return max((line.end() for line in lines if columns.level_of(line["indent"])), default=0)
