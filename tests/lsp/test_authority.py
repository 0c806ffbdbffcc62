import asyncio
import os
import signal
import time
from pathlib import Path

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams
from pygls.uris import to_fs_path

from tests.authority.analysed import TAKES, approve, call, composer, source
from tests.authority.repository import APP, APPROVAL, Repository
from tests.lsp.editor import PATIENCE_SECONDS, eventually, uri_of
from tests.lsp.running.test_stopping import workers_of
from tests.processes import is_alive

SUMMARIES = {
    "tool Book": ["Reached from 1 declaration with no approval"],
    "skill Settle": ["Reaches 1 tool behind an approval · at most 1 call"],
    "strategy Run": ["Reaches 2 tools, 1 with no approval · at most 2 calls"],
}
LOST = "Since HEAD: Pay now needs no boss and no other signer"


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "le (dépôt)")


async def lenses(editor, path):
    found = await editor.client.text_document_code_lens_async(types.CodeLensParams(editor.identifier(path)))
    lines, by_line = editor.texts[uri_of(path)].split("\n"), {}
    for lens in found:
        if lens.command.command == "touba.authority":
            by_line.setdefault(lines[lens.range.start.line], []).append(lens.command)
    return by_line


async def titles_once(editor, path, condition, *, may_be_pending=False):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while True:
        titles = {line: [one.title for one in some] for line, some in (await lenses(editor, path)).items()}
        if (may_be_pending or "Updating" not in str(titles)) and condition(titles):
            return titles
        assert time.monotonic() < deadline, titles
        await asyncio.sleep(0.02)


async def opened(editor, repository, **keys):
    await editor.start(repository.root, **keys)
    editor.open(repository.app)
    assert await titles_once(editor, repository.app, bool) == SUMMARIES


async def test_lenses_follow_edits_commits_and_the_setting(editor, repository):
    app = repository.app
    await opened(editor, repository)
    refreshes = editor.lens_refreshes
    editor.replace(app, APPROVAL, "")
    titles = await titles_once(editor, app, lambda titles: "module app" in titles)
    assert (titles["module app"], titles["skill Settle"][1]) == (["Since HEAD: 1 gain of authority"], LOST)
    await eventually(lambda: editor.lens_refreshes > refreshes)

    command = (await lenses(editor, app))["skill Settle"][1]
    answer = await editor.execute(command.command, *command.arguments)
    assert (answer["widened"], [one["ref"] for one in answer["changes"]]) == (True, ["tool:bank/Pay"])
    assert (
        Path(to_fs_path(editor.client.shown_documents[0].uri)).read_text(encoding="utf-8")
        == answer["markdown"]
    )

    repository.edit(APPROVAL, "")
    repository.commit()
    await titles_once(editor, app, lambda titles: "module app" not in titles)
    for against, is_shown in (("HEAD~1", True), ("", False)):
        settings = {"touba": {"authority": {"against": against}}}
        editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
        await titles_once(editor, app, lambda titles, is_shown=is_shown: ("module app" in titles) is is_shown)


@pytest.mark.skipif(not Path("/proc/self/stat").exists(), reason="It looks for processes in /proc.")
async def test_typing_never_waits_for_the_reviewer_which_comes_back_if_it_dies(editor, repository):
    app = repository.app
    await opened(editor, repository)
    assert "pydantic" not in Path(f"/proc/{editor.client._server.pid}/maps").read_text()
    [worker] = workers_of(editor, "Reviewer")
    os.kill(worker, signal.SIGSTOP)
    try:
        editor.replace(app, APPROVAL, "")
        text = (await editor.hover(app, "Pay")).contents.value
        assert "being recomputed, and may have changed.\n- Reached behind an approval" in text
        titles = await titles_once(editor, app, SUMMARIES.__ne__, may_be_pending=True)
        assert titles == {line: [f"Updating: {title}"] for line, [title] in SUMMARIES.items()}
    finally:
        os.kill(worker, signal.SIGKILL)
    await eventually(lambda: not is_alive(worker))
    await titles_once(editor, app, lambda titles: "module app" in titles)


async def test_an_untitled_buffer_is_reviewed_with_its_imports(editor, repository):
    await editor.start(repository.app.parent)
    editor.open("untitled:1", APP)
    assert await titles_once(editor, "untitled:1", bool) == SUMMARIES


