"""Formatting and the shape of a document, as each editor gets them."""

from lsprotocol import types

from tests.lsp.editor import capabilities, eventually
from tests.support import write_files

PROJECT = """
    # file: src/app.tb
    module app

    import type Speed from parts
    import function Quote from parts

    function Label
        takes speed as Speed
        gives Text
        do
            Quote
                into price
            give "é😀"  ++  text(price)

    define Fee as Int=3
    # file: src/parts.tb
    module parts

    enum Speed
        slow

    function Quote
        gives Int
        do
            give 1
    """
OPTIONS = types.FormattingOptions(tab_size=2, insert_spaces=False)


async def opened(editor, folder, offered):
    path = write_files(folder, PROJECT)
    await editor.start(folder, offered=offered)
    editor.open(path)
    return path


async def test_formatting_a_document_a_range_and_a_new_line(editor, profile, tmp_path):
    path = await opened(editor, tmp_path, profile)
    client, document = editor.client, editor.identifier(path)
    edits = await client.text_document_formatting_async(types.DocumentFormattingParams(document, OPTIONS))
    assert [edit.new_text for edit in edits] == ["", "", " ", " "]
    assert edits[0].range == types.Range(editor.position(path, " ++"), editor.position(path, "++"))
    params = types.DocumentRangeFormattingParams(document, editor.range(path, "Fee"), OPTIONS)
    assert await client.text_document_range_formatting_async(params) == edits[2:]

    editor.replace(path, "    do\n", "    do\n\n")
    at = editor.position(path, "do\n", after=True)
    params = types.DocumentOnTypeFormattingParams(document, at, "\n", OPTIONS)
    [edit] = await client.text_document_on_type_formatting_async(params)
    assert edit == types.TextEdit(types.Range(at, at), " " * 8)


async def test_symbols_are_nested_or_flat_and_move_with_their_text(editor, profile, tmp_path):
    path = await opened(editor, tmp_path, profile)
    offered, params = (
        profile.text_document.document_symbol,
        types.DocumentSymbolParams(editor.identifier(path)),
    )
    await editor.client.text_document_document_symbol_async(params)
    editor.replace(path, "function Label", "# Moved down.\nfunction Label")
    found = await editor.client.text_document_document_symbol_async(params)
    if offered.hierarchical_document_symbol_support:
        assert [symbol.name for symbol in found] == ["app", "Label", "Fee"]
        assert found[1].children[0].selection_range == editor.range(path, "speed")
    else:
        assert (found[2].name, found[2].container_name) == ("speed", "Label")
    assert {symbol.kind for symbol in found} <= set(offered.symbol_kind.value_set)


async def test_a_client_that_offers_nothing_gets_flat_symbols_of_the_first_kinds(editor, tmp_path):
    path = await opened(editor, tmp_path, types.ClientCapabilities())
    params = types.DocumentSymbolParams(editor.identifier(path.with_name("parts.tb")))
    _, speed, slow, _ = await editor.client.text_document_document_symbol_async(params)
    assert (speed.kind, slow.container_name) == (types.SymbolKind.Enum, "Speed")
    assert slow.kind <= types.SymbolKind.Array


async def test_folds_selections_and_links(editor, profile, tmp_path):
    path = await opened(editor, tmp_path, profile)
    client, document = editor.client, editor.identifier(path)
    found = await client.text_document_folding_range_async(types.FoldingRangeParams(document))
    assert [(fold.start_line, fold.end_line) for fold in found] == [(2, 3), (5, 11), (8, 11), (9, 10)]

    params = types.SelectionRangeParams(document, [editor.position(path, "price)")])
    [selection] = await client.text_document_selection_range_async(params)
    assert selection.parent.range == editor.range(path, "text(price)")

    link, _ = await client.text_document_document_link_async(types.DocumentLinkParams(document))
    assert (link.range, link.target) == (editor.range(path, "parts"), path.with_name("parts.tb").as_uri())
    offered = profile.text_document.document_link
    assert bool(link.tooltip) == bool(offered and offered.tooltip_support)


def decoded(editor, data):
    """The type of each token, by its line, start and end."""
    names, line, column, found = editor.server.semantic_tokens_provider.legend.token_types, 0, 0, {}
    for down, right, length, kind, _ in zip(*[iter(data)] * 5, strict=True):
        line, column = line + down, right if down else column + right
        found[line, column, column + length] = names[kind]
    return found


def place(editor, path, needle):
    at = editor.range(path, needle)
    return at.start.line, at.start.character, at.end.character


async def test_tokens_in_full_in_a_range_and_as_a_delta(editor, profile, tmp_path):
    path = await opened(editor, tmp_path, profile)
    client, document = editor.client, editor.identifier(path)
    first = await client.text_document_semantic_tokens_full_async(types.SemanticTokensParams(document))
    tokens = decoded(editor, first.data)
    assert [tokens[place(editor, path, word)] for word in ("Speed", '"é😀"', "++")] == [
        "enum",
        "string",
        "operator",
    ]

    params = types.SemanticTokensRangeParams(document, editor.range(path, "Fee"))
    part = decoded(editor, (await client.text_document_semantic_tokens_range_async(params)).data)
    assert part == {at: kind for at, kind in tokens.items() if at[0] == 13}

    editor.replace(path, "    do\n", "    do\n        # New.\n")
    params = types.SemanticTokensDeltaParams(document, first.result_id)
    [edit] = (await client.text_document_semantic_tokens_full_delta_async(params)).edits
    patched = [*first.data[: edit.start], *edit.data, *first.data[edit.start + edit.delete_count :]]
    fresh = await client.text_document_semantic_tokens_full_async(types.SemanticTokensParams(document))
    assert patched == list(fresh.data) != list(first.data)


async def test_a_token_type_that_the_client_lacks_becomes_a_more_general_one(editor, tmp_path):
    offered = capabilities()
    offered.text_document.semantic_tokens.token_types = ["type"]
    path = await opened(editor, tmp_path, offered)
    params = types.SemanticTokensParams(editor.identifier(path))
    tokens = decoded(editor, (await editor.client.text_document_semantic_tokens_full_async(params)).data)
    assert set(tokens.values()) == {tokens[place(editor, path, "Speed")]} == {"type"}


async def test_hints_and_tokens_are_refreshed_only_when_another_file_changes_their_meaning(editor, tmp_path):
    offered = capabilities()
    offered.workspace.inlay_hint = types.InlayHintWorkspaceClientCapabilities(refresh_support=True)
    path = await opened(editor, tmp_path, offered)
    parts = path.with_name("parts.tb")
    editor.open(parts)
    editor.replace(parts, "give 1", "give 2")
    editor.replace(path, "Int=3", "Float=3")
    await editor.expect(parts)
    await editor.hover(path, "Label")
    assert editor.redraws == []
    editor.replace(parts, "gives Int", "gives Float")
    await eventually(lambda: len(editor.redraws) == 2)
