"""Each kind of rule, on programs that keep it and programs that break it."""

import json

import pytest

from tests.authority.analysed import binding, manifest
from tests.verification.written import declared, source, verified

ONE, TWO = {"approvals": 1}, {"approvals": 2}
SHOWN = {"shown": ["payee", "cents"]}
NO_MODEL = {"not_from_model": ["cents"]}
BOTH = 'f"{payee}: {text(cents)}"'
EACH = "for bill in bills\n    pay bill.payee, bill.cents"
GROUP = "parallel Pay\n    each bill in bills\n    with payee as bill.payee\n    with cents as bill.cents\n"
GROUP += "    max_concurrency 2\n    max_items 5\n    into paid"
ADVICE = "call Adviser(payee=payee) -> advice\n"
SPENDER = 'agent Adviser\n    responsibility "Pay."\n    takes payee as Text\n    gives Text\n    uses Pay\n'
SPENDER += "    callable_by strategy Run\n"


def never(when):
    return {"never": True, "when": when}


def outcome(rule, body, *others, **keys):
    (result,) = verified(source(body, *others, **keys), rule).rules
    return result


def fallback(family, first):
    after = f"on failure {family}\n    fallback Pay\n"
    return declared("skill Try", f'{first}\ngive "ok"', "payee as Text, cents as Int", after)


TRY = "call Try(payee=payee; cents=cents)"

PROVED = {
    "a guard": (never("cents > 100"), "if cents <= 100\n    pay payee, cents"),
    "division toward zero": (
        never("cents != 0"),
        "if cents > 0 - 5 and cents < 5\n    pay payee, cents // 5",
    ),
    "the sign of a remainder": (never("cents > 0"), "if cents < 0\n    pay payee, cents % 7"),
    "an unknown divisor": (never("cents > 9"), "if other > 0 and other < 11\n    pay payee, cents % other"),
    "a product": (
        never("cents > 90"),
        "if cents >= 0 and cents < 10 and other <= 10\n    pay payee, cents * other",
    ),
    "a float": (never("cents > 500"), "if cents / 100 <= 5\n    pay payee, cents"),
    "a prefix": (never('payee == "root"'), 'pay f"user-{payee}", 1'),
    "a concatenation that can be read": (SHOWN, 'approve payee ++ ": " ++ text(cents)\npay payee, cents'),
    "a text": (never('payee == "root"'), 'if payee != "root"\n    pay payee, cents'),
    "a field's constraint": (never("cents < 1"), EACH),
    "a filter": (
        never("cents > 9"),
        "for bill in [b for b in bills if b.cents < 10]\n    pay payee, bill.cents",
    ),
    "a sum": (never("cents < 0"), "pay payee, sum([bill.cents for bill in bills])"),
    "a sort": (never("cents < 1"), "for n in sort([bill.cents for bill in bills])\n    pay payee, n"),
    "a concatenation": (never("cents < 1"), "for b in concat(bills, bills)\n    pay payee, b.cents"),
    "a check of every item": (
        never("cents > 9"),
        f'for b in bills\n    if b.cents > 9\n        give "no"\n{EACH}',
    ),
    "a threshold": (ONE | {"when": "cents > 100"}, "if cents > 100\n    approve cents\npay payee, cents"),
    "two people": (TWO, "approve cents\napprove cents; distinct_from=previous\npay payee, cents"),
    "the role comes first": (
        TWO | {"role": "boss"},
        (
            "approve 1; role=boss\napprove 1; distinct_from=previous\n"
            "approve 1; distinct_from=previous\npay payee, 1"
        ),
    ),
    "two approvals for two calls": (ONE, "approve 1\napprove 2\npay payee, 1\npay payee, 2"),
    "an approval in each iteration": (ONE, "for b in bills\n    approve b\n    pay b.payee, b.cents"),
    "a listed batch": (ONE, f"approve bills\n{EACH}"),
    "a listed group": (ONE, f"approve bills\n{GROUP}"),
    "a batch in words": (
        ONE,
        f'approve join([f"{{b.payee}} {{text(b.cents)}}" for b in bills], ", ")\n{EACH}',
    ),
    "part of a batch": (
        ONE,
        "approve bills\nfor b in [b for b in bills if b.cents > 5]\n    pay b.payee, b.cents",
    ),
    "the listed part of a batch": (
        ONE,
        (
            "approve [b for b in bills if b.cents > 5]\nfor b in bills\n"
            "    if b.cents > 5\n        pay b.payee, b.cents"
        ),
    ),
    "a batch written out": (ONE, "approve [cents, other]\npay payee, cents\npay payee, other"),
    "approve each, then pay each": (ONE | SHOWN, f"for b in bills\n    approve b\n{EACH}"),
    "a loop that pays once": (ONE, 'approve 1\nfor b in bills\n    pay b.payee, 1\n    give "paid"'),
    "either arm of a batch": (
        ONE,
        (
            "approve bills\nfor b in bills\n    if b.cents > 5\n"
            "        pay b.payee, 5\n    else\n        pay b.payee, 1"
        ),
    ),
    "a tool's own approval": (
        {"tool": "tool:app/Signed", "role": "treasurer", "shown": ["cents"]},
        "call Signed(cents=cents)",
    ),
    "a template's holes": (SHOWN, f"approve {BOTH}\npay payee, cents"),
    "a template that was bound": (SHOWN, f"bind words as Text = {BOTH}\napprove words\npay payee, cents"),
    "fields of items": (SHOWN, f"approve bills\n{EACH}"),
    "an equal value": (SHOWN, f"approve {BOTH}\nif other == cents\n    pay payee, other"),
    "a sum computed twice": (
        {"shown": ["cents"]},
        "approve sum([b.cents for b in bills])\npay payee, sum([c.cents for c in bills])",
    ),
    "each payment has its own signer": (
        {"shown": ["cents"]},
        "approve cents\npay payee, cents\napprove other\npay payee, other",
    ),
    "an earlier approval was for another write": (
        {"shown": ["cents"]},
        "approve payee\ncall Log(note=payee)\napprove cents\npay payee, cents",
    ),
    "a model chooses a branch": (NO_MODEL, f"{ADVICE}if advice.cents > 5\n    pay payee, cents"),
    "a model's value in another argument": (NO_MODEL, f"{ADVICE}pay advice.payee, cents"),
    "calls in two arms": (
        {"max_calls": 1},
        "if cents > 5\n    pay payee, 1\nif cents <= 5\n    pay payee, 2",
    ),
    "a loop that ends at its call": ({"max_calls": 1}, 'for b in bills\n    pay b.payee, 1\n    give "paid"'),
    "the limit of a group": ({"max_calls": 5}, GROUP),
    "only some calls count": (
        {"max_calls": 1, "when": "cents > 1"},
        "pay payee, 2\nfor b in bills\n    pay b.payee, 1",
    ),
}


