"""Formatting. Touba has one style, so the client's options on tabs and final newlines are not read."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide.formatting import formatting, formatting_on_type
from touba_lsp.conversions import text_edits
from touba_lsp.documents import View
from touba_lsp.server import ToubaServer

_Edits = list[types.TextEdit]


def format_document(ls: ToubaServer, view: View, params: types.DocumentFormattingParams) -> _Edits:
    return text_edits(view, formatting(view.snapshot, view.path))


def format_range(ls: ToubaServer, view: View, params: types.DocumentRangeFormattingParams) -> _Edits:
    return text_edits(view, formatting(view.snapshot, view.path, [view.span(params.range)]))


def format_ranges(ls: ToubaServer, view: View, params: types.DocumentRangesFormattingParams) -> _Edits:
    return text_edits(view, formatting(view.snapshot, view.path, list(map(view.span, params.ranges))))


def format_on_type(ls: ToubaServer, view: View, params: types.DocumentOnTypeFormattingParams) -> _Edits:
    return text_edits(view, formatting_on_type(view.snapshot, view.at(params.position), params.ch))
