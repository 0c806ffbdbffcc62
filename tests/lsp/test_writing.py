"""Completion, signature help and inlay hints, as each editor gets them."""

from lsprotocol import types

from tests.ide.completion.offers import body
from tests.lsp.editor import capabilities
from tests.support import write_files

CALL = "Charge\n    with order as order\n    with fee as fee\n    into result"
SNIPPET = "Charge\n    with order as ${1:order}\n    with fee as ${2:fee}\n    into ${3:result}"


async def opened(editor, folder, lines, offered, line_end="\n"):
    path = write_files(folder, body(lines))
    await editor.start(folder, offered=offered)
    editor.open(path, path.read_text(encoding="utf-8").replace("\n", line_end))
    return path


async def completed(editor, path, position):
    params = types.CompletionParams(editor.identifier(path), position)
    found = await editor.client.text_document_completion_async(params)
    return {item.label: item for item in found.items}


async def test_a_call_is_completed_in_the_form_that_the_editor_takes(editor, profile, tmp_path):
    path = await opened(editor, tmp_path, "Cha\ngive result", profile)
    items = await completed(editor, path, editor.position(path, "Cha", after=True))
    charge, offered = items["Charge"], profile.text_document.completion.completion_item
    text = SNIPPET if offered.snippet_support else CALL
    # An editor indents a snippet itself, unless it can be told not to.
    is_left_to_editor = offered.snippet_support and not offered.insert_text_mode_support
    assert charge.text_edit == types.TextEdit(
        editor.range(path, "Cha"), text if is_left_to_editor else text.replace("\n", "\n" + " " * 8)
    )
    assert (charge.insert_text_format == types.InsertTextFormat.Snippet) == offered.snippet_support
    assert (charge.insert_text_mode == types.InsertTextMode.AsIs) == bool(offered.insert_text_mode_support)
    assert charge.detail.endswith("adds `import tool Charge from shop.parts` and `uses Charge`")
    assert [edit.new_text for edit in charge.additional_text_edits] == [
        "\nimport tool Charge from shop.parts",
        "\n    uses Charge",
    ]
    assert sorted(items, key=lambda label: items[label].sort_text) == list(items)
    documentation = (await editor.client.completion_item_resolve_async(charge)).documentation
    assert isinstance(documentation, str) == (offered.documentation_format is None)
    assert "Charges a card." in getattr(documentation, "value", documentation)


async def test_a_word_is_replaced_in_the_units_and_kinds_of_the_editor(editor, profile, tmp_path):
    path = await opened(editor, tmp_path, 'give f"é😀{text(order.speed == Speed.insxx)}"', profile)
    instant = (await completed(editor, path, editor.position(path, "Speed.ins", after=True)))["instant"]
    offered = profile.text_document.completion
    if offered.completion_item.insert_replace_support:
        assert instant.text_edit.insert.end == editor.position(path, "Speed.ins", after=True)
        assert instant.text_edit.replace == editor.range(path, "insxx")
    else:
        assert instant.text_edit.range == editor.range(path, "insxx")
    kinds = types.CompletionItemKind
    assert instant.kind == (kinds.EnumMember if offered.completion_item_kind else kinds.Value)


async def test_completion_keeps_the_line_ends_and_ignores_an_item_of_an_older_list(editor, tmp_path):
    path = await opened(editor, tmp_path, "Cha\ngive result", capabilities(), "\r\n")
    at = editor.position(path, "Cha", after=True)
    charge = (await completed(editor, path, at))["Charge"]
    assert charge.text_edit.new_text.count("\r\n") == 3
    await completed(editor, path, editor.position(path, "result"))
    assert (await editor.client.completion_item_resolve_async(charge)).documentation is None


async def test_signature_help_and_inlay_hints(editor, profile, tmp_path):
    lines = 'Run\n    with fee as 1\n    into a\ngive join(["é😀" for each in [order]], a)'
    path = await opened(editor, tmp_path, lines, profile)
    params = types.SignatureHelpParams(editor.identifier(path), editor.position(path, "with fee", after=True))
    found = await editor.client.text_document_signature_help_async(params)
    [signature] = found.signatures
    assert signature.label[slice(*signature.parameters[found.active_parameter].label)] == "fee as Int"

    whole = types.Range(types.Position(0, 0), types.Position(99, 0))
    params = types.InlayHintParams(editor.identifier(path), whole)
    result, item = await editor.client.text_document_inlay_hint_async(params)
    assert (result.label, result.position) == (": Text", editor.position(path, "into a", after=True))
    assert item.position == editor.position(path, "for each", after=True)
    assert [part.value for part in item.label] == [": ", "Order"]
    assert item.label[1].location.uri.endswith("shop/parts.tb")
