"""A document's symbols as JSON. Each declaration's is kept, and only renumbered when it moves."""

from __future__ import annotations

import json
from collections.abc import Iterator

from touba_core.base.places import FileSpan, Span
from touba_core.ide.structure.symbols import Symbol, symbol_of
from touba_core.syntax.chunk import Chunk
from touba_lsp.documents import View
from touba_lsp.protocol import plain_range
from touba_lsp.reuse import Movable, PerDocument, renew
from touba_lsp.server import ToubaServer
from touba_lsp.symbol_kinds import symbol_kind

# A byte order mark shifts the columns of the first line, so the key tells what precedes a chunk there.
_known: PerDocument[dict[tuple[Chunk, int], Movable]] = PerDocument(dict)


def outline(ls: ToubaServer, view: View) -> str:
    file = view.snapshot.source(view.path)
    placed = [
        ((chunk, 0 if line else offset), offset, line)
        for chunk, offset, line in zip(file.chunks, file.offsets, file.first_lines, strict=False)
        if chunk.item
    ]
    places = {key: (offset, line) for key, offset, line in placed}

    def serialised(key: tuple[Chunk, int]) -> Movable:
        offset, line = places[key]
        symbol = symbol_of(key[0])
        found = _Writer(ls, view, offset).written(symbol) if symbol else []
        return Movable(json.dumps(found, separators=(",", ":"))[1:-1], line)

    known = _known.of(view)
    renew(known, places, serialised)
    return f"[{','.join(filter(None, [known[key].at(line) for key, _, line in placed]))}]"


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
