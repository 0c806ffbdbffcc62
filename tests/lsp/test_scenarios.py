import asyncio
import json

import pytest
from lsprotocol import types
from pygls.exceptions import JsonRpcException

from tests.lsp.bank import SECRET
from tests.lsp.editor import eventually
from tests.scenarios.bank import PAY, SEND, payment, scenario, write_bank


async def test_unsaved_scenarios_are_checked_listed_and_run(editor, tmp_path):
    root = write_bank(
        tmp_path / "bä nk", a=payment({"result": "r-1"}, description="Pays."), b=payment({"never": ["Send"]})
    )
    a, b, source = root / "a.scenario.json", root / "b.scenario.json", root / "bank.tb"
    await editor.start(root)
    await editor.expect(b, "ScenarioRefUnknown")
    listed = await editor.execute("touba.scenarios", {"uri": root.as_uri()})
    assert [(one["uri"], one["description"]) for one in listed] == [(a.as_uri(), "Pays."), (b.as_uri(), None)]

    editor.open(source)
    editor.open(a)
    editor.replace(source, '{receipt}"\n        give receipt', '{receipt}"\n        give "é" ++ receipt')
    reply = await editor.execute("touba.test", {"uri": source.as_uri(), "coverage": True})
    results = {one["uri"]: one for one in reply["results"]}
    assert (results[a.as_uri()]["state"], results[b.as_uri()]["state"]) == ("failed", "errored")
    (failure,) = results[a.as_uri()]["failures"]
    assert (failure["expected"], failure["actual"]) == ('"r-1"', '"ér-1"')
    assert failure["statement"]["range"]["start"]["line"] == editor.position(source, 'give "é"').line
    assert failure["location"]["range"]["start"]["line"] == editor.position(a, '"result"').line
    by_line = {one["range"]["start"]["line"]: one for one in reply["coverage"][0]["statements"]}
    approval = by_line[editor.position(source, "human.approve").line]
    assert approval["branches"] == [{"label": "approved", "count": 1}, {"label": "rejected", "count": 0}]

    editor.replace(a, '"result": "r-1"', '"result": "ér-1"')
    (lens,) = await editor.client.text_document_code_lens_async(types.CodeLensParams(editor.identifier(a)))
    await editor.execute(lens.command.command, *lens.command.arguments)
    assert editor.client.messages[-1].message == "1 passed, 0 failed."
    editor.replace(source, "tool Send", "tool Remit")
    await editor.expect(a, "ScenarioRefUnknown")
    assert not (root / ".touba").exists()


async def test_results_stream_and_an_endless_scenario_can_be_cancelled(editor, tmp_path):
    endless = scenario("function:bank/Twice", inputs={"n": 1}, limits={"max_loop_iterations": 10**15})
    root, streamed = write_bank(tmp_path, a=payment(), b=endless), []
    editor.client.feature("touba/scenarioResult")(lambda params: streamed.append(params))
    await editor.start(root)
    params = types.ExecuteCommandParams("touba.test", [{"uri": root.as_uri(), "runId": "all"}])
    request = asyncio.ensure_future(
        editor.client.protocol.send_request_async(types.WORKSPACE_EXECUTE_COMMAND, params, msg_id="it")
    )
    await eventually(lambda: streamed)
    editor.client.cancel_request(types.CancelParams("it"))
    with pytest.raises(JsonRpcException, match=r"(?i)cancel"):
        await asyncio.wait_for(request, 20)
    assert [(one.runId, one.result.state) for one in streamed] == [("all", "passed")]


async def test_without_trust_scenarios_are_only_listed(editor, tmp_path):
    await editor.start(write_bank(tmp_path, a=payment()), options={"trusted": False})
    assert len(await editor.execute("touba.scenarios", {"uri": tmp_path.as_uri()})) == 1
    for command in ("touba.test", "touba.saveScenario", "touba.generateScenarios"):
        with pytest.raises(JsonRpcException, match="not trusted"):
            await editor.execute(command, {"uri": tmp_path.as_uri(), "runId": "one"})


