"""The run commands, as a client with views of its own sends them."""

import asyncio
import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from tests.lsp.bank import SECRET, SOURCE, ending
from tests.lsp.editor import capabilities, eventually


async def test_a_real_run_streams_pauses_and_resumes_once(editor, author, bank):
    await editor.start(bank.root)
    editor.open(bank.source)
    editor.replace(bank.source, "give receipt", 'give receipt ++ " unsaved"')
    paused = await author.run("Pay", inputs={"cents": 70}, runId="mine")
    assert ending(paused) == ("stopped", "human_approval_pending")
    assert (paused["manifest"], paused["secrets"]) == (
        str(bank.manifest),
        str(bank.root / "touba.secrets.dev.json"),
    )
    assert author.events == [("mine", event["kind"]) for event in paused["outcome"]["trace"]["events"]]
    assert author.shown_texts == ["Quote done"]
    [wait] = paused["waits"]
    assert wait.keys() >= {"id", "kind", "ref", "prompt", "context", "schema", "location", "sample"}
    start = {"line": bank.line_of("human.approve"), "character": 8}
    assert (wait["location"]["uri"], wait["location"]["range"]["start"]) == (bank.source.as_uri(), start)

    # The wait follows its statement, and the run keeps the AIR with which it began.
    editor.replace(bank.source, "enum Speed", "# Moved.\nenum Speed")
    [listed] = await author.send("runs")
    assert (listed["runId"], listed["entry"], listed["state"]) == ("mine", "strategy:bank/Pay", "waiting")
    assert listed["waits"][0]["location"]["range"]["start"]["line"] == start["line"] + 1
    editor.replace(bank.source, "message as price", "message as prize")
    assert (await author.send("runs"))[0]["waits"][0]["isLocationStale"]

    replies = await asyncio.gather(author.resume(paused, "approved"), author.resume(paused, "approved"))
    assert sorted(str(reply["outcome"]["result"]) for reply in replies) == ["None", "Send done unsaved"]
    assert bank.calls == [("Quote", 70), ("Send", 70)]
    assert await author.send("runs") == []


async def test_a_rehearsal_has_no_outcome_while_it_waits_for_a_tool_or_a_decision(editor, author, bank):
    await editor.start()
    deciding = await author.run("Delegate", inputs={"cents": 3}, rehearse=True, runId="x")
    assert (deciding["runId"], deciding["outcome"], deciding["waits"][0]["kind"]) == (
        "rehearsal-x",
        None,
        "decision",
    )
    calling = await author.resume(deciding, deciding["waits"][0]["sample"])
    assert (calling["outcome"], calling["waits"][0]["kind"]) == (None, "tool")
    assert ending(await author.send("cancel", runId="x")) == ("cancelled", "cancelled")
    assert (await author.send("runs"), bank.calls) == ([], [])


async def test_a_resume_that_is_turned_away_leaves_the_run_waiting(editor, author, bank):
    await editor.start()
    paused = await author.run("Greet")
    editor.open(bank.manifest, "{")
    refused = await author.resume(paused, "Ada")
    assert (refused["failure"]["code"], refused["resumable"]) == ("ManifestInvalid", True)
    assert refused["waits"] == paused["waits"]
    # The journal has all that the run needs.
    bank.source.unlink()
    assert len(await author.send("runs", uri=bank.root.as_uri())) == 1
    assert (await author.resume(paused, "Ada", manifest=False))["outcome"]["result"] == "Ada"


@pytest.mark.parametrize("is_pulled", [False, True])
async def test_a_refusal_stands_on_its_statement_until_the_next_edit(editor, author, bank, is_pulled):
    await editor.start(bank.root, offered=capabilities(pull=is_pulled, refresh=is_pulled))
    editor.open(bank.source)
    editor.open(bank.manifest)
    editor.replace(bank.manifest, '"network"', '"other"')
    failure = (await author.run("Pay", inputs={"cents": 1}))["failure"]
    assert (failure["code"], bank.calls) == ("ToolCapabilityNotGranted", [])
    assert failure["chain"] == ["strategy:bank/Pay", "skill:bank/Price", "tool:bank/Quote"]
    if is_pulled:
        await eventually(lambda: editor.refreshes)
        assert await editor.pull(bank.source) == ["ToolCapabilityNotGranted"]
    else:
        [mark] = await editor.expect(bank.source, "ToolCapabilityNotGranted")
        line = bank.line_of("Quote\n            with")
        assert mark.range == types.Range(types.Position(line, 8), types.Position(line, 13))
        assert "Pay → Price → Quote" in mark.message
        assert "add `network` to the `grants`" in mark.message
    # The mend is in another file.
    editor.replace(bank.manifest, '"other"', '"network"')
    editor.replace(bank.manifest, '"network"', '"other"')
    assert not (await editor.pull(bank.source) if is_pulled else await editor.expect(bank.source))


async def test_a_failure_is_not_marked_on_text_that_has_changed_and_tells_no_secret(editor, author, bank):
    await editor.start(bank.root)
    editor.open(bank.source)
    bank.hold.touch()
    (bank.root / "leak").touch()
    running = author.run("Twice")
    await eventually(lambda: bank.calls)
    editor.replace(bank.source, "timeout_ms as 60000\n", "timeout_ms as 60000\n# Later.\n")
    bank.hold.unlink()
    reply = await running
    assert reply["failure"]["code"].startswith("SecretValueIn")
    assert SECRET not in json.dumps(reply)
    await editor.hover(bank.source, "Twice")
    assert not any(push.diagnostics for push in editor.pushes if push.uri == bank.source.as_uri())


