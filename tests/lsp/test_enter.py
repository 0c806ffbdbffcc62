"""Completion keeps its list away from a finished line, in a client that knows only LSP."""

import pytest
from lsprotocol import types
from lsprotocol.types import CompletionTriggerKind as Trigger

from tests.ide.completion.offers import body
from tests.lsp.editor import capabilities
from tests.support import write_files


@pytest.fixture
def path(tmp_path):
    return write_files(tmp_path, body("give ..."))


async def asked(editor, path, after, trigger=Trigger.Invoked, character=None):
    position = editor.position(path, after, after=True)
    params = types.CompletionParams(
        editor.identifier(path), position, types.CompletionContext(trigger, character)
    )
    return await editor.client.text_document_completion_async(params)


def labels(found):
    return [item.label for item in found.items] if found else []


async def test_a_closing_quote_opens_no_list(editor, path, tmp_path):
    await editor.start(tmp_path)
    editor.open(path)
    editor.replace(path, "...", '"Hello."')
    assert labels(await asked(editor, path, '"Hello."', Trigger.TriggerCharacter, '"')) == []


async def test_a_list_closes_when_its_line_is_finished_and_comes_back_on_request(editor, path, tmp_path):
    await editor.start(tmp_path)
    editor.open(path)
    editor.replace(path, "...", "fe")
    found = await asked(editor, path, "give fe")
    assert ("fee" in labels(found), found.is_incomplete) == (True, True)
    editor.replace(path, "give fe", "give fee")
    assert labels(await asked(editor, path, "give fee", Trigger.TriggerForIncompleteCompletions)) == []
    assert "fee" in labels(await asked(editor, path, "give fee"))

    # A quick typist has finished the word before the editor first asks.
    editor.replace(path, "give fee", "give order")
    assert labels(await asked(editor, path, "give order")) == []
    assert "order" in labels(await asked(editor, path, "give order"))


async def test_an_editor_that_selects_no_item_gets_its_list_at_once(editor, path):
    params = types.InitializeParams(capabilities(), client_info=types.ClientInfo("Neovim"))
    editor.server = (await editor.client.initialize_session(params)).capabilities
    editor.open(path)
    editor.replace(path, "...", "fee")
    assert "fee" in labels(await asked(editor, path, "give fee"))
