import pytest

from tests.authority.analysed import (
    agent,
    analysed,
    analysis_of,
    approve,
    binding,
    block,
    call,
    composer,
    manifest,
    parallel,
    source,
)
from touba_core.authority.changes import approval_changes, entry_changes, worst_case_change
from touba_core.authority.manifest_changes import manifest_changes

PAYS, PAY = call("Pay", "paid"), "tool:app/Pay"
BOSS, CLERK = approve("a", 'role as "boss"'), approve("b", 'role as "clerk"')


def told(found):
    return [
        f"{'+' if one.is_gain else '-'} {one.subject.rpartition('/')[2]} {one.text}".replace("`", "")
        for one in found
    ]


def changes(old, new):
    """The rules that need no solver, with each declaration that both versions have as an entry."""
    for ref in filter(old.starts.__contains__, new.starts):
        yield from entry_changes(ref, old, new)
        yield from approval_changes(ref, old, new)
        yield from filter(None, [worst_case_change(ref, old, new)])


def between(old, new):
    return told(changes(*(analysed(composer("strategy Run", *side)) for side in (old, new))))


WEAKER = {
    "removed": ([BOSS, PAYS], [PAYS], "has lost its approval before Pay: a route is open"),
    "moved after": ([BOSS, PAYS], [PAYS, BOSS], "has lost its approval before Pay: a route is open"),
    "no role": ([BOSS, PAYS], [approve("a"), PAYS], "has a weaker approval before Pay, without role boss"),
    "one of two": (
        [approve("a"), approve("b"), PAYS],
        [approve("a"), PAYS],
        "has a weaker approval before Pay, without 2 approvals",
    ),
    "fewer excluded": (
        [approve("a", 'distinct_from as "initiator_and_previous"'), PAYS],
        [approve("a", 'distinct_from as "initiator"'), PAYS],
        "has a weaker approval before Pay, without distinct_from previous",
    ),
    "longer": (
        [approve("a", "timeout_ms as 2 * 1000"), PAYS],
        [approve("a", "timeout_ms as 3 * 1000"), PAYS],
        "has a weaker approval before Pay, without a timeout of 2,000 ms",
    ),
    "beside an open route": (
        [block("if n > 9", BOSS), PAYS],
        [PAYS],
        "has lost or weakened an approval (role boss) on a route to Pay",
    ),
    "a second signer for large sums": (
        [BOSS, block("if n > 9", approve("b", 'role as "boss"')), PAYS],
        [BOSS, PAYS],
        "has lost or weakened an approval (role boss) on a route to Pay",
    ),
    "the role of one of two": (
        [BOSS, approve("b", 'role as "boss"'), PAYS],
        [BOSS, approve("b"), PAYS],
        "has lost or weakened an approval (role boss) on a route to Pay",
    ),
    "the longer of two timeouts": (
        [approve("a", "timeout_ms as 1000"), approve("b", "timeout_ms as 2000"), PAYS],
        [approve("a", "timeout_ms as 1000"), approve("b", "timeout_ms as 9000"), PAYS],
        "has lost or weakened an approval (a timeout of 2,000 ms) on a route to Pay",
    ),
    "in one arm": (
        [block("if n > 9", BOSS), block("else", CLERK), PAYS],
        [block("if n > 9", approve("a")), block("else", CLERK), PAYS],
        "has lost or weakened an approval (role boss) on a route to Pay",
    ),
}


@pytest.mark.parametrize("case", WEAKER)
def test_a_weaker_approval_is_a_gain_and_its_return_a_loss(case):
    old, new, text = WEAKER[case]
    assert between(old, new) == [f"+ Run {text}"]
    assert [line[0] for line in between(new, old)] == ["-"]


def test_a_call_that_slips_ahead_of_its_approval_beside_an_open_one():
    first, second = call("Pay", "x"), call("Pay", "y")
    assert between([PAYS, BOSS, first, second], [PAYS, first, BOSS, second]) == [
        "+ Run has another open route to Pay"
    ]


def test_moving_an_approval_into_a_callee_changes_nothing():
    gate = composer("skill Gate", BOSS)
    old = analysed(
        composer(
            "strategy Run", block("if n > 1", BOSS), block("else", BOSS.replace("into a", "into c")), PAYS
        )
    )
    new = analysed("# A comment.\n", gate, composer("strategy Run", call("Gate", "g"), PAYS, uses="Pay Gate"))
    assert told(changes(old, new)) == []


