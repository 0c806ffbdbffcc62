"""The commands behind a client's own run view. None of them starts anything."""

import json

import pytest
from pygls.exceptions import JsonRpcInvalidParams

from tests.lsp.bank import MANIFEST, SECRET, SOURCE, ending

pytestmark = pytest.mark.asyncio(loop_scope="session")


def first(reply, kind):
    return next(event for event in reply["outcome"]["trace"]["events"] if event["kind"] == kind)


def changed_manifest(**keys_of_quote):
    manifest = json.loads(json.dumps(MANIFEST))
    manifest["bindings"]["tool:bank/Quote"] |= keys_of_quote
    return json.dumps(manifest, indent=2)


def text_at(location, text):
    start, end = location["range"]["start"], location["range"]["end"]
    return text.splitlines()[start["line"]][start["character"] : end["character"]]


async def test_entries_leave_out_agents_and_name_the_one_at_the_cursor(author, bank):
    async def at(needle):
        return await author.send("entries", position={"line": bank.line_of(needle), "character": 9})

    found = await at("human.approve")
    assert found["atPosition"] == "strategy:bank/Pay"
    assert {"ref": "strategy:bank/Take", "parameters": ["order"]} in found["entries"]
    assert not [entry for entry in found["entries"] if entry["ref"].startswith(("agent:", "type:"))]
    assert (await at("responsibility"))["atPosition"] is None


async def test_a_form_keeps_the_last_values_that_fit_and_says_what_a_real_run_lacks(author):
    assert (await author.send("runForm", entry="Pay", inputs={"cents": 7}))["values"] == {"cents": 7}
    form = await author.send("runForm", entry="Pay", inputs={"cents": "seven"})
    assert (form["values"], form["lack"]) == ({"cents": 0}, None)
    assert form["uses"] == {"manifest": "touba.manifest.json", "secrets profile": "touba.secrets.dev.json"}
    assert "no model" in (await author.send("runForm", entry="Delegate"))["lack"]
    assert (await author.send("runForm", entry="Delegate", rehearse=True))["lack"] is None


@pytest.mark.parametrize("rehearse", [False, True])
async def test_a_settings_file_does_not_change_the_setup_between_a_start_and_a_resume(author, bank, rehearse):
    settings = bank.manifest.with_name("touba.settings.json")
    settings.write_text('{"settings_version": "touba-settings-v1", "limits": {"max_steps": 500}}')
    form = await author.send("runForm", entry="Pay", rehearse=rehearse)
    assert form["uses"]["settings"] == settings.name
    paused = await author.run("Pay", inputs={"cents": 5}, rehearse=rehearse, setupId=form["setupId"])
    assert (await author.send("runSetup", runId=paused["runId"]))["setupId"] == form["setupId"]


async def test_nothing_starts_or_resumes_under_another_setup_than_the_one_shown(editor, author, bank):
    shown = (await author.send("runForm", entry="Pay"))["setupId"]
    paused = await author.run("Pay", inputs={"cents": 5}, setupId=shown)
    assert (await author.send("runSetup", runId=paused["runId"]))["setupId"] == shown

    editor.open(bank.manifest, changed_manifest(timeout_ms=59_000))
    for refused in (
        author.run("Pay", inputs={"cents": 6}, setupId=shown),
        author.resume(paused, "approved", setupId=shown),
    ):
        with pytest.raises(JsonRpcInvalidParams, match="have changed"):
            await refused
    assert bank.calls == [("Quote", 5)]

    now = await author.send("runSetup", runId=paused["runId"])
    assert (now["externalWrites"], now["hasSourceChanged"]) == (["tool:bank/Send"], False)
    assert ending(await author.resume(paused, "approved", setupId=now["setupId"]))[0] == "success"


async def test_inputs_may_be_kept_only_once_they_are_known_to_hold_no_secret(editor, author, bank):
    editor.open(
        bank.source, f"{SOURCE}\nfunction Size\n    takes t as Text\n    gives Int\n    do\n        give 1\n"
    )
    replies = [await author.run("Size", inputs={"t": text}) for text in ("plain", f"a {SECRET}")]
    editor.open(bank.manifest, "{")
    replies.append(await author.run("Size", inputs={"t": "never searched"}))
    assert [reply["mayKeepInputs"] for reply in replies] == [True, False, False]


