import pytest

from tests.ide.quick_fixes.support import check_fix, titles

SHOP = """
        enum Size
            small
            large

        type Order
            number is Text format "digits" length 3..9
            cents is Int min 5
            size is Size
            gift is Optional of Text
            notes are List of Text default []

        tool Ship
            takes order as Order, days as Int
            gives Text

        strategy Main
            takes bought as Order, days as Int, size as Size
            uses Ship
            do"""


def test_an_argument_takes_the_local_of_its_name():
    check_fix(
        f"""{SHOP}
                Sh$0ip
                    with order as bought
                    into _label
        """,
        "*Add the argument `days`",
        """
                     with order as bought
        +            with days as days
        """,
    )


def test_a_guessed_argument_is_marked_and_not_preferred():
    check_fix(
        f"""{SHOP}
                Sh$0ip
        """,
        "Add the arguments `order` and `days`, with placeholders",
        """
                 Ship
        +            with order as bought  # TODO
        +            with days as days
        """,
    )


def test_a_local_whose_block_has_ended_is_not_passed():
    check_fix(
        """
        function Twice
            takes n as Int
            gives Int
            do
                if n > 0
                    give n
                give 0
        strategy Main
            do
                for n in [1]
                    stop
                Tw$0ice
                    into _r
        """,
        "Add the argument `n`, with a placeholder",
        """
                 Twice
        +            with n as 0  # TODO
        """,
    )


def test_parallel_passes_its_item():
    check_fix(
        f"""{SHOP}
                parallel Sh$0ip
                    each one in [bought]
                    max_concurrency 1
                    max_items 2
                    into _labels
        """,
        "Add the arguments `order` and `days`, with placeholders",
        """
                     each one in [bought]
        +            with order as one  # TODO
        +            with days as days
        """,
    )


def test_parallel_gets_the_lines_that_it_lacks():
    check_fix(
        f"""{SHOP}
                bind orders as List of Order = [bought]
                $0parallel Ship
                    with order as one
                    with days as days
        """,
        "Add the missing lines of `parallel`",
        """
                 parallel Ship
        +            each one in orders  # TODO
                     with days as days
        +            max_concurrency 1  # TODO
        +            max_items 100  # TODO
        +            into results
        """,
    )


def test_a_request_trigger_takes_its_arguments_from_the_payload():
    check_fix(
        """
        strategy Main
            takes name as Text
            do
                stop
        trigger $0Hook
            on request POST "/hook"
            runs strategy Main
        """,
        "Add the argument `name`, with a placeholder",
        """
             runs strategy Main
        +    with name as payload.name  # TODO
        """,
    )


def test_a_trigger_gets_its_limits():
    check_fix(
        """
        strategy Main
            do
                stop
        trigger $0Hook
            on schedule "every 1h"
            runs strategy Main
        """,
        "Add the missing limits",
        """
             runs strategy Main
        +    limits
        +        max_runs_per_day as 1  # TODO
        +        timeout_ms as 60000  # TODO
        """,
    )


def test_placeholders_for_fields_keep_their_constraints():
    check_fix(
        f"""{SHOP}
                give record $0Order {{}}
        """,
        "Add the fields `number`, `cents`, `size` and `gift`, with placeholders",
        """
        -        give record Order {}
        +        give record Order { number as "000", cents as 5, size as size, gift as none(Text) }
        """,
    )


def test_a_placeholder_imports_the_types_that_it_names():
    check_fix(
        """
        # file: src/app.tb
        module app
        import type Box from boxes
        function Pack
            gives Box
            do
                give record $0Box { label as "a" }
        # file: src/boxes.tb
        module boxes
        enum Size
            small
        type Lid
            size is Size
            ratio is Float min 0.5
        type Box
            label is Text
            lid is Lid
        """,
        "Add the field `lid`, with a placeholder",
        """
        -import type Box from boxes
        +import type Box, Lid, Size from boxes
        -        give record Box { label as "a" }
        +        give record Box { label as "a", lid as record Lid { size as Size.small, ratio as 0.5 } }
        """,
    )


def test_a_record_that_holds_itself_has_no_placeholder():
    assert not titles("""
        type Loop
            next is Loop
        function Make
            gives Loop
            do
                give record $0Loop {}
    """)


