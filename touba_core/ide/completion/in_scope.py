"""Completes the names that are in scope or importable: declarations, locals, fields, members and types."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import takewhile
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import Member
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.items import Addition, Completion, Kind
from touba_core.ide.edits import add_imports
from touba_core.project.discovery import importable_modules
from touba_core.semantics.facts import Local, Term
from touba_core.semantics.outline import Outline
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import APPROVAL, APPROVAL_FIELDS, BUILTINS, NUMBERS, TEXT, UNKNOWN, Type
from touba_core.semantics.vocabulary import import_word
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES

_KINDS: dict[str, Kind] = {"type": "record", "enum": "enum", "constant": "constant", "memory": "memory"}

_WRAPPERS = ("List", "Optional")


def declarations(
    cursor: Cursor,
    kinds: Collection[str],
    accepts: Callable[[Symbol], object] = bool,
    *,
    first: Callable[[Ref], object] | None = None,
) -> list[Symbol]:
    """The declarations of these kinds, with importable ones last. `first` ranks those in scope."""
    in_scope = [ref for ref, _ in cursor.scope.names.values() if ref and ref.kind in kinds]
    if first:
        in_scope.sort(key=lambda ref: not first(ref))
    outlines = importable(cursor, kinds)

    def accepted(ref: Ref) -> Symbol | None:
        symbol = symbol_to_import(cursor, outlines[ref], ref) if ref in outlines else environment.symbol(ref)
        return symbol if symbol and accepts(symbol) else None

    environment = cursor.environment
    return cursor.best_matches([*in_scope, *outlines], attrgetter("name"), accepted)


def importable(cursor: Cursor, kinds: Collection[str]) -> dict[Ref, Outline]:
    """The other modules' declarations whose names are still free here."""
    taken = cursor.scope.names
    return {
        ref: outline
        for outline in importable_modules(cursor.snapshot, cursor.program)
        for ref in exports_of(cursor, outline)
        if ref.kind in kinds and ref.name not in taken and ref.name not in BUILTINS
    }


def path_of(cursor: Cursor, ref: Ref) -> Path:
    """The file of a declaration that is in scope or importable."""
    if module := cursor.program.modules.get(ref.module):
        return module.path
    outlines = importable_modules(cursor.snapshot, cursor.program)
    return next(outline.path for outline in outlines if outline.module == ref.module)


def exports_of(cursor: Cursor, outline: Outline) -> list[Ref]:
    layout = cursor.program.layout
    package = layout.package_of(outline.path)
    exports = package.exports if package and package is not layout.package_of(cursor.span.path) else None
    return outline.refs if exports is None else [ref for ref in outline.refs if str(ref) in exports]


def symbol_to_import(cursor: Cursor, outline: Outline, ref: Ref) -> Symbol | None:
    """The symbol of an importable declaration. None if importing it would close a cycle."""
    snapshot = cursor.snapshot
    closes_cycle = snapshot.imports(outline.path, cursor.scope.module)
    return None if closes_cycle else snapshot.environment(outline.path).symbol(ref)


def import_of(cursor: Cursor, ref: Ref) -> list[Addition]:
    """The import that naming this declaration needs, if any."""
    if ref.name in cursor.scope.names:
        return []
    line = f"import {import_word(ref.kind)} {ref.name} from {ref.module}"
    return [Addition(line, edit) for edit in add_imports(cursor.snapshot, cursor.program.entry, [ref])]


def can_name(cursor: Cursor, ref: Ref) -> bool:
    """Whether the declaration's name is free here, or already means it."""
    return cursor.scope.resolve(ref.name).ref in (ref, None)


def name_item(
    cursor: Cursor, symbol: Symbol, rest: str = "", additions: Sequence[Addition] = ()
) -> Completion:
    return cursor.suggest(
        symbol.ref.name,
        item_kind(symbol),
        rest,
        detail=summary(symbol),
        about=symbol.ref,
        additions=[*import_of(cursor, symbol.ref), *additions],
    )


def item_kind(symbol: Symbol) -> Kind:
    return _KINDS.get(symbol.noun, "callable")


def summary(symbol: Symbol) -> str:
    if symbol.ref.kind == "constant":
        return str(symbol.type)
    takes = ", ".join(f"{name} as {of_type}" for name, of_type in symbol.parameters)
    return "".join([symbol.noun, takes and f" takes {takes}", f" gives {symbol.type}" if symbol.type else ""])


class TypedItem(NamedTuple):
    type: Type
    item: Completion


