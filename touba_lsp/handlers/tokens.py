"""Semantic tokens."""

from __future__ import annotations

from functools import cache

from lsprotocol import types

from touba_lsp.colouring import Colouring
from touba_lsp.protocol import Serialised
from touba_lsp.reuse import PerDocument
from touba_lsp.server import ToubaServer
from touba_lsp.token_data import Codes

_colourings = PerDocument(Colouring)


def full(ls: ToubaServer, params: types.SemanticTokensParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    return Serialised(_colourings.of(view).full(view, _codes(ls))) if view else None


def delta(ls: ToubaServer, params: types.SemanticTokensDeltaParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    return Serialised(_colourings.of(view).full(view, _codes(ls), params.previous_result_id))


def in_range(ls: ToubaServer, params: types.SemanticTokensRangeParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    _, start, end = view.span(params.range)
    return Serialised(_colourings.of(view).between(view, _codes(ls), start, end))


@cache
def _codes(ls: ToubaServer) -> Codes:
    return Codes(ls.capability("text_document.semantic_tokens"))
