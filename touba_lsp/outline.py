"""A document's symbols as JSON. Each declaration's is kept, and only renumbered when it moves."""

from __future__ import annotations

import json
from collections.abc import Iterator

from touba_core.base.spans import FileSpan, Span
from touba_core.ide.document_structure import Symbol, symbol_of
from touba_core.syntax.chunk import Chunk
from touba_lsp.documents import View
from touba_lsp.protocol import plain_range
from touba_lsp.reuse import ItemsAsJson, PerDocument
from touba_lsp.server import ToubaServer
from touba_lsp.symbol_kinds import symbol_kind

_known = PerDocument(ItemsAsJson)


def outline(ls: ToubaServer, view: View) -> str:
    def written(chunk: Chunk, offset: int) -> str:
        symbol = symbol_of(chunk)
        found = _Writer(ls, view, offset).written(symbol) if symbol else []
        return json.dumps(found, separators=(",", ":"))[1:-1]

    return f"[{','.join(_known.of(view).elements(view.snapshot.source(view.path), written))}]"


class _Writer:
    def __init__(self, ls: ToubaServer, view: View, offset: int) -> None:
        self._ls, self._view, self._offset = ls, view, offset

    def written(self, symbol: Symbol) -> list[dict[str, object]]:
        if self._ls.client_offers("text_document.document_symbol.hierarchical_document_symbol_support"):
            return [self._nested(symbol)]
        return list(self._flat(symbol))

    def _nested(self, symbol: Symbol) -> dict[str, object]:
        found = self._named(symbol)
        found |= {"range": self._range(symbol.span), "selectionRange": self._range(symbol.name_span)}
        if symbol.detail:
            found["detail"] = symbol.detail
        if symbol.children:
            found["children"] = [self._nested(child) for child in symbol.children]
        return found

    def _flat(self, symbol: Symbol) -> Iterator[dict[str, object]]:
        yield self._named(symbol) | {"location": {"uri": self._view.uri, "range": self._range(symbol.span)}}
        for child in symbol.children:
            yield from (found | {"containerName": symbol.name} for found in self._flat(child))

    def _named(self, symbol: Symbol) -> dict[str, object]:
        return {"name": symbol.name, "kind": symbol_kind(self._ls, symbol.kind)}

    def _range(self, span: Span) -> dict[str, object]:
        return plain_range(
            self._view.range(FileSpan(self._view.path, self._offset + span.start, self._offset + span.end))
        )
