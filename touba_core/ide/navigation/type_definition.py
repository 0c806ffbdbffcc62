"""Go to type definition."""

from __future__ import annotations

from touba_core.base.places import FileOffset, Member, Ref
from touba_core.ide.definition import Link
from touba_core.ide.navigation.cursor import pointed_at
from touba_core.ide.navigation.search import checked
from touba_core.ide.navigation.target import Target
from touba_core.project.program import locate_in
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local
from touba_core.semantics.types import Type


def type_definition(snapshot: Snapshot, at: FileOffset) -> Link | None:
    """The record or enum under any `List` and `Optional`. For a callable, that of its result."""
    pointed = pointed_at(snapshot, at)
    found = _type_of(pointed.target) if pointed else None
    if not (pointed and pointed.target.home and found and (ref := found.innermost)):
        return None
    item = checked(snapshot, pointed.target.home).program.declaration(ref)
    declared = item and locate_in(item, ref)
    return Link(pointed.span, declared) if declared else None


def _type_of(target: Target) -> Type | None:
    meaning, symbol = target.meaning, target.item and target.item.symbol
    if isinstance(meaning, Local):
        return meaning.type
    if not symbol:
        return None
    if symbol.is_enum or (isinstance(meaning, Ref) and meaning.kind == "type"):
        return Type(symbol.ref.name, symbol.ref.module)
    if isinstance(meaning, Member):
        field = symbol.fields.get(meaning.name)
        return field.type if field else dict(symbol.parameters).get(meaning.name)
    return symbol.type
