"""The history of a project's runs, and what an editor offers after a failure."""

import ast
import asyncio
import json
import shutil

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from tests.lsp.editor import eventually
from tests.runtime.test_version_1 import restore
from touba_core.runtime.advice import REMEDIES
from touba_lsp.running import remedies

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def in_terminal(bank, *arguments):
    await asyncio.to_thread(bank.in_terminal(*arguments).communicate)


def rows(history, *keys):
    return [tuple(run[key] for key in keys) for run in history["runs"]]


async def test_a_run_of_a_terminal_is_listed_followed_opened_and_saved(author, bank):
    assert await author.send("runHistory", uri=bank.root.as_uri()) == {"runs": [], "count": 0}
    await in_terminal(bank, "run", "--entry", "Pay", "--inputs-json", '{"cents": 70}', "--run-id", "one")
    await eventually(lambda: author.run_changes)
    [paused] = (await author.send("runHistory", uri=bank.root.as_uri()))["runs"]
    assert (paused["standing"], paused["canResume"]) == ("waits for approval 1", True)
    assert (paused["uri"], paused["inputs"]) == (bank.source.as_uri(), '{"cents": 70}')

    await in_terminal(bank, "resume", "one", "--approve", "1")
    [ended] = (await author.send("runHistory"))["runs"]
    assert (ended["standing"], ended["writes"]) == ("succeeded", "It made an external write through `Send`.")
    assert ended["revision"] != paused["revision"]
    quote, approval, _ = (await author.send("runSteps", runId="one"))["steps"]
    assert (quote["title"], quote["details"]) == (
        "Quote returned",
        ['arguments: {"cents": 70}', 'result: "Quote done"'],
    )
    places = await author.send("runPlaces", runId="one", ids=[approval["nodeId"]])
    assert places["places"][approval["nodeId"]]["text"].startswith("human.approve")

    trace = await author.send("runTrace", runId="one")
    assert [event["sequence_index"] for event in trace["events"]] == list(range(len(trace["events"])))
    offer = await author.send("saveTrace", runId="one")
    assert (offer["path"], (bank.root / "traces").exists()) == ("traces/one.trace.json", False)
    await author.send("saveTrace", runId="one", confirmed=True)
    assert json.loads((bank.root / offer["path"]).read_text()) == trace
    assert (await author.send("saveTrace", runId="one"))["path"] == "traces/one-2.trace.json"
    for path, words in (("touba.manifest.json", "exists already"), ("trace.tb", "ends in")):
        with pytest.raises(JsonRpcInvalidParams, match=words):
            await author.send("saveTrace", runId="one", path=path, confirmed=True)
    assert bank.calls == [("Quote", 70), ("Send", 70)]


async def test_a_journal_that_is_never_seen_open_is_announced_and_needs_no_source(author, bank):
    await author.send("runHistory")
    for name in ("finished", "killed"):
        changes = author.run_changes
        restored = restore(name, bank.root / "elsewhere" / name)
        (runs := bank.root / ".touba/state/runs").mkdir(parents=True, exist_ok=True)
        restored.rename(runs / f"{name}.sqlite")
        await eventually(lambda changes=changes: author.run_changes > changes)
    history = await author.send("runHistory")
    project = bank.root.as_uri()
    assert rows(history, "status", "hasUnknownWrite", "uri") == [
        ("interrupted", True, project),
        ("finished", False, project),
    ]
    latest = await author.send("runHistory", limit=1)
    assert (rows(latest, "runId"), latest["count"]) == ([("killed",)], 2)
    old = {"uri": project, "runId": "finished"}
    assert (await author.send("runSteps", **old))["steps"][0]["details"][0] == 'arguments: {"n": 1}'
    assert await author.send("runTrace", **old) is None
    with pytest.raises(JsonRpcInvalidParams, match="kept none"):
        await author.send("saveTrace", **old)
    with pytest.raises(JsonRpcInvalidParams, match="no journal of the run"):
        await author.send("runSteps", runId="nobody")


async def test_a_run_with_no_journal_is_saved_as_a_trace_from_the_clients_events(author, bank):
    trace = (await author.run("Double", inputs={"n": 4}, runId="pure"))["outcome"]["trace"]
    with pytest.raises(JsonRpcInvalidParams, match="no journal of the run"):
        await author.send("saveTrace", runId="pure")
    saved = await author.send("saveTrace", runId="pure", events=trace["events"], confirmed=True)
    assert json.loads((bank.root / saved["path"]).read_text()) == trace


