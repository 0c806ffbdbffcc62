import pytest

from tests.ide.quick_fixes.support import check_fix, titles

FIX_ALL = "source.fixAll"


def test_it_goes_on_until_nothing_safe_is_left():
    check_fix(
        """
        # file: src/app.tb
        module app
        import define One, Two from numbers

        function Both:
            takes a: Boolean, b: Boolean
            gives Boolean
            gives Boolean
            do
                give a && !b;
        # file: src/numbers.tb
        module numbers
        define One as Int = 1
        define Two as Int = 2
        """,
        "Apply all safe fixes",
        """
        -import define One, Two from numbers
        -function Both:
        -    takes a: Boolean, b: Boolean
        -    gives Boolean
        +function Both
        +    takes a as Boolean, b as Boolean
        -        give a && !b;
        +        give a and not b
        """,
        kind=FIX_ALL,
    )


def test_it_grants_nothing_guesses_nothing_and_deletes_no_work():
    fixture = """
        memory Notes
        tool Pay
            takes cents as Int
            gives Text
            requires netwrk
            secrets API_KEY
        tool Ping
            gives Text
        agent Clerk
            uses Pay, Ping
        strategy Main
            takes cents as Int
            uses Ping
            memory Notes read
            do
                Pay
                    into _receipt
                Clerk
                bind unused as Int = cemts
                stop
                stop
    """
    assert titles(fixture, FIX_ALL) == []


@pytest.mark.parametrize(
    ("lines", "title"),
    [
        ("$0give [1,000]", "Remove the leading zeros"),
        ("bind _fee as Int = cents\n        $0// 100", "Start the comment with `#`"),
        ("bind _fee as Int = cents\n        $0// cents", "Start the comment with `#`"),
        ("$0give [1 .5]", "Remove the space"),
        ("$0give [cents,", "Remove the comma"),
        ('$0give "C:\\new\\dir"', "Write it as `\\\\d`"),
        ('$0give f"cents}"', "Write it as `}}`"),
    ],
)
def test_a_rewrite_that_could_change_a_value_must_be_chosen(lines, title):
    fixture = f"strategy Main\n    takes cents as Int\n    do\n        {lines}\n"
    assert titles(fixture, FIX_ALL) == []
    assert titles(fixture) == [title]
