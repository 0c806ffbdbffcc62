"""Scenarios and saved answers follow the approvals and `ask`s that an extraction or an inlining moves."""

import json

import pytest

from tests.ide.refactorings.finishing_support import APP, finished_texts, refusal, snapshot_of
from tests.support import ROOT
from touba_core.ide.host.json_files import host_file
from touba_core.runner.scenarios import replay
from touba_core.runner.scenarios.preparation import prepare_scenario
from touba_core.runner.scenarios.replay import PlayBudget, first_mismatch

SCENARIO = "main.scenario.json"
MAIN, CHECK = "strategy:app/Main", "skill:app/Check"
CALL = "        Check\n"
YES = {"decision": "approved"}


def approval(name):
    return f'        human.approve\n            with context as "Go on?"\n            into {name}\n'


def ask(prompt, name):
    return f'        ask\n            with prompt as "{prompt}"\n            into {name}\n'


def main(*statements):
    uses = "    uses Check\n" * (CALL in statements)
    return f"module app\n\nstrategy Main\n    gives Int\n{uses}    do\n{''.join(statements)}        give 0\n"


def check(body):
    return f'\nskill Check\n    description "Checks."\n    gives Int\n    do\n{body}        give 1\n'


def scenario(**keys):
    head = {"scenario_version": "touba-scenario-v1", "program": APP, "entry": MAIN}
    return json.dumps({**head, "expect": {"status": "success"}, **keys}, indent=2)


def followed(source, written, *replacements):
    """The scenario's new text. It must pass before and after."""
    files = {APP: source, SCENARIO: written}
    texts = finished_texts(files, *replacements, through=CHECK)
    for snapshot in (snapshot_of(files), snapshot_of(files | texts)):
        assert (
            first_mismatch(prepare_scenario(snapshot, host_file(snapshot, ROOT / SCENARIO)), PlayBudget())
            is None
        )
    return texts[SCENARIO]


def extraction(statement):
    return (statement, CALL), ("", check(statement))


def test_a_key_is_renamed_if_all_its_statements_move():
    written = followed(main(approval("a")), scenario(approvals={MAIN: [YES]}), *extraction(approval("a")))
    assert written == scenario(approvals={CHECK: [YES]})


def test_replies_are_split_in_the_same_layout_with_their_order():
    first, second, third = YES | {"id": "a"}, YES | {"id": "b", "after": ["a"]}, YES | {"after": ["b"]}
    written = scenario(approvals={MAIN: [first, second, third]})
    assert followed(main(*map(approval, "abc")), written, *extraction(approval("b"))) == scenario(
        approvals={MAIN: [first, third], CHECK: [second]}
    )


@pytest.mark.parametrize(
    ("times", "left", "taken"), [(3, {"times": 2}, {}), ("any", *[{"times": "any"}] * 2)]
)
def test_a_reply_that_both_use_is_shared_out(times, left, taken):
    written = scenario(approvals={MAIN: [YES | {"times": times}]})
    assert followed(main(*map(approval, "abc")), written, *extraction(approval("b"))) == scenario(
        approvals={MAIN: [YES | left], CHECK: [YES | taken]}
    )


def inlined_twice(between, first, second):
    """A program that calls `Check` before and after a statement, and the replacements that inline both."""
    calls = CALL + between + CALL
    source = main(CALL, between, CALL) + check(first)
    return source, [(calls, first + between + second), (check(first), "")]


def test_merged_replies_are_in_the_order_of_their_use():
    source, replacements = inlined_twice(ask("own", "own"), ask("inner", "a"), ask("inner", "b"))
    one, two, three = ({"answer": text} for text in "123")
    written = scenario(questions={MAIN: [two], CHECK: [one, three]})
    assert followed(source, written, *replacements) == scenario(questions={MAIN: [one, two, three]})


def test_a_reply_for_every_visit_of_an_ask_answers_each_copy():
    source, replacements = inlined_twice(ask("own", "own"), ask("inner", "a"), ask("inner", "b"))
    one, two = ({"answer": text} for text in "12")
    written = scenario(questions={MAIN: [two], CHECK: [one]})
    assert followed(source, written, *replacements) == scenario(questions={MAIN: [one, two, one]})


def test_a_scenario_that_cannot_be_played_prevents_a_split():
    files = {APP: main(*map(approval, "ab")), SCENARIO: scenario(approvals={MAIN: [YES, YES]}, surplus=1)}
    assert "cannot be played" in refusal(files, *extraction(approval("b")), through=CHECK)