async def test_a_run_is_saved_only_after_the_warning_and_then_passes(editor, author, bank):
    await editor.start(bank.root)
    paid = await author.resume(await author.run("Pay", inputs={"cents": 7}), "approved")
    offer = await author.send("saveScenario", runId=paid["runId"])
    assert (offer["saved"], offer["path"]) == (False, "scenarios/pay.scenario.json")
    assert not (bank.root / "scenarios").exists()
    saving = author.send("saveScenario", runId=paid["runId"], interactive=True)
    assert "holds the run's values" in await author.choose("Save as scenarios/pay.scenario.json")
    assert ((await saving)["saved"], (await saving)["notes"]) == (True, [])
    with pytest.raises(JsonRpcException, match="exists already"):
        await author.send("saveScenario", runId=paid["runId"], path=offer["path"], confirmed=True)

    # These leave no journal.
    event = {"event_id": "1", "payload": {"data": {"order": {"cents": 3, "speed": "slow"}}}}
    for entry, given in (
        ("Double", {"inputs": {"n": 4}}),
        ("Double", {"inputs": {}}),
        ("Ordered", {"event": event}),
    ):
        ran = await author.run(entry, **given)
        assert (await author.send("saveScenario", runId=ran["runId"], confirmed=True))["notes"] == []
    saved = {
        path.name.partition(".")[0]: json.loads(path.read_text())["expect"]
        for path in bank.root.glob("scenarios/*")
    }
    assert {name: one.get("result") or one["reason"] for name, one in saved.items()} == {
        "pay": "Send done",
        "double": 8,
        "double-2": "EntryInputSchemaInvalid",
        "ordered": 3,
    }
    assert [one["state"] for one in (await author.send("test"))["results"]] == ["passed"] * 4
    assert bank.calls == [("Quote", 7), ("Send", 7)]


async def test_a_run_whose_inputs_hold_a_secret_is_not_saved(editor, author, bank):
    await editor.start(bank.root)
    ran = await author.run("Double", inputs={"n": SECRET})
    with pytest.raises(JsonRpcException, match="secret's value"):
        await author.send("saveScenario", runId=ran["runId"], confirmed=True)


async def test_a_lens_generates_what_no_scenario_covers(editor, tmp_path):
    root = write_bank(tmp_path / "bä nk", a=payment())
    source = root / "bank.tb"
    await editor.start(root)
    editor.open(source)
    never = '        if order.cents < 1\n            give "Nothing."\n'
    editor.replace(source, "        Deliver\n", never + "        Deliver\n")
    lenses = await editor.client.text_document_code_lens_async(
        types.CodeLensParams(editor.identifier(source))
    )
    commands = (lens.command for lens in lenses if lens.command.title == "Generate Scenarios")
    (command,) = (one for one in commands if one.arguments[0]["entry"] == PAY)

    reply = await editor.execute(command.command, *command.arguments)
    written = sorted((root / "scenarios").iterdir())
    assert [path.name.partition(".")[0] for path in written] == ["pay-rejected-by-manager", "pay-send-fails"]
    assert (sorted(reply["written"]), reply["undecided"]) == ([path.as_uri() for path in written], [])
    (dead,) = reply["impossible"]
    line = editor.position(source, "if order.cents").line
    assert dead["location"]["range"]["start"]["line"] == line
    assert f"Wrote 2 new scenarios in scenarios. bank.tb:{line + 1}: " in editor.client.messages[-1].message
    results = (await editor.execute("touba.test", {"uri": source.as_uri()}))["results"]
    assert [one["state"] for one in results] == ["passed"] * 3
    assert (await editor.execute(command.command, *command.arguments))["written"] == []

    editor.replace(source, "order.cents < 1", "order.cnets < 1")
    with pytest.raises(JsonRpcException, match="has an error"):
        await editor.execute(command.command, *command.arguments)


async def test_a_moved_program_takes_its_scenarios_along(editor, tmp_path):
    await editor.start(write_bank(tmp_path, a=payment({"never": [SEND]})))
    move = types.FileRename((tmp_path / "bank.tb").as_uri(), (tmp_path / "ledger.tb").as_uri())
    edit = await editor.client.workspace_will_rename_files_async(types.RenameFilesParams([move]))
    steps = {step.text_document.uri: step.edits for step in edit.document_changes}
    assert [one.new_text for one in steps[(tmp_path / "a.scenario.json").as_uri()]] == [
        '"ledger.tb"',
        *["ledger"] * 4,
    ]
