import shutil

import pytest
from pygls.exceptions import JsonRpcInvalidParams

from tests.lsp.editor import capabilities, uri_of
from tests.support import EXAMPLES

APP = EXAMPLES / "support_desk/src/support/app.tb"
CUSTOMERS = APP.with_name("customers.tb")
REFUNDS = EXAMPLES / "refunds/refunds.tb"


async def ask(editor, command, place, needle=None, *, within=None, **others):
    if needle:
        at = editor.position(within or place, needle)
        others |= {"position": {"line": at.line, "character": at.character}}
        others |= {"positionUri": uri_of(within)} if within else {}
    return await editor.execute(command, {"uri": uri_of(place), **others})


def nodes_of(answer):
    return {node["label"]: node for node in answer["drawing"]["nodes"]}


async def test_the_graph_is_that_of_the_declaration_at_the_cursor_unless_a_ref_is_given(editor):
    await editor.start()
    editor.open(REFUNDS)
    answer = await ask(editor, "touba.graph", REFUNDS, "refund_manager")
    approval = nodes_of(answer)["human.approve"]
    assert (answer["ref"], answer["errors"]) == ("skill:refunds/PayRefund", None)
    assert answer["drawing"]["atCursor"] == approval["id"] == "node:graph:skill:refunds/PayRefund:4"
    assert approval["location"]["range"]["start"]["line"] == editor.position(REFUNDS, "human.approve").line
    other = await ask(editor, "touba.graph", REFUNDS, "refund_manager", ref="tool:refunds/FindOrder")
    assert (other["drawing"]["form"], other["drawing"]["atCursor"]) == ("neighbourhood", None)
    nothing = await ask(editor, "touba.graph", REFUNDS, "enum Reason")
    assert (nothing["ref"], nothing["drawing"]) == (None, None)


async def test_the_map_covers_imports_and_the_cursor_may_be_in_one(editor):
    await editor.start()
    editor.open(CUSTOMERS)
    answer = await ask(editor, "touba.map", APP, "privacy_officer", within=CUSTOMERS)
    erase = nodes_of(answer)["EraseCustomer"]
    assert answer["drawing"]["atCursor"] == erase["id"] == "tool:support.customers/EraseCustomer"
    assert (erase["needsApproval"], erase["location"]["uri"]) == (True, uri_of(CUSTOMERS))
    assert set(answer["sources"]) == set(map(uri_of, APP.parent.glob("*.tb")))


@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 6), ("utf-16", 3), ("utf-32", 2)])
async def test_columns_are_in_the_clients_units(editor, encoding, width):
    await editor.start(offered=capabilities(encoding=encoding))
    editor.open("untitled:1", 'module app\nfunction F\n    gives Text\n    do\n        give "é🙂"\n')
    answer = await ask(editor, "touba.graph", "untitled:1", ref="function:app/F")
    end = nodes_of(answer)['give "é🙂"']["location"]["range"]["end"]
    assert end == {"line": 4, "character": 15 + width}


async def test_with_errors_the_last_good_graph_has_todays_places(editor):
    await editor.start()
    editor.open(REFUNDS)
    await editor.expect(REFUNDS)
    editor.replace(REFUNDS, "memory Orders\n", "memory Orders\n\n\nmemory Fresh\ntype\n")
    answer = await ask(editor, "touba.graph", REFUNDS, "refund_manager")
    start = nodes_of(answer)["human.approve"]["location"]["range"]["start"]
    assert start["line"] == editor.position(REFUNDS, "human.approve").line
    assert answer["errors"]["first"]["range"]["start"]["line"] == editor.position(REFUNDS, "type\n").line
    fresh = await ask(editor, "touba.graph", REFUNDS, "Fresh")
    assert (fresh["ref"], fresh["drawing"]) == ("memory:refunds/Fresh", None)


async def test_a_program_that_never_compiled_has_no_drawing(editor):
    await editor.start()
    editor.open("untitled:1", "module app\ntype\n")
    answer = await ask(editor, "touba.map", "untitled:1")
    assert (answer["drawing"], answer["errors"]["count"]) == (None, 1)


async def test_fingerprints_tell_a_copy_of_a_project_from_the_project(editor, tmp_path):
    await editor.start()
    ref = "skill:refunds/PayRefund"
    drawn = (await ask(editor, "touba.graph", REFUNDS, ref=ref))["drawing"]["fingerprints"][ref]
    assert (await ask(editor, "touba.fingerprints", REFUNDS))[ref] == drawn
    shutil.copy(REFUNDS, tmp_path)
    copied = (await ask(editor, "touba.fingerprints", tmp_path / REFUNDS.name))[ref]
    assert (copied["code"] == drawn["code"], copied["file"] == drawn["file"]) == (True, False)


async def test_bad_arguments_are_refused(editor):
    await editor.start()
    uri = uri_of(REFUNDS)
    for argument in (
        7,
        {},
        {"uri": uri_of(EXAMPLES / "missing.tb")},
        {"uri": uri_of(EXAMPLES / "complaints/approved.json")},
        {"uri": uri, "ref": "PayRefund"},
        {"uri": uri, "position": {"line": -1, "character": 0}},
        {"uri": uri, "position": {"line": True, "character": 0}},
        {"uri": uri, "position": {"line": 1, "character": 0}, "positionUri": 3},
    ):
        with pytest.raises(JsonRpcInvalidParams):
            await editor.execute("touba.graph", argument)
