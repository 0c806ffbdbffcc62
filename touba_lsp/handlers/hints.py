"""Handles signature help, inlay hints, and the values that a debugger shows inline."""

from __future__ import annotations

from lsprotocol import types

from touba_core.ide import signature_help as signatures
from touba_core.ide.card import Card
from touba_core.ide.inlay_hints import TypeHint, type_hints
from touba_core.ide.inline_values import inline_names
from touba_lsp.conversions import markup
from touba_lsp.documents import View
from touba_lsp.server import ToubaServer

_INFORMATION = "text_document.signature_help.signature_information"


def signature_help(
    ls: ToubaServer, view: View, params: types.SignatureHelpParams
) -> types.SignatureHelp | None:
    found = signatures.signature_help(view.snapshot, view.at(params.position))
    if not found:
        return None

    def shown(card: Card | None) -> types.MarkupContent | str | None:
        return markup(card, ls.capability(f"{_INFORMATION}.documentation_format")) if card else None

    # A label is made of names, which are ASCII, so its offsets are the same in every encoding.
    has_offsets = ls.client_supports(f"{_INFORMATION}.parameter_information.label_offset_support")
    parameters = [
        types.ParameterInformation((start, end) if has_offsets else found.label[start:end], shown(card))
        for start, end, card in found.arguments
    ]
    # Editors take a missing index for the first argument, and one past the end for none.
    active = len(parameters) if found.active is None else found.active
    return types.SignatureHelp(
        [types.SignatureInformation(found.label, shown(found.card), parameters)], 0, active
    )


def inlay_hints(ls: ToubaServer, params: types.InlayHintParams) -> list[types.InlayHint]:
    view = ls.source_view(params.text_document)
    return [_hint(view, hint) for hint in type_hints(view.snapshot, view.span(params.range))] if view else []


def _hint(view: View, hint: TypeHint) -> types.InlayHint:
    # Touba has no colon, so the hint cannot be mistaken for code.
    label: str | list[types.InlayHintLabelPart] = f": {hint.type}"
    if hint.declared:
        label = [
            types.InlayHintLabelPart(f": {hint.type}".removesuffix(hint.type.name)),
            types.InlayHintLabelPart(hint.type.name, location=view.location(hint.declared)),
        ]
    position = view.documents.columns.position(view.snapshot.source(view.path), hint.at.offset)
    return types.InlayHint(position, label, types.InlayHintKind.Type)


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
