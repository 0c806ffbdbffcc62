"""Inlining a `bind` or a constant."""

from textwrap import dedent, indent

import pytest

from tests.ide.refactorings.support import check_disabled, check_refactoring, titles

HEAD = """module app

type Line
    count is Int min 1

tool Log
    takes note as Text
    gives Int

skill Run
    takes a as Int, b as Int, ok as Boolean, name as Text, sizes as List of Int
    gives Int
    uses Log
    do
        Log
            with note as "start"
"""
EVERYWHERE = "Inline `x` everywhere"


def program(body):
    return HEAD + indent(dedent(body).strip("\n"), " " * 8)


def check(before, after, title=EVERYWHERE):
    check_refactoring(program(before), title, program(after))


@pytest.mark.parametrize(
    ("bind", "use", "inlined"),
    [
        ("Int = a + b", "Int = x * 2", "(a + b) * 2"),
        ("Int = a + b", "Int = x - 2", "a + b - 2"),
        ("Int = a + b", "Int = 2 + x", "2 + (a + b)"),
        ("Int = (a * b)", "Int = 2 - x", "2 - a * b"),
        ("Int = a + b", "Int = (x) * 2", "(a + b) * 2"),
        ("Boolean = a < b", "Boolean = not x", "not (a < b)"),
        ("Boolean = a < b", "Boolean = x == ok", "(a < b) == ok"),
        ("Boolean = ok or a < b", "Boolean = ok and x", "ok and (ok or a < b)"),
        ("Boolean = ok and a < b", "Boolean = ok and x", "ok and ok and a < b"),
        ('Text = name ++ "!"', 'Text = f"<{x}>"', 'f"<{name ++ "!"}>"'),
        ('Text = "{a}"', 'Text = f"{name} {x}"', 'f"{name} {{a}}"'),
        ('Text = "{a}"', 'Text = f"{x} and {x}"', '"{a} and {a}"'),
        ('Text = f"{name}!"', 'Text = f"Hi {x}"', 'f"Hi {name}!"'),
        ('Text = "#"', 'Text = f"{x}{name}"', 'f"{"#"}{name}"'),
        ("Float = 2", "Float = x", "2"),
        ("Float = 2", "Float = x * a", "2.0 * a"),
        ("Float = 2", "Optional of Float = some(x)", "some(2.0)"),
        ("Float = a", "Float = x / 3", "a / 3"),
        ("List of Int = []", "List of Int = concat(x, sizes)", "concat([], sizes)"),
        ("Int = a", "List of Int = [a + x for a in sizes]", "[a_2 + a for a_2 in sizes]"),
        ("Int = a", "List of Int = [x for x in [x]]", "[x for x in [a]]"),
    ],
)
def test_the_value_is_written_as_a_person_would(bind, use, inlined):
    kept = f"bind y as {use.split(' = ')[0]} = {inlined}\ngive 0"
    check(f"bind $0x as {bind}\nbind y as {use}\ngive 0", kept)


def test_comments_go_to_the_first_use():
    check(
        """
        # Why.
        bind x as Text = name # How.
        # Tell them.
        Log
            with note as $0x # Here.
        give 0
        """,
        """
        # Tell them.
        Log
            # Why.
            # How.
            with note as name # Here.
        give 0
        """,
    )


def test_one_use_leaves_the_bind_which_still_fails_first():
    before = "bind x as Int = a // b\nif ok\n    give $0x\ngive x + 1"
    check(before, before.replace("$0x", "a // b"), "Inline `x` here")


@pytest.mark.parametrize(
    "rest",
    [
        "if ok\n    give x\ngive 0",
        'show\n    with message as "hi"\ngive x',
        "Log\n    with note as name\ngive x",
        "if ok and x > 1\n    give 1\ngive 0",
        "give sum([x for n in sizes])",
        "for n in sizes\n    give x\ngive 0",
        "bind line as Line = record Line {count as a}\ngive x",
    ],
)
def test_a_failure_may_not_move_or_vanish(rest):
    check_disabled(program(f"bind $0x as Int = a // b\n{rest}"), EVERYWHERE, "can fail on an overflow")


