"""A recorded scenario holds the order of a run, and the policy and context of each approval."""

import asyncio
import json
from functools import cache
from pathlib import Path

import pytest

from tests.runtime.bench import WRITE, Bench
from tests.support import project
from touba_core.runner.programs import compiled
from touba_core.runner.scenarios.checks import read_scenario
from touba_core.scenarios.json_layout import laid_out
from touba_core.scenarios.judging import judge
from touba_core.scenarios.playing import ScenarioSetup
from touba_core.scenarios.recording import record

FROZEN = Path(__file__).with_name("version_1_order")
SOURCE = (FROZEN / "payroll.tb").read_text().replace("module payroll", "module app")
APPROVAL = SOURCE[SOURCE.index("        human.approve\n            with context as shown") :].partition(
    "        Pay\n"
)[0]
PAYMENT = "        Pay\n            with wage as wage\n            into receipt\n"
SAME = "function Same\n    takes wage as Wage\n    gives Wage\n    do\n        give wage\n\n"
RESERVATION = SOURCE[SOURCE.index("        Reserve\n") : SOURCE.index("        parallel Release")]


@cache
def air_of(source):
    program = project(source).program
    assert not program.errors
    return compiled(program).text


def changed(*pairs):
    source = SOURCE
    for old, new in pairs:
        assert source.count(old) == 1
        source = source.replace(old, new)
    return source


@cache
def recorded(entry, amounts=(5, 7), decision="approved", source=SOURCE, manifest=None):
    def reply(request):
        return {"value": "ok"} if request.section == "tools" else decision and {"decision": decision}

    start = {
        "scenario_version": "touba-scenario-v1",
        "program": "app.tb",
        **({"manifest": "m.json"} if manifest else {}),
        "entry": f"strategy:app/{entry}",
        "inputs": {"wages": [{"payee": "ada", "cents": cents} for cents in amounts]},
    }
    scenario = asyncio.run(record(ScenarioSetup(air_of(source), manifest), start, lambda: reply))[0]
    assert read_scenario(laid_out(scenario)) == (scenario, [])
    return scenario


def complaints(scenario, source, manifest=None):
    verdict = asyncio.run(judge(ScenarioSetup(air_of(source), manifest), scenario))
    return list(dict.fromkeys(one.message for one in verdict.mismatches))


@pytest.mark.parametrize("amounts", [(5,), (5, 7), (5, 5)])
@pytest.mark.parametrize("entry", ["InTurn", "AtOnce"])
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            APPROVAL + PAYMENT,
            PAYMENT + APPROVAL,
            "`Pay` was called before `PayOne` asked for approval (`manager-approval`), not after.",
        ),
        (APPROVAL, "", "`Pay` was called without `manager-approval`, which must come first."),
        ('            with role as "manager"\n', "", 'for approval with no `role`, not with "manager".'),
        ('"manager"', '"clerk"', '`PayOne` asked for approval with "clerk" as `role`, not "manager".'),
        ('            with distinct_from as "initiator"\n', "", "with no `distinct_from`"),
        ('"initiator"', '"previous"', '"previous" as `distinct_from`, not "initiator".'),
        ('            with exclude_signers as "payees"\n', "", "with no `exclude_signers`"),
        ("Wage = wage", "Wage = copy wage { cents as 1 }", "and showed the signer 1 as `cents`, not 5."),
    ],
    ids=["moved", "removed", "no role", "role", "no distinct", "distinct", "no exclusion", "amount"],
)
def test_a_weaker_approval_statement_fails(entry, amounts, old, new, message):
    assert message in complaints(recorded(entry, amounts), changed((old, new)))[0]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('        with role as "treasurer"\n', "", "`Release` asked for approval with no `role`"),
        ('        with distinct_from as "previous"\n', "", "with no `distinct_from`"),
        ('"payees"\n        with timeout', '"nobody"\n        with timeout', '"nobody" as `exclude_signers`'),
        ("        with timeout_ms as 60000\n", "", "with no `timeout_ms`, not with 60000."),
        (
            "as wage\n            max_concurrency 2",
            "as copy wage { cents as 9 }\n            max_concurrency 2",
            "`Release` asked for approval and showed the signer 9 as `wage.cents`, not 5.",
        ),
        (
            SOURCE[SOURCE.index("    human.approve\n") : SOURCE.index("\nskill")],
            "",
            "`Release` was called without `treasurer-approval`",
        ),
    ],
)
def test_a_weaker_approval_of_a_tool_fails(old, new, message):
    (found,) = complaints(recorded("Batch"), changed((old, new)))
    assert message in found


