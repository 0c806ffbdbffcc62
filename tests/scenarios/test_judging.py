import asyncio
import json

import pytest

from tests.runtime.bench import WRITE, Bench
from tests.scenarios.bank import (
    APP,
    CLERK,
    DELEGATE,
    DELIVER,
    DRAFT,
    ORDER,
    PAY,
    PRICE,
    QUEUE,
    QUOTE,
    SEND,
    SOURCE,
    payment,
    scenario,
)
from tests.support import project
from touba_core.runner.programs import compiled
from touba_core.runner.scenarios.preparation import statements_of
from touba_core.scenarios.judging import judge
from touba_core.scenarios.playing import ScenarioSetup
from touba_core.scenarios.replies import dotted, matches, shared_pattern

BANK = project(SOURCE)
AIR = compiled(BANK.program).text
REPORTED = {"status": "failure", "reason": "ToolHandlerReportedError"}
BATCHES = """
skill Screen
    takes order as Order
    gives Text
    uses Send
    do
        if order.cents == 1
            stop
        if order.cents == 2
            human.approve
                with context as order
                into _approval
        Send
            with order as order
            into receipt
        give receipt

skill Batch
    takes orders as List of Order
    gives List of Text
    uses Screen
    uses Postpone
    do
        parallel Screen
            each order in orders
            with order as order
            max_concurrency 3
            max_items 9
            into receipts
        give receipts
    on failure handler
        fallback Postpone

tool Postpone
    gives List of Text
"""


def mismatches(value, seconds=60):
    """Each as its place, its words, its values and its statement."""
    spans = statements_of(BANK.program).spans
    return [
        (dotted(one.path), one.message, one.values, one.node_id and BANK.text_of(spans[one.node_id]))
        for one in asyncio.run(judge(ScenarioSetup(AIR, None, seconds), value)).mismatches
    ]


def prices(amounts, *replies, **expect):
    return scenario(PRICE, expect, inputs={"amounts": amounts}, tools={QUOTE: list(replies)})


def test_a_result_differs_at_its_place_in_the_value():
    asked = {DRAFT: [{"answer": "Rent"}]}
    value = scenario(DRAFT, {"result": {"cents": 5, "note": {"value": "Food"}}}, questions=asked)
    ((path, message, values, statement),) = mismatches(value)
    assert (path, values) == ("expect.result.note.value", ("Food", "Rent"))
    assert (message, statement[:17]) == (
        '`Draft` gave "Rent" as `note.value`, not "Food".',
        "give record Order",
    )


@pytest.mark.parametrize(
    ("value", "path", "words", "statement"),
    [
        (payment({"never": [QUOTE, SEND]}), "expect.never[1]", "was called once, and must never be", "Send"),
        (
            payment({"never": [DELIVER]}),
            "expect.never[0]",
            "`Deliver` was called once, and must never",
            "Deliver",
        ),
        (
            payment({"never": [SEND]}, tools={}),
            "expect.never[0]",
            "`Send` was called once, and must never",
            "Send",
        ),
        (
            payment({"calls": [{"to": SEND, "arguments": {"order": {"cents": 5}}, "times": 0}]}),
            "expect.calls[0]",
            "once with these arguments, and must never",
            "Send",
        ),
        (
            payment({"calls": [{"to": SEND, "arguments": {"order": {"cents": 6}}}]}),
            "expect.calls[0].arguments.order.cents",
            "`Send` was called with 5 as `order.cents`, not 6.",
            "Send",
        ),
        (payment({"calls": [{"to": SEND, "times": 2}]}), "expect.calls[0].times", "once, not twice", "Send"),
        (payment({"calls": [{"to": QUEUE}]}), "expect.calls[0].to", "`Queue` was never called", None),
        (payment({"calls": [{"to": CLERK}]}), "expect.calls[0].to", "`Clerk` was never called", None),
        (
            payment({"messages": ["Paid: r-2"]}),
            "expect.messages[0]",
            'showed "Paid: r-1", not "Paid: r-2"',
            "show",
        ),
        (payment({"messages": []}), "expect.messages", "showed 1 message, not 0.", None),
        (payment(approvals={}), f"approvals.{PAY}", f"`approvals` has no reply for `{PAY}`", "human.approve"),
        (payment(tools={SEND: []}), f"tools.{SEND}", '`Send` was called with {"order":{"cents":5', "Send"),
        (
            payment(tools={SEND: [{"when": {"order": {"speed": "slow"}}, "value": "r-1"}]}),
            f"tools.{SEND}[0].when.order.speed",
            '`Send` was called with "fast" as `order.speed`, not "slow".',
            "Send",
        ),
        (
            payment(tools={SEND: [{"value": "a"}, {"value": "b"}]}),
            f"tools.{SEND}[1]",
            "called once, not twice",
            None,
        ),
        (
            payment(tools={SEND: [{"value": "a", "times": 3}]}),
            f"tools.{SEND}[0]",
            "called once, not 3 times",
            None,
        ),
        (
            payment({"status": "failure", "reason": "RuntimeFailure"}),
            "expect.status",
            "Expected failure (RuntimeFailure), but the run succeeded",
            "give receipt",
        ),
        (
            payment({"result": "r-1"}, approvals={PAY: [{"decision": "approved", "roles": []}]}),
            "expect.status",
            "failed with HumanApprovalRoleRequired",
            "human.approve",
        ),
        (
            payment(
                {"status": "stopped", "reason": "explicit_stop"}, approvals={PAY: [{"decision": "expired"}]}
            ),
            "expect.reason",
            "stopped with human_approval_expired",
            "human.approve",
        ),
        (payment(limits={"max_tool_calls": 0}), "expect.status", "ToolCallBudgetExceeded", "Send"),
        (
            prices([1, 1], {"value": 1}),
            f"tools.{QUOTE}",
            "`Quote` was called twice, not once.",
            "parallel Quote",
        ),
        (prices([1], {"branch": [3], "value": 1}), f"tools.{QUOTE}[0].branch", "[0]", "parallel Quote"),
        (prices([1, 2], {"value": 1}, {"value": 2}), f"tools.{QUOTE}[0]", "asks first", "parallel Quote"),
        (
            prices([1, 2], {"when": {"cents": 2}, "error": {}}, **REPORTED),
            f"tools.{QUOTE}",
            'was called with {"cents":1}',
            "parallel Quote",
        ),
        (prices([1], {"halted": True}), "expect.status", "no other branch ended", None),
        (scenario(DELEGATE, inputs={"cents": 1}), f"agents.{CLERK}", "needed a decision", "Clerk"),
    ],
)
def test_one_cause_earns_one_mismatch(value, path, words, statement):
    ((found_path, message, _, found_statement),) = mismatches(value)
    assert (found_path, found_statement) == (path, statement)
    assert words in message


