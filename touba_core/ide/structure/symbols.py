"""The outline of a document."""

from __future__ import annotations

from typing import Literal, NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.base.places import DeclarationKind, Span
from touba_core.semantics.outline import kind_of
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.tokens import Token

Kind = DeclarationKind | Literal["enum", "field", "member", "module", "parameter", "limits"]


class Symbol(NamedTuple):
    name: str
    kind: Kind
    detail: str
    span: Span
    name_span: Span
    children: tuple[Symbol, ...] = ()


def symbol_of(chunk: Chunk) -> Symbol | None:
    """None for an import, a gap, or an item that has no name yet."""
    item = chunk.item
    if item is None:
        return None
    # A node ends where the parser gave up on its last line, but the outline should follow the cursor on.
    span = Span(item.start, chunk.leaves[-3].end)
    if isinstance(item, tree.ModuleLine) and item.name.text:
        return Symbol(item.name.text, "module", "module", span, Span.of(item.name))
    if isinstance(item, tree.Limits):
        return Symbol("limits run", "limits", "", span, Span.of(item.keyword), _limits(chunk, item))
    if isinstance(item, tree.Declaration) and item.name.text:
        kind: Kind = "enum" if isinstance(item, tree.Enum) else kind_of(item)
        return Symbol(item.name.text, kind, _detail(item, kind), span, Span.of(item.name), _members(item))
    return None


def _detail(declaration: tree.Declaration, kind: Kind) -> str:
    """It names the kind, because an editor has no icon that says "tool" or "agent"."""
    match declaration:
        case tree.Constant():
            return _written(declaration.type)
        case tree.Callable() if (gives := declaration.first(tree.Gives)) and gives.type.name.text:
            return f"{kind}, gives {_written(gives.type)}"
        case tree.Trigger() if (runs := declaration.first(tree.Runs)) and runs.target.text:
            return f"{kind}, runs {runs.target.text}"
    return kind


def _members(declaration: tree.Declaration) -> tuple[Symbol, ...]:
    match declaration:
        case tree.Enum():
            return tuple(_member(name, name, "member", "") for name in declaration.members)
        case tree.RecordType():
            return tuple(_member(one, one.name, "field", _written(one.type)) for one in declaration.fields)
        case tree.Callable():
            parameters = declaration.parameters
            return tuple(_member(one, one.name, "parameter", _written(one.type)) for one in parameters)
    return ()


def _limits(chunk: Chunk, limits: tree.Limits) -> tuple[Symbol, ...]:
    return tuple(
        _member(limit, limit.name, "constant", shortened(chunk.text[limit.value.start : limit.value.end]))
        for limit in limits.settings
    )


def _member(whole: tree.Node | Token, name: Token, kind: Kind, detail: str) -> Symbol:
    return Symbol(name.text, kind, detail, Span.of(whole), Span.of(name))


def _written(name: tree.TypeName) -> str:
    return " of ".join((*name.wrappers, name.name.text)) if name.name.text else ""