@pytest.mark.parametrize("case", PROVED)
def test_a_rule_that_holds_is_proved(case):
    result = outcome(*PROVED[case])
    assert (result.verdict, result.reason) == ("proved", "It holds in every run of `Run`.")


VIOLATED = {
    "one past a guard": (
        never("cents > 100"),
        "if cents <= 101\n    pay payee, cents",
        "is called when `cents` is 101",
    ),
    "a negative quotient": (
        never("cents == 0"),
        "if cents < 0\n    pay payee, cents // 5",
        "when `cents` is -1",
    ),
    "a product": (
        never("cents == 91"),
        "if cents > 1 and other > 1\n    pay payee, cents * other",
        "is called when",
    ),
    "a float": (never("cents > 500"), "if cents / 100 <= 5.02\n    pay payee, cents", "when `cents` is 501"),
    "a float input": (
        never("cents > 0"),
        "if rate > 0.5 and rate < 0.6\n    pay payee, 1",
        "when `rate` is 0.5",
    ),
    "a text": (never('payee == "root"'), "pay payee, cents", 'when `payee` is `"root"`'),
    "a computed text": (
        never("cents > 0"),
        'if payee == f"n{text(other)}"\n    pay payee, 1',
        "is called",
    ),
    "a template": (never('payee == "INV-7"'), 'pay f"INV-{text(other)}", 1', "when `other` is 7"),
    "two pieces": (never('payee == "DE1"'), 'pay f"{payee}{text(other)}", 1', "is called"),
    "values run together": (SHOWN, "approve payee ++ text(cents)\npay payee, cents", "was not shown"),
    "items run together": (
        {"shown": ["payee"]},
        (f'approve join([b.payee for b in bills], "")\n{EACH}'),
        "shown `payee`",
    ),
    "a member": (never("cents > 0"), "if speed == Speed.fast\n    pay payee, 1", "when `speed` is `fast`"),
    "a very long list": (never("cents > 30"), "pay payee, sum([1 for b in bills])", "`bills` has 31 items"),
    "a long list": (never("cents > 7"), "pay payee, sum([1 for b in bills])", "when `bills` has 8 items"),
    "an exclusive threshold": (
        ONE | {"when": "cents >= 100"},
        "if cents > 100\n    approve cents\npay payee, cents",
        "is called with no approval when `cents` is 100",
    ),
    "a rejection": (
        ONE,
        "approve 1\n    on rejected\n        pay payee, 1\n        stop",
        "with no approval",
    ),
    "an expiry": (ONE, "approve 1\n    on expired\n        pay payee, 1\n        stop", "with no approval"),
    "one person twice": (TWO, "approve 1\napprove 1\npay payee, 1", "from fewer than 2 different people"),
    "the first must differ from nobody": (
        TWO,
        "approve 1; distinct_from=previous\napprove 1\npay payee, 1",
        "2 different",
    ),
    "another role": ({"role": "boss"}, "approve 1; role=clerk\npay payee, 1", "that needs the role `boss`"),
    "one approval for two calls": (
        ONE,
        "approve cents\npay payee, cents\npay payee, cents",
        "twice after only 1 approval",
    ),
    "a batch that is not listed": (ONE, f'approve "All?"\n{EACH}', "twice after only 1 approval"),
    "another list": (ONE, f"approve [1, 2]\n{EACH}", "after only 1 approval"),
    "a listed item paid twice": (
        ONE,
        f"approve bills\n{EACH}\n    pay bill.payee, bill.cents",
        "twice after only 1 approval",
    ),
    "a listed batch paid twice": (ONE, f"approve bills\n{EACH}\n{EACH}", "twice after only 1 approval"),
    "a listed batch squared": (
        ONE,
        "approve bills\nfor a in bills\n    for b in bills\n        pay b.payee, b.cents",
        "times after only 1",
    ),
    "an approval in a loop that may not run": (
        ONE,
        "for b in bills\n    approve b\npay payee, 1",
        "with no approval",
    ),
    "another tool's own approval": (ONE, "call Signed(cents=cents)\npay payee, cents", "with no approval"),
    "no approval to show it": (SHOWN, "pay payee, cents", "with no approval"),
    "one of two is shown": (SHOWN, "approve cents\npay payee, cents", "a signer was not shown `payee`"),
    "a computed value": ({"shown": ["cents"]}, "approve cents\npay payee, cents * 2", "shown `cents`"),
    "a rounded hole": (
        {"shown": ["cents"]},
        'approve f"{text(cents // 100)}"\npay payee, cents',
        "shown `cents`",
    ),
    "the second signer": (
        SHOWN,
        f'approve {BOTH}\napprove "Fine?"; role=boss\npay payee, cents',
        "the `boss` was not",
    ),
    "the first signer, before another write": (
        SHOWN,
        f'approve "Fine?"; role=boss\ncall Log(note=payee)\napprove {BOTH}\npay payee, cents',
        "the `boss` was not shown `payee` and `cents`",
    ),
    "a model's answer": (NO_MODEL, f"{ADVICE}pay payee, advice.cents + 1", "gets `cents` from a model"),
    "through a tool": (
        NO_MODEL,
        f"{ADVICE}call Read(payee=advice.payee) -> b\npay payee, b.cents",
        "from a model",
    ),
    "through a filter": (
        NO_MODEL,
        f"{ADVICE}pay payee, sum([1 for b in bills if b.cents < advice.cents])",
        "from a model",
    ),
    "a call too many": ({"max_calls": 3}, EACH, "is called 4 times in one run"),
    "a group": ({"max_calls": 4}, GROUP, "is called 5 times in one run"),
    "a loop of loops": (
        {"max_calls": 20},
        "for a in bills\n    for b in bills\n        pay payee, 1",
        "times in one run",
    ),
    "a while": (
        {"max_calls": 2},
        'while cents > 0\n    pay payee, 1 -> r\n    if r == "ok"\n        give r',
        "3 times",
    ),
}