def test_the_order_of_replies_means_nothing_to_branches():
    replies = [{"when": {"cents": n}, "value": n * 10} for n in (4, 2, 1, 3)]
    assert mismatches(prices([1, 2, 3, 4], *replies, result=[10, 20, 30, 40])) == []
    assert mismatches(prices([1, 2], {"value": 7}, {"value": 7}, result=[7, 7])) == []


def test_a_failure_cannot_take_back_the_calls_that_other_branches_have_started():
    replies = {"when": {"cents": 1}, "error": {}}, {"value": 7, "times": 2}
    assert mismatches(prices([1, 2, 3, 4], *replies, calls=[{"to": QUOTE, "times": 3}], **REPORTED)) == []


def batch(amounts, expect, **replies):
    inputs = {"orders": [ORDER | {"cents": cents} for cents in amounts]}
    stage = ScenarioSetup(compiled(project(SOURCE + BATCHES).program).text)
    value = scenario("skill:bank/Batch", expect, inputs=inputs, **replies)
    return [one.message for one in asyncio.run(judge(stage, value)).mismatches]


def test_a_rejection_comes_too_late_for_the_call_of_another_branch():
    expect = {"status": "stopped", "reason": "human_approval_rejected", "never": [SEND]}
    replies = {"approvals": {"skill:bank/Screen": [{"decision": "rejected"}]}}
    assert batch([2, 5], expect, **replies) == ["`Send` was called once, and must never be."]


def test_a_stop_comes_too_late_for_the_call_of_another_branch():
    expect = {"status": "stopped", "reason": "explicit_stop", "never": [SEND]}
    assert batch([5, 6, 1], expect) == ["`Send` was called twice, and must never be."]


def test_a_write_that_another_branch_may_have_made_prevents_the_fallback():
    unsure = {"when": {"order": {"cents": 6}}, "error": {}, "may_have_written": True}
    assert batch([5, 6], REPORTED, tools={SEND: [unsure, {"error": {}}]}) == []


@pytest.mark.parametrize(
    ("reply", "falls_back"),
    [
        ({"failure": "ToolHandlerTimeout"}, False),
        ({"failure": "ToolHandlerProcessError", "may_have_written": False}, True),
        ({"error": {}}, True),
    ],
)
def test_a_write_whose_handler_gave_no_reply_may_have_been_made(tmp_path, reply, falls_back):
    bench = Bench(tmp_path, APP)
    bench.binding("Send")["effect_contract"] = WRITE
    tools = {"tool:app/Send": [reply], "tool:app/Queue": [{"value": "later"}]}
    value = scenario("skill:app/Deliver", inputs={"order": ORDER}, tools=tools, manifest="m.json")
    stage = ScenarioSetup(compiled(project(APP).program).text, json.dumps(bench.manifest))
    assert (asyncio.run(judge(stage, value)).mismatches == []) == falls_back


def test_a_body_that_starts_with_a_loop_is_counted_once():
    twice = "function:bank/Twice"
    expect = {
        "status": "failure",
        "reason": "LoopIterationLimitExceeded",
        "calls": [{"to": twice, "times": 1}],
    }
    assert mismatches(scenario(twice, expect, inputs={"n": 1})) == []


def test_an_endless_run_is_stopped():
    value = scenario("function:bank/Twice", inputs={"n": 1}, limits={"max_loop_iterations": 10**15})
    assert "was stopped after 0.05 s" in mismatches(value, seconds=0.05)[0][1]


@pytest.mark.parametrize(
    ("pattern", "value"), [(1, True), (False, 0), ([1], [1, 2]), ({"a": None}, {}), ({}, [])]
)
def test_near_values_do_not_match(pattern, value):
    assert not matches(pattern, value)


def test_a_shared_pattern_drops_only_what_differs():
    one, other = (json.loads(f'{{"a": [{{"id": {n}, "b": 0}}], "c": [{n}], "d": null}}') for n in (1, 2))
    assert shared_pattern(one, other) == ({"a": [{"b": 0}], "d": None},)
