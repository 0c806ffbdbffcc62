"""Finds the one line whose indentation explains several errors.

A line that slips sideways takes its neighbours out of their blocks, and the parser, reading downwards,
blames them too. Only reading on shows which line is the odd one, so we try it at other widths.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace

from touba_core.base.codes import Error
from touba_core.base.places import Span
from touba_core.syntax import tree
from touba_core.syntax.grammar.items import item
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.parser import Parser
from touba_core.syntax.tokens import Line

# Each attempt reads the whole item again, and this is on the path of a keystroke.
_MOST_TOKENS = 3000


def parse_item(lines: list[Line]) -> tuple[Parser, tree.Item]:
    p = Parser(lines)
    found = item(p)
    errors = _error_starts(p)
    if len(errors) < 2 or not p.damage.layout or sum(len(line.tokens) for line in lines) > _MOST_TOKENS:
        return p, found
    best, lowest_cost = None, (len(errors), 0)
    for index, width in _moves(lines, errors):
        attempt, _ = _parse_moved(lines, index, width)
        left = _error_starts(attempt)
        # A move can also hide errors, by getting a whole block skipped. The damage shows that.
        cost = (len(left), len(attempt.damage.lines))
        if cost < lowest_cost and lines[index].tokens[0].start in left:
            best, lowest_cost = (index, width), cost
        if lowest_cost == (1, 1):
            break
    # The attempts have marked keywords in the same tokens, so the one that is kept must come last.
    return _parse_moved(lines, *best) if best else _parse_again(lines)


def _error_starts(p: Parser) -> list[int]:
    places = (diagnostic.place for diagnostic in p.diagnostics if isinstance(diagnostic.code, Error))
    return [place.start for place in places if isinstance(place, Span)]


def _moves(lines: list[Line], errors: list[int]) -> Iterator[tuple[int, int]]:
    """Other widths for the line of the first error, and for the line after it."""
    first = bisect_right(lines, errors[0], key=lambda line: line.tokens[0].start) - 1
    for index in range(max(first, 1), min(first + 2, len(lines))):
        line = lines[index]
        if "\t" in line.indent:
            continue
        neighbours = [lines[index - 1].width, *(below.width for below in lines[index + 1 : index + 2])]
        widths = {width + step for width in neighbours for step in (-INDENT_WIDTH, 0, INDENT_WIDTH)}
        for width in sorted(widths, key=lambda width: (abs(width - line.width), width)):
            if width > 0 and width != line.width and width % INDENT_WIDTH == 0:
                yield index, width


def _parse_moved(lines: list[Line], index: int, width: int) -> tuple[Parser, tree.Item]:
    moved = replace(lines[index], width=width)
    return _parse_again([*lines[:index], moved, *lines[index + 1 :]])


def _parse_again(lines: list[Line]) -> tuple[Parser, tree.Item]:
    for line in lines:
        for token in line.tokens:
            if token.kind == "keyword":
                token.kind = "upper" if token.text[0].isupper() else "lower"
    p = Parser(lines)
    return p, item(p)