async def test_a_trigger_takes_an_event_and_refuses_its_replay(editor, author, bank):
    await editor.start()
    form = await author.send("runForm", entry="Ordered")
    assert form["sample"] == {"payload": {"data": {"order": {"cents": 1, "speed": "slow"}}}}
    event = {"event_id": "e1", **form["sample"]}
    assert (await author.run("Ordered", event=event))["outcome"]["result"] == 1
    whole = event | {"trigger_ref": "trigger:bank/Ordered", "source_kind": "request"}
    replayed = (await author.send("run", event=whole))["failure"]
    assert replayed["code"] == "TriggerReplayRejected"
    assert replayed["location"]["range"]["start"]["line"] == bank.line_of("trigger Ordered")


async def test_a_setting_names_the_provider_and_an_argument_overrides_it(editor, author, bank):
    await editor.start(options={"touba": {"model": "nobody:nothing"}})
    assert (await author.send("runForm", entry="Delegate"))["model"] == "nobody:nothing"
    assert (await author.send("runForm", entry="Pay"))["model"] is None
    settings = {"touba": {"provider": "decide.py", "approvalHost": "/srv/host.py"}}
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(settings))
    form = await author.send("runForm", entry="Delegate")
    assert (form["provider"], form["model"], form["approvalHost"]) == (
        str(bank.root / "decide.py"),
        None,
        "/srv/host.py",
    )
    form = await author.send("runForm", entry="Delegate", model="a:b")
    assert (form["provider"], form["model"]) == (None, "a:b")
    editor.client.set_configuration({"model": "pulled:one"}, section="touba")
    editor.client.workspace_did_change_configuration(types.DidChangeConfigurationParams(None))
    async with asyncio.timeout(20):
        while (await author.send("runForm", entry="Delegate"))["model"] != "pulled:one":
            await asyncio.sleep(0.01)
    # The run gets it too, and refuses a provider that is not there.
    refused = await author.run("Delegate", inputs={"cents": 1}, provider="absent.py")
    assert "absent.py" in refused["failure"]["cause"]


async def test_a_buffer_that_is_no_file_runs_and_resumes(editor, author):
    await editor.start()
    editor.open("untitled:1", SOURCE)
    paused = await author.run("Greet", uri="untitled:1")
    assert paused["waits"][0]["location"]["uri"] == "untitled:1"
    assert (await author.resume(paused, "Ada", uri="untitled:1"))["outcome"]["result"] == "Ada"


async def test_what_cannot_run_is_refused_with_the_reason(editor, author, bank):
    await editor.start()
    for command, keys, reason in [
        ("run", {"entry": "Payy"}, "Did you mean `strategy:bank/Pay`"),
        ("run", {"inputs": 3}, "`inputs` of touba.run must be an object"),
        ("run", {"rehearse": "yes"}, "must be true or false"),
        ("run", {"rehearsal": True}, "pass `rehearse`"),
        ("run", {"runId": "../up"}, "`runId` of touba.run must be"),
        ("run", {"runId": "rehearsal-1"}, "Only the id of a rehearsal"),
        ("run", {"model": "a:b", "provider": "p.py"}, "not both"),
        ("run", {"entry": "Ordered", "inputs": {"a": 1}}, "takes an `event`"),
        ("run", {"entry": "Pay", "event": {"event_id": "1"}}, "must be its trigger"),
        ("run", {"uri": (bank.root / "absent.tb").as_uri()}, "is not open"),
        ("run", {"uri": bank.manifest.as_uri()}, "runs a source"),
        ("resume", {}, "`runId` of touba.resume must be"),
        ("resume", {"runId": "nobody"}, "is not in this project"),
        ("cancel", {"runId": "nobody"}, "is not in this project"),
        ("submit", {}, "No run waits for this file"),
    ]:
        with pytest.raises(JsonRpcInvalidParams, match=reason):
            await author.send(command, **keys)
    with pytest.raises(JsonRpcInvalidParams, match="takes one object"):
        await editor.execute("touba.runs")
    editor.open(bank.source, SOURCE.replace("n * 2", "m * 2"))
    with pytest.raises(
        JsonRpcInvalidParams, match=rf"an error, so it cannot run. bank.tb:{bank.line_of('n * 2') + 1}:"
    ):
        await author.run("Pay")
    assert not (bank.root / ".touba").exists()


async def test_each_entry_and_trigger_has_its_lenses_and_actions_and_an_agent_has_none(editor, author, bank):
    # lsprotocol misreads a literal action that has a command.
    offered = capabilities()
    offered.text_document.code_action.code_action_literal_support = None
    await editor.start(offered=offered)
    editor.open(bank.source)

    async def titles_at(needle):
        line = editor.position(bank.source, needle).line
        return [command.title for at, command in await author.lenses(bank.source) if at == line]

    for _ in ("as opened", "moved"):
        for header in ("tool Quote", "function Double", "skill Price", "strategy Pay\n", "trigger Ordered"):
            assert await titles_at(header) == ["Run", "Rehearse", "Preview AIR"]
        assert await titles_at("agent Clerk") == await titles_at("type Order") == ["Preview AIR"]
        editor.replace(bank.source, "module bank", "\n\nmodule bank2")
    assert list((await author.lenses(bank.source))[-2][1].arguments) == [
        {
            "uri": bank.source.as_uri(),
            "entry": "trigger:bank22/Ordered",
            "interactive": True,
            "rehearse": True,
        }
    ]
    context = types.CodeActionContext([], ["source.run"])
    params = types.CodeActionParams(
        editor.identifier(bank.source), editor.range(bank.source, "n * 2"), context
    )
    actions = await editor.client.text_document_code_action_async(params)
    assert [action.title for action in actions] == ["Run Double", "Rehearse Double"]
