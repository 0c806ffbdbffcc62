import pytest

from tests.authority.analysed import (
    agent,
    analysed,
    approve,
    block,
    call,
    composer,
    manifest,
    parallel,
    source,
)
from tests.runtime.bench import Bench

RUN = "strategy:app/Run"
PAYS, READS = call("Pay", "paid"), call("Read", "read")
BATCH = "type Batch\n    few are List of Int length 2..4\n"
TAKES = "    takes n as Int, items as List of Int, batch as Batch\n    gives Int\n"
STOPS = composer("skill Step", READS, block("if n > 0", PAYS, "stop\n"), uses="Read Pay")
CLERKS = agent("Clerk", "Pay Junior", "strategy Run") + agent("Junior", "Read", "agent Clerk")


def running(*statements, before="", **keys):
    run = composer("strategy Run", *statements, uses="Read Pay Signed Clerk", takes=TAKES)
    return analysed(before or CLERKS, BATCH, run, **keys)


def worst(analysis, ref=RUN):
    return tuple(bound.maximum for bound in analysis.worst_case(ref).values())


CASES = {
    "a sequence": (2, READS, PAYS),
    "the larger arm": (2, block("if n > 0", READS, PAYS), block("else", call("Pay", "other"))),
    "an arm that leaves": (1, block("if n > 0", READS, "give 0\n"), PAYS),
    "a loop": (100, block("for i in items", PAYS)),
    "nested loops": (10_101, block("while n > 0", READS, block("for i in items", PAYS)), call("Pay", "last")),
    "a loop that its body leaves": (100, block("for i in items", READS, block("if i > 0", "give 0\n"))),
    "leaving on the last pass": (101, block("for i in items", READS, block("if i > 0", PAYS, "give 0\n"))),
    "a loop of one pass": (1, block("for i in items", PAYS, "give 0\n")),
    "a written list": (
        5,
        "bind some_items as List of Int = [1, 2]\n",
        block("for i in concat(some_items, [3, 4, 5])", PAYS),
    ),
    "a constrained field": (4, block("for i in batch.few", PAYS)),
    "max_items": (500, parallel("Pay", "a", "items", 500)),
    "the host's cap on items": (1024, parallel("Pay", "a", "items", 5000)),
    "a comprehension": (100, parallel("Pay", "a", "[x for x in items if x > 0]", 500)),
    "the results of a parallel": (6, parallel("Read", "a", "items", 3), block("for j in a", PAYS)),
}


@pytest.mark.parametrize("case", CASES)
def test_the_most_tool_calls(case):
    most, *statements = CASES[case]
    assert worst(running(*statements)) == (most, 0, 0)


def test_agents_multiply_by_their_steps_and_retries():
    assert worst(running(call("Clerk", "a"))) == (64, 9, 9 * 17 * 5)
    assert worst(running(call("Clerk", "a"), provider_retries=0)) == (64, 9, 9 * 17)
    assert worst(running(call("Clerk", "a"), max_agent_steps=2, provider_retries=1)) == (4, 3, 3 * 10)
    assert worst(running(), "agent:app/Junior") == (8, 1, 17 * 5)


def test_the_lowest_budget_holds():
    loop, written = block("for i in items", PAYS), "limits run\n    max_tool_calls as 30\n" + CLERKS
    bound = manifest(run_limits={"max_tool_calls": 20})
    for keys, expected in (
        ({}, (30, "air")),
        ({"manifest": bound}, (20, "manifest")),
        ({"manifest": bound, "limits": {"max_tool_calls": 0}}, (0, "host_policy")),
    ):
        most, capped_by = running(loop, before=written, **keys).worst_case(RUN)["tool_calls"]
        assert (most, capped_by.source) == expected


def test_any_budget_that_ends_a_recursion_bounds_the_others():
    twice = composer(
        "strategy Run", PAYS, block("if n > 0", call("Run", "a"), call("Run", "b")), uses="Pay Run"
    )
    assert worst(analysed(twice)) == (None, 0, 0)
    assert worst(analysed(twice, limits={"max_steps": 50})) == (50, 0, 0)
    boss = agent("Clerk", "Pay Clerk", "strategy Run", "agent Clerk")
    assert worst(running(call("Clerk", "a"), before=boss)) == (None, None, None)
    assert worst(running(call("Clerk", "a"), before=boss, limits={"max_agent_invocations": 5})) == (
        40,
        5,
        425,
    )
    assert None not in worst(running(call("Clerk", "a"), before=boss, limits={"max_provider_calls": 5}))


def test_a_recursion_is_bounded_by_the_depth_that_is_left(tmp_path):
    inner = composer("skill Again", READS, block("if n > 0", call("Again", "a")), uses="Read Again")
    program = inner, composer("strategy Run", call("Again", "a"), uses="Again")
    analysis = analysed(*program)

    async def reply(wait):
        return {"ok": True, "value": 1}

    seen = Bench(tmp_path, source(*program)).run(
        {"n": 1}, rehearse=True, on_wait=reply, limits={"max_tool_calls": 999}
    )
    assert seen.reason == "InvocationDepthLimitExceeded"
    assert worst(analysis)[0] == len(seen.payloads("budget_consumed")) == 63
    assert worst(analysis, "skill:app/Again")[0] == 64


