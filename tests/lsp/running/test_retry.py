"""Failed runs: the writes that they list, and going on from the call that failed."""

import json

import pytest
from pygls.exceptions import JsonRpcInvalidParams

from tests.lsp.bank import MANIFEST, SOURCE, ending

pytestmark = pytest.mark.asyncio(loop_scope="session")

APPROVAL = "        human.approve\n            with context as cents\n            into approval\n"
PAID_ONCE_EACH = [("Send", 1), ("Send", 2)]


def states(reply):
    return [(write["arguments"]["cents"], write["state"]) for write in reply["writes"]]


async def failed_at_second_write(author, bank):
    bank.crash.write_text("2")
    failed = await author.run("Twice")
    bank.crash.unlink()
    assert (failed["canRetry"], states(failed)) == (True, [(1, "applied"), (2, "unknown")])
    return failed


async def test_a_write_with_a_key_is_sent_again_and_a_finished_one_is_not(author, bank):
    bank.manifest.write_text(
        bank.manifest.read_text().replace('"retry_mode": "none"', '"retry_mode": "idempotency_key"')
    )
    failed = await failed_at_second_write(author, bank)
    assert await author.send("runs") == []
    [listed] = await author.send("runs", failed=True)
    assert (listed["canRetry"], listed["failure"]["code"]) == (True, "ToolHandlerNonZeroExit")
    assert (await author.send("runSetup", runId=failed["runId"]))["unsettledWrites"] == []
    done = await author.send("retry", runId=failed["runId"])
    assert (ending(done)[0], bank.calls) == ("success", [*PAID_ONCE_EACH, ("Send", 2)])
    assert [one["effect_id"] for one in done["writes"]] == [one["effect_id"] for one in failed["writes"]]
    again = await author.send("retry", runId=failed["runId"])
    assert (again["retryRefused"], len(bank.calls)) == (True, 3)


async def test_any_other_write_needs_its_outcome(author, bank):
    run_id = (await failed_at_second_write(author, bank))["runId"]
    [write] = (await author.send("runSetup", runId=run_id))["unsettledWrites"]
    assert (write["arguments"], write["schema"]["properties"]) == (
        {"cents": 2},
        {"value": {"type": "string"}},
    )

    def retried(outcome):
        return author.send("retry", runId=run_id, outcomes={write["effect_id"]: outcome} if outcome else {})

    for outcome in (None, {"applied": True, "value": 7}):
        refused = await retried(outcome)
        assert (refused["retryRefused"], refused["canRetry"]) == (True, True)
    with pytest.raises(JsonRpcInvalidParams, match="`outcomes` of"):
        await retried({"applied": "no"})
    done = await retried({"applied": True, "value": ", by hand"})
    assert (done["outcome"]["result"], bank.calls) == ("Send done, by hand", PAID_ONCE_EACH)


@pytest.mark.parametrize("was_made", [True, False])
async def test_the_lens_asks_what_became_of_the_write(editor, author, bank, was_made):
    editor.open(bank.source)
    await failed_at_second_write(author, bank)
    anew = author.run("Twice", interactive=True)
    assert "A new run makes its writes again" in await author.choose("Not now")
    await anew
    retrying = await author.click(bank.source, "Retry the run of Twice")
    prompt = await author.prompt()
    assert ('`Send` with {"cents": 2}' in prompt.text, prompt.titles[0]) == (True, "Not now")
    prompt.choose(prompt.titles[1 if was_made else 2])
    if was_made:
        prompt = await author.prompt()
        author.last_opened.write_text(json.dumps({"answer": {"value": "!"}}))
        prompt.choose("Send the answer")
    await author.choose("Retry for real")
    expected = ("Send done!", []) if was_made else ("Send doneSend done", [("Send", 2)])
    assert ((await retrying)["outcome"]["result"], bank.calls[2:]) == expected
    assert '## Writes that were made\n\n- `Send` with `{"cents": 1}`' in await author.report()
    assert not [one for _, one in await author.lenses(bank.source) if one.command == "touba.retry"]


async def test_a_run_that_is_given_up_says_what_it_wrote(editor, author, bank):
    editor.open(bank.source)
    await failed_at_second_write(author, bank)
    await (await author.click(bank.source, "Give up the run of Twice"))
    assert author.told[-1] == (
        "The run was cancelled. It made an external write through `Send`. "
        "It may also have made an external write through `Send`."
    )
    assert (await author.send("runs", failed=True), bank.calls) == ([], PAID_ONCE_EACH)


async def test_a_retry_takes_the_binding_and_the_secrets_profile_that_were_missing(author, bank):
    profile, quote = bank.root / "touba.secrets.dev.json", "tool:bank/Quote"
    away = profile.rename(bank.root / "away")
    bank.manifest.write_text(json.dumps(MANIFEST | {"bindings": {quote: MANIFEST["bindings"][quote]}}))
    bank.source.write_text(SOURCE.replace(APPROVAL, ""))
    failed = await author.run("Pay", inputs={"cents": 5})
    assert failed["failure"]["code"] == "ToolBindingMissing"
    bank.manifest.write_text(json.dumps(MANIFEST))
    away.rename(profile)
    assert ending(await author.send("retry", runId=failed["runId"]))[0] == "success"
    assert bank.calls == [("Quote", 5), ("Send", 5)]


async def test_of_several_failed_runs_the_one_with_the_same_inputs_is_named(author, bank):
    for cents in (7, 8):
        bank.crash.write_text(str(cents))
        assert (await author.run("Send", inputs={"cents": cents}))["canRetry"]
    anew = author.run("Send", inputs={"cents": 7}, interactive=True)
    said = await author.choose("Not now")
    await anew
    assert 'An earlier run with {"cents": 7} failed' in said
    assert "one of 2 such runs" in said
