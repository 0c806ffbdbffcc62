"""Document symbols, folding, selection ranges and links."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide.document_structure import Fold, chunk_folds, folds, links, selections
from touba_core.syntax.chunk import Chunk
from touba_lsp.documents import View
from touba_lsp.outline import outline
from touba_lsp.protocol import Serialised
from touba_lsp.reuse import PerDocument, renew
from touba_lsp.server import ToubaServer

_folds: PerDocument[dict[Chunk, list[Fold]]] = PerDocument(dict)


def document_symbols(ls: ToubaServer, params: types.DocumentSymbolParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    return Serialised(outline(ls, view)) if view else None


def folding_ranges(ls: ToubaServer, params: types.FoldingRangeParams) -> Serialised | None:
    """They are whole lines, which suits every client."""
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    file, known = view.snapshot.source(view.path), _folds.of(view)
    renew(known, file.chunks, chunk_folds)
    offered = ls.capability("text_document.folding_range.folding_range_kind.value_set")
    kinds: dict[str | None, str] = {
        kind: f',"kind":"{kind}"' for kind in ("comment", "imports") if offered is None or kind in offered
    }
    most = ls.capability("text_document.folding_range.range_limit")
    ranges = [
        f'{{"startLine":{first},"endLine":{last}{kinds.get(kind, "")}}}'
        for first, last, kind, _ in folds(file, most, known.__getitem__)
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
    has_tooltips = ls.client_offers("text_document.document_link.tooltip_support")
    return [
        types.DocumentLink(view.range(span), view.uri_of(target), f"Open {module}" if has_tooltips else None)
        for span, module, target in links(view.snapshot, view.path)
    ]
