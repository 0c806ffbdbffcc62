import pytest

from tests.ide.quick_fixes.support import actions_at, check_fix
from tests.support import project

EXTRACT = "refactor.extract"
BODY = """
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
    return BODY.format(statements.replace("\n", "\n        ").replace(selected, f"$0{selected}", 1))


def check_extract(statements, selected, shown, changes):
    title = f"Extract `{shown}` to a `bind`"
    check_fix(selecting(statements, selected), title, changes, kind=EXTRACT, selected=selected)


def test_an_argument_is_named_after_its_parameter_above_the_call_and_its_comment():
    check_extract(
        "# Pays.\nPay\n    with amount as order.cents * 2",
        " order.cents * 2",
        "order.cents * 2",
        """
             do
        +        bind amount as Int = order.cents * 2
        -            with amount as order.cents * 2
        +            with amount as amount
        """,
    )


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
    fixture = selecting("for item in items\n    give order.cents > item", "order.cents")
    check_fix(
        fixture,
        "Extract `order.cents` to a `bind`",
        """
        -            give order.cents > item
        +            bind cents as Int = order.cents
        +            give cents > item
        """,
        kind=EXTRACT,
    )


def test_the_new_local_is_not_one_that_a_bare_call_would_pick_up():
    fixture = selecting("show\n    with message as text(record Order { cents as n + 1 }.cents)\nPay", "n + 1")
    (action,) = actions_at(project(fixture.replace("takes amount", "takes cents")), EXTRACT, len("n + 1"))
    assert "bind cents_2 as Int" in action.change.edits[0].text


def test_the_type_is_imported_if_it_must_be():
    check_fix(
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
        kind=EXTRACT,
    )


@pytest.mark.parametrize(
    ("statements", "selected"),
    [
        ("give n > 0 and 10 // n > 2", "10 // n"),
        ("if n == 0\n    stop\nelse if 10 // n > 2\n    stop", "10 // n"),
        ("give [n > 1 for n in items]", "n > 1"),
        ("give [10 // n for item in items]", "10 // n"),
        ('human.approve\n    with context as n\n    with role as "boss"\n    into signed', '"boss"'),
        ("give ghost + 1", "ghost + 1"),
        ("give n", "give n"),
        ("bind a as Int = 1\nbind b as Int = 2", "1\n        bind b"),
    ],
)
def test_what_would_change_the_meaning_or_is_no_expression_is_refused(statements, selected):
    assert actions_at(project(selecting(statements, selected)), EXTRACT, len(selected)) == []
