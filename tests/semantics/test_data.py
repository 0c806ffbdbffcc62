"""Constants, field constraints, defaults and run limits."""

import pytest

from tests.support import check, project

SURROUNDINGS = "enum Size\n    small\ndefine One as Int = 1\n"


def codes(text):
    return [error.code for error in project(text).program.errors]


def field_codes(field):
    return codes(f"{SURROUNDINGS}type Box\n    value is {field}\n")


@pytest.mark.parametrize(
    "definition", ["Float = 1", 'Text = f""', 'Date = date("9999-12-31")', "Size = Size.small"]
)
def test_accepted_constants(definition):
    assert codes(f"{SURROUNDINGS}define Value as {definition}") == []


@pytest.mark.parametrize(
    "definition",
    [
        *("Int = (1)", "Int = 0 - 1", "Int = One", "List of Int = []", "Optional of Int = none(Int)"),
        *('Text = f"a"', 'Date = date("2023-02-29")', "Boolean = not true", "Int = One.half"),
    ],
)
def test_nothing_is_computed_in_a_constant(definition):
    assert codes(f"{SURROUNDINGS}define Value as {definition}") == ["UnsupportedModuleConstantExpression"]


def test_a_constant_has_its_declared_type_and_not_that_of_its_value():
    check("""
        define Ratio as Float = 2
        function Whole
            gives Int
            do
                give Ratio
                #    ^^^^^ IncompatibleExpressionType
    """)


@pytest.mark.parametrize(
    "field",
    [
        "Int max 5.00 min 5",
        "Int max 9007199254740991",
        "Float max 9007199254740992",
        "List of Size length 0..0 default ([])",
        'Text length 1 default "🦊"',
        'Text length 2 format "digits" default ("07")',
        "Float min 1 max 2 default 2",
        'Date default date("2024-02-29")',
        "Optional of List of Size default none(List of Size)",
    ],
)
def test_accepted_fields(field):
    assert field_codes(field) == []


@pytest.mark.parametrize(
    "field",
    [
        *("Int min 0.5", "Int max 9007199254740992", "Float min 2 max 1.5", "Int min 1 min 1", "Text min 1"),
        *("Text length 3..2", "Text length 9007199254740992", "Int length 1", "Optional of Text length 1"),
        *('Text format "Digits"', 'List of Text format "digits"', 'Date min 1 length 2 format "iso"'),
    ],
)
def test_an_ill_formed_constraint_is_reported_once_for_the_field(field):
    assert field_codes(field) == ["InvalidFieldConstraint"]


@pytest.mark.parametrize(
    "field",
    [
        *("Int default 1.0", "Int default One", "Size default Size.small", "Int default 9007199254740992"),
        *(
            "Optional of Int default 1",
            "Optional of Int default some(1)",
            "Optional of Float default none(Int)",
        ),
        *("List of Int default [1]", "List of Int length 1..2 default []", "Text default []"),
        *('Text format "digits" default ""', "Int min 2 default 1", 'Date default date("2024-13-01")'),
    ],
)
def test_refused_defaults(field):
    assert field_codes(field) == ["InvalidFieldDefault"]


def test_of_two_fields_with_one_name_the_last_holds():
    check("""
        type Box
            size is Text
            size is Int
        function Make
            gives Int
            do
                give record Box { size as 1 }.size
    """)


def test_all_kinds_share_one_namespace():
    check("""
        memory Stock
        memory Stock
        #      ^^^^^ DuplicateMemoryDeclaration
        enum Stock
        #    ^^^^^ DuplicateDefinition
            empty
    """)


def test_nothing_follows_from_a_repeated_name():
    check("""
        define Rate as Text = "high"
        define Rate as Int = 3
        #      ^^^^ DuplicateDefinition
        function Double
            gives Int
            do
                give Rate * 2
    """)


def test_only_the_counts_of_calls_may_be_limited_to_zero():
    check("""
        limits run
            max_tool_calls as 0
            max_agent_invocations as 0
            max_provider_calls as (1)
            #                     ^^^ InvalidRunLimits
            max_steps as 0
            #            ^ InvalidRunLimits
            max_run_ms as 9007199254740992
            #             ^^^^^^^^^^^^^^^^ InvalidRunLimits
    """)


def test_the_order_of_the_header():
    check("""
        # file: src/app.tb
        limits run
        #^^^^^ InvalidRunLimits
            max_steps as 1
        module app
        import memory Stock from store
        #^^^^^ AstError
        # file: src/store.tb
        memory Stock
        module store
    """)