def locals_and_fields(cursor: Cursor, visible: Sequence[Local]) -> list[TypedItem]:
    """Items for the visible locals, and then for their fields."""

    def local_item(local: Local) -> TypedItem:
        return TypedItem(
            local.type, cursor.suggest(local.name.text, "local", detail=str(local.type), about=local)
        )

    readable = [local for local in visible if local.name.text not in UNREADABLE_NAMES]
    found = cursor.best_matches(readable, lambda local: local.name.text, local_item)
    return [*found, *(f for local in found for f in fields_of(cursor, local.type, f"{local.item.label}."))]


def fields_of(cursor: Cursor, record: Type, prefix: str = "") -> Iterator[TypedItem]:
    symbol = cursor.environment.symbol(record.declaration) if record.declaration else None
    types = {name: field.type for name, field in symbol.fields.items()} if symbol else {}
    for name, of_type in (APPROVAL_FIELDS if record == APPROVAL else types).items():
        about = Member(symbol.ref, name) if symbol else Term("approval field", name)
        yield TypedItem(of_type, cursor.suggest(prefix + name, "field", detail=str(of_type), about=about))


def members_of(cursor: Cursor, enum: Symbol, prefix: str = "") -> list[Completion]:
    ref, additions = enum.ref, import_of(cursor, enum.ref)
    return [
        cursor.suggest(prefix + name, "member", detail=ref.name, about=Member(ref, name), additions=additions)
        for name in enum.members or ()
    ]


def required_fields(record: Symbol) -> str:
    """The braces of a `record` form, with each field that has no default."""
    names = (name for name, field in record.fields.items() if not field.has_default)
    settings = ", ".join(f"{name} as ${{{stop}:{name}}}" for stop, name in enumerate(names, 1))
    return f" {{ {settings} }}" if settings else " {}"


def in_type(cursor: Cursor) -> list[Completion] | None:
    """Completes a type. None if no type is being written."""
    is_field = cursor.around.parents[-1:] and cursor.around.parents[-1][0] == "type"
    match cursor.words:
        case [*_, "List" | "Optional"]:
            return cursor.keywords(["of"])
        case [_, "is" | "are"] if is_field:
            return _types(cursor)
        case (
            [*_, "List" | "Optional", "of"]
            | [*_, "none", "("]
            | ["gives"]
            | ["takes", *_, "as"]
            | ["bind" | "define", _, "as"]
        ) if not is_field or len(cursor.words) > 2:
            return _types(cursor)
    return None


def _types(cursor: Cursor) -> list[Completion]:
    symbols = declarations(cursor, ["type"])
    items = [name_item(cursor, symbol) for symbol in symbols]
    hidden = {item.label for item in items}
    return [
        *(item for item in items if not item.additions),
        *(
            cursor.suggest(name, "record", about=found)
            for name, found in BUILTINS.items()
            if name not in hidden
        ),
        *(cursor.keyword(wrapper, " of ") for wrapper in _WRAPPERS),
        *(item for item in items if item.additions),
    ]


def written_type(cursor: Cursor, words: list[str]) -> Type:
    """The type that these words start with."""
    wrappers = tuple(takewhile(_WRAPPERS.__contains__, words[::2]))
    name = "".join(words[2 * len(wrappers) :][:1])
    ref = cursor.scope.resolve(name).ref
    if ref and ref.kind == "type":
        return Type(name, ref.module, wrappers)
    return Type(name, None, wrappers) if name in BUILTINS else UNKNOWN


def in_field(cursor: Cursor) -> list[Completion] | None:
    """Completes the rest of a field's line. None in its default, which is a value."""
    match cursor.words:
        case [_]:
            return cursor.keywords(["is", "are"])
        case [_, _, _, *rest] if "default" in rest:
            return None
        case [_, _, *_, "format"]:
            return [cursor.suggest('"digits"', "value")]
        case [_, _, _, *_] if cursor.words[-1] not in ("length", "min", "max", ".", ".."):
            return _constraints(cursor)
    return []


def _constraints(cursor: Cursor) -> list[Completion]:
    of_type = written_type(cursor, cursor.words[2:])
    applies = {
        "format": of_type == TEXT,
        "length": of_type == TEXT or of_type.wrappers[:1] == ("List",),
        "min": of_type in NUMBERS,
        "max": of_type in NUMBERS,
        # No default can be a record or a member of an enum.
        "default": (cursor.ends_line or cursor.word == "default") and of_type.declaration is None,
    }
    given = {*cursor.words[2:], *cursor.after.split()}
    return [
        cursor.keyword(word, ' "digits"' if word == "format" else " ")
        for word, is_allowed in applies.items()
        if is_allowed and word not in given
    ]
