import asyncio
import json
import os
from collections import Counter

import pytest

from tests.runtime.bench import SECRET, WRITE, Bench
from tests.runtime.generating import WRITERS, World, program
from tests.scenarios.bank import APP, ORDER
from tests.support import EXAMPLES
from touba_core.runner.scenarios.checks import read_scenario
from touba_core.runtime import admission
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.tools import process
from touba_core.scenarios.json_layout import laid_out
from touba_core.scenarios.past_run import journalled
from touba_core.scenarios.recording import scenario_of


def saved(bench, seen):
    """`scenario_of` gives only a scenario that it has seen pass."""
    run, files = (
        journalled(bench.store.journal_path(seen.run_id)),
        {"program": "app.tb", "manifest": "m.json"},
    )
    scenario, notes = asyncio.run(scenario_of(run, files, json.dumps(bench.manifest), Cancellation()))
    text = laid_out(scenario)
    assert read_scenario(text) == (scenario, [])
    assert SECRET not in text
    return scenario, notes


@pytest.mark.parametrize("trouble", [0, 15])
# With 21, a branch fails after another has written. With 97, a nested one is halted before a later item
# fails. With 125, one branch stops and another fails.
@pytest.mark.parametrize(
    "seed", sorted({*range(int(os.environ.get("TOUBA_REPLAY_SEEDS", "6"))), 21, 97, 125})
)
def test_a_generated_run_is_saved_as_it_went(tmp_path, monkeypatch, seed, trouble):
    bench, world = Bench(tmp_path, program(seed)), World(seed, trouble)
    for name in WRITERS:
        bench.binding(name)["effect_contract"] = WRITE

    async def start_modules(host, options, stack):
        host.provider = world

    monkeypatch.setattr(admission, "start_modules", start_modules)
    monkeypatch.setattr(process, "handler_output", world.handler_output)
    seen = bench.run({"n": 1})
    while seen.waits:
        seen = bench.resume(seen, *map(world.answer, seen.waits))
    scenario, notes = saved(bench, seen)
    expected = scenario["expect"]
    ending = expected["status"], expected.get("reason", "completed")
    assert ending == (seen.status, seen.reason) or (trouble and "a different one ends it first" in notes[0])
    assert expected.get("result") == seen.value
    calls = {
        (one["to"].rpartition("/")[2], one["arguments"]["n"]): one["times"]
        for one in expected.get("calls", ())
    }
    if trouble:
        assert notes or all(call[:2] in calls for call in world.calls if world.has_written(*call[:2]))
    else:
        assert (calls, notes) == (Counter(call[:2] for call in world.calls), [])


def test_equal_branches_with_other_replies_are_told_apart_by_their_place(tmp_path):
    bench = Bench(tmp_path, APP)
    seen = bench.resume(
        bench.run({"amounts": [1, 1]}, entry="Price", rehearse=True),
        *({"ok": True, "value": n} for n in (7, 8)),
    )
    assert saved(bench, seen)[0]["tools"]["tool:app/Quote"] == [
        {"when": {"cents": 1}, "branch": [0], "value": 7},
        {"when": {"cents": 1}, "branch": [1], "value": 8},
    ]


def test_an_agent_that_had_no_model_needs_none(tmp_path):
    bench = Bench(tmp_path, APP)
    bench.plan("Quote", "reply['value'] = 9")
    scenario, notes = saved(
        bench, bench.run({"cents": 1}, entry="Delegate", limits={"max_provider_calls": 0})
    )
    assert (scenario["choices"], notes) == ({"agent:app/Clerk": {"call": "tool:app/Quote"}}, [])
    assert (scenario["limits"], scenario["expect"]["result"]) == ({"max_provider_calls": 0}, 9)


def test_a_capability_that_the_model_invented_is_saved_as_its_refusal(tmp_path):
    bench = Bench(tmp_path, APP)
    seen = bench.run({"cents": 1}, entry="Delegate", rehearse=True)
    scenario, notes = saved(bench, bench.resume(seen, {"target_ref": "tool:app/Steal"}))
    assert (scenario["agents"]["agent:app/Clerk"], notes) == ([{"failure": "AgentCapabilityNotAllowed"}], [])


def test_a_paused_event_is_saved_with_its_arguments_and_its_wait(tmp_path):
    bench, body = Bench(tmp_path, APP), {"data": {"order": ORDER}, "card": "4111"}
    event = {"trigger_ref": "trigger:app/Ordered", "event_id": "1", "source_kind": "request", "payload": body}
    scenario, notes = saved(bench, bench.run(event=event))
    assert (scenario["inputs"], scenario["expect"]["reason"]) == ({"order": ORDER}, "human_approval_pending")
    assert ("4111" in json.dumps(scenario), len(notes)) == (False, 1)


@pytest.mark.parametrize(
    ("plan", "reason", "reply"),
    [
        ("raise SystemExit(1)", None, "failure"),
        (f"reply['value'] = {SECRET!r}", "SecretValueInEffectArtifact", "failure"),
        (
            f"reply.update(ok=False, error=dict(code='No', message={SECRET!r}))",
            "ToolHandlerReportedError",
            "error",
        ),
    ],
)
def test_a_write_that_may_have_been_made_takes_no_fallback_and_tells_no_secret(tmp_path, plan, reason, reply):
    bench = Bench(tmp_path, APP)
    bench.binding("Send")["effect_contract"] = WRITE
    bench.plan("Send", plan)
    seen = bench.run({"order": ORDER}, entry="Deliver")
    scenario, notes = saved(bench, seen)
    assert scenario["tools"]["tool:app/Send"][0].keys() == {reply, "may_have_written"}
    assert (scenario["expect"]["reason"], notes) == (reason or seen.reason, [])
    assert "tool:app/Queue" in scenario["expect"]["never"]


def test_an_approvals_id_is_left_out_since_no_other_run_has_it(tmp_path):
    bench = Bench(tmp_path, (EXAMPLES / "refunds/refunds.tb").read_text())
    order = {"number": "10000001", "paid_cents": 9000, "refunded_cents": 0, "days_since_delivery": 1}
    seen = bench.run({"order_number": "1", "reason": "damaged"}, rehearse=True)
    for answer in ({"present": True, "value": order}, None, "receipt"):
        seen = bench.resume(seen, {"ok": True, "value": answer} if answer else "approved")
    refund = saved(bench, seen)[0]["expect"]["calls"][-1]["arguments"]["refund"]
    assert (refund["amount_cents"], refund["approval_id"]) == (9000, {"present": True})


def test_what_a_rehearsal_cannot_repeat_is_said(tmp_path):
    guarded = APP.replace(
        "tool Queue\n", "tool Queue\n    requires secret_read\n    secrets KEY\n    human.approve\n"
    )
    bench = Bench(tmp_path, guarded)
    bench.profile = {}
    bench.plan("Send", "reply.update(ok=False)")
    notes = saved(bench, bench.run({"order": ORDER}, entry="Deliver"))[1]
    assert "`SecretNotResolved`, which a rehearsal does not repeat" in notes[0]


def test_text_that_hides_its_neighbours_is_written_as_an_escape():
    assert laid_out({"a": "é\u202e\n"}) == '{\n  "a": "é\\u202e\\n"\n}'