@pytest.mark.parametrize("case", VIOLATED)
def test_a_rule_that_does_not_hold_has_a_witness(case):
    rule, body, words = VIOLATED[case]
    result = outcome(rule, body)
    assert (result.verdict, result.at.place.code.removeprefix("parallel ")) == ("violated", "Pay"), (
        result.reason
    )
    assert words in result.reason


def test_a_witness_has_the_plainest_values():
    body = "call Read(payee=payee) -> bill\nif bill.cents > 500\n    pay bill.payee, bill.cents"
    scenario = json.loads(outcome(ONE, body, takes="payee as Text").witness.scenario)
    assert scenario["inputs"] == {"payee": "payee-1"}
    assert scenario["tools"]["tool:app/Read"][0]["value"] == {"payee": "payee-2", "cents": 501}


@pytest.mark.parametrize(
    ("rule", "words"), [(ONE, "no approval"), (NO_MODEL, "from a model"), ({"max_calls": 2}, "3 times")]
)
def test_an_agent_may_call_anything_in_its_uses(rule, words):
    result = outcome(rule, "call Adviser(payee=payee)", SPENDER)
    assert (result.verdict, words in result.reason) == ("violated", True)


def test_a_proof_says_when_it_needs_the_hosts_limits():
    result = outcome({"max_calls": 8}, "call Adviser(payee=payee)", SPENDER)
    assert (result.verdict, "as long as the host allows" in result.reason) == ("proved", True)
    assert "host" not in outcome({"max_calls": 3}, EACH, top="limits run\n    max_tool_calls as 3\n").reason


