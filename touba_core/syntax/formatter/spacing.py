"""The blanks between the tokens of a line, and after them."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.syntax.formatter.mends import Mend, respaced
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.tokens import Line, Token

_TOUCH_WHAT_FOLLOWS = frozenset(("(", "[", ".", ".."))
_TOUCH_WHAT_PRECEDES = frozenset((")", "]", ",", ".", ".."))
_FORMS = UNREADABLE_NAMES - {"record", "copy", "true", "false"}


def spacing(line: Line) -> Iterator[Mend]:
    # The templates and braces that are open. A brace directly in a template opens a hole.
    unclosed: list[Token] = []
    previous = None
    for token in line.tokens[:-1]:
        if previous and not _is_in_text(unclosed):
            is_at_edge_of_hole = _is_in_text(unclosed[:-1]) and (
                previous is unclosed[-1] or token.text == "}"
            )
            wanted = "" if is_at_edge_of_hole or _touch(previous, token) else " "
            if token.prefix != wanted:
                yield from respaced(previous.end, token.prefix, wanted)
        if token.kind == "template_start" or (token.kind == "symbol" and token.text == "{"):
            unclosed.append(token)
        elif token.kind == "template_end" or (token.kind == "symbol" and token.text == "}"):
            del unclosed[-1:]
        previous = token
    yield from _line_end(*line.tokens[-2:])


def _is_in_text(unclosed: list[Token]) -> bool:
    return bool(unclosed) and unclosed[-1].kind == "template_start"


def _touch(left: Token, right: Token) -> bool:
    # `not` is the operator if a blank follows it, and a name if none does. Nothing calls a name.
    if left.text == "not" and (left.kind == "keyword" or not right.prefix):
        return not right.prefix and right.text != "("
    return (
        left.text in _TOUCH_WHAT_FOLLOWS
        or right.text in _TOUCH_WHAT_PRECEDES
        or (right.text == "(" and left.text in _FORMS)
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