def test_one_approval_does_not_stand_for_the_later_passes_of_a_loop():
    source = changed((APPROVAL, "        if wage.cents == 5\n    " + APPROVAL.replace("\n ", "\n     ")))
    assert complaints(recorded("InTurn"), source) == [
        "`Pay` was called without `manager-approval-2`, which must come first."
    ]


def test_an_approval_in_another_branch_does_not_count():
    source = changed((APPROVAL, "        if wage.cents == 5\n    " + APPROVAL.replace("\n ", "\n     ")))
    assert "was called without" in complaints(recorded("AtOnce"), source)[0]


def test_payments_cannot_swap_their_approvals():
    source = changed((PAYMENT, PAYMENT.replace("as wage", "as copy wage { cents as 12 - wage.cents }")))
    assert "`Pay` was called before" in complaints(recorded("InTurn"), source)[0]


@pytest.mark.parametrize(("decision", "entry"), [(None, "InTurn"), (None, "AtOnce"), ("rejected", "InTurn")])
def test_a_run_that_is_not_approved_holds_its_policy_too(decision, entry):
    source = changed(('"manager"', '"clerk"'))
    assert complaints(recorded(entry, decision=decision), source) == [
        '`PayOne` asked for approval with "clerk" as `role`, not "manager".'
    ]


def test_external_writes_keep_their_order(tmp_path):
    bench = Bench(tmp_path, SOURCE)
    for name in ("Reserve", "Release"):
        bench.binding(name)["effect_contract"] = WRITE
    manifest, end = json.dumps(bench.manifest), "max_concurrency 2\n            max_items 9\n"
    end += "            into receipts\n"
    source = changed((RESERVATION, ""), (end, end + RESERVATION))
    assert complaints(recorded("Batch", manifest=manifest), source, manifest) == [
        "`Release` was called before `Reserve` was called (`write`), not after."
    ]


@pytest.mark.parametrize("entry", ["InTurn", "AtOnce", "Batch"])
def test_a_harmless_change_passes(entry):
    source = changed(
        ("bind shown as Wage = wage", "Same\n            with wage as wage\n            into seen"),
        ("context as shown", "context as seen"),
        ("max_concurrency 3", "max_concurrency 1"),
        ("max_concurrency 2", "max_concurrency 1"),
        ('"controller"\n', '"controller"\n            with distinct_from as "initiator"\n'),
        ("skill PayOne", SAME + "skill PayOne"),
    )
    assert complaints(recorded(entry), source) == []


def test_the_branches_of_a_group_share_an_id():
    scenario = recorded("Batch", (5, 5, 5))
    assert scenario["tools"]["tool:app/Release"] == [
        {
            "after": ["controller-approval", "treasurer-approval"],
            "when": {"wage": {"payee": "ada", "cents": 5}},
            "value": "ok",
            "times": 3,
        }
    ]


def test_the_stored_scenario_with_these_keys_passes():
    stored = json.loads((FROZEN / "batch.scenario.json").read_text())
    assert complaints(stored, (FROZEN / "payroll.tb").read_text()) == []


def test_a_second_payment_is_told_as_a_count():
    source = changed((PAYMENT, PAYMENT.replace("receipt", "_first") + PAYMENT))
    assert complaints(recorded("InTurn", (5,)), source) == ["`Pay` was called twice, not once."]
    assert complaints(recorded("InTurn"), source) == [
        '`Pay` was called twice with {"wage":{"payee":"ada","cents":5}}, not once.'
    ]
