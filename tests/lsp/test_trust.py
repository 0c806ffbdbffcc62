import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.editor import uri_of


async def offered(editor, source):
    lenses = await editor.client.text_document_code_lens_async(
        types.CodeLensParams(editor.identifier(source))
    )
    actions = await editor.client.text_document_code_action_async(
        types.CodeActionParams(
            editor.identifier(source), editor.range(source, "Pay"), types.CodeActionContext([], ["source"])
        )
    )
    titles = [lens.command.title for lens in lenses], [action.title for action in actions]
    return [{title.split()[0] for title in some} & {"Run", "Rehearse", "Preview"} for some in titles]


@pytest.mark.parametrize(
    ("options", "verbs"),
    [
        ({"touba": {"trusted": False}}, {"Preview"}),
        ({"trusted": False}, {"Preview"}),
        ({"touba": {"trusted": True}}, {"Preview", "Run", "Rehearse"}),
    ],
)
async def test_a_run_is_offered_only_where_it_is_trusted(editor, bank, options, verbs):
    await editor.start(bank.root, options=options)
    editor.open(bank.source)
    assert await offered(editor, bank.source) == [verbs, verbs]


async def test_no_command_or_later_setting_runs_anything_without_trust(editor, author, bank):
    await editor.start(bank.root, options={"touba": {"trusted": False}})
    changed = types.DidChangeConfigurationParams({"touba": {"trusted": True}})
    editor.client.workspace_did_change_configuration(changed)
    for command in ("run", "resume", "cancel", "submit"):
        with pytest.raises(JsonRpcException, match="not trusted"):
            await author.send(command, entry="Pay", inputs={"cents": 1}, runId="one")
    assert (bank.calls, (bank.root / ".touba").exists()) == ([], False)
    assert (await editor.execute("touba.previewAir", {"uri": uri_of(bank.source)}))["text"]
