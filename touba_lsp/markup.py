"""A card in a format that the client can show."""

from __future__ import annotations

from collections.abc import Sequence

from lsprotocol import types

from touba_core.ide.card import Card


def markup(card: Card, formats: Sequence[types.MarkupKind] | None) -> types.MarkupContent | str:
    """A client that names no format may not know `MarkupContent` at all."""
    if not formats:
        return card.plain()
    if types.MarkupKind.Markdown in formats:
        return types.MarkupContent(types.MarkupKind.Markdown, card.markdown())
    return types.MarkupContent(types.MarkupKind.PlainText, card.plain())
