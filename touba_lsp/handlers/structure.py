"""Handles document symbols, folding ranges, selection ranges and document links."""

from __future__ import annotations

import json
from collections.abc import Iterator

from lsprotocol import types

from touba_core.base.spans import FileSpan, Span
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
from touba_lsp.handlers.caches import ItemsAsJson, PerDocument, renew
from touba_lsp.protocol import Serialised, range_json
from touba_lsp.server import ToubaServer

_symbols = PerDocument(ItemsAsJson)


def outline(ls: ToubaServer, view: View) -> str:
    """Returns the document's symbols as JSON, reusing that of each unchanged declaration."""

    def write(chunk: Chunk, offset: int) -> str:
        symbol = symbol_of(chunk)
        found = _SymbolWriter(ls, view, offset).write(symbol) if symbol else []
        return json.dumps(found, separators=(",", ":"))[1:-1]

    return f"[{','.join(_symbols.of(view).elements(view.snapshot.source(view.path), write))}]"


class _SymbolWriter:
    def __init__(self, ls: ToubaServer, view: View, offset: int) -> None:
        self._ls, self._view, self._offset = ls, view, offset

    def write(self, symbol: OutlineSymbol) -> list[dict[str, object]]:
        if self._ls.client_supports("text_document.document_symbol.hierarchical_document_symbol_support"):
            return [self._nested(symbol)]
        return list(self._flat(symbol))

    def _nested(self, symbol: OutlineSymbol) -> dict[str, object]:
        found = self._named(symbol)
        found |= {"range": self._range(symbol.span), "selectionRange": self._range(symbol.name_span)}
        if symbol.detail:
            found["detail"] = symbol.detail
        if symbol.children:
            found["children"] = [self._nested(child) for child in symbol.children]
        return found

    def _flat(self, symbol: OutlineSymbol) -> Iterator[dict[str, object]]:
        yield self._named(symbol) | {"location": {"uri": self._view.uri, "range": self._range(symbol.span)}}
        for child in symbol.children:
            yield from (found | {"containerName": symbol.name} for found in self._flat(child))

    def _named(self, symbol: OutlineSymbol) -> dict[str, object]:
        return {"name": symbol.name, "kind": symbol_kind(self._ls, symbol.kind)}

    def _range(self, span: Span) -> dict[str, object]:
        return range_json(
            self._view.range(FileSpan(self._view.path, self._offset + span.start, self._offset + span.end))
        )


_folds: PerDocument[dict[Chunk, list[Fold]]] = PerDocument(dict)


def document_symbols(ls: ToubaServer, params: types.DocumentSymbolParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    return Serialised(outline(ls, view)) if view else None


def folding_ranges(ls: ToubaServer, params: types.FoldingRangeParams) -> Serialised | None:
    """Returns folds of whole lines, which every client supports."""
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    file, known = view.snapshot.source(view.path), _folds.of(view)
    renew(known, file.chunks, chunk_folds)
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
    ls: ToubaServer, params: types.SelectionRangeParams
) -> list[types.SelectionRange] | None:
    view = ls.source_view(params.text_document)
    return [_selection_range(view, position) for position in params.positions] if view else None


def _selection_range(view: View, position: types.Position) -> types.SelectionRange:
    *inner, whole = selections(view.snapshot, view.at(position))
    found = types.SelectionRange(view.range(whole))
    for span in reversed(inner):
        found = types.SelectionRange(view.range(span), found)
    return found


def document_links(ls: ToubaServer, params: types.DocumentLinkParams) -> list[types.DocumentLink] | None:
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    has_tooltips = ls.client_supports("text_document.document_link.tooltip_support")
    return [
        types.DocumentLink(view.range(span), view.uri_of(target), f"Open {module}" if has_tooltips else None)
        for span, module, target in links(view.snapshot, view.path)
    ]
