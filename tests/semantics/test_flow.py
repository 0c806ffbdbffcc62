from textwrap import indent

import pytest

from tests.support import check, project

HEAD = """\
enum Door
    open
    shut
function Pass
    takes door as Door, ok as Boolean
    gives Int
    do
"""


def codes(body):
    return [error.code for error in project(HEAD + indent(body, " " * 8)).program.errors]


@pytest.mark.parametrize(
    "body",
    [
        "stop",
        "if ok\n    give 1\nelse if not ok\n    stop\nelse\n    give 2",
        "if present some(1) as n\n    give n\nelse\n    give 0",
        "match door\n    case Door.shut\n        stop\n    case Door.open\n        give 1",
    ],
)
def test_terminal(body):
    assert codes(body) == []
    assert codes(f"{body}\ngive 0") == ["UnreachableStatement"]


@pytest.mark.parametrize(
    "body",
    [
        "if true\n    give 1",
        "if ok\n    give 1\nelse if not ok\n    give 2",
        "if ok\n    Pass\nelse\n    give 2",
        "for n in [1]\n    give n",
        "while (true)\n    give 1",
        "match door\n    case Door.open\n        give 1\n    case Door.shut\n        Pass",
    ],
)
def test_not_terminal(body):
    assert codes(body) == ["MissingFunctionReturn"]
    assert codes(f"{body}\ngive 0") == []


def test_each_unreachable_statement_is_reported_and_nothing_inside_it():
    first, _ = check("""
        strategy Leave
            do
                stop
                give lost
                #^^^^^^^^ UnreachableStatement
                while true
                #^^^^^^^^^ UnreachableStatement
                    stop
                    Missing
    """)
    assert [related.message for related in first.related] == ["Every path ends here."]


@pytest.mark.parametrize(
    ("members", "code"),
    [
        (["Door.open"], "NonExhaustiveMatch"),
        (["Door.open", "Door.shutt"], "UnknownEnumVariant"),
        (["Door.open", "Gate.shut"], "MatchCaseTypeMismatch"),
    ],
)
@pytest.mark.parametrize("after", ["", "give 0"])
def test_nothing_about_flow_follows_from_a_faulty_match(members, code, after):
    cases = "".join(f"    case {member}\n        give 1\n" for member in members)
    assert codes(f"match door\n{cases}{after}") == [code]


def test_a_repeated_case_does_not_cover_another_member():
    *_, missing = check("""
        enum Light
            red
            amber
            green
        strategy Cross
            do
                match Light.red
                #^^^^ NonExhaustiveMatch
                    case Light.red
                        stop
                    case Light.red
                    #          ^^^ DuplicateMatchCase
                        stop
    """)
    assert missing.message == "This `match` has no case for `Light.amber` and `Light.green`."


@pytest.mark.parametrize("subject", ["some(door)", "[door]", "ok"])
def test_match_takes_an_enum_and_nothing_that_holds_one(subject):
    assert codes(f"match {subject}\n    case Door.open\n        stop") == ["MatchRequiresEnum"]


@pytest.mark.parametrize(
    ("head", "expected"),
    [
        ("while false", ["InvariantLoopCondition"]),
        ("while 1 == 1", []),
        ("if false", []),
        ("while 1", ["IncompatibleExpressionType"]),
        ("for n in some([1])", ["InvalidLoopCollection"]),
        ("for n in []", ["InvalidExpressionOperandType"]),
        ("if present ok as n", ["InvalidExpressionOperandType"]),
    ],
)
def test_heads_of_blocks(head, expected):
    assert codes(f"{head}\n    stop\nstop") == expected


def test_only_an_owner_that_declares_a_result_must_give_a_value():
    check("""
        strategy Quiet
            do
                if true
                    give
                give 1
        strategy Loud
            gives Int
            do
                if true
                    give
                    #^^^ MissingGiveValue
    """)


def test_a_match_with_a_case_in_error_makes_nothing_unreachable():
    check("""
        enum Level
            low

        strategy Run
            takes level as Level
            do
                match level
                    case Level.low
                        stop
                    case Level.low
                    #          ^^^ DuplicateMatchCase
                        stop
                stop
    """)
