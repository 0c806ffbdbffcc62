"""Scenarios of an `ask` that is reached more than once."""

import asyncio
import json
from pathlib import Path

import pytest

from tests.runtime.bench import Bench
from tests.scenarios.test_recording import saved
from tests.support import project
from touba_core.runner.programs import compiled
from touba_core.scenarios.judging import judge
from touba_core.scenarios.playing import ScenarioSetup

FROZEN = Path(__file__).with_name("version_1_loop")
SOURCE = (FROZEN / "offers.tb").read_text()
STORED = json.loads((FROZEN / "loop.scenario.json").read_text())
OFFER, PAY = "strategy:offers/Offer", "tool:offers/Pay"


def complaints(scenario):
    verdict = asyncio.run(judge(ScenarioSetup(compiled(project(SOURCE).program).text), scenario))
    return [mismatch.message for mismatch in verdict.mismatches]


def offering(answers, paid):
    calls = [{"to": PAY, "arguments": {"cents": cents}, "times": int(cents in paid)} for cents in (5, 7)]
    return STORED | {
        "questions": {OFFER: [{"answer": answer} for answer in answers]},
        "tools": {PAY: [{"value": "p", "times": "any"}]},
        "expect": {"status": "success", "result": "Bye", "calls": calls},
    }


def test_a_stored_scenario_with_one_answer_for_a_whole_loop_passes():
    assert complaints(STORED) == []


def test_each_pass_takes_its_own_reply():
    assert complaints(offering(["no", "yes", "Bye"], paid=[7])) == []
    assert complaints(offering(["yes", "yes", "Bye"], paid=[7])) == [
        "`Pay` was called once with these arguments, and must never be."
    ]


def test_a_failure_says_when_an_answer_stood_for_several_passes():
    [message] = complaints(offering(["yes", "Bye"], paid=[5]))
    assert message.startswith("`Pay` was called once with these arguments")
    assert "kept its first answer" in message


@pytest.mark.parametrize(
    ("answers", "paid"),
    [
        (["yes", "no", "Bye"], [5]),
        (["no", "yes", "Bye"], [7]),
        (["yes", "yes", "Bye"], [5, 7]),
        (["yes"], [5]),
    ],
)
def test_a_saved_run_replays_the_answer_of_each_pass(tmp_path, answers, paid):
    bench = Bench(tmp_path, SOURCE.replace("module offers", "module app"))
    seen = bench.run()
    for answer in answers:
        seen = bench.resume(seen, answer)
    scenario, _ = saved(bench, seen)
    replies = scenario["questions"]["strategy:app/Offer"]
    assert [reply["answer"] for reply in replies for _ in range(reply.get("times", 1))] == answers
    assert [call["arguments"]["cents"] for call in scenario["expect"]["calls"]] == paid
    assert scenario["expect"].get("reason", "completed") == seen.reason
