"""The language server: editing, Run, Rehearse, the map, authority and verification."""

# ruff: noqa: F401, F811 (pytest finds the imported fixtures and tests by their names)
from tests.lsp.bank import ending
from tests.lsp.conftest import author, bank, client, editor
from tests.lsp.test_authority import test_hover_gives_a_verdict_on_the_tools_whose_routes_it_leaves_out
from tests.lsp.test_graphs import test_the_map_covers_imports_and_the_cursor_may_be_in_one
from tests.lsp.test_verification import root, test_a_witness_is_debugged_and_saved


async def test_a_run_pauses_and_resumes_and_a_rehearsal_calls_nothing(editor, author, bank):
    await editor.start(bank.root)
    rehearsal = await author.run("Pay", inputs={"cents": 7}, rehearse=True)
    assert ([wait["kind"] for wait in rehearsal["waits"]], bank.calls) == (["tool"], [])

    paused = await author.run("Pay", inputs={"cents": 250})
    assert bank.calls == [("Quote", 250)]
    assert ending(await author.resume(paused, {"decision": "approved"})) == ("success", "completed")
    assert bank.calls == [("Quote", 250), ("Send", 250)]
