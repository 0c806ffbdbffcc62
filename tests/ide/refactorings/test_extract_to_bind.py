from difflib import ndiff
from textwrap import dedent

import pytest

from tests.ide.refactorings.support import check_disabled, refactored, titles

BODY = """
# file: src/app.tb
module app
type Order
    cents is Int
tool Pay
    takes amount as Int
    gives Text
strategy Main
    takes order as Order, n as Int, items as List of Int
    uses Pay
    do
        {}
"""


def selecting(statements, selected):
    return BODY.format(statements.replace("\n", "\n        ").replace(selected, f"$0{selected}$0", 1))


def check_changes(fixture, title, changes):
    """`changes` has the lines that go and those that come, marked `-` and `+`."""
    outcome = refactored(fixture, title)
    path, offset = outcome.result.new_name
    before, after = (snapshot.source(path).text for snapshot in (outcome.before, outcome.after))
    found = [line[0] + line[2:] for line in ndiff(before.splitlines(), after.splitlines()) if line[0] in "+-"]
    assert sorted(found) == sorted(dedent(changes).strip().splitlines())
    assert after[:offset].endswith(" bind ")
    return after


def check_extract(statements, selected, shown, changes):
    title = f"Extract `{shown}` to a `bind`"
    return check_changes(selecting(statements, selected), title, changes)


def test_an_argument_is_named_after_its_parameter_above_the_call_and_its_comment():
    after = check_extract(
        "# Pays.\nPay\n    with amount as order.cents * 2",
        " order.cents * 2",
        "order.cents * 2",
        """
        +        bind amount as Int = order.cents * 2
        -            with amount as order.cents * 2
        +            with amount as amount
        """,
    )
    assert "order.cents * 2\n        # Pays.\n        Pay\n" in after


def test_parentheses_go_and_the_name_clashes_with_no_later_local():
    check_extract(
        "if (n + 1) * 2 > 9\n    bind value as Int = 1 +",
        "n + 1",
        "n + 1",
        """
        -        if (n + 1) * 2 > 9
        +        bind value_2 as Int = n + 1
        +        if value_2 * 2 > 9
        """,
    )


def test_a_cursor_takes_the_smallest_expression_that_is_more_than_a_name():
    fixture = selecting("for item in items\n    give order.cents > item", "order")
    check_changes(
        fixture,
        "Extract `order.cents` to a `bind`",
        """
        -            give order.cents > item
        +            bind cents as Int = order.cents
        +            give cents > item
        """,
    )


def test_the_new_local_is_not_one_that_a_bare_call_would_pick_up():
    fixture = selecting("show\n    with message as text(record Order { cents as n + 1 }.cents)\nPay", "n + 1")
    outcome = refactored(fixture.replace("takes amount", "takes cents"), "Extract `n + 1` to a `bind`")
    assert "bind cents_2 as Int" in outcome.text()


def test_the_type_is_imported_if_it_must_be():
    check_changes(
        """
        # file: src/app.tb
        module app

        import type Box from shop

        function Same
            takes box as Box
            gives Boolean
            do
                give box.$0size == box.size
        # file: src/shop.tb
        module shop
        enum Size
            small
        type Box
            size is Size
        """,
        "Extract `box.size` to a `bind`",
        """
        -import type Box from shop
        +import type Box, Size from shop
        -        give box.size == box.size
        +        bind size as Size = box.size
        +        give size == box.size
        """,
    )


@pytest.mark.parametrize(
    ("statements", "selected", "reason"),
    [
        ("give n > 0 and 10 // n > 2", "10 // n", "only sometimes"),
        ("if n == 0\n    stop\nelse if 10 // n > 2\n    stop", "10 // n", "only sometimes"),
        ("give [n > 1 for n in items]", "n > 1", "It reads `n`"),
        ("give [10 // n for item in items]", "10 // n", "only sometimes"),
        ("give n > 0 and order == order", "order == order", "only sometimes"),
        ("give n > 0 and sort(items) == items", "sort(items)", "only sometimes"),
        ("Pay\n    with amount as n\nif n > 1\n    stop", "n > 1", "its result is the last value"),
    ],
)
def test_what_would_change_the_meaning_is_disabled(statements, selected, reason):
    check_disabled(selecting(statements, selected), f"Extract `{selected}` to a `bind`", reason)


@pytest.mark.parametrize(
    ("statements", "selected"),
    [
        ('human.approve\n    with context as n\n    with role as "boss"\n    into signed', '"boss"'),
        ("human.approve\n    with context as n\n    with timeout_ms as 500\n    into signed", "500"),
        ("give ghost + 1", "ghost + 1"),
        ("give n", "give n"),
        ("bind a as Int = 1\nbind b as Int = 2", "1\n        bind b"),
    ],
)
def test_it_is_offered_only_for_an_expression_that_a_local_can_replace(statements, selected):
    assert not [title for title in titles(selecting(statements, selected)) if title.endswith("to a `bind`")]


@pytest.mark.parametrize("selected", ["n // 2", "60 * 60", "record Order { cents as n }"])
def test_a_guarded_expression_that_cannot_fail_can_go(selected):
    suffix = ".cents" if "record" in selected else ""
    fixture = selecting(f"give n > 0 and {selected}{suffix} > 2", selected)
    assert f" = {selected}\n" in refactored(fixture, f"Extract `{selected}` to a `bind`").text()


def test_a_failure_may_not_pass_one_of_another_kind():
    # The loop limit is an `authority` failure and a zero divisor a `business` one, for another handler.
    statement = "give sum(items) > 10 // n"
    check_disabled(
        selecting(statement, "10 // n"), "Extract `10 // n` to a `bind`", "`sum(items)` is computed"
    )
    first = refactored(selecting(statement, "sum(items)"), "Extract `sum(items)` to a `bind`")
    assert "give value > 10 // n" in first.text()


def test_arguments_are_computed_in_the_order_of_the_parameters():
    def call(selected):
        fixture = selecting("Pay\n    with fee as 10 // n\n    with amount as sum(items)\ngive", selected)
        return fixture.replace("takes amount as Int", "takes amount as Int, fee as Int")

    check_disabled(call("10 // n"), "Extract `10 // n` to a `bind`", "`sum(items)` is computed before it")
    assert (
        "with amount as amount" in refactored(call("sum(items)"), "Extract `sum(items)` to a `bind`").text()
    )


def test_the_declaration_may_still_lack_its_name():
    fixture = selecting("give n + 1", "n + 1").replace("strategy Main", "strategy ")
    assert "bind value as Int = n + 1\n" in refactored(fixture, "Extract `n + 1` to a `bind`").text()


def test_a_failure_does_not_move_before_the_check_of_a_computed_timeout():
    approval = "human.approve\n    with context as 9 // n\n    with timeout_ms as {}\n    into a"
    title = "Extract `9 // n` to a `bind`"
    check_disabled(selecting(approval.format("n"), "9 // n"), title, "`timeout_ms` is checked before it")
    assert "= 9 // n" in refactored(selecting(approval.format("5000"), "9 // n"), title).text()
