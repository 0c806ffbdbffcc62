"""The comments that accept a finding. Each holds for one statement, so it has to follow its code."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from touba_core.base.codes import Code, Warn
from touba_core.base.spans import Span
from touba_core.review.accepting import accepted_code
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.lexer import comments


class Accepted(NamedTuple):
    code: Code
    # The comment, with the lines below it in which its reason goes on.
    span: Span
    ends_line: bool


def accepted_on(chunk: Chunk, statement: tree.Node) -> list[Accepted]:
    """The accepting comments directly above a statement and at the end of its first line."""
    text = chunk.text
    by_line = {text.count("\n", 0, span.start): span for span in comments(chunk.leaves)}
    first = last = text.count("\n", 0, statement.start)
    lines = text.split("\n")
    while first - 1 in by_line and lines[first - 1].lstrip().startswith("#"):
        first -= 1
    found: list[Accepted] = []
    for number in filter(by_line.__contains__, range(first, last + 1)):
        start, end = by_line[number].start, by_line[number].end
        if code := accepted_code(text[start:end]):
            found.append(Accepted(code, Span(start, end), number == last))
        elif found and number < last:
            found[-1] = found[-1]._replace(span=Span(found[-1].span.start, end))
    return found


def accepted_failure(chunk: Chunk, statement: tree.Node) -> Accepted | None:
    found = (one for one in accepted_on(chunk, statement) if one.code is Warn.RuntimeFailurePossible)
    return next(found, None)


def own_expressions(statement: tree.Node) -> Iterable[tree.Node]:
    """What a statement, or one arm of an `if`, computes outside its blocks."""
    return (one for one in statement.children() if isinstance(one, tree.Expression | tree.With | tree.Each))
