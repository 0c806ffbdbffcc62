"""Finds the name at a position, and what the checker took it to mean."""

from __future__ import annotations

import re
from typing import NamedTuple

from touba_core.base.places import REF_PATTERN, FileOffset, FileSpan, Member, Ref
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Meaning, ModuleName
from touba_core.semantics.outline import kind_of

_MODULE = r"[a-z_]\w*+(?:\.[a-z_]\w*+)*+"
_MODULE_REF = re.compile(rf"\bmodule:({_MODULE})", re.ASCII)
_DOTTED_REF = re.compile(rf"(?<![\w.])({_MODULE})\.([A-Z]\w*+)", re.ASCII)
_ESCAPE = re.compile(r"\\.")
# A ref is looked for within this many characters of the cursor, however long the line.
_REACH = 500


class Name(NamedTuple):
    span: FileSpan
    meaning: Meaning
    # The item whose facts hold the name. A ref in a comment or a string has none.
    item: Item | None = None


def name_at(snapshot: Snapshot, at: FileOffset) -> Name | None:
    program = snapshot.program(at.path)
    item = program.entry.item_at(at.offset)
    if item and item.facts:
        offset = at.offset - item.offset
        # Names never touch, so a cursor just after one is on no other.
        for name, meaning in item.facts.meanings.items():
            if name.start <= offset <= name.end:
                return Name(item.span(name), meaning, item)
    return _written_ref(snapshot, program, at)


def _written_ref(snapshot: Snapshot, program: Program, at: FileOffset) -> Name | None:
    """`tool:shop.orders/Ship`, `module:shop.orders` or `shop.orders.Ship`, in a comment or a string."""
    file = program.entry.file
    line_start, line = file.line(file.line_at(at.offset)[0])
    column = at.offset - line_start
    start = max(column - _REACH, 0)
    text = _ESCAPE.sub("  ", line[start : column + _REACH])
    for pattern in (REF_PATTERN, _MODULE_REF, _DOTTED_REF):
        for found in pattern.finditer(text):
            if found.start() <= column - start <= found.end() and (
                meaning := _meaning(snapshot, program, found)
            ):
                base = line_start + start
                return Name(FileSpan(at.path, base + found.start(), base + found.end()), meaning)
    return None


def _meaning(snapshot: Snapshot, program: Program, found: re.Match[str]) -> Meaning | None:
    if found.re is REF_PATTERN:
        return Ref.parse(found.group())
    outline = snapshot.find_outline(program, found[1])
    if found.re is _MODULE_REF:
        return ModuleName(found[1]) if outline else None
    declared = outline.declarations.get(found[2]) if outline else None
    return Ref(kind_of(declared[1]), found[1], found[2]) if declared else None


def declaring_item(snapshot: Snapshot, name: Name, declared: Ref | Member) -> Item | None:
    ref = declared.owner if isinstance(declared, Member) else declared
    item = name.item
    # Where a name is declared twice, each declaration means itself.
    if item and item.symbol and item.symbol.ref == ref:
        return item
    return snapshot.find_declaration(snapshot.program(name.span.path), ref)
