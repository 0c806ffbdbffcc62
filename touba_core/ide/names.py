"""Finds the name at a position, and what the checker took it to mean."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import MODULE_PATTERN, REF_PATTERN, Ref
from touba_core.base.spans import FileOffset, FileSpan, Member
from touba_core.ide.host.json_files import declaration_of, host_file, modules_named
from touba_core.ide.host.rules import rule_checker
from touba_core.project.disk import is_json
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Meaning, ModuleName

_MODULE_REF = re.compile(rf"\bmodule:({MODULE_PATTERN})", re.ASCII)
_DOTTED_REF = re.compile(rf"(?<![\w.])({MODULE_PATTERN})\.([A-Z]\w*+)", re.ASCII)
_ESCAPE = re.compile(r"\\.")
# A ref is searched for within this many characters of the cursor, however long the line.
MAX_DISTANCE = 500


class ResolvedName(NamedTuple):
    span: FileSpan
    meaning: Meaning
    # The item whose facts hold the name. A ref in a comment or a string has none.
    item: Item | None = None


def name_at(snapshot: Snapshot, at: FileOffset) -> ResolvedName | None:
    if is_json(at.path):
        return _ref_in_json(snapshot, at) if host_file(snapshot, at.path) else None
    program = snapshot.program(at.path)
    item = program.entry.item_at(at.offset)
    if item and item.facts:
        offset = at.offset - item.offset
        # Names never touch, so a cursor just after one is on no other.
        for name, meaning in item.facts.meanings.items():
            if name.start <= offset <= name.end:
                return ResolvedName(item.span(name), meaning, item)
    return _written_ref(snapshot, program, at)


def _written_ref(snapshot: Snapshot, program: Program, at: FileOffset) -> ResolvedName | None:
    """A ref in a comment or string: `tool:shop.orders/Ship`, `module:shop.orders` or `shop.orders.Ship`."""
    for span, found in matches_at(snapshot, at, REF_PATTERN, _MODULE_REF, _DOTTED_REF):
        if meaning := _meaning(snapshot, program, found):
            return ResolvedName(span, meaning)
    return None


def _ref_in_json(snapshot: Snapshot, at: FileOffset) -> ResolvedName | None:
    for span, found in matches_at(snapshot, at, REF_PATTERN, _MODULE_REF):
        if ref := Ref.parse(found.group()):
            return ResolvedName(span, ref)
        if module_named(snapshot, at.path, found[1]):
            return ResolvedName(span, ModuleName(found[1]))
    rules = (file := host_file(snapshot, at.path)) and rule_checker(snapshot, file)
    here = (
        name for name in (rules.names() if rules else ()) if name.span.start <= at.offset <= name.span.end
    )
    return next((ResolvedName(name.span, name.meaning) for name in here), None)


def matches_at(
    snapshot: Snapshot, at: FileOffset, *patterns: re.Pattern[str]
) -> Iterator[tuple[FileSpan, re.Match[str]]]:
    """The matches of the patterns that touch the cursor. Each backslash escape is read as two spaces."""
    file = snapshot.source(at.path)
    line_start, line = file.line(file.line_at(at.offset)[0])
    column = at.offset - line_start
    start = max(column - MAX_DISTANCE, 0)
    text, base = _ESCAPE.sub("  ", line[start : column + MAX_DISTANCE]), line_start + start
    for found in (found for pattern in patterns for found in pattern.finditer(text)):
        if found.start() <= column - start <= found.end():
            yield FileSpan(at.path, base + found.start(), base + found.end()), found


def _meaning(snapshot: Snapshot, program: Program, found: re.Match[str]) -> Meaning | None:
    if found.re is REF_PATTERN:
        return Ref.parse(found.group())
    outline = snapshot.find_outline(program, found[1])
    if found.re is _MODULE_REF:
        return ModuleName(found[1]) if outline else None
    kind = outline.kind(found[2]) if outline else None
    return Ref(kind, found[1], found[2]) if kind else None


def declaring_item(snapshot: Snapshot, name: ResolvedName, declared: Ref | Member) -> Item | None:
    ref = declared.owner if isinstance(declared, Member) else declared
    item = name.item
    # Where a name is declared twice, each declaration means itself.
    if item and item.symbol and item.symbol.ref == ref:
        return item
    if is_json(name.span.path):
        return declaration_of(snapshot, name.span.path, ref)
    return snapshot.find_declaration(snapshot.program(name.span.path), ref)


def module_named(snapshot: Snapshot, written_in: Path, name: str) -> Module | None:
    if is_json(written_in):
        return next(modules_named(snapshot, written_in, name), None)
    return snapshot.find_module(snapshot.program(written_in), name)
