"""Versions that only spread the same steps differently are recognised, and no others are."""

import random

import pytest

from tests.authority.analysed import agent, analysed, approve, block, call, composer, on, parallel
from tests.verification.soundness.mutations import EDITS, mutated
from tests.verification.soundness.programs import generated
from tests.verification.soundness.rehearsals import World
from touba_core.authority.equivalence import does_the_same


def main(*statements, uses="Read Pay Signed", **keys):
    return composer("strategy Main", *statements, uses=uses, **keys)


def helper(*statements, **keys):
    return composer("skill Helper", *statements, **keys)


def guarded(*statements, family="business", **keys):
    """`Main` calls a skill that pays if its first call fails."""
    after = f"on failure {family}\n    fallback Pay\n"
    skill = composer("skill Guard", *statements, uses="Read Pay Helper", after=after, **keys)
    return main(call("Guard", "g"), uses="Guard") + skill


def bind(name, value, type="Int"):
    return f"bind {name} as {type} = {value}\n"


def pay(amount="n", into="p"):
    return call("Pay", into, amount)


def asked(name):
    ask = block("ask", 'with prompt as "Pay?"\n', f"into {name}\n")
    return ask + block(f'if {name} == "yes"', pay())


def shown_under_a_guard(*clauses):
    """A quotient that is computed in an approval's context, and one that is computed just before it."""
    approval = approve("a", *clauses).replace("context as n", "context as {}")
    return tuple(
        guarded(call("Helper", "h"), family="authority") + helper(*statements)
        for statements in ([approval.format("9 // n")], [bind("x", "9 // n"), approval.format("x")])
    )


def same(old, new):
    return does_the_same("strategy:app/Main", analysed(old), analysed(new))


VIA_HELPER = main(call("Helper", "h"), uses="Helper", ending="give h\n")
AGAIN = block("if n > 0", call("Helper", "h", "n - 1"))
TAKES_K = "tool Tally\n    takes k as Int\n    gives Int\n"
WATCHER = (
    'agent Watcher\n    responsibility "Watch."\n    uses Tally\n    callable_by strategy Main\n' + TAKES_K
)
SUM, QUOTIENT = "sum([n, n])", "9 // n"

PAIR = "type Pair\n    a is Int\n    b is Int\n"
PACKED = bind("both", f"record Pair {{ a as n + 1, b as {QUOTIENT} }}", "Pair")
UNPACKED = main(bind("a", "n + 1"), bind("b", QUOTIENT), pay("a"))

SAME = {
    "locals that travel in a record": (UNPACKED, PAIR + main(PACKED, pay("both.a"))),
    "a skill": (main(approve("a"), pay("n * n")), VIA_HELPER + helper(approve("a"), pay("n * n"))),
    "a question": (main(asked("a")), VIA_HELPER + helper(asked("a"))),
    "a bind": (main(pay("n * n % 7")), main(bind("x", "n * n"), pay("x % 7"))),
    "a constant": (main(pay("n * 3")), "define Three as Int = 3\n" + main(pay("n * Three"))),
    "a whole Float as an operand": tuple(
        "define Three as Float = 3\n" + main(block(f'if text({three}) == "3" and n > {three}', pay()))
        for three in ("Three", "3")
    ),
    "a context that is computed sooner": shown_under_a_guard('role as "clerk"'),
    "a value that is computed again": (
        main(bind("x", QUOTIENT), pay("x"), pay("x", "q")),
        main(pay(QUOTIENT), pay(QUOTIENT, "q")),
    ),
    "a failure that moves into both branches": (
        main(bind("x", QUOTIENT), block("if n > 1", pay("x")), block("else", call("Read", "r", "x"))),
        main(block("if n > 1", pay(QUOTIENT)), block("else", call("Read", "r", QUOTIENT))),
    ),
    "a loop's body": (
        main(block("for i in [n, 2]", pay("i"))),
        main(block("for i in [n, 2]", call("Helper", "h", "i")), uses="Helper") + helper(pay()),
    ),
    "a bind under recursion": (
        VIA_HELPER + helper(pay("n + 1"), AGAIN, uses="Pay Helper"),
        VIA_HELPER + helper(bind("x", "n + 1"), pay("x"), AGAIN, uses="Pay Helper"),
    ),
    "a bind under a handler": (
        guarded(call("Helper", "h")) + helper(pay(QUOTIENT)),
        guarded(call("Helper", "h")) + helper(bind("x", QUOTIENT), pay("x")),
    ),
    "many branches in a row": tuple(
        main(*(block(f"if n > {i}", call("Read", f"r{i}")) for i in range(40)), *last)
        for last in ([pay("n + 1")], [bind("x", "n + 1"), pay("x")])
    ),
}

