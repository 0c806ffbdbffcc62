"""Handles hover, go to definition and go to implementation."""

from __future__ import annotations

from pathlib import Path

from lsprotocol import types

from touba_core.ide import goto_definition as core_definition
from touba_core.ide import hover as core_hover
from touba_core.ide.host.checks import implementations
from touba_lsp.conversions import FILE_START
from touba_lsp.handlers.authority import with_authority
from touba_lsp.server import ToubaServer


def hover(ls: ToubaServer, params: types.HoverParams) -> types.Hover | None:
    view = ls.current_view(params.text_document)
    found = view and core_hover.hover(view.snapshot, view.at(params.position))
    if not (view and found):
        return None
    formats = ls.capability("text_document.hover.content_format")
    is_plain = bool(formats) and types.MarkupKind.Markdown not in formats
    card = with_authority(ls, view, found.card, view.at(params.position), has_links=not is_plain)
    if is_plain:
        contents = types.MarkupContent(types.MarkupKind.PlainText, card.plain())
    else:
        contents = types.MarkupContent(types.MarkupKind.Markdown, card.markdown())
    return types.Hover(contents, view.range(found.span))


def definition(
    ls: ToubaServer, params: types.DefinitionParams
) -> list[types.Location] | list[types.LocationLink] | None:
    view = ls.current_view(params.text_document)
    link = view and core_definition.definition(view.snapshot, view.at(params.position))
    if not (view and link):
        return None
    if link.doubt:
        ls.show_message(types.MessageType.Info, link.doubt)
    target = view.location(link.target)
    if ls.client_supports("text_document.definition.link_support"):
        # The origin lets the editor underline the whole of a qualified name.
        return [types.LocationLink(target.uri, target.range, target.range, view.range(link.origin))]
    return [target]


def implementation(ls: ToubaServer, params: types.ImplementationParams) -> list[types.Location] | None:
    view = ls.current_view(params.text_document)
    if view is None:
        return None
    return [
        types.Location(view.uri_of(found), FILE_START) if isinstance(found, Path) else view.location(found)
        for found in implementations(view.snapshot, view.at(params.position))
    ]