def test_a_skill_that_is_inlined_in_a_recursion_lets_a_run_pay_more(tmp_path):
    async def reply(wait):
        return {"ok": True, "value": 1}

    wrapper = composer("skill Wrapper", call("Again", "a"), uses="Again")
    run = composer("strategy Run", call("Again", "a"), uses="Again")
    for callee, payments in (("Wrapper", 31), ("Again", 62)):
        again = composer("skill Again", PAYS, block("if n > 0", call(callee, "a")), uses=f"Pay {callee}")
        (folder := tmp_path / callee).mkdir()
        seen = Bench(folder, source(again, wrapper, run)).run(
            {"n": 1}, rehearse=True, on_wait=reply, limits={"max_tool_calls": 999}
        )
        # The last call of `Again` may be charged for a payment that is then too deep to be made.
        assert payments <= len(seen.payloads("budget_consumed")) <= payments + 1
        assert worst(analysed(again, wrapper, run))[0] == len(seen.payloads("budget_consumed"))


def test_the_heaviest_statement_is_followed_into_its_callee():
    analysis = running(PAYS, block("for i in [1, 2]", call("Clerk", "a")), block("for j in items", READS))
    route = analysis.measures["tool_calls"].heaviest(RUN)
    assert [one.target for one in route] == ["agent:app/Clerk", "agent:app/Junior", "tool:app/Read"]


CHEAPEST = {
    "the cheaper arm": (
        "max_tool_calls",
        2,
        READS,
        block("if n > 0", PAYS, call("Pay", "b")),
        call("Pay", "c"),
    ),
    "a way that stops is no result": ("max_tool_calls", 2, block("if n > 0", "stop\n"), READS, PAYS),
    "a loop may make no pass": ("max_tool_calls", 1, block("for i in items", PAYS), READS),
    "a written list": ("max_tool_calls", 3, block("for i in [1, 2, 3]", PAYS)),
    "a loop that may be left": (
        "max_tool_calls",
        1,
        block("for i in [1, 2, 3]", PAYS, block("if i > 0", "give 0\n")),
    ),
    "a constrained field": ("max_tool_calls", 2, parallel("Pay", "a", "batch.few", 9)),
    "an agent may answer at once": ("max_agent_invocations", 1, call("Clerk", "a")),
    "steps": ("max_steps", 10, approve("a"), call("Signed", "b"), block("for i in [1, 2]", PAYS)),
}


@pytest.mark.parametrize("case", CHEAPEST)
def test_a_budget_is_too_small_only_below_the_cheapest_route(case):
    budget, least, *statements = CHEAPEST[case]
    assert running(*statements, limits={budget: least}).shortfalls == []
    [shortfall] = running(*statements, limits={budget: least - 1}).shortfalls
    assert (shortfall.ref, shortfall.needed) == (RUN, least)


def test_a_fallback_that_catches_the_budget_is_a_route():
    analysis = analysed(
        "function Zero\n    gives Int\n    do\n        give 0\n",
        composer("skill Dear", READS, PAYS),
        composer(
            "skill Try",
            call("Dear", "a"),
            uses="Dear",
            after=block("on failure authority", "fallback Zero\n"),
        ),
        limits={"max_tool_calls": 1},
    )
    assert [shortfall.ref for shortfall in analysis.shortfalls] == ["skill:app/Dear"]


def test_a_callees_way_to_a_stop_counts_once_in_a_loop():
    lenient = composer(
        "skill Lenient",
        call("Step", "done"),
        uses="Step Read",
        after="on failure handler\n    fallback Read\n",
    )

    def in_a_loop(callee):
        run = composer(
            "strategy Run", block("for i in items", call(callee, "done")), uses=callee, takes=TAKES
        )
        return worst(analysed(BATCH, STOPS, lenient, run))[0]

    assert in_a_loop("Step") == 101
    # The payment may fail before the `stop`, and then the fallback lets the loop go on.
    assert in_a_loop("Lenient") == 300


# The body of a skill that a loop of 100 passes calls, its handler, and the most tool calls.
AROUND_A_STOP = {
    "one level down": (call("Step", "done"), "", 101),
    "branches that may all be on their way to it": (parallel("Step", "done"), "", 400),
    "a handler that stops": (call("Step", "done"), "on failure handler\n    stop\n", 101),
    "a fallback that may stop": (READS, "on failure handler\n    fallback Step\n", 300),
    "an inner loop": (block("for i in [1, 2]", call("Step", "done")), "", 201),
    "a `give`, which ends only the skill": (block("if n > 0", READS, PAYS, "give 0\n") + "stop\n", "", 200),
}


@pytest.mark.parametrize("name", AROUND_A_STOP)
def test_only_a_way_that_surely_ends_the_run_counts_once(name):
    body, handler, most = AROUND_A_STOP[name]
    ending = "" if body.endswith("stop\n") else "give n\n"
    middle = composer("skill Middle", body, uses="Step Read Pay", after=handler, ending=ending)
    run = composer(
        "strategy Run", block("for i in items", call("Middle", "done")), uses="Middle", takes=TAKES
    )
    assert worst(analysed(BATCH, STOPS, middle, run))[0] == most
