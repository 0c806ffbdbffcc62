import pytest
from lsprotocol import types
from pytest_lsp import client_capabilities

from tests.lsp.editor import capabilities, eventually

URI = "untitled:Untitled-1"
PROGRAM = """module app

function Greet
    takes name as Text
    gives Text
    do
        give "é😀" ++ name
"""


def edit(start, end, text):
    return types.TextDocumentContentChangePartial(
        types.Range(types.Position(*start), types.Position(*end)), text
    )


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32"])
async def test_columns_are_in_the_units_that_the_client_chose(editor, encoding):
    await editor.start(offered=capabilities(encoding=encoding))
    assert editor.server.position_encoding == encoding
    editor.open(URI, PROGRAM)
    editor.replace(URI, "++ name", "++ nmae")
    (error,) = await editor.expect(URI, "InvalidGiveValue")
    assert error.range == editor.range(URI, "nmae")
    assert error.range.start.character == {"utf-8": 25, "utf-16": 22, "utf-32": 21}[encoding]
    editor.replace(URI, "nmae", "name # here")
    assert (await editor.hover(URI, "name # here")).range.start == error.range.start


@pytest.mark.parametrize("profile", ["visual-studio-code", "neovim", "neovim@v0.10.0", "emacs"])
async def test_each_editor_gets_a_diagnostic_and_a_hover(editor, profile):
    await editor.start(offered=client_capabilities(profile))
    editor.open(URI, PROGRAM.replace("++ name", "++ nmae"))
    (error,) = await editor.expect(URI, "InvalidGiveValue")
    assert error.message == "There is no parameter or local `nmae` here.\nDid you mean `name`?"
    assert (error.source, error.severity) == ("touba", types.DiagnosticSeverity.Error)
    assert "function:app/Greet" in (await editor.hover(URI, "Greet")).contents.value


async def test_a_push_follows_every_open_and_change_and_closing_clears(editor):
    await editor.start()
    editor.open(URI, PROGRAM)
    editor.replace(URI, "é", "a")
    editor.replace(URI, "😀", "b")
    editor.close(URI)
    await eventually(lambda: len(editor.pushes) == 4)
    assert [(push.version, list(push.diagnostics)) for push in editor.pushes] == [
        (1, []),
        (2, []),
        (3, []),
        (None, []),
    ]


@pytest.mark.parametrize("separator", ["\u2028", "\u2029", "\x85", "\f", "\v", "\x1c"])
async def test_only_cr_and_lf_end_a_line(editor, separator):
    await editor.start()
    editor.open(URI, f"# a{separator}b\n{PROGRAM}")
    editor.replace(URI, "++ name", "++ nmae")
    (error,) = await editor.expect(URI, "InvalidGiveValue")
    assert error.range == editor.range(URI, "nmae")


async def test_a_column_past_the_end_is_the_end_of_the_line_even_before_crlf(editor):
    await editor.start()
    editor.open(URI, "module app\r\nmemory Notes\r\n")
    editor.change(URI, edit((0, 7), (0, 99), "shop"), edit((99, 0), (99, 5), "memory Cards"))
    await editor.expect(URI)
    assert '"memory:shop/Cards"' in (await editor.preview(URI))["text"]


async def test_changes_apply_in_order_and_a_whole_text_replaces_all(editor):
    await editor.start()
    editor.open(URI, "nonsense")
    whole = types.TextDocumentContentChangeWholeDocument("module app\n")
    editor.change(URI, whole, edit((1, 0), (1, 0), "memory A\n"), edit((1, 8), (1, 8), "B"))
    await editor.expect(URI)
    assert '"memory:app/AB"' in (await editor.preview(URI))["text"]


async def test_a_byte_order_mark_that_is_sent_takes_a_column(editor):
    await editor.start()
    editor.open(URI, "\ufeffmodule app\n")
    editor.replace(URI, "app", "shop")
    assert (await editor.hover(URI, "shop")).range == editor.range(URI, "shop")
    assert (await editor.preview(URI))["ref"] == "module:shop"


async def test_dead_and_unused_code_is_tagged_as_unnecessary(editor):
    await editor.start()
    editor.open(
        URI, "module app\nstrategy Run\n    do\n        bind n as Int = 1\n        stop\n        give\n"
    )
    dead, unused = await editor.expect(URI, "UnreachableStatement", "UnusedLocal")
    assert [dead.severity, unused.severity] == [types.DiagnosticSeverity.Error, types.DiagnosticSeverity.Hint]
    assert list(dead.tags) == list(unused.tags) == [types.DiagnosticTag.Unnecessary]
    assert dead.related_information[0].location == types.Location(URI, editor.range(URI, "stop"))


async def test_replies_use_the_spelling_of_the_uri_that_was_opened(editor, tmp_path):
    await editor.start()
    opened, other = f"file:{tmp_path}/my%20app%C3%A9.tb", (tmp_path / "my appé.tb").as_uri()
    editor.open(opened, PROGRAM)
    editor.texts[other], editor.versions[other] = PROGRAM, 1
    editor.replace(other, "++ name", "++ nmae")
    editor.versions[opened] = 2
    await editor.expect(opened, "InvalidGiveValue")
