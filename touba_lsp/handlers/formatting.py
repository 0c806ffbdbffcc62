"""Formatting. Touba has one style, so the client's options on tabs and final newlines are not read."""

from __future__ import annotations

from collections.abc import Sequence

from lsprotocol import types

from touba_core.ide.formatting import formatting, formatting_on_type
from touba_lsp.conversions import text_edits
from touba_lsp.server import ToubaServer

_Edits = list[types.TextEdit] | None


def format_document(ls: ToubaServer, params: types.DocumentFormattingParams) -> _Edits:
    return _format(ls, params.text_document, None)


def format_range(ls: ToubaServer, params: types.DocumentRangeFormattingParams) -> _Edits:
    return _format(ls, params.text_document, [params.range])


def format_ranges(ls: ToubaServer, params: types.DocumentRangesFormattingParams) -> _Edits:
    return _format(ls, params.text_document, params.ranges)


def _format(
    ls: ToubaServer, document: types.TextDocumentIdentifier, ranges: Sequence[types.Range] | None
) -> _Edits:
    view = ls.source_view(document)
    if view is None:
        return None
    spans = None if ranges is None else [view.span(one) for one in ranges]
    return text_edits(view, formatting(view.snapshot, view.path, spans))


def format_on_type(ls: ToubaServer, params: types.DocumentOnTypeFormattingParams) -> _Edits:
    view = ls.source_view(params.text_document)
    if view is None:
        return None
    return text_edits(view, formatting_on_type(view.snapshot, view.at(params.position), params.ch))
