"""Asks the checker what it knows at the cursor, by checking the declaration with a name written there."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.places import Span
from touba_core.ide.completion.cursor import STAND_IN, Cursor
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Facts, Local, Probe
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import parse_chunk


class Probed(NamedTuple):
    # The nodes that hold the stand-in, from the declaration inwards.
    path: list[tree.Node]
    # Where it starts in their chunk.
    offset: int
    facts: Facts
    # The latest comes first.
    visible: list[Local]
    expected: Type | None

    def type_of(self, expression: tree.Expression) -> Type:
        return self.facts.types.get(expression, UNKNOWN)


def probe(cursor: Cursor, lead: str = "") -> Probed | None:
    """`lead` is written before the stand-in, to make an expression of it where a statement would start."""
    _, start, end = cursor.span
    item, text = cursor.around.item, cursor.program.entry.file.text
    first = item.offset if item else start - len(cursor.before)
    last = max(end + len(cursor.after), item.offset + len(item.chunk.text) if item else 0)
    chunk = parse_chunk(text[first:start] + lead + STAND_IN + text[end:last])
    if not isinstance(chunk.item, tree.Declaration):
        return None
    offset = start - first + len(lead)
    path = tree.nodes_around(chunk.item, Span(offset, offset + 1))
    found = Probe(path[-1]) if isinstance(path[-1], tree.Name | tree.FieldAccess) else None
    facts = check_declaration(chunk, chunk.item, cursor.environment, found)
    if found is None:
        return Probed(path, offset, facts, [], None)
    expected = None if found.expected is UNKNOWN else found.expected
    return Probed(path, offset, facts, found.visible[::-1], expected)
