"""The AIR preview as commands and a code action."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide.air_preview import offer_at
from touba_lsp import previews
from touba_lsp.documents import View
from touba_lsp.server import ToubaServer


def preview_air(ls: ToubaServer, *arguments: object) -> dict[str, object]:
    return ls.previews.execute(arguments)


def preview_command(view: View, at: types.Position) -> types.Command | None:
    """For the declaration or the `module` line at this position."""
    offer = offer_at(view.snapshot, *view.at(at))
    if offer is None:
        return None
    title = f"Preview AIR of {offer.declaration.name if offer.declaration else 'the program'}"
    return previews.command(title, view.uri, view.range(offer.span).start if offer.declaration else None)