async def test_a_folder_lists_the_projects_below_it_and_a_copy_keeps_to_its_own_runs(author, bank):
    await author.run("Price", inputs={"cents": 4}, runId="one")
    copy = shutil.copytree(bank.root, bank.root / "copy", ignore=shutil.ignore_patterns("copy"))
    history = await author.send("runHistory", uri=bank.root.as_uri())
    assert sorted(rows(history, "project", "uri")) == [
        (bank.root.as_uri(), bank.source.as_uri()),
        (copy.as_uri(), copy.as_uri()),
    ]


async def quick_fixes(editor, bank):
    """The commands that are offered on the diagnostic of the last run, by title."""
    await eventually(lambda: any("failed here" in one.message for one in diagnostics(editor, bank)))
    [failure] = (one for one in diagnostics(editor, bank) if "failed here" in one.message)
    assert "--" not in failure.message
    context = types.CodeActionContext([failure], only=[types.CodeActionKind.QuickFix])
    params = types.CodeActionParams(editor.identifier(bank.source), failure.range, context)
    actions = await editor.client.text_document_code_action_async(params)
    # lsprotocol reads a literal action that has a command as a bare command, with the object as its text.
    return {one.title: types.Command(**ast.literal_eval(one.command)) for one in actions}


def diagnostics(editor, bank):
    pushed = editor.last_push(bank.source)
    return pushed.diagnostics if pushed else []


async def test_a_missing_binding_offers_to_bind_the_tool(editor, author, bank):
    manifest = json.loads(bank.manifest.read_text())
    del manifest["bindings"]["tool:bank/Send"]
    bank.manifest.write_text(json.dumps(manifest))
    editor.open(bank.source)
    failed = await author.resume(await author.run("Pay", inputs={"cents": 7}), "approved")
    fixes = await quick_fixes(editor, bank)
    bind = fixes["Bind Send…"]
    assert (bind.command, bind.arguments[0]["tools"]) == ("touba.bind", ["tool:bank/Send"])
    event = next(one for one in failed["outcome"]["trace"]["events"] if one["kind"] == "failure_detected")
    [action] = (await author.send("explainFailure", event=event))["actions"]
    assert (action["command"], action["arguments"]) == (bind.command, list(bind.arguments))


async def test_a_failed_call_offers_a_retry(editor, author, bank):
    bank.crash.write_text("2")
    editor.open(bank.source)
    failed = await author.run("Twice")
    [retry] = (await quick_fixes(editor, bank)).values()
    assert (retry.command, retry.arguments[0]["runId"]) == ("touba.retry", failed["runId"])


async def test_a_missing_secret_offers_the_profile(editor, author, bank):
    (bank.root / ".env").write_text("")
    editor.open(bank.source)
    await author.run("Twice")
    command = (await quick_fixes(editor, bank))["Open the Secrets Profile"]
    await editor.execute(command.command, *command.arguments)
    await eventually(lambda: editor.client.shown_documents)
    assert author.last_opened == bank.root / "touba.secrets.dev.json"


async def test_a_missing_model_offers_the_settings_file_and_creates_one_that_works(editor, author, bank):
    event = {"kind": "failure_detected", "payload": {"runtime_error_code": "AgentDecisionRequired"}}
    [action] = (await author.send("explainFailure", event=event))["actions"]
    settings = bank.root / "touba.settings.json"
    await editor.execute(action["command"], *action["arguments"])
    await eventually(lambda: editor.client.shown_documents)
    assert author.last_opened == settings
    assert (await author.run("Price", inputs={"cents": 4}))["failure"] is None
    settings.write_text("half written")
    await editor.execute(action["command"], *action["arguments"])
    assert settings.read_text() == "half written"
    with pytest.raises(JsonRpcInvalidParams, match="There is no file"):
        await author.send("openHostFile", uri=(bank.root / "other.json").as_uri())


async def test_each_code_that_has_an_action_is_a_code_of_the_runtime():
    tables = (
        remedies._UNBOUND,
        remedies._IN_THE_PROFILE,
        remedies._IN_THE_SETTINGS,
        remedies._IN_THE_MANIFEST,
    )
    assert {code for table in tables for code in table} <= REMEDIES.keys()
