"""Semantic tokens."""

from __future__ import annotations

import asyncio
from functools import cache

from lsprotocol import types

from touba_core.project.snapshot import Snapshot
from touba_lsp.colouring import Colouring
from touba_lsp.handlers import Feature
from touba_lsp.protocol import Serialised
from touba_lsp.reuse import PerDocument
from touba_lsp.server import ToubaServer
from touba_lsp.token_data import LEGEND, Codes

_LOOK_EVERY_SECONDS = 0.5

_colourings = PerDocument(Colouring)


def full(ls: ToubaServer, params: types.SemanticTokensParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    return Serialised(_colourings.of(view).full(view, _session(ls).codes)) if view else None


def delta(ls: ToubaServer, params: types.SemanticTokensDeltaParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    return Serialised(_colourings.of(view).full(view, _session(ls).codes, params.previous_result_id))


def in_range(ls: ToubaServer, params: types.SemanticTokensRangeParams) -> Serialised | None:
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    _, start, end = view.span(params.range)
    return Serialised(_colourings.of(view).between(view, _session(ls).codes, start, end))


class _Session:
    """It begins with the first request for tokens, so a client that wants none pays nothing."""

    def __init__(self, ls: ToubaServer) -> None:
        self._ls = ls
        self.codes = Codes(ls.capability("text_document.semantic_tokens"))
        self._looked_at: Snapshot | None = None
        if ls.client_offers("workspace.semantic_tokens.refresh_support"):
            self._look_later()

    def _look_later(self) -> None:
        asyncio.get_running_loop().call_later(_LOOK_EVERY_SECONDS, self._look)

    def _look(self) -> None:
        """Asks the client to fetch tokens again if a change to one file has recoloured another."""
        ls = self._ls
        if ls.protocol.is_shut_down:
            return
        self._look_later()
        if self._looked_at is not ls.documents.snapshot:
            views = filter(None, [ls.view(document.uri) for document in ls.documents])
            stale = [view for view in views if _colourings.of(view).has_gone_stale(view, self.codes)]
            self._looked_at = ls.documents.snapshot
            if stale:
                ls.workspace_semantic_tokens_refresh(None)


_session = cache(_Session)

FEATURES = [
    Feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL, full, LEGEND),
    Feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL_DELTA, delta, LEGEND),
    Feature(types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE, in_range, LEGEND),
]
