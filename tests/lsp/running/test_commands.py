"""The run commands, as a client with views of its own sends them."""

import asyncio
import json

import pytest
from pygls.exceptions import JsonRpcInvalidParams

from tests.lsp.bank import SECRET, SOURCE, ending
from tests.lsp.editor import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_a_real_run_streams_pauses_and_resumes_once(editor, author, bank):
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
    paused = await author.run("Greet")
    editor.open(bank.manifest, "{")
    refused = await author.resume(paused, "Ada")
    assert (refused["failure"]["code"], refused["resumable"]) == ("ManifestInvalid", True)
    assert refused["waits"] == paused["waits"]
    # The journal has all that the run needs.
    bank.source.unlink()
    assert len(await author.send("runs", uri=bank.root.as_uri())) == 1
    assert (await author.resume(paused, "Ada", manifest=False))["outcome"]["result"] == "Ada"


async def test_a_failure_is_not_marked_on_text_that_has_changed_and_tells_no_secret(editor, author, bank):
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
    form = await author.send("runForm", entry="Ordered")
    assert form["sample"] == {"payload": {"data": {"order": {"cents": 1, "speed": "slow"}}}}
    event = {"event_id": "e1", **form["sample"]}
    assert (await author.run("Ordered", event=event))["outcome"]["result"] == 1
    whole = event | {"trigger_ref": "trigger:bank/Ordered", "source_kind": "request"}
    replayed = (await author.send("run", event=whole))["failure"]
    assert replayed["code"] == "TriggerReplayRejected"
    assert replayed["location"]["range"]["start"]["line"] == bank.line_of("trigger Ordered")


async def test_a_buffer_that_is_no_file_runs_and_resumes(editor, author):
    editor.open("untitled:1", SOURCE)
    paused = await author.run("Greet", uri="untitled:1")
    assert paused["waits"][0]["location"]["uri"] == "untitled:1"
    assert (await author.resume(paused, "Ada", uri="untitled:1"))["outcome"]["result"] == "Ada"


async def test_what_cannot_run_is_refused_with_the_reason(editor, author, bank):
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
        ("run", {"uri": bank.manifest.as_uri()}, "runs only `.tb` sources"),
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