DIFFERENT = {
    "another amount": (main(pay("n + 1")), VIA_HELPER + helper(pay("n + 2"))),
    "another constant": tuple(f"define Fee as Int = {fee}\n" + main(pay("Fee")) for fee in (1, 2)),
    "another reply": tuple(main(call("Read", "a"), call("Read", "b"), pay(name)) for name in "ab"),
    "a weaker approval": (main(approve("a", 'role as "boss"'), pay()), main(approve("a"), pay())),
    "a rejection that pays": (main(approve("a")), main(approve("a"), on("rejected", pay(), "stop\n"))),
    "an early give that leaves only the skill": (
        main(block("if n > 1", "give n\n"), pay()),
        main(call("Helper", "h"), pay(), uses="Helper Pay") + helper(block("if n > 1", "give n\n")),
    ),
    "a failure that comes after a write": (
        main(bind("x", QUOTIENT), pay(), pay("x", "q")),
        main(pay(), pay(QUOTIENT, "q")),
    ),
    "a failure that one branch loses": (
        main(bind("x", QUOTIENT), block("if n > 1", pay("x")), pay(into="q")),
        main(block("if n > 1", pay(QUOTIENT)), pay(into="q")),
    ),
    "a failure that a short circuit skips": (
        main(bind("x", QUOTIENT), block("if n == 0 or x > 1", pay())),
        main(block(f"if n == 0 or {QUOTIENT} > 1", pay())),
    ),
    "a failure that an empty list skips": (
        main(bind("x", QUOTIENT), pay("sum([x for i in [n] if i > 0])")),
        main(pay(f"sum([{QUOTIENT} for i in [n] if i > 0])")),
    ),
    "a failure that a handler now takes": (
        guarded(call("Helper", "h", QUOTIENT)) + helper(),
        guarded(call("Helper", "h")) + helper(ending=f"give {QUOTIENT}\n"),
    ),
    "failures of two families in another order": tuple(
        guarded(call("Helper", "h")) + helper(bind("x", first), bind("y", second))
        for first, second in ((SUM, QUOTIENT), (QUOTIENT, SUM))
    ),
    "another family": tuple(
        guarded(call("Read", "r"), family=one) + helper() for one in ("business", "handler")
    ),
    "a captured item": (
        main(bind("i", "n"), bind("x", "i"), pay("sum([x for i in [1, 2]])")),
        main(pay("sum([i for i in [1, 2]])")),
    ),
    "an outer item in place of an inner one": tuple(
        main(bind("ones", "[i for i in [1, 1]]", "List of Int"), pay(f"sum([sum({inner}) for j in [n]])"))
        for inner in ("ones", "[j for i in [1, 1]]")
    ),
    "a question that is no longer answered only once": (
        main(call("Helper", "g"), call("Helper", "h"), uses="Helper") + helper(asked("a")),
        main(asked("a"), asked("b"), ending="give n\n"),
    ),
    "another field of a record": (UNPACKED, PAIR + main(PACKED, pay("both.b"))),
    "a record with a constraint": (
        UNPACKED,
        PAIR.replace("a is Int", "a is Int max 9") + main(PACKED, pay("both.a")),
    ),
    "a failure in a field that is not read": (main(pay("n + 1")), PAIR + main(PACKED, pay("both.a"))),
    "the same where it may be skipped": tuple(
        PAIR + main(block(f"if n < 5 and {value} > 0", pay()))
        for value in ("n", f"record Pair {{ a as n, b as {QUOTIENT} }}.a")
    ),
    "a constant that no longer widens its product": tuple(
        "define Three as Float = 3\n" + main(block(f"if n * {three} > 1", pay())) for three in ("Three", "3")
    ),
    "a context that now fails before a refused timeout": shown_under_a_guard("timeout_ms as n"),
    "an Int that no longer widens": tuple(
        main(bind("x", "n", type), block("if x * x > 1", pay())) for type in ("Int", "Float")
    ),
    "a statement that leaves its loop": (
        main(block("for i in [1, 2]", call("Read", "r")), pay()),
        main(block("for i in [1, 2]", call("Read", "r"), pay())),
    ),
    "another value by name": tuple(TAKES_K + main(bind("k", k), "Tally\n", uses="Tally") for k in "12"),
    "a local of a block that has ended": tuple(
        TAKES_K + main(block("if n > 1", bind(name, "n")), "Tally\n", uses="Tally") for name in "jk"
    ),
    "a local of an earlier pass": tuple(
        TAKES_K + main(block("for i in [1, 2]", block("if i > 1", "Tally\n"), bind(name, "i")), uses="Tally")
        for name in "jk"
    ),
    "a local that an agent hands on": tuple(
        WATCHER + main(bind(name, "n"), "Watcher\n", uses="Watcher") for name in "jk"
    ),
    "the last value of a body": tuple(
        main(call("Helper", "h"), pay("h"), uses="Helper Pay") + helper(bind("x", x), ending="") for x in "12"
    ),
    "a skill under recursion": tuple(VIA_HELPER + helper(pay(x), AGAIN, uses="Pay Helper") for x in "12"),
    "a skill under parallel": tuple(
        main(parallel("Helper", "r"), uses="Helper") + helper(pay(x)) for x in "12"
    ),
    "a skill under an agent": tuple(
        main(call("Clerk", "c"), uses="Clerk") + agent("Clerk", "Helper", "strategy Main") + helper(pay(x))
        for x in "12"
    ),
    "a looser constraint": tuple(
        f"type Sum\n    cents is Int max {most}\n" + main(bind("s", "record Sum {cents as n}", "Sum"), pay())
        for most in (5, 6)
    ),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_steps_are_recognised(name):
    old, new = SAME[name]
    assert same(old, new)
    assert same(new, old)


@pytest.mark.parametrize("name", DIFFERENT)
def test_a_version_that_may_behave_differently_is_not(name):
    old, new = DIFFERENT[name]
    assert not same(old, new)
    assert not same(new, old)


def giving(*statements, **keys):
    """`Main` pays what a skill with no `give` gives."""
    return main(call("Helper", "h"), pay("h"), uses="Helper Pay") + helper(*statements, ending="", **keys)


def over_passes(first, later, callee):
    body = block("if i > 1", f"{callee}\n"), bind("k", later)
    before = block("if n > 5", bind("k", first))
    return main(before, block("for i in [1, 2]", *body), uses=callee) + TAKES_K


def takes_k(header, *statements, uses="Pay"):
    return composer(
        header, *statements, uses=uses, takes="    takes k as Int\n    gives Int\n", ending="give 0\n"
    )


def perhaps_with_k(callee, value="n"):
    return main(block("if n > 1", bind("k", value)), f"{callee}\n", uses=callee)


def falling_back(callee, *statements):
    return giving(
        *statements, uses=f"Read Pay {callee}", after=f"on failure handler\n    fallback {callee}\n"
    )


def with_k_as_text(*statements):
    return main(bind("k", '"a"', "Text"), "Relay\n", *statements, uses="Relay Pay")


def watching(statement, k="n"):
    """`Relay` hands what it gets by name on to a strategy, whose agent has no interface."""
    inner = composer("strategy Inner", bind("k", k), "Watcher\n", uses="Watcher")
    relay = composer(
        "skill Relay", call("Read", "r"), uses="Read Inner", after="on failure handler\n    fallback Inner\n"
    )
    return WATCHER.replace("Main", "Inner") + main(statement, uses="Relay") + relay + inner


def doubling(amount):
    def level(at):
        below = f"Level{at + 1}"
        return composer(
            f"skill Level{at}", call(below, "a"), call(below, "b", "a"), uses=below, ending="give b\n"
        )

    last = composer("skill Level14", ending=f"give n + {amount}\n")
    return main(call("Level0", "a"), pay("a"), uses="Level0 Pay") + "".join(map(level, range(14))) + last


# Programs in which a value takes a way that the source does not show. Each is a function of that value.
HIDDEN_WAYS = {
    "a body that may make no value": lambda x: giving(
        block("if n > 0", call("Helper", "h", x)),
        uses="Helper Pay",
        after="on failure handler\n    fallback Pay\n",
    ),
    "the last value of a loop": lambda x: giving(block("for i in [n, 2]", bind("x", f"i + {x}"))),
    "the last value before a loop": lambda x: giving(
        bind("x", x), block("for i in [n]", block("if i > 1", pay()))
    ),
    "the last value of an inner loop": lambda x: giving(
        block("for i in [n]", block("while i > 1", bind("x", x)))
    ),
    "a local of an earlier pass": lambda x: over_passes("n", x, "Tally"),
    "a local from before the first pass": lambda x: over_passes(x, "i", "Tally"),
    "a carried local that a skill takes": lambda x: (
        over_passes("n", x, "Relay") + takes_k("skill Relay", pay("k"))
    ),
    "a skill's input that may be missing": lambda x: (
        perhaps_with_k("Relay", x) + takes_k("skill Relay", pay("k"))
    ),
    "a strategy's input that is missing": lambda x: (
        falling_back("Relay", pay(x)) + takes_k("strategy Relay", pay("k"))
    ),
    "a fallback that cannot be called": lambda x: PAIR + falling_back("Pair", pay(x)),
    "a local of another type": lambda x: with_k_as_text(pay(x)) + takes_k("skill Relay", pay("k")),
    "a carried local of another type": lambda x: (
        TAKES_K
        + main(
            block("for i in [1, 2]", block("if i > 1", "Tally\n"), bind("k", f"text({x})", "Text")),
            uses="Tally",
        )
    ),
    "an agent with no interface below the entry": lambda x: watching("Relay\n", x),
    "calls that double at each level": doubling,
}


@pytest.mark.parametrize("name", HIDDEN_WAYS)
def test_a_value_is_followed_where_the_source_does_not_show_its_way(name):
    program, constant = HIDDEN_WAYS[name], "define Three as Int = 3\n"
    assert same(constant + program("Three"), program("3"))
    assert not same(constant + program("Three"), program("4"))


def test_a_bind_is_inlined_in_a_loop_that_ends_its_body():
    old, new = (
        giving(block("for i in [n]", *body)) for body in ([bind("x", "i * i"), pay("x")], [pay("i * i")])
    )
    assert same(old, new)


@pytest.mark.parametrize(
    ("value", "type", "can_fail"),
    [
        ('text(n) ++ "a"', "Text", False),
        ("n // 4", "Int", False),
        ("n % (1 - 3)", "Int", False),
        ("n % (3 - 3)", "Int", True),
        ("n / 0.5", "Float", True),
        ("2 * (3 + 4)", "Int", False),
        ("2 * n", "Int", True),
        ("text(2 * n)", "Text", True),
        ("n > 1 or 2 * n > 1", "Boolean", True),
        ("not (n > 1 and (n > 2 or 2 * n > 1))", "Boolean", True),
        ("4503599627370496 * 2 - 1", "Int", True),
        ('date("2026-02-28")', "Date", False),
        ("date(text(n))", "Date", True),
        ("copy both { b as n }", "Pair", False),
        ("copy both { a as n }", "Pair", True),
    ],
)
def test_an_unused_value_may_be_dropped_only_if_it_cannot_fail(value, type, can_fail):
    pair = PAIR.replace("a is Int", "a is Int max 9")
    old, new = (pair + main(PACKED, *unused, pay()) for unused in ([bind("x", value, type)], []))
    assert same(old, new) is not can_fail


def relayed(header, *statements, uses="Pay"):
    return perhaps_with_k("Relay") + takes_k(header, *statements, uses=uses)


RECURS = block("if 1 > 2", "Relay\n")
# In each pair, some run makes other requests.
LOOKS_ALIKE = {
    "a missing input that is no longer read": tuple(
        relayed("skill Relay", *first, pay("1")) for first in ([bind("x", "k")], [])
    ),
    "the same under recursion": tuple(
        relayed("skill Relay", *first, pay("1"), RECURS, uses="Pay Relay") for first in ([bind("x", "k")], [])
    ),
    "a strategy that no longer refuses a missing input": tuple(
        falling_back("Relay", call("Read", "r")) + takes_k(f"{kind} Relay", pay("1"))
        for kind in ("strategy", "skill")
    ),
    "a comparison that fails on a local of another type": tuple(
        with_k_as_text() + takes_k("skill Relay", *first, pay("1"))
        for first in ([bind("x", "k > 1", "Boolean")], [])
    ),
    "a body that now makes a value": tuple(
        giving(*first, block("if n > 1", bind("y", "1"))) for first in ([], [bind("x", "1")])
    ),
    "an input of the run that a model is now sent": (
        watching("Relay\n    with n as n\n"),
        watching("Relay\n"),
    ),
    "a field that no longer widens": tuple(
        PAIR.replace("a is Int", "a is Float") + main(PACKED, block(f"if {a} * {a} > 1", pay()))
        for a in ("both.a", "(n + 1)")
    ),
    "a constraint of a record inside a record": (
        main(pay()),
        "type Small\n    a is Int max 9\ntype Box\n    small is Small\n    b is Int\n"
        + main(bind("box", "record Box { small as record Small { a as n }, b as n }", "Box"), pay("box.b")),
    ),
    "a field that a copy replaces": tuple(
        PAIR + main(PACKED, bind("other", "copy both { a as 1 }", "Pair"), pay(f"{name}.a"))
        for name in ("both", "other")
    ),
    "a field's failure that a handler now takes": (
        PAIR + guarded(PACKED, call("Helper", "h")) + helper(),
        PAIR + guarded(call("Helper", "h")) + helper(PACKED),
    ),
}


@pytest.mark.parametrize("name", LOOKS_ALIKE)
def test_a_hidden_value_or_failure_is_not_lost(name):
    old, new = LOOKS_ALIKE[name]
    assert not same(old, new)
    assert not same(new, old)


def test_a_random_edit_that_is_recognised_changes_no_rehearsal():
    def seen(program, number):
        run = World(program, number, is_functional=True).run()
        requests = [(one.section, one.ref, one.facts, one.policy) for one in run.playback.requests]
        return requests, run.outcome.status

    verdicts = []
    for seed in range(40):
        old, rng = generated(seed), random.Random(seed)
        for name, new in (mutated(old, EDITS, rng) for _ in range(3)):
            verdicts.append(does_the_same(old.entry, old.target.analysis, new.target.analysis))
            for number in range(8 if verdicts[-1] else 0):
                assert seen(old, number) == seen(new, number), f"{name}\n{old}\n{new}"
    assert 0 < sum(verdicts) < len(verdicts) / 2
