from textwrap import indent

import pytest

from tests.ide.refactorings.support import check_refactoring, refactored, titles


def main(statements):
    head = "# file: src/app.tb\nmodule app\n\nenum Size\n    small\n\nstrategy Main\n    do\n"
    return head + indent(statements, " " * 8)


def constants(fixture):
    return [title for title in titles(fixture) if title.endswith("constant")]


def test_a_constant_is_named_after_its_place_and_goes_above_the_declaration():
    check_refactoring(
        """
        # file: src/app.tb
        module app

        # The fee.
        function Fee
            gives Float
            do
                bind base_fee as Float = 2$050
                give base_fee + 250
        """,
        "Extract `250` to a constant",
        """
        # file: src/app.tb
        module app

        define $0BaseFee as Int = 250

        # The fee.
        function Fee
            gives Float
            do
                bind base_fee as Float = BaseFee
                give base_fee + 250
        """,
    )


def test_equal_literals_can_go_together_under_the_other_constants():
    check_refactoring(
        """
        # file: src/app.tb
        module app

        define NewConstant as Int = 1  # Taken.

        function Currency
            takes code as Text
            gives Text
            do
                if code == $0"EUR"$0
                    give f"EUR{code}"
                give "EUR"
        """,
        'Extract all 2 uses of `"EUR"` in `Currency` to a constant',
        """
        # file: src/app.tb
        module app

        define NewConstant as Int = 1  # Taken.
        define $0NewConstant2 as Text = "EUR"

        function Currency
            takes code as Text
            gives Text
            do
                if code == NewConstant2
                    give f"EUR{code}"
                give NewConstant2
        """,
    )


@pytest.mark.parametrize(
    ("literal", "of_type"),
    [('date("2027-$001-01")', "Date"), ("Size.sm$0all", "Size"), ("$0true", "Boolean"), ("0.$05", "Float")],
)
def test_each_kind_of_literal(literal, of_type):
    plain = literal.replace("$0", "")
    text = refactored(main(f"give {literal}"), f"Extract `{plain}` to a constant").text()
    assert f"define NewConstant as {of_type} = {plain}\n" in text
    assert text.endswith("give NewConstant\n")


def test_a_trigger_has_constants_in_its_arguments_but_not_in_its_limits():
    trigger = """
        # file: src/app.tb
        module app

        strategy Main
            takes days as Int
            do
                give days

        trigger Nightly
            on schedule "0 0 * * *"
            runs strategy Main
            with days as {}30
            limits
                max_runs_per_day as {}30
                timeout_ms as 1000
        """
    assert constants(trigger.format("$0", "")) == ["Extract `30` to a constant"]
    assert "with days as Days\n" in refactored(trigger.format("$0", ""), "Extract `30` to a constant").text()
    assert constants(trigger.format("", "$0")) == []


def test_commonplace_literals_go_one_at_a_time():
    assert constants(main("give $00 + 0")) == ["Extract `0` to a constant"]


@pytest.mark.parametrize(
    "statements",
    [
        'human.approve\n    with context as 1\n    with role as "bo$0ss"\n    into _a',
        "human.approve\n    with context as 1\n    with timeout_ms as 10$000\n    into _a",
        'give f"te$0xt {"a"}"',
        "give $01 + 2$0",
        "give [$0]",
    ],
)
def test_it_is_offered_only_for_what_a_constant_can_replace(statements):
    assert constants(main(statements)) == []