def test_earlier_calls_use_the_budget():
    top, body = "limits run\n    max_tool_calls as 3\n", f"call Read(payee=payee)\n{EACH}"
    assert [outcome({"max_calls": most}, body, top=top).verdict for most in (2, 1)] == ["proved", "violated"]


def test_a_fallback_is_a_call():
    assert outcome(ONE, TRY, fallback("handler", "call Read(payee=payee)")).verdict == "violated"


def test_a_fallback_does_not_follow_a_write():
    inner = declared("skill Inner", 'pay payee, 7\ncall Read(payee=payee)\ngive "ok"', "payee as Text")
    rule = {"max_calls": 1}
    # Only a payment that fails, and so was not made, is followed by the fallback's.
    result = outcome(rule, TRY, inner, fallback("handler", "call Inner(payee=payee)"))
    assert "error" in json.loads(result.witness.scenario)["tools"]["tool:app/Pay"][0]


def test_a_failure_that_is_not_modelled_can_reach_a_fallback():
    same = declared("function Same -> Int", "give cents", "cents as Int")
    # A budget could run out inside the function. Nothing makes it fail as a handler does.
    verdicts = [
        outcome(ONE, TRY, same, fallback(one, "call Same(cents=cents)")).verdict
        for one in ("authority", "handler")
    ]
    assert verdicts == ["unknown", "proved"]


def test_recursion():
    takes = "payee as Text, cents as Int"

    def again(first):
        return declared(
            "skill Again",
            (
                f'if cents < 1\n    give "end"\n{first}pay payee, cents\n'
                f"call Again(payee=payee; cents=cents - 1) -> r\ngive r"
            ),
            takes,
        )

    call = "call Again(payee=payee; cents=cents)"
    assert outcome(ONE, call, again("approve cents\n")).verdict == "proved"
    assert outcome(ONE, f"approve cents\n{call}", again("")).verdict == "violated"


def test_a_payload_constraint_stops_a_call():
    text = source("pay payee, cents")
    rules = never("cents > 100"), never("cents == 100"), never('payee == " "')
    constraints = {"input": {"cents": {"max": 100}, "payee": {"non_empty": True}}}
    assert [one.verdict for one in verified(text, *rules, Pay=constraints).rules] == [
        "proved",
        "violated",
        "proved",
    ]


def test_a_run_that_the_manifest_refuses_is_no_witness():
    (result,) = verified(
        source("pay payee, cents"), ONE, bindings=manifest(bindings={"tool:app/Log": binding()})
    ).rules
    assert (result.verdict, "`ToolBindingMissing`" in result.reason) == ("unknown", True)


