"""The declarations that may be named: those in scope, and those that one more import would bring."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from operator import attrgetter
from pathlib import Path

from touba_core.base.places import Ref
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Addition, Completion, Kind
from touba_core.ide.insertions import add_import
from touba_core.project.discovery import importable_modules
from touba_core.semantics.outline import Outline
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import BUILTINS
from touba_core.semantics.vocabulary import import_word

_KINDS: dict[str, Kind] = {"type": "record", "enum": "enum", "constant": "constant", "memory": "memory"}


def declarations(
    cursor: Cursor,
    kinds: Collection[str],
    accepts: Callable[[Symbol], object] = bool,
    *,
    first: Callable[[Ref], object] | None = None,
) -> list[Symbol]:
    """Those in scope come before the others, and `first` picks the best among them."""
    in_scope = [ref for ref, _ in cursor.scope.names.values() if ref and ref.kind in kinds]
    if first:
        in_scope.sort(key=lambda ref: not first(ref))
    outlines = importable(cursor, kinds)

    def accepted(ref: Ref) -> Symbol | None:
        symbol = symbol_to_import(cursor, outlines[ref], ref) if ref in outlines else environment.symbol(ref)
        return symbol if symbol and accepts(symbol) else None

    environment = cursor.environment
    return cursor.few([*in_scope, *outlines], attrgetter("name"), accepted)


def importable(cursor: Cursor, kinds: Collection[str]) -> dict[Ref, Outline]:
    """What other modules offer under a name that is still free here."""
    taken = cursor.scope.names
    return {
        ref: outline
        for outline in importable_modules(cursor.snapshot, cursor.program)
        for ref in offered_by(cursor, outline)
        if ref.kind in kinds and ref.name not in taken and ref.name not in BUILTINS
    }


def path_of(cursor: Cursor, ref: Ref) -> Path:
    """The file of a declaration that is in scope or importable."""
    if module := cursor.program.modules.get(ref.module):
        return module.path
    outlines = importable_modules(cursor.snapshot, cursor.program)
    return next(outline.path for outline in outlines if outline.module == ref.module)


def offered_by(cursor: Cursor, outline: Outline) -> list[Ref]:
    layout = cursor.program.layout
    package = layout.package_of(outline.path)
    exports = package.exports if package and package is not layout.package_of(cursor.span.path) else None
    return outline.refs if exports is None else [ref for ref in outline.refs if str(ref) in exports]


def symbol_to_import(cursor: Cursor, outline: Outline, ref: Ref) -> Symbol | None:
    """None if its module imports this one, so that the import would close a cycle."""
    snapshot = cursor.snapshot
    closes_cycle = snapshot.imports(outline.path, cursor.scope.module)
    return None if closes_cycle else snapshot.environment(outline.path).symbol(ref)


def import_of(cursor: Cursor, ref: Ref) -> list[Addition]:
    """The import that naming this declaration needs, if any."""
    if ref.name in cursor.scope.names:
        return []
    line = f"import {import_word(ref.kind)} {ref.name} from {ref.module}"
    return [Addition(line, add_import(cursor.snapshot, cursor.program.entry, ref))]


def can_name(cursor: Cursor, ref: Ref) -> bool:
    """False if its name means something else here."""
    return cursor.scope.resolve(ref.name).ref in (ref, None)


def name_item(
    cursor: Cursor, symbol: Symbol, rest: str = "", additions: Sequence[Addition] = ()
) -> Completion:
    return cursor.offer(
        symbol.ref.name,
        kind_shown(symbol),
        rest,
        detail=summary(symbol),
        about=symbol.ref,
        additions=[*import_of(cursor, symbol.ref), *additions],
    )


def kind_shown(symbol: Symbol) -> Kind:
    return _KINDS.get(symbol.noun, "callable")


def summary(symbol: Symbol) -> str:
    if symbol.ref.kind == "constant":
        return str(symbol.type)
    takes = ", ".join(f"{name} as {of_type}" for name, of_type in symbol.parameters)
    return "".join([symbol.noun, takes and f" takes {takes}", f" gives {symbol.type}" if symbol.type else ""])
