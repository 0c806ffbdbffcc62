"""Locals, the fields of records and the members of enums, each with its type."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from touba_core.base.places import Member
from touba_core.ide.completion import declared
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.semantics.facts import Local, Term
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import APPROVAL, APPROVAL_FIELDS, Type
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES


class Typed(NamedTuple):
    type: Type
    item: Completion


def at_hand(cursor: Cursor, visible: Sequence[Local]) -> list[Typed]:
    """The locals, and then their fields."""

    def local_item(local: Local) -> Typed:
        return Typed(local.type, cursor.offer(local.name.text, "local", detail=str(local.type), about=local))

    readable = [local for local in visible if local.name.text not in UNREADABLE_NAMES]
    found = cursor.few(readable, lambda local: local.name.text, local_item)
    return [*found, *(f for local in found for f in fields_of(cursor, local.type, f"{local.item.label}."))]


def fields_of(cursor: Cursor, record: Type, lead: str = "") -> Iterator[Typed]:
    symbol = cursor.environment.symbol(record.declaration) if record.declaration else None
    types = {name: field.type for name, field in symbol.fields.items()} if symbol else {}
    for name, of_type in (APPROVAL_FIELDS if record == APPROVAL else types).items():
        about = Member(symbol.ref, name) if symbol else Term("approval field", name)
        yield Typed(of_type, cursor.offer(lead + name, "field", detail=str(of_type), about=about))


def members_of(cursor: Cursor, enum: Symbol, lead: str = "") -> list[Completion]:
    ref, additions = enum.ref, declared.import_of(cursor, enum.ref)
    return [
        cursor.offer(lead + name, "member", detail=ref.name, about=Member(ref, name), additions=additions)
        for name in enum.members or ()
    ]


def required_fields(record: Symbol) -> str:
    """The braces of a `record` form, with each field that has no default."""
    names = (name for name, field in record.fields.items() if not field.has_default)
    settings = ", ".join(f"{name} as ${{{stop}:{name}}}" for stop, name in enumerate(names, 1))
    return f" {{ {settings} }}" if settings else " {}"
