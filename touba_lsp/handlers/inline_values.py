"""Handles inline values: the names beside which a debugger shows their values."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide.inline_values import inline_names
from touba_lsp.server import ToubaServer


def inline_values(ls: ToubaServer, params: types.InlineValueParams) -> list[types.InlineValueVariableLookup]:
    view = ls.source_view(params.text_document)
    if view is None:
        return []
    text, wanted = view.snapshot.source(view.path).text, view.span(params.range)
    return [
        types.InlineValueVariableLookup(view.range(name), True, text[name.start : name.end])
        for name in inline_names(view.snapshot, view.at(params.context.stopped_location.start))
        if wanted.start <= name.end and name.start <= wanted.end
    ]
