"""Completion, in sources and in Touba's JSON files."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import cache

from lsprotocol import types
from lsprotocol.types import CompletionItemKind as LspKind

from touba_core.base.diagnostic import listing
from touba_core.ide.completion.complete import completions, documentation
from touba_core.ide.completion.items import Completion, Completions, Kind
from touba_core.ide.edits import replacement
from touba_core.ide.host.host_completion import host_completions
from touba_core.project.disk import is_json
from touba_lsp.conversions import markup
from touba_lsp.documents import View
from touba_lsp.protocol import Serialised, range_json
from touba_lsp.server import ToubaServer

# The first kind that the client supports is used. The last is always one of LSP's original kinds.
_KINDS: dict[Kind, tuple[LspKind, ...]] = {
    "keyword": (LspKind.Keyword,),
    "snippet": (LspKind.Snippet,),
    "module": (LspKind.Module,),
    "record": (LspKind.Struct, LspKind.Class),
    "enum": (LspKind.Enum,),
    "member": (LspKind.EnumMember, LspKind.Value),
    "field": (LspKind.Field,),
    "argument": (LspKind.Property,),
    "local": (LspKind.Variable,),
    "constant": (LspKind.Constant, LspKind.Value),
    "memory": (LspKind.Reference,),
    "callable": (LspKind.Function,),
    "value": (LspKind.Value,),
}
_ITEM = "text_document.completion.completion_item"
# These clients open a list only on request, or preselect no item, so Enter never accepts one by accident.
_NEVER_PRESELECT = ("Neovim", "Eglot", "helix")


def complete(ls: ToubaServer, view: View, params: types.CompletionParams) -> Serialised | None:
    at = view.at(params.position)
    found = (host_completions if is_json(view.path) else completions)(view.snapshot, at)
    is_automatic = _is_automatic(ls, params, at.offset)
    if found is None:
        return None
    reads_line_endings = _reads_line_endings(ls)
    if is_automatic and not reads_line_endings and found.is_line_finished():
        return Serialised(json.dumps({"isIncomplete": True, "items": []}))
    number = ls.last_completions[0] + 1 if ls.last_completions else 0
    ls.last_completions = (number, view.snapshot, found)
    translated = _translator(ls, view, found, params.position)
    items = [
        translated(item) | {"sortText": f"{index:04}"} | ({"data": [number, index]} if item.about else {})
        for index, item in enumerate(found.items)
    ]
    answer: dict[str, object] = {"isIncomplete": found.is_incomplete, "items": items}
    if found.endings and reads_line_endings:
        start, (_, words, new_name) = view.range(found.span).start.character, found.endings
        answer["lineEndings"] = {"start": start, "words": words, "newName": new_name}
    elif found.endings:
        # The editor must ask again at each letter, so that the list can close once the line is finished.
        answer["isIncomplete"] = True
    return Serialised(json.dumps(answer))


def _reads_line_endings(ls: ToubaServer) -> bool:
    """Whether the client reads `lineEndings`, and so can keep a list open for Tab on a finished line."""
    experimental = ls.client_capabilities.experimental
    return isinstance(experimental, dict) and experimental.get("toubaLineEndings") is True


def _is_automatic(ls: ToubaServer, params: types.CompletionParams, offset: int) -> bool:
    """Whether typing caused the request, and not a key that asks for completion.

    LSP says "invoked" for both, so the first request at the place of an edit counts as caused by it.
    """
    document = ls.documents.find(params.text_document.uri)
    follows_edit = document is not None and offset in document.just_typed
    if document:
        document.just_typed = range(0)
    if params.context and params.context.trigger_kind != types.CompletionTriggerKind.Invoked:
        return True
    return follows_edit and ls.client_name not in _NEVER_PRESELECT


def resolve(ls: ToubaServer, item: types.CompletionItem) -> types.CompletionItem:
    """Adds the documentation, which would take too long to write for a whole list."""
    match item.data, ls.last_completions:
        case [int(number), int(index)], (last, snapshot, found) if number == last:
            card = 0 <= index < len(found.items) and documentation(snapshot, found.span, found.items[index])
            if card:
                item.documentation = markup(card, ls.capability(f"{_ITEM}.documentation_format"))
    return item


def _translator(
    ls: ToubaServer, view: View, found: Completions, cursor: types.Position
) -> Callable[[Completion], dict[str, object]]:
    word = view.range(found.span)
    typed = types.Range(word.start, min(cursor, word.end))
    has_two_ranges = typed != word and ls.client_supports(f"{_ITEM}.insert_replace_support")
    ranges = (
        {"insert": range_json(typed), "replace": range_json(word)}
        if has_two_ranges
        else {"range": range_json(word)}
    )
    # Most items add their line at the same place.
    range_of = cache(lambda span: range_json(view.range(span)))
    has_snippets = ls.client_supports(f"{_ITEM}.snippet_support")
    has_label_details = ls.client_supports(f"{_ITEM}.label_details_support")
    modes = ls.capability(f"{_ITEM}.insert_text_mode_support.value_set") or ()
    supports_as_is = types.InsertTextMode.AsIs in modes
    known_kinds = ls.capability("text_document.completion.completion_item_kind.value_set") or ()
    kinds = {
        kind: next((k for k in wanted if k in known_kinds), wanted[-1]) for kind, wanted in _KINDS.items()
    }
    before = view.snapshot.source(view.path).line_at(found.span.start)[1]
    indent = before[: len(before) - len(before.lstrip())]
    line_break = replacement(view.snapshot, found.span, "\n").text + indent

    def translated(item: Completion) -> dict[str, object]:
        has_lines = "\n" in item.text
        # Every editor indents the lines of a snippet, while only some indent those of plain text.
        is_snippet = has_snippets and (item.snippet is not None or has_lines)
        text = (item.snippet or item.text) if is_snippet else item.text
        if supports_as_is or not is_snippet:
            text = text.replace("\n", line_break)
        adds = f"adds {listing(addition.line for addition in item.additions)}" if item.additions else None
        labels = _present({"detail": adds and f" ({adds})", "description": item.detail})
        edits = [{"range": range_of(span), "newText": added} for _, (span, added) in item.additions]
        return _present(
            {
                "label": item.label,
                "labelDetails": has_label_details and labels,
                "filterText": item.filter_text,
                "kind": kinds[item.kind],
                "detail": "; ".join(filter(None, [item.detail, adds])),
                "insertTextFormat": is_snippet and types.InsertTextFormat.Snippet,
                "insertTextMode": has_lines and supports_as_is and types.InsertTextMode.AsIs,
                "textEdit": {"newText": text, **ranges},
                "additionalTextEdits": edits,
            }
        )

    return translated


def _present(fields: dict[str, object]) -> dict[str, object]:
    return {key: value for key, value in fields.items() if value}
