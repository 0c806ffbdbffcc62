"""The names whose values are shown in the text at a stop."""

from lsprotocol import types

SOURCE = """module app

function Label
    takes names as List of Text, count as Int
    gives Text
    do
        for name in names
            bind ended as Text = name
        bind mark as Text = "!"
        bind label as Text = "é😀" ++ mark ++ join([one for one in names], "")
        give label ++ text(count)
"""


async def test_they_are_the_visible_locals_where_declared_and_where_the_statement_reads_them(
    editor, tmp_path
):
    await editor.start(tmp_path)
    editor.open(path := tmp_path / "app.tb", SOURCE)
    everything = types.Range(types.Position(0, 0), types.Position(20, 0))

    async def shown(stopped):
        context = types.InlineValueContext(1, editor.range(path, stopped))
        asked = types.InlineValueParams(editor.identifier(path), everything, context)
        found = await editor.client.text_document_inline_value_async(asked)
        return [(one.variable_name, one.range.start.line, one.range.start.character) for one in found]

    declared = [("names", 3, 10), ("count", 3, 33), ("mark", 8, 13)]
    assert await shown("bind label") == [*declared, ("mark", 9, 38), ("names", 9, 67)]
    assert await shown("module") == []
