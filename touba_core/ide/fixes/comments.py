"""Finds the comments that belong to lines of code, so that a fix neither loses them nor gives them to others.

A comment belongs to the line that it ends, or to the line directly below it. Lines are given by number.
"""

from __future__ import annotations

from touba_core.syntax.lexer import lex
from touba_core.syntax.source_file import SourceFile


def first_comment_above(file: SourceFile, number: int) -> int:
    """The first line of the comments that belong to a line, or that line itself if it has none above."""
    first = number
    while first and _is_comment(file, first - 1):
        first -= 1
    # Under a deeper line of code, the deeper comments are the end of its block.
    if first and _depth(file, first - 1) > _depth(file, number):
        while first < number and _depth(file, first) > _depth(file, number):
            first += 1
    return first


def last_comment_below(file: SourceFile, first: int, last: int) -> int:
    """The last line of the block that starts at `first`, with the indented comments that end it."""
    while _is_comment(file, last + 1) and _depth(file, last + 1) > _depth(file, first):
        last += 1
    return last


def comments_of(file: SourceFile, first: int, last: int) -> list[str]:
    """The comments above, among and at the ends of these lines, each from its `#` on."""
    numbers = range(first_comment_above(file, first), last + 1)
    return [comment for number in numbers if (comment := comment_on(file, number))]


def comment_on(file: SourceFile, number: int) -> str:
    """The comment that ends or fills a line. A `#` in a text starts none."""
    lines, rest = lex(file.line(number)[1])
    return (lines[0].tokens[-1] if lines else rest).prefix.strip()


def indent_of(file: SourceFile, number: int) -> str:
    line = file.line(number)[1]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _is_comment(file: SourceFile, number: int) -> bool:
    return file.line(number)[1].lstrip(" \t").startswith("#")


def _depth(file: SourceFile, number: int) -> int:
    return len(indent_of(file, number)) if file.line(number)[1].strip() else 0
