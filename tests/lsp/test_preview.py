import json
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.uris import to_fs_path

from tests.cli.command import touba
from tests.lsp.editor import capabilities, eventually
from tests.support import EXAMPLES

APP = EXAMPLES / "support_desk/src/support/app.tb"
REFUNDS = EXAMPLES / "refunds/refunds.tb"


async def test_the_whole_preview_is_what_the_compiler_writes(editor):
    await editor.start()
    expected = {"ref": "module:support.app", "text": touba("compile", APP, "--stdout").stdout, "stale": False}
    assert await editor.preview(APP) == expected
    editor.open(APP)
    assert await editor.preview(APP) == expected


async def test_a_position_selects_a_definition_and_its_graph(editor):
    await editor.start()
    editor.open(REFUNDS)
    whole = json.loads((await editor.preview(REFUNDS))["text"])
    skill = await editor.preview(REFUNDS, "human.approve")
    assert skill["ref"] == "skill:refunds/PayRefund"
    assert json.loads(skill["text"]) == {
        "definition": whole["definitions"]["skills"][0],
        "graph": whole["execution_graphs"][1],
    }
    tool = await editor.preview(REFUNDS, "tool FindOrder")
    assert json.loads(tool["text"]) == {"definition": whole["definitions"]["tools"][0]}


async def test_while_there_are_errors_the_last_good_air_is_marked_stale(editor):
    await editor.start()
    editor.open(REFUNDS)
    editor.replace(REFUNDS, "= 5000", "= 7000")
    editor.replace(REFUNDS, "= 7000", "= 9000 +")
    stale = await editor.preview(REFUNDS, "AutomaticLimitCents")
    assert (stale["stale"], json.loads(stale["text"])["definition"]["literal_int"]) == (True, "7000")
    editor.replace(REFUNDS, "memory Orders\n", "memory Orders\nmemory Fresh\n")
    assert await editor.preview(REFUNDS, "Fresh") == {
        "ref": "memory:refunds/Fresh",
        "text": None,
        "stale": True,
    }
    editor.replace(REFUNDS, "9000 +", "9000")
    assert not (await editor.preview(REFUNDS, "Fresh"))["stale"]


async def test_a_program_that_never_compiled_has_no_text_and_says_why(editor):
    await editor.start()
    editor.open("untitled:1", "module app\ntype\n")
    assert await editor.preview("untitled:1", show=True) == {"ref": "module:app", "text": None, "stale": True}
    assert "errors are fixed" in editor.client.messages[0].message
    assert editor.client.shown_documents == []


async def test_a_lens_on_each_declaration_opens_its_air(editor):
    await editor.start()
    editor.open("untitled:1", "module app\n\nmemory Notes\n\nenum Size\n    small\n")
    lenses = await editor.client.text_document_code_lens_async(
        types.CodeLensParams(editor.identifier("untitled:1"))
    )
    results = [await editor.execute(lens.command.command, *lens.command.arguments) for lens in lenses]
    assert [lens.range.start.line for lens in lenses] == [0, 2, 4]
    assert [result["ref"] for result in results] == ["module:app", "memory:app/Notes", "type:app/Size"]
    await eventually(lambda: len(editor.client.shown_documents) == 3)
    shown = [Path(to_fs_path(params.uri)) for params in editor.client.shown_documents]
    assert [path.name for path in shown] == ["app.air.json", "Notes.air.json", "Size.air.json"]
    assert [path.read_text() for path in shown] == [result["text"] for result in results]


async def test_a_code_action_offers_the_declaration_at_the_cursor(editor):
    # lsprotocol misreads a literal action that has a command, so `test_wire` covers that form.
    offered = capabilities()
    offered.text_document.code_action.code_action_literal_support = None
    await editor.start(offered=offered)
    editor.open(REFUNDS)

    async def actions(only):
        context = types.CodeActionContext([], only)
        params = types.CodeActionParams(
            editor.identifier(REFUNDS), editor.range(REFUNDS, "give remaining"), context
        )
        return await editor.client.text_document_code_action_async(params)

    (action,) = await actions(["source.previewAir"])
    assert action.title == "Preview AIR of RefundableCents"
    assert (await editor.execute(action.command, *action.arguments))[
        "ref"
    ] == "function:refunds/RefundableCents"
    assert not await actions([types.CodeActionKind.QuickFix])


async def test_a_client_that_cannot_show_documents_is_told_the_path(editor):
    offered = capabilities()
    offered.window.show_document = None
    await editor.start(offered=offered)
    result = await editor.preview(REFUNDS, show=True)
    path = editor.client.messages[0].message.removeprefix("The AIR is in ")
    assert Path(path).read_text() == result["text"]


async def test_bad_arguments_are_refused_with_the_reason(editor, tmp_path):
    await editor.start()
    uri = REFUNDS.as_uri()
    wrong = [
        [],
        [uri],
        [{}],
        [{"uri": uri, "show": "yes"}],
        [{"uri": uri, "position": {"line": -1, "character": 0}}],
    ]
    for arguments in wrong:
        with pytest.raises(JsonRpcInvalidParams, match="takes one object"):
            await editor.execute("touba.previewAir", *arguments)
    with pytest.raises(JsonRpcInvalidParams, match="is not open"):
        await editor.preview(tmp_path / "absent.tb")
