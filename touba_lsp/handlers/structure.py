"""Handles document symbols, folding ranges, selection ranges and document links."""

from __future__ import annotations

import json

from lsprotocol import types

from touba_core.base.spans import FileSpan
from touba_core.ide.document_structure import (
    Fold,
    OutlineSymbol,
    chunk_folds,
    folds,
    links,
    selections,
    symbol_of,
)
from touba_core.syntax.chunk import Chunk
from touba_lsp.conversions import symbol_kind
from touba_lsp.documents import View
from touba_lsp.handlers.caches import ItemsAsJson, PerDocument
from touba_lsp.protocol import Serialised, range_json
from touba_lsp.server import ToubaServer

_symbols = PerDocument(ItemsAsJson)
_folds: PerDocument[dict[Chunk, list[Fold]]] = PerDocument(dict)


def _symbol_json(ls: ToubaServer, view: View, symbol: OutlineSymbol, offset: int) -> list[dict[str, object]]:
    # As a closure it would refer to itself, and that cycle would keep each request's snapshot.
    whole, name = (
        range_json(view.range(FileSpan(view.path, offset + start, offset + end)))
        for start, end in (symbol.span, symbol.name_span)
    )
    found: dict[str, object] = {"name": symbol.name, "kind": symbol_kind(ls, symbol.kind)}
    children = [one for child in symbol.children for one in _symbol_json(ls, view, child, offset)]
    if not ls.client_supports("text_document.document_symbol.hierarchical_document_symbol_support"):
        found["location"] = {"uri": view.uri, "range": whole}
        return [found, *(child | {"containerName": symbol.name} for child in children)]
    parts = {"range": whole, "selectionRange": name, "detail": symbol.detail, "children": children}
    return [found | {key: part for key, part in parts.items() if part}]


def document_symbols(ls: ToubaServer, view: View, params: types.DocumentSymbolParams) -> Serialised:
    """Returns the document's symbols as JSON, reusing that of each unchanged declaration."""

    def write(chunk: Chunk, offset: int) -> str:
        symbol = symbol_of(chunk)
        return (
            json.dumps(_symbol_json(ls, view, symbol, offset), separators=(",", ":"))[1:-1] if symbol else ""
        )

    return Serialised(f"[{','.join(_symbols.of(view).elements(view.snapshot.source(view.path), write))}]")


def folding_ranges(ls: ToubaServer, view: View, params: types.FoldingRangeParams) -> Serialised:
    """Returns folds of whole lines, which every client supports."""
    file, known = view.snapshot.source(view.path), _folds.of(view)
    for gone in known.keys() - file.chunks:
        del known[gone]
    known |= {chunk: chunk_folds(chunk) for chunk in file.chunks if chunk not in known}
    offered = ls.capability("text_document.folding_range.folding_range_kind.value_set")
    kinds: dict[str | None, str] = {
        kind: f',"kind":"{kind}"' for kind in ("comment", "imports") if offered is None or kind in offered
    }
    limit = ls.capability("text_document.folding_range.range_limit")
    ranges = [
        f'{{"startLine":{first},"endLine":{last}{kinds.get(kind, "")}}}'
        for first, last, kind, _ in folds(file, limit, known.__getitem__)
    ]
    return Serialised(f"[{','.join(ranges)}]")


def selection_ranges(
    ls: ToubaServer, view: View, params: types.SelectionRangeParams
) -> list[types.SelectionRange]:
    return [_selection_range(view, position) for position in params.positions]


def _selection_range(view: View, position: types.Position) -> types.SelectionRange:
    *inner, whole = selections(view.snapshot, view.at(position))
    found = types.SelectionRange(view.range(whole))
    for span in reversed(inner):
        found = types.SelectionRange(view.range(span), found)
    return found


def document_links(ls: ToubaServer, view: View, params: types.DocumentLinkParams) -> list[types.DocumentLink]:
    has_tooltips = ls.client_supports("text_document.document_link.tooltip_support")
    return [
        types.DocumentLink(view.range(span), view.uri_of(target), f"Open {module}" if has_tooltips else None)
        for span, module, target in links(view.snapshot, view.path)
    ]
