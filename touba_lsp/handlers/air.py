"""The AIR preview as a command and a code lens."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide.preview import Offer, offer_at, offers
from touba_lsp import previews
from touba_lsp.documents import View
from touba_lsp.handlers import Feature
from touba_lsp.server import ToubaServer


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


def preview_command(view: View, at: types.Position) -> types.Command | None:
    """For the declaration or the `module` line at this position."""
    offer = offer_at(view.snapshot, *view.at(at))
    if offer is None:
        return None
    title = f"Preview AIR of {offer.declaration.name if offer.declaration else 'the program'}"
    return _command(view, offer, title, view.range(offer.span))


def _lens(view: View, offer: Offer, title: str) -> types.CodeLens:
    at = view.range(offer.span)
    return types.CodeLens(at, _command(view, offer, title, at))


def _command(view: View, offer: Offer, title: str, at: types.Range) -> types.Command:
    return previews.command(title, view.uri, at.start if offer.declaration else None)


FEATURES = [Feature(types.TEXT_DOCUMENT_CODE_LENS, code_lenses)]