async def test_git_is_not_run_without_trust(editor, repository):
    await opened(editor, repository, options={"touba": {"trusted": False}})
    editor.replace(repository.app, APPROVAL, "")
    titles = await titles_once(editor, repository.app, lambda titles: titles != SUMMARIES)
    assert titles["skill Settle"] == ["Reaches 1 tool with no approval · at most 1 call"]
    with pytest.raises(JsonRpcInvalidParams, match="not trusted"):
        await editor.execute("touba.authority", {"uri": uri_of(repository.app), "against": "HEAD"})


async def test_hover_has_routes_both_ways_that_follow_a_broken_edit(editor, repository):
    app = repository.app
    await opened(editor, repository)
    editor.replace(app, "memory Ledger\n", "memory Ledger\n\n\ntype Broken\n    one is Nothing\n")
    line = editor.position(app, "Book\n        Settle").line + 1
    declared = editor.position(app, "tool Book").line + 1
    route = f"[`Run`]({uri_of(app)}#L{line}) → [`Book`]({uri_of(app)}#L{declared})"
    assert f"Reaches `Book` with no approval: {route}" in (await editor.hover(app, "Run")).contents.value
    for name in ("Book", "BOOKS_KEY", "Ledger"):
        text = (await editor.hover(app, name)).contents.value
        assert (f"Reached with no approval: {route}" in text, "last compiled" in text) == (True, True)
    assert "Reached behind an approval" in (await editor.hover(app, "Pay")).contents.value


async def test_while_there_are_errors_each_view_says_that_it_is_stale(editor, repository):
    app, bank = repository.app, repository.app.with_name("bank.tb")
    await opened(editor, repository)
    stale = {line: [f"Stale: {title}"] for line, [title] in SUMMARIES.items()}
    stale["module app"] = ["Authority is stale: the program has errors"]
    editor.replace(app, APPROVAL, "        oops +\n")
    assert await titles_once(editor, app, bool) == stale
    text = (await editor.hover(app, "Pay")).contents.value
    assert text.index("Stale: the program has errors") < text.index("Reached behind an approval")
    answer = await editor.execute("touba.authority", {"uri": uri_of(app), "changes": True})
    assert (answer["title"], answer["widened"]) == ("Stale: Authority is unchanged since `HEAD`", None)
    editor.replace(app, "        oops +\n", APPROVAL)
    await titles_once(editor, app, SUMMARIES.__eq__)

    # The client asks for a file's lenses by itself only when that file is edited.
    refreshes = editor.lens_refreshes
    bank.write_text(bank.read_text() + "type\n")
    await eventually(lambda: editor.lens_refreshes > refreshes)
    await titles_once(editor, app, stale.__eq__)


async def test_a_program_that_never_compiled_says_that_its_authority_is_unknown(editor, repository):
    repository.edit("give paid", "give oops")
    await editor.start(repository.root)
    editor.open(repository.app)
    unknown = "Authority is unknown until the program's errors are fixed"
    assert await titles_once(editor, repository.app, bool) == {"module app": [unknown]}
    assert unknown in (await editor.hover(repository.app, "Pay")).contents.value


async def test_hover_gives_a_verdict_on_the_tools_whose_routes_it_leaves_out(editor):
    names = [f"Tool{number}" for number in range(8)]
    calls = [call(name, name.lower()) for name in names]
    run = composer("strategy Run", *calls[:7], approve("yes"), calls[7], uses=" ".join(names))
    await editor.start()
    editor.open("untitled:1", source(run, *(f"tool {name}\n{TAKES}" for name in names)))
    await titles_once(editor, "untitled:1", bool)
    text = (await editor.hover("untitled:1", "Run")).contents.value
    assert "Also reaches `Tool6` with no approval\n- Also reaches `Tool7` behind an approval" in text


async def test_a_tool_knows_the_routes_of_the_files_that_import_it(editor, repository):
    bank = repository.app.with_name("bank.tb")
    await editor.start(repository.root)
    editor.open(bank)
    assert await titles_once(editor, bank, bool) == {
        "tool Pay": ["Reached from 2 declarations behind an approval"]
    }
    assert f"[`Settle`]({uri_of(repository.app)}#L23)" in (await editor.hover(bank, "Pay")).contents.value
    repository.edit(APPROVAL, "")
    await titles_once(editor, bank, lambda titles: "with no approval" in titles["tool Pay"][0])
    repository.edit("give paid", "give")
    answer = await editor.execute("touba.authority", {"uri": uri_of(bank), "ref": "tool:bank/Pay"})
    assert (answer["sections"], "leaves out 1 importing file" in answer["notes"][1]) == ([], True)