@pytest.mark.parametrize(
    ("limit", "value", "said"), [("_SECONDS", 0.05, "0.05 s"), ("_STEPS", 1000, "1,000 steps")]
)
def test_a_scenario_that_does_not_end_prevents_a_split(monkeypatch, limit, value, said):
    monkeypatch.setattr(replay, limit, value)
    loop = '        while again == "yes"\n            bind n as Int = 1\n'
    source = main(approval("a"), ask("Again?", "again"), loop, approval("b"))
    replies = {"approvals": {MAIN: [YES, YES]}, "questions": {MAIN: [{"answer": "yes"}]}}
    written = scenario(**replies, limits={"max_loop_iterations": 10**9})
    assert f"did not end within {said}" in refusal(
        {APP: source, SCENARIO: written}, *extraction(approval("b")), through=CHECK
    )


def test_all_the_scenarios_of_a_refactoring_share_one_limit(monkeypatch):
    monkeypatch.setattr(replay, "_STEPS", 3000)
    written = scenario(approvals={MAIN: [YES, YES]})

    def with_scenarios(count):
        names = (SCENARIO.replace(".", f"{number}.", 1) for number in range(count))
        return {APP: main(*map(approval, "ab")), **dict.fromkeys(names, written)}

    assert len(finished_texts(with_scenarios(2), *extraction(approval("b")), through=CHECK)) == 3
    reason = refusal(with_scenarios(4), *extraction(approval("b")), through=CHECK)
    assert "together they did not end within 3,000 steps" in reason


def test_a_scenario_cannot_name_code_for_the_server_to_load():
    written = scenario(approvals={MAIN: [YES, YES]}, limits={"approval_host": "host.py"})
    files = {APP: main(*map(approval, "ab")), SCENARIO: written}
    assert "cannot be played" in refusal(files, *extraction(approval("b")), through=CHECK)


@pytest.mark.parametrize(
    ("name", "text", "reason"),
    [
        (SCENARIO, scenario(expect={"status": "success", "calls": [{"to": CHECK}]}), "counts the calls"),
        (SCENARIO, scenario(entry=CHECK), "names this skill"),
        ("touba.project.json", json.dumps({"entry": MAIN, "entrypoints": [MAIN, CHECK]}), "names this skill"),
    ],
)
def test_a_declaration_that_a_file_needs_is_not_inlined_away(name, text, reason):
    source, replacements = inlined_twice("", approval("a"), approval("b"))
    assert reason in refusal({APP: source, name: text}, *replacements, through=CHECK)


def decisions(*nodes):
    ids = (f"approval:graph:{owner}:node:graph:{owner}:{number}" for owner, number, _ in nodes)
    return json.dumps(dict(zip(ids, (node[2] for node in nodes), strict=True)), indent=2)


def test_saved_decisions_follow_their_statements():
    saved = decisions((MAIN, 1, "approved"), (MAIN, 2, "rejected"), (MAIN, 3, "expired"))
    files = {APP: main(*map(approval, "abc")), "decisions.json": saved}
    texts = finished_texts(files, *extraction(approval("a") + approval("b")), through=CHECK)
    assert texts["decisions.json"] == decisions(
        (CHECK, 1, "approved"), (CHECK, 2, "rejected"), (MAIN, 2, "expired")
    )


def test_a_saved_decision_is_repeated_for_each_copy():
    source, replacements = inlined_twice("", approval("a"), approval("b"))
    files = {APP: source, "decisions.json": decisions((CHECK, 1, "approved"))}
    texts = finished_texts(files, *replacements, through=CHECK)
    assert texts["decisions.json"] == decisions((MAIN, 1, "approved"), (MAIN, 2, "approved"))


@pytest.mark.parametrize("limited_by", ["program", "scenario", "manifest"])
def test_an_extraction_that_takes_a_scenario_past_its_steps_is_refused(limited_by):
    def files(steps):
        limit, source = {"max_steps": steps}, main(approval("a"))
        if limited_by == "program":
            source = source.replace("\n\n", f"\n\nlimits run\n    max_steps as {steps}\n\n", 1)
        keys = {"scenario": {"limits": limit}, "manifest": {"manifest": "touba.manifest.json"}}
        return {
            APP: source,
            SCENARIO: scenario(approvals={MAIN: [YES]}, **keys.get(limited_by, {})),
            "touba.manifest.json": json.dumps({"manifest_version": "touba-manifest-v1", "run_limits": limit}),
        }

    reason = refusal(files(2), *extraction(approval("a")), through=CHECK)
    assert f"The scenario {SCENARIO} would no longer pass" in reason
    assert "StepBudgetExceeded" in reason
    # With one step it fails already, and with ten there is room.
    for steps in (1, 10):
        assert "skill Check" in finished_texts(files(steps), *extraction(approval("a")), through=CHECK)[APP]