def test_what_the_solver_cannot_tell_is_unknown_and_names_its_statement():
    result = outcome(never("cents > 0"), 'if payee ++ payee ++ payee == "abc"\n    pay payee, 1')
    assert (result.verdict, result.at.place.code, result.witness) == ("unknown", "Pay", None)


def test_a_program_too_large_to_encode_is_unknown():
    levels = [declared("function F0 -> Int", "give cents + 1", "cents as Int")]
    for level in range(1, 18):
        body = f"call F{level - 1}(cents=cents) -> a\ncall F{level - 1}(cents=a) -> b\ngive b"
        levels.append(declared(f"function F{level} -> Int", body, "cents as Int"))
    result = outcome(ONE, "call F17(cents=1) -> n\npay payee, n", *levels)
    assert (result.verdict, "more than" in result.reason) == ("unknown", True)


def test_a_type_that_contains_itself():
    tree = "type Tree\n    cents is Int min 1\n    below are List of Tree\n"
    body = 'for child in tree.below\n    pay "x", child.cents'
    rules = never("cents < 1"), never("cents > 1")
    results = verified(source(body, tree, takes="tree as Tree"), *rules).rules
    assert [one.verdict for one in results] == ["proved", "violated"]


def test_a_witness_has_one_person_sign_twice():
    scenario = json.loads(outcome(TWO, "approve 1; role=a\napprove 1; role=b\npay payee, 1").witness.scenario)
    first, second = (reply["subject_ref"] for reply in scenario["approvals"]["strategy:app/Run"])
    assert first == second


def test_signers_that_the_program_compares_are_no_violation():
    signers = (
        "approve 1 -> a\napprove 1 -> b\nif present a.subject_ref as x\n    if present b.subject_ref as y\n"
    )
    assert outcome(TWO, f"{signers}        if x != y\n            pay payee, 1").verdict == "unknown"


def test_a_witness_lets_the_agent_answer():
    scenario = json.loads(outcome({"max_calls": 2}, "call Adviser(payee=payee)", SPENDER).witness.scenario)
    assert scenario["expect"]["status"] == "success"


def test_a_group_that_cannot_fail_as_a_handler_does():
    same = declared("function Same -> Int", "give cents", "cents as Int")
    group = (
        "parallel Same\n    each n in [1, 2]\n    with cents as n\n"
        "    max_concurrency 2\n    max_items 2\n    into ns"
    )
    assert outcome(ONE, TRY, same, fallback("handler", group)).verdict == "proved"


def test_a_reason_says_that_an_event_overrides_a_triggers_argument():
    limits = "    limits\n        max_runs_per_day as 1\n        timeout_ms as 1000\n"
    trigger = f'trigger Go\n    on schedule "every 1d"\n    runs strategy Run\n    with cents as 70\n{limits}'
    rules = (never(f"cents > {most}") | {"entry": "trigger:app/Go"} for most in (70, 69))
    results = verified(source('pay "bank", cents', trigger, takes="cents as Int"), *rules).rules
    assert ["override `cents`" in one.reason for one in results] == [True, False]


def test_an_approval_that_fails_can_reach_a_fallback():
    gate = declared("skill Gate", 'approve cents\ngive "ok"', "cents as Int")
    assert outcome(ONE, TRY, gate, fallback("authority", "call Gate(cents=cents)")).verdict == "violated"


def test_a_body_that_ends_with_an_agent_gives_its_answer():
    agent = 'agent Adviser\n    responsibility "Advise."\n    callable_by strategy Inner\n'
    inner = declared("strategy Inner", "Adviser", "payee as Text")
    assert (
        outcome({"never": True}, "call Inner(payee=payee)\npay payee, 1", agent, inner).verdict == "violated"
    )


def test_nested_loops_cannot_use_a_listed_item_twice():
    loops = "for a in ns\n    for b in ns\n        if b >= a\n            pay payee, b"
    assert (
        outcome(ONE, f"bind ns as List of Int = [cents, cents + 1]\napprove ns\n{loops}").verdict != "proved"
    )


def test_an_earlier_iteration_can_supersede_an_approval():
    body = f'approve {BOTH}\nfor b in bills\n    pay payee, cents\n    approve "Again?"'
    assert outcome(SHOWN, body).verdict == "violated"
    assert (
        outcome(SHOWN, "approve bills\nfor b in bills\n    approve b\n    pay b.payee, b.cents").verdict
        == "proved"
    )