PROGRAM = source(
    """
    limits run
        max_tool_calls as 3
    memory Ledger
    tool Book
        takes n as Int
        gives Int
        requires secret_read, memory_read
        secrets KEY
        human.approve
            with role as "boss"
    trigger Nightly
        on schedule "every 1d"
        runs strategy Idle
        with n as 1
        limits
            max_runs_per_day as 1
            timeout_ms as 1000
    """,
    agent("Clerk", "Read", "strategy Run"),
    composer("strategy Idle"),
    composer("strategy Run", parallel("Book", "a", "[x for x in [1, 2, 3, 4]]", 5), uses="Book"),
)


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        (
            "uses Read\n    callable",
            "uses Read\n    uses Pay\n    callable",
            "Clerk now reaches the tool Pay, with no approval",
        ),
        ("secrets KEY", "secrets KEY, OTHER", "Book now needs the secret OTHER"),
        ("requires secret_read", "requires network, secret_read", "Book now needs the capability network"),
        (
            "strategy Run\n",
            "strategy Run\n    callable_by strategy Idle\n",
            "Clerk now accepts calls from strategy:app/Idle",
        ),
        ('"Work."\n', '"Work."\n    memory Ledger read\n', "Clerk now has a memory scope to read Ledger"),
        ('\n        with role as "boss"', "", "Book has a weaker approval, without role boss"),
        ("max_tool_calls as 3", "max_tool_calls as 4", "module:app raises max_tool_calls from 3 to 4"),
        ("max_tool_calls as 3", "max_tool_calls as 4", "Run raises its worst case of tool calls from 3 to 4"),
        ("limits run\n    max_tool_calls as 3\n", "", "module:app no longer has max_tool_calls, which was 3"),
        ("max_items 5", "max_items 6", "Run raises max_items for Book from 5 to 6"),
        ("max_runs_per_day as 1", "max_runs_per_day as 9", "Nightly raises max_runs_per_day from 1 to 9"),
    ],
)
def test_each_gain_of_a_program_is_a_loss_the_other_way(old, new, expected):
    before, after = analysis_of(PROGRAM), analysis_of(PROGRAM.replace(old, new, 1))
    assert f"+ {expected}" in told(changes(before, after))
    assert {change.is_gain for change in changes(after, before)} == {False}


def bound(**keys):
    return {"bindings": {PAY: binding(**keys)}}


def constrained(**rule):
    return bound(payload_constraints={"input": {"n": rule}})


def enabled(is_enabled=True, **keys):
    return {
        "triggers": {"trigger:app/Nightly": {"enabled": is_enabled, "source": {"kind": "schedule"}, **keys}}
    }


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ({}, bound(), "Pay is now bound to pay"),
        (bound(), bound(grants=["network"]), "Pay now has a grant for network"),
        (bound(), bound(secrets=["KEY"]), "Pay now has a grant for the secret KEY"),
        (
            bound(),
            bound(memories=[{"ref": "memory:app/Ledger", "access": "write"}]),
            "Pay now has a grant for write access to Ledger",
        ),
        (bound(approval_policy={}), bound(), "Pay no longer needs an approval of each call in the manifest"),
        (bound(), bound(timeout_ms=6000), "Pay raises timeout_ms in the manifest from 5,000 to 6,000"),
        (bound(sandbox={"required": True}), bound(), "Pay no longer requires a sandbox"),
        (
            constrained(max=5),
            constrained(max=9),
            "Pay has a looser constraint on the input n: max goes from 5 to 9",
        ),
        (
            constrained(min=0),
            constrained(min=-1),
            "Pay has a looser constraint on the input n: min goes from 0 to -1",
        ),
        (constrained(min=0), bound(), "Pay has a looser constraint on the input n: min goes from 0 to none"),
        (
            constrained(non_empty=True),
            constrained(non_empty=False),
            "Pay has a looser constraint on the input n: non_empty goes from true to none",
        ),
        (
            constrained(allowed_values=[1]),
            constrained(allowed_values=[1, True]),
            "Pay has a looser constraint on the input n: allowed_values goes from [1] to [1,true]",
        ),
        (
            {},
            {"agent_secret_scopes": {"agent:app/Clerk": ["KEY"]}},
            "Clerk now has access to the secret KEY",
        ),
        ({"run_limits": {"max_steps": 5}}, {}, "manifest no longer has max_steps, which was 5"),
        (enabled(False), enabled(), "Nightly is now enabled"),
        (
            enabled(limits={"max_runs_per_day": 1}),
            enabled(),
            "Nightly no longer has max_runs_per_day in the manifest, which was 1",
        ),
    ],
)
def test_each_gain_of_a_manifest_is_a_loss_the_other_way(old, new, expected):
    before, after = manifest(**old), manifest(**new)
    assert told(manifest_changes(before, after)) == [f"+ {expected}"]
    assert [change.is_gain for change in manifest_changes(after, before)] == [False]
    assert list(manifest_changes(after, after)) == []


def test_an_approval_that_goes_with_its_binding_opens_no_route():
    run = composer("strategy Run", PAYS)
    old = analysed(run, manifest=manifest(**bound(approval_policy={})))
    assert told(changes(old, analysed(run, manifest=manifest()))) == []
    assert told(changes(old, analysed(run))) == ["+ Run has lost its approval before Pay: a route is open"]


def test_another_handler_is_a_gain_either_way():
    before, after = (
        manifest(**bound()),
        manifest(**bound(handler={"kind": "process", "command": "pay", "args": ["a b"]})),
    )
    assert told(manifest_changes(before, after)) == [
        "+ Pay has a different handler: pay 'a b' instead of pay"
    ]
    assert [change.is_gain for change in manifest_changes(after, before)] == [True]


LONG = "x" * 500


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ({"grants": [f"{LONG}/public"]}, {"grants": [f"{LONG}/private"]}),
        tuple({"memories": [{"ref": f"memory:{module}/Ledger", "access": "write"}]} for module in "ab"),
        tuple({"payload_constraints": {"input": {f"{LONG}.{field}": {"max": 5}}}} for field in "ab"),
        ({}, {"effect_contract": {"kind": "external_write", "retry_mode": "none"}}),
    ],
    ids=["a long grant", "a memory of the same name", "a long path", "a contract"],
)
def test_a_swap_is_a_gain_either_way(old, new):
    sides = manifest(**bound(**old)), manifest(**bound(**new))
    for before, after in (sides, sides[::-1]):
        assert any(change.is_gain for change in manifest_changes(before, after))