async def test_a_value_is_checked_as_it_was_typed(author):
    schema = (await author.send("runForm", entry="Take"))["schema"]
    verdict = await author.send("checkValue", schema=schema, text='{"order": {"cents": 0, "speed": "x"}}')
    assert [misfit["path"] for misfit in verdict["misfits"]] == [["order", "cents"], ["order", "speed"]]
    assert verdict["isExact"]
    with pytest.raises(JsonRpcInvalidParams, match="a form's or a wait's"):
        await author.send("checkValue", schema={"$ref": "#/nothing"}, text="1")


async def test_places_follow_edits_and_say_when_a_statement_is_no_longer_the_one_that_ran(
    editor, author, bank
):
    editor.open(bank.source)
    paused = await author.run("Pay", inputs={"cents": 5})
    node = paused["waits"][0]["nodeId"]

    async def places():
        ids = [node, "tool:bank/Send", "tool:bank/Gone", "nonsense"]
        return (await author.send("runPlaces", runId=paused["runId"], ids=ids))["places"]

    editor.replace(bank.source, "enum Speed", "# Moved.\nenum Speed")
    found = await places()
    assert {key: place["text"] for key, place in found.items()} == {
        node: "human.approve",
        "tool:bank/Send": "Send",
    }
    assert found[node]["location"]["range"]["start"]["line"] == bank.line_of("human.approve") + 1
    editor.replace(bank.source, "message as price", 'message as "other"')
    assert (await author.send("runSetup", runId=paused["runId"]))["hasSourceChanged"]
    stale = (await places())[node]
    assert (stale["isStale"], stale["text"]) == (True, "Pay")


async def test_a_trace_file_leads_to_statements_only_while_its_digest_matches(author, bank):
    done = await author.run("Price", inputs={"cents": 5})
    trace, node = bank.root / "trace.json", first(done, "call_started")["air_ref"]["node_id"]
    trace.write_text(json.dumps(done["outcome"]["trace"]))

    async def place(digest):
        keys = {"uri": trace.as_uri(), "moduleRef": "module:bank", "airDigest": digest, "ids": [node]}
        found = await author.send("runPlaces", **keys)
        return found["source"], found["places"][node]["text"]

    assert await place(done["outcome"]["trace"]["run"]["air_digest"]) == (bank.source.as_uri(), "Quote")
    assert await place("sha256:other") == (None, "Price")


@pytest.mark.parametrize(
    ("keys", "key"),
    [({"grants": []}, '"grants"'), ({"payload_constraints": {"input": {"cents": {"max": 1}}}}, '"max"')],
)
async def test_a_refusal_leads_to_its_key_in_the_manifest(author, bank, keys, key):
    bank.manifest.write_text(text := changed_manifest(**keys))
    refused = await author.run("Price", inputs={"cents": 5})
    [rule] = (await author.send("explainFailure", event=first(refused, "failure_detected")))["rules"]
    assert (rule["location"]["uri"], text_at(rule["location"], text)) == (bank.manifest.as_uri(), key)


async def test_the_events_of_a_run_are_put_in_words(author):
    events = (await author.run("Price", inputs={"cents": 5}))["outcome"]["trace"]["events"]
    labels = await author.send("labelEvents", events=events)
    assert len(labels) == len(events)
    assert (labels[0], labels[-1]["title"]) == ({"title": "Started", "note": None, "by": None}, "Finished")
    assert "Calling Quote" in [label["title"] for label in labels]
    with pytest.raises(JsonRpcInvalidParams, match="each with a `kind`"):
        await author.send("labelEvents", events=[{"kind": 7}])


async def test_a_refusal_leads_to_its_clause_or_its_setting(editor, author, bank):
    async def explained(reply):
        return await author.send("explainFailure", event=first(reply, "failure_detected"))

    deciding = await author.run("Delegate", inputs={"cents": 3}, rehearse=True)
    forbidden = {"target_ref": "tool:bank/Send", "arguments": {"cents": 3}}
    [rule] = (await explained(await author.resume(deciding, forbidden)))["rules"]
    assert rule["name"] == "The `uses` of `Clerk`"
    assert rule["location"]["range"]["start"]["line"] == bank.line_of("    uses Quote\n\nstrategy Delegate")

    # An agent with one capability needs nobody to decide for it.
    text = SOURCE.replace("strategy Delegate\n    uses", "strategy Delegate\n    uses Price\n    uses")
    editor.open(
        bank.source, text := text.replace("enum Speed", "limits run\n    max_tool_calls as 1\nenum Speed")
    )
    assert (await explained(await author.run("Delegate", inputs={"cents": 3})))["setting"] == "model"

    [rule] = (await explained(await author.run("Twice")))["rules"]
    assert text_at(rule["location"], text) == "max_tool_calls"
    assert await author.send("explainFailure", event={"kind": "call_started"}) is None
