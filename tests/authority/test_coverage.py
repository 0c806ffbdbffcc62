from itertools import pairwise

import pytest

from tests.authority.analysed import (
    agent,
    analysed,
    approve,
    binding,
    block,
    call,
    composer,
    manifest,
    on,
    parallel,
)
from touba_core.review.reports import entry_json

RUN, PAY = "strategy:app/Run", "tool:app/Pay"
PAYS = call("Pay", "paid")
HELPERS = (
    composer("skill Gate", approve("a"))
    + composer("skill Leaky", approve("a"), on("rejected", "give 0\n"))
    + composer("skill Strict", approve("a"), on("rejected", "stop\n"))
    + composer("skill Sometimes", block("if n > 9", approve("a")))
    + composer("skill Halt", ending="stop\n")
    + composer(
        "skill Spared",
        call("Gate", "a"),
        uses="Gate Read",
        after=block("on failure handler", "fallback Read\n"),
    )
    + composer(
        "skill Again", block("if n > 0", call("Again", "a", "n - 1"), "give a\n"), approve("b"), uses="Again"
    )
    + composer("skill Payer", PAYS)
    + agent("Clerk", "Gate", "strategy Run")
)
USES = "Read Pay Signed Gate Leaky Strict Sometimes Halt Spared Again Payer Clerk"


def tools_of(analysis, ref=RUN):
    return {tool["ref"].rpartition("/")[2]: tool for tool in entry_json(analysis, ref)["tools"]}


CASES = {
    "an approval before it": (True, approve("a"), PAYS),
    "an approval after it": (False, PAYS, approve("a")),
    "an approval in its caller": (True, approve("a"), call("Payer", "b")),
    "one arm": (False, block("if n > 1", approve("a")), PAYS),
    "both arms": (True, block("if n > 1", approve("a")), block("else", approve("b")), PAYS),
    "an arm that leaves": (True, block("if n > 1", "give 0\n"), approve("a"), PAYS),
    "an arm whose callee stops": (
        True,
        block("if n > 1", call("Halt", "a")),
        block("else", approve("b")),
        PAYS,
    ),
    "on rejected": (False, approve("a"), on("rejected", PAYS, "give 0\n")),
    "on expired": (False, approve("a"), on("expired", PAYS, "give 0\n")),
    "a rejection after an approval": (True, approve("a"), approve("b"), on("rejected", PAYS, "give 0\n")),
    "a callee that approves": (True, call("Gate", "a"), PAYS),
    "a callee that returns when rejected": (False, call("Leaky", "a"), PAYS),
    "a callee that stops when rejected": (True, call("Strict", "a"), PAYS),
    "a callee that approves on one path": (False, call("Sometimes", "a"), PAYS),
    "a callee that returns by its fallback": (False, call("Spared", "a"), PAYS),
    "a recursive callee": (True, call("Again", "a"), PAYS),
    "after a loop": (False, block("for i in [n]", approve("a")), PAYS),
    "later in the pass": (True, block("for i in [n]", approve("a"), PAYS)),
    "earlier in the pass": (False, block("for i in [n]", PAYS, approve("a"))),
    "after a parallel": (False, parallel("Gate", "a"), PAYS),
    "after an agent": (False, call("Clerk", "a"), PAYS),
    "the approval of another tool": (False, call("Signed", "a"), PAYS),
}


@pytest.mark.parametrize("case", CASES)
def test_whether_a_call_is_guarded(case):
    is_guarded, *statements = CASES[case]
    analysis = analysed(HELPERS, composer("strategy Run", *statements, uses=USES))
    assert tools_of(analysis)["Pay"]["guarded"] is is_guarded


@pytest.mark.parametrize(
    ("statements", "is_guarded"),
    [((approve("a"), call("Read", "b")), True), ((call("Gate", "a"), approve("b")), False)],
)
def test_a_fallback_inherits_only_what_came_before_the_failed_call(statements, is_guarded):
    handler = block("on failure handler", "fallback Pay\n", "fallback Signed\n")
    skill = composer("skill Try", *statements, uses="Read Pay Signed Gate", after=handler)
    tools = tools_of(analysed(composer("skill Gate", approve("a")), skill), "skill:app/Try")
    assert (tools["Pay"]["guarded"], "Signed" in tools) == (is_guarded, False)