def test_missing_cases_stop_the_run():
    check_fix(
        f"""{SHOP}
                $0match size
                    case Size.small
                        give
        """,
        "*Add the case `Size.large`",
        """
                         give
        +            case Size.large
        +                stop  # TODO
        """,
    )


def test_a_missing_case_goes_on_if_code_follows_the_match():
    check_fix(
        f"""{SHOP}
                $0match size
                    case Size.small
                        give
                stop
        """,
        "Add the case `Size.large`, continuing with the code after the `match`",
        """
                         give
        +            case Size.large
        +                bind _unhandled as Boolean = true  # TODO
        """,
    )


def test_a_match_with_no_block_yet_gets_all_its_cases():
    check_fix(
        f"""{SHOP}
                $0match size
        """,
        "*Add the cases `Size.small` and `Size.large`",
        """
                 match size
        +            case Size.small
        +                stop  # TODO
        +            case Size.large
        +                stop  # TODO
        """,
    )


@pytest.mark.parametrize(
    ("statement", "title", "added"),
    [
        ("show", "Add the argument `message`, with a placeholder", 'with message as ""  # TODO'),
        ("ask", "*Add `into answer`", "into answer"),
        ("human.approve", "*Add `into approval`", "into approval"),
        ("human.review", "Add the argument `context`, with a placeholder", 'with context as ""  # TODO'),
    ],
)
def test_a_statement_for_a_person_gets_its_lines(statement, title, added):
    check_fix(
        f"strategy Main\n    do\n        $0{statement}\n",
        title,
        f"         {statement}\n+            {added}",
    )


def test_a_branch_of_an_approval_is_ended():
    check_fix(
        """
        strategy Main
            do
                human.approve
                    with context as 1
                    into signed
                    $0on rejected
                        show
                            with message as signed.decision
        """,
        "*End with `stop`",
        """
                             with message as signed.decision
        +                stop
        """,
    )


def test_a_bare_give_gets_a_value():
    fixture = "function Same\n    takes n as Int\n    gives Int\n    do\n        $0give\n"
    assert titles(fixture) == ["Give `n`", "Give `0`"]
    check_fix(fixture, "Give `n`", "-        give\n+        give n")


def test_gives_and_the_type_of_a_bind_are_read_from_the_value():
    check_fix(
        "function $0Half\n    do\n        give 1 / 2\n",
        "*Add `gives Float`",
        " function Half\n+    gives Float",
    )
    check_fix(
        "strategy Main\n    do\n        bind _n $0= [1]\n",
        "*Add `as List of Int`",
        "-        bind _n = [1]\n+        bind _n as List of Int = [1]",
    )
    check_fix("define Rate $0= 0.5\n", "*Add `as Float`", "-define Rate = 0.5\n+define Rate as Float = 0.5")


def test_a_body_is_added():
    check_fix(
        "skill $0Greet\n    gives Text\n",
        "*Add a `do` block",
        "     gives Text\n+    do\n+        stop  # TODO",
    )


def test_the_module_line_is_named_after_the_path():
    check_fix(
        "# file: src/shop/orders.tb\nmemory $0Notes\n", "*Add `module shop.orders`", "+module shop.orders\n+"
    )


@pytest.mark.parametrize(
    ("wanted", "written", "title", "wrapped"),
    [
        ("Optional of Int", "1 + 1", "*Wrap it in `some(…)`", "some(1 + 1)"),
        ("Text", "(1 + 1)", "Wrap it in `text(…)`", "text(1 + 1)"),
        ("Text", 'f"{1}"', "Wrap it in `text(…)`", 'f"{text(1)}"'),
        ("Text", '"a" ++ 1', "Wrap it in `text(…)`", '"a" ++ text(1)'),
        ("Date", '"2024-02-29"', "Wrap it in `date(…)`", 'date("2024-02-29")'),
    ],
)
def test_a_value_is_converted(wanted, written, title, wrapped):
    fixture = f"function Make\n    gives {wanted}\n    do\n        give $0{written}\n"
    check_fix(fixture, title, f"-        give {written}\n+        give {wrapped}")
