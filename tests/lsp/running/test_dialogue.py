"""Runs in which the server itself asks, through standard LSP."""

import json

import pytest
from lsprotocol import types
from markdown_it import MarkdownIt

from tests.lsp.bank import MANIFEST, ending
from tests.lsp.editor import eventually

pytestmark = pytest.mark.asyncio(loop_scope="session")


async def test_nothing_starts_unless_the_warning_is_accepted(editor, author, bank):
    for choice in (None, "Not now"):
        running = author.run("Twice", interactive=True)
        await author.choose(choice)
        assert ending(await running) == ("cancelled", "cancelled")
    assert (bank.calls, await author.send("runs")) == ([], [])


async def test_a_mistake_is_explained_and_a_save_or_a_lens_goes_on(editor, author, bank):
    running = author.run("Take", interactive=True)
    await author.choose("Edit it first")
    assert (await running)["outcome"] is None
    inputs = author.last_opened
    editor.open(inputs)
    editor.replace(inputs, '"slow"', '"quick"')
    await eventually(lambda: author.told)
    inputs.write_text(editor.texts[inputs.as_uri()])
    complaint = await author.choose("Edit it first")
    assert complaint == 'bank.Take.inputs.json, line 4: `order.speed` must be `"slow"` or `"fast"`.'
    assert (await editor.expect(inputs, None))[0].range == editor.range(inputs, '"quick"')
    editor.replace(inputs, '"quick"', '"fast"')
    await editor.expect(inputs)
    editor.replace(inputs, "1", "12")
    inputs.write_text(editor.texts[inputs.as_uri()])
    # A save only brings the question back. The lens answers it.
    assert (await author.prompt()).titles[0] == "Run"
    assert author.events == []
    await (await author.click(inputs, "Run with this"))
    assert "```json\n12\n```" in await author.report()
    assert await author.lenses(inputs) == []

    editor.close(inputs)
    again = author.run("Take", interactive=True)
    await author.choose("Run")
    assert (await again)["outcome"]["result"] == 12


async def test_a_dismissed_approval_leaves_the_run_to_its_lens(editor, author, bank):
    editor.open(bank.source)
    await author.lenses(bank.source)
    refreshes = editor.lens_refreshes
    running = author.run("Pay", inputs={"cents": 5}, interactive=True)
    await author.choose("Run for real")
    await author.choose(None)
    assert ending(await running) == ("stopped", "human_approval_pending")
    assert editor.lens_refreshes > refreshes
    resuming = await author.click(bank.source, "Resume the run of Pay")
    await author.choose("Resume for real")
    await author.choose("Review in a file")
    prompt = await author.prompt()
    sheet = json.loads(author.last_opened.read_text())
    assert (sheet["answer"]["decision"], sheet["context"]["values"]) == ("rejected", {"value:cents": 5})
    prompt.choose(None)
    assert (await resuming)["resumable"]
    assert ending(await (await author.click(bank.source, "Cancel the run of Pay"))) == (
        "cancelled",
        "cancelled",
    )
    assert bank.calls == [("Quote", 5)]
    assert not any(command.title.startswith("Resume") for _, command in await author.lenses(bank.source))


async def test_a_dismissed_question_goes_on_after_a_save_and_its_text_stays_text(editor, author):
    running = author.run("Greet", interactive=True)
    assert '"Who [is] (command:it) there?"' in await author.choose(None)
    assert ending(await running) == ("stopped", "user_input_pending")
    sheet, answer = author.last_opened, "```\n# [x](command:y) <b>"
    sheet.write_text(json.dumps(json.loads(sheet.read_text()) | {"answer": answer}))
    await author.choose("Send the answer")
    page = MarkdownIt().render(await author.report())
    assert ("command:y" in page, 'href="command' in page, "<b>" in page) == (True, False, False)