async def test_files_that_import_only_types_do_not_crowd_out_a_caller(editor, repository):
    bank = repository.app.with_name("bank.tb")
    bank.write_text(bank.read_text() + "\ntype Money\n    cents is Int\n")
    for number in range(25):
        bank.with_name(f"a{number}.tb").write_text(f"module a{number}\nimport type Money from bank\n")
    await editor.start(repository.root)
    editor.open(bank)
    assert await titles_once(editor, bank, bool) == {
        "tool Pay": ["Reached from 2 declarations behind an approval"]
    }
    assert "leaves out" not in (await editor.hover(bank, "Pay")).contents.value


async def test_a_budget_that_is_too_small_is_marked_until_it_is_raised(editor, repository):
    app = repository.app
    await editor.start(repository.root)
    editor.open(app)
    editor.replace(app, "memory Ledger\n", "limits run\n    max_steps as 4\n\nmemory Ledger\n")
    [warning] = await editor.expect(app, "BudgetTooSmall")
    assert (warning.range, "takes 6 steps" in warning.message) == (editor.range(app, "Run"), True)
    editor.replace(app, "max_steps as 4", "max_steps as 6")
    await editor.expect(app)


async def test_the_manifest_counts_as_it_is_typed_and_a_broken_one_is_said_to_be_left_out(editor, repository):
    app = repository.app
    repository.bind(approval_policy={})
    repository.commit()
    await editor.start(repository.root)
    editor.open(app)
    editor.open(repository.manifest)
    assert "behind an approval" in (await titles_once(editor, app, bool))["tool Book"][0]
    editor.replace(repository.manifest, ', "approval_policy": {}', "")
    titles = await titles_once(editor, app, lambda titles: "module app" in titles)
    assert "no longer needs an approval of each call" in titles["tool Book"][1]
    editor.replace(repository.manifest, '"grants"', '"grants')
    on_module = [
        "The manifest has errors, and is not counted",
        "Since HEAD: 1 gain of authority · the manifest is not compared",
    ]
    await titles_once(editor, app, {"module app": on_module, **SUMMARIES}.__eq__)
    answer = await editor.execute("touba.authority", {"uri": uri_of(app), "changes": True})
    assert (answer["widened"], answer["title"].endswith("(the manifest is not compared)")) == (True, True)
    [notice] = (await editor.execute("touba.map", {"uri": uri_of(app)}))["drawing"]["notices"]
    assert notice["text"].startswith("The manifest touba.manifest.json is left out")


async def test_the_command_and_the_map_tell_the_same_routes(editor, repository):
    app = repository.app
    await editor.start(repository.root)
    editor.open(app)
    at = editor.position(app, "BOOKS_KEY")
    answer = await editor.execute(
        "touba.authority", {"uri": uri_of(app), "position": {"line": at.line, "character": at.character}}
    )
    [way] = answer["sections"][0]["rows"]
    assert (answer["title"], way["text"], way["tone"]) == (
        "Routes to `BOOKS_KEY`",
        "strategy `Run`, with no approval",
        "open",
    )
    assert [(row["text"], row["location"]["range"]["start"]["line"]) for row in way["rows"]] == [
        ("`if n > 0`", editor.position(app, "if n > 0").line),
        ("`Book`", editor.position(app, "if n > 0").line + 1),
    ]
    whole = await editor.execute("touba.authority", {"uri": uri_of(app)})
    assert [entry["ref"] for entry in whole["entries"]] == [
        "strategy:app/Run",
        "skill:app/Settle",
        "tool:app/Book",
        "tool:bank/Pay",
    ]
    edges = (await editor.execute("touba.map", {"uri": uri_of(app)}))["drawing"]["edges"]
    assert {edge["to"].rpartition("/")[2]: edge["route"] for edge in edges} == {
        "Book": "open",
        "Settle": "guarded",
        "Pay": "guarded",
        "Ledger": None,
    }
    unknown = await editor.execute("touba.authority", {"uri": uri_of(app), "against": "nowhere"})
    assert (unknown["widened"], "names no commit" in unknown["notes"][0]) == (None, True)


async def test_the_command_refuses_what_it_cannot_answer(editor):
    await editor.start()
    editor.open("untitled:1", "module app\nskill\n")
    for argument, complaint in (
        ({}, "has errors"),
        ({"ref": "Run"}, "looks like"),
        ({"against": 3}, "takes one object"),
    ):
        with pytest.raises(JsonRpcInvalidParams, match=complaint):
            await editor.execute("touba.authority", {"uri": "untitled:1", **argument})
