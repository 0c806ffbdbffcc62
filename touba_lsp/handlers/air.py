"""The AIR preview as a command, a code lens and a code action."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide.preview import Offer, offer_at, offers
from touba_lsp import previews
from touba_lsp.documents import View
from touba_lsp.handlers import Feature
from touba_lsp.server import ToubaServer

ACTION_KIND = "source.previewAir"


def preview_air(ls: ToubaServer, *arguments: object) -> dict[str, object]:
    return ls.previews.execute(arguments)


def code_lenses(ls: ToubaServer, params: types.CodeLensParams) -> list[types.CodeLens]:
    view = ls.source_view(params.text_document)
    if view is None:
        return []
    return [
        _lens(view, offer, "Preview AIR" if offer.declaration else "Preview AIR of the program")
        for offer in offers(view.snapshot, view.path)
    ]


def code_actions(ls: ToubaServer, params: types.CodeActionParams) -> list[types.Command | types.CodeAction]:
    view, only = ls.source_view(params.text_document), params.context.only
    offer = view and offer_at(view.snapshot, *view.at(params.range.start))
    if not (view and offer) or (only and not {"", "source", ACTION_KIND} & set(only)):
        return []
    title = f"Preview AIR of {offer.declaration.name if offer.declaration else 'the program'}"
    command = _command(view, offer, title, view.range(offer.span))
    if ls.client_offers("text_document.code_action.code_action_literal_support"):
        return [types.CodeAction(title, ACTION_KIND, command=command)]
    return [command]


def _lens(view: View, offer: Offer, title: str) -> types.CodeLens:
    at = view.range(offer.span)
    return types.CodeLens(at, _command(view, offer, title, at))


def _command(view: View, offer: Offer, title: str, at: types.Range) -> types.Command:
    return previews.command(title, view.uri, at.start if offer.declaration else None)


FEATURES = [
    Feature(types.TEXT_DOCUMENT_CODE_LENS, code_lenses),
    Feature(types.TEXT_DOCUMENT_CODE_ACTION, code_actions, types.CodeActionOptions([ACTION_KIND])),
]