async def test_with_no_manifest_a_rehearsal_is_offered_and_says_what_it_is_everywhere(editor, author, bank):
    bank.manifest.unlink()
    editor.open(bank.source)
    running = author.run("Delegate", inputs={"cents": 9}, interactive=True)
    assert "has no manifest" in await author.choose("Rehearse")
    texts = [
        await author.choose('Call Quote with {"cents": 9}'),
        await author.choose("Reply with the sample"),
    ]
    texts.append(await author.choose("Write the decision"))
    prompt = await author.prompt()
    forbidden = {"action": "select_capability", "target_ref": "tool:bank/Send", "arguments": {"cents": 9}}
    author.last_opened.write_text(json.dumps({"answer": forbidden}))
    prompt.choose("Send the answer")
    texts += [prompt.text, await author.choose("Send it anyway")]
    reply = await running
    assert (reply["runId"][:10], ending(reply)) == ("rehearsal-", ("failure", "AgentCapabilityNotAllowed"))
    assert all(text.startswith("[Rehearsal] ") for text in texts)
    assert "`answer.target_ref` must be" in texts[-1]
    assert (await author.report()).startswith(
        "# Rehearsal of `Delegate` failed with AgentCapabilityNotAllowed"
    )
    assert "- Entering Clerk\n- Chosen Quote, by Clerk\n- Playing Quote" in await author.report()
    [mark] = await editor.expect(bank.source, "AgentCapabilityNotAllowed")
    assert mark.message.startswith("The last rehearsal failed here.")
    result = author.last_opened.with_name("bank.Delegate.rehearsal.result.json")
    editor.open(result)
    hover = (await editor.hover(result, "run_completed")).contents.value
    assert ("Calls: `Delegate` → `Clerk`" in hover, "of a rehearsal" in hover) == (True, True)
    assert bank.calls == []


async def test_a_triggers_event_is_a_file_and_each_run_gets_a_new_id(editor, author):
    for _ in range(2):
        running = author.run("Ordered", interactive=True)
        assert "with the event in" in await author.choose("Run")
        assert (await running)["outcome"]["result"] == 1


async def test_a_run_that_paused_elsewhere_warns_before_its_approval(author, bank):
    paused = await author.run("Pay", inputs={"cents": 5})
    resuming = author.resume(paused, interactive=True)
    assert "external writes through `Send`" in await author.choose("Not now")
    assert ((await resuming)["resumable"], bank.calls) == (True, [("Quote", 5)])


@pytest.mark.parametrize(("choice", "sent"), [("Not now", []), ("Go on for real", [("Send", 5)])])
async def test_a_manifest_that_changes_during_a_pause_is_confirmed_again(editor, author, bank, choice, sent):
    editor.open(bank.manifest)
    running = author.run("Pay", inputs={"cents": 5}, interactive=True)
    await author.choose("Run for real")
    approval = await author.prompt()
    editor.replace(bank.manifest, '"-SE"', '"-S"')
    approval.choose("Approve")
    assert (await author.choose(choice)).startswith("The manifest has changed.")
    assert ((await running)["resumable"], bank.calls) == (not sent, [("Quote", 5), *sent])


async def test_an_approval_that_needs_a_host_waits_for_the_setting(editor, author, bank):
    send = MANIFEST["bindings"]["tool:bank/Send"] | {"approval_policy": {"role": "boss"}}
    bank.manifest.write_text(json.dumps(MANIFEST | {"bindings": {"tool:bank/Send": send}}))
    (bank.root / "host.py").write_text(
        "def attest_human_approval(asked):\n"
        "    named = {key: asked['request'][key] for key in ('request_id', 'run_id')}\n"
        "    return {**named, 'decision': asked['decision'], 'subject_ref': 'ann', 'roles': ['boss']}\n"
    )
    running = author.run("Twice", interactive=True)
    assert "no approval host" in await author.choose("Run anyway")
    await author.choose("Run for real")
    paused = await running
    assert any("`touba.approvalHost`" in text for text in author.told)
    configure = editor.client.workspace_did_change_configuration
    configure(types.DidChangeConfigurationParams({"touba": {"approvalHost": "host.py"}}))
    try:
        await author.resume(paused, {"decision": "approved", "evidence_ref": "ticket"})
    finally:
        configure(types.DidChangeConfigurationParams({"touba": {}}))
    assert bank.calls == [("Send", 1)]
