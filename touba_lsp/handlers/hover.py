"""Handles hover, go to definition and go to implementation."""

from __future__ import annotations

from pathlib import Path

from lsprotocol import types

from touba_core.ide import goto_definition as core_definition
from touba_core.ide import hover as core_hover
from touba_core.ide.host.checks import implementations
from touba_lsp.conversions import FILE_START, Targets, locations, markup
from touba_lsp.documents import View
from touba_lsp.handlers.authority import with_authority
from touba_lsp.handlers.verification import rule_hover, with_conditions
from touba_lsp.server import ToubaServer


def hover(ls: ToubaServer, view: View, params: types.HoverParams) -> types.Hover | None:
    formats = ls.capability("text_document.hover.content_format") or [types.MarkupKind.Markdown]
    at, has_links = view.at(params.position), types.MarkupKind.Markdown in formats
    if of_rule := rule_hover(ls, view, at):
        card, span = of_rule
    elif found := core_hover.hover(view.snapshot, at):
        card = with_authority(ls, view, found.card, at, has_links=has_links)
        card, span = with_conditions(ls, view, card, at, has_links=has_links), found.span
    else:
        return None
    return types.Hover(markup(card, formats), view.range(span))


def definition(ls: ToubaServer, view: View, params: types.DefinitionParams) -> Targets | None:
    link = core_definition.definition(view.snapshot, view.at(params.position))
    if link and link.doubt:
        ls.show_message(types.MessageType.Info, link.doubt)
    return link and locations(ls, view, link, "definition")


def implementation(ls: ToubaServer, view: View, params: types.ImplementationParams) -> list[types.Location]:
    return [
        types.Location(view.uri_of(found), FILE_START) if isinstance(found, Path) else view.location(found)
        for found in implementations(view.snapshot, view.at(params.position))
    ]