@pytest.mark.parametrize(
    ("value", "rest"),
    [
        ("a // b", "if ok\n    give x\nelse\n    give x + 1"),
        ("a // b", "bind y as Int = a * a\ngive x + y"),
        ("a // 2", "Log\n    with note as name\ngive x"),
        ("60 * 60", "if ok\n    give x\ngive 0"),
    ],
)
def test_a_failure_that_stays_first_or_cannot_happen_is_no_obstacle(value, rest):
    check(f"bind $0x as Int = {value}\n{rest}", rest.replace("x", value))


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("bind $0x as Float = a\nbind y as Float = x * b\ngive 0", "would change a type"),
        ("bind $0x as List of Float = [1]\nfor n in x\n    give 1\ngive 0", "would change a type"),
        ("bind $0x as List of Int = []\nfor n in x\n    give n\ngive 0", "would have an error"),
        ("bind $0x as Int = 0\ngive a // x", "would have an error"),
        ("bind $0x as Boolean = true\nwhile x\n    give 1\ngive 0", "would have an error"),
        ("bind $0x as Int = 0\nbind y as Line = record Line {count as x}\ngive 0", "would have an error"),
        ("bind $0x as Int = a\nshow\n    with message as text(x)", "is then its result"),
    ],
)
def test_what_only_the_bind_provides(body, reason):
    check_disabled(program(body), EVERYWHERE, reason)


def test_a_bind_that_is_passed_by_name_stays():
    body = "bind $0note as Text = name\nshow\n    with message as note\nLog\ngive 0"
    check_disabled(program(body), "Inline `note` everywhere", "passed to `Log` by name")


def test_it_is_offered_only_on_what_can_be_inlined():
    def offered(body):
        return titles(program(body), "refactor.inline")

    assert offered("bind x as Int = a\ngive $0x + x") == ["Inline `x` here", EVERYWHERE]
    assert offered("bind x as Int = a\ngive $0x") == [EVERYWHERE]
    assert offered("bind $0x as Int = a\ngive 0") == []
    assert offered("give $0a") == []
    assert offered("$0Log\n    with note as name\ngive 0") == []
    assert offered("bind x as Int = ghost\ngive $0x") == []


RATES = """
    # file: src/rates.tb
    module rates

    enum Tier
        gold

    # Set by the board.
    define Best as Tier = Tier.gold

    define Rate as Float = 2
"""
USER = """
    # file: src/app.tb
    module app

    import define Best, Rate from rates

    function Describe
        takes n as Int
        gives Text
        do
            give text(Best) ++ text(Rate * n)
"""


def test_a_constant_is_inlined_across_modules_and_removed():
    check_refactoring(
        USER + RATES.replace("define Best", "define $0Best"),
        "Inline `Best` everywhere",
        """
        # file: src/app.tb
        module app

        import define Rate from rates
        import type Tier from rates

        function Describe
            takes n as Int
            gives Text
            do
                # Set by the board.
                give text(Tier.gold) ++ text(Rate * n)
        # file: src/rates.tb
        module rates

        enum Tier
            gold

        define Rate as Float = 2
        """,
    )


def test_a_constant_at_one_use_keeps_its_type():
    after = USER.replace("Best, Rate", "Best").replace("Rate * n", "2.0 * n")
    check_refactoring(USER.replace("(Rate", "($0Rate") + RATES, "Inline `Rate` here", after)


def test_a_name_that_means_something_else_here():
    user = USER.replace("(Best", "($0Best") + "\n    memory Tier\n"
    check_disabled(user + RATES, "Inline `Best` here", "that name already means another declaration")


def test_a_trigger_takes_no_date_literal():
    fixture = """
        module app

        define $0Start as Date = date("2024-01-01")

        strategy Run
            takes day as Date
            do
                stop

        trigger Daily
            on schedule "every 1 day"
            runs strategy Run
            with day as Start
            limits
                max_runs_per_day as 1
                timeout_ms as 1000
    """
    check_disabled(
        fixture, "Inline `Start` everywhere", "At src/app.tb:13: The inlined code would have an error"
    )


def test_a_failure_does_not_move_past_the_check_of_a_computed_timeout():
    body = "bind $0x as Int = a // b\nhuman.approve\n    with context as {}\n"
    body += "    with timeout_ms as {}\n    into z\ngive 0"
    check_disabled(program(body.format("x", "b")), EVERYWHERE, "can fail on an overflow")
    for context, timeout in (("x", "5000"), ("b", "x")):
        inlined = body.format(context, timeout).partition("\n")[2].replace("as x", "as a // b")
        check(body.format(context, timeout), inlined)