def test_a_tool_or_its_binding_guards_every_route_to_it():
    program = (
        agent("Clerk", "Pay Signed", "strategy Run"),
        composer("strategy Run", call("Clerk", "a"), uses="Clerk"),
    )
    bound = manifest(bindings={PAY: binding(approval_policy={})})
    for given, expected in ((None, [False, True]), (bound, [True, True])):
        assert [tool["guarded"] for tool in tools_of(analysed(*program, manifest=given)).values()] == expected


def test_the_route_is_an_open_one_even_if_a_guarded_one_is_shorter():
    run = composer("strategy Run", call("Payer", "a"), approve("b"), PAYS, uses=USES)
    assert tools_of(analysed(HELPERS, run))["Pay"]["path"] == [RUN, "skill:app/Payer", PAY]


def test_only_what_a_run_can_call_is_in_reach():
    handler = block("on failure handler", "fallback Clerk\n")
    analysis = analysed(
        agent("Clerk", "Pay", "strategy Run"),
        composer("skill Try", call("Read", "a"), uses="Read Signed Clerk", after=handler),
        composer("strategy Run", call("Try", "a"), uses="Try Clerk Pay"),
    )
    assert analysis.holdings(RUN)[:2] == (["tool:app/Read"], [])


def test_a_fallback_to_what_cannot_be_called_leads_nowhere():
    skill = composer("skill Try", call("Read", "a"), after=block("on failure handler", "fallback Zero\n"))
    assert list(tools_of(analysed("define Zero as Int = 0\n", skill), "skill:app/Try")) == ["Read"]


def test_a_trigger_holds_what_the_tools_in_its_reach_need():
    analysis = analysed(
        """
        memory Ledger
        tool Book
            takes n as Int
            gives Int
            requires secret_read, memory_write
            secrets BANK_KEY
            uses memory Ledger write
        trigger Nightly
            on schedule "every 1d"
            runs strategy Run
            with n as 1
            limits
                max_runs_per_day as 1
                timeout_ms as 1000
        """,
        agent("Clerk", "Book", "strategy Run") + "    memory Ledger write\n",
        composer("strategy Run", call("Clerk", "a"), uses="Clerk"),
    )
    path = ["trigger:app/Nightly", RUN, "agent:app/Clerk", "tool:app/Book"]
    assert entry_json(analysis, path[0]) == {
        "ref": path[0],
        "tools": [{"ref": path[-1], "path": path, "guarded": False}],
        "agents": ["agent:app/Clerk"],
        "capabilities": ["memory_write", "secret_read"],
        "secrets": ["BANK_KEY"],
        "memories": ["memory:app/Ledger"],
        "worst_case": {"tool_calls": 8, "agent_invocations": 1, "provider_calls": 85},
    }
    assert analysis.tools_behind("BANK_KEY") == analysis.tools_behind("memory:app/Ledger") == path[-1:]
    assert analysis.reach.sources_of(path[-1]) == path[-2::-1]


@pytest.mark.parametrize("last", ["Pay", "Link0"])
def test_a_chain_far_deeper_than_pythons_stack(last):
    names = [*(f"Link{number}" for number in range(1200)), last]
    links = (
        composer(
            f"skill {name}",
            call("Read", "r"),
            block("if n > 0", call(callee, "a"), call(callee, "b")),
            uses=f"Read {callee}",
        )
        for name, callee in pairwise(names)
    )
    found = entry_json(analysed(*links, limits={"max_provider_calls": 1}), "skill:app/Link0")
    assert found["worst_case"]["tool_calls"] is None
    assert max(len(tool["path"]) for tool in found["tools"]) == (1201 if last == "Pay" else 2)
