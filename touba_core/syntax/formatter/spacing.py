"""The blanks between the tokens of a line, and after them."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import pairwise

from touba_core.syntax.formatter.mends import Mend, respaced
from touba_core.syntax.lines import FORMS, braces_of_holes
from touba_core.syntax.tokens import Line, Token

_TOUCH_WHAT_FOLLOWS = frozenset(("(", "[", ".", ".."))
_TOUCH_WHAT_PRECEDES = frozenset((")", "]", ",", ".", ".."))


def spacing(line: Line) -> Iterator[Mend]:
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


def _line_end(last: Token, line_break: Token) -> Iterator[Mend]:
    blanks, mark, rest = line_break.prefix.partition("#")
    is_spaced = bool(mark) if last.text != "not" else last.kind == "keyword" or bool(mark and blanks)
    yield from respaced(last.end, blanks, " " if is_spaced else "")
    yield from trailing_blanks(rest, line_break.start)


def trailing_blanks(text: str, end: int) -> list[Mend]:
    """Of a text that ends at `end`."""
    count = len(text) - len(text.rstrip(" \t"))
    return [Mend(end - count, end, "")] if count else []
