"""Approvals on statements and on tools, and `show` and `ask`."""

import pytest

from tests.support import check, project

POLICY = ["InvalidHumanApprovalPolicy"]
CONSTANTS = 'define Boss as Text = "boss"\ndefine Hour as Int = 3600000\n'


def codes(text):
    return [error.code for error in project(CONSTANTS + text).program.errors]


def on_statement(line, mode="approve"):
    lines = "".join(f"            {each}\n" for each in ("with context as 1", "into seal", line))
    return codes(f"strategy Pay\n    do\n        human.{mode}\n{lines}")


def on_tool(line):
    return codes(f"tool Pay\n    gives Text\n    human.approve\n        {line}\n")


@pytest.mark.parametrize(
    ("argument", "expected"),
    [
        ('role as "head of sales"', []),
        pytest.param(f'role as "{"é" * 64}"', [], id="128 bytes"),
        pytest.param(f'role as "{"é" * 64}e"', POLICY, id="129 bytes"),
        ('role as ""', POLICY),
        ('role as "boss\\u00a0"', POLICY),
        ('role as "a\\u007fb"', POLICY),
        ('role as ("boss")', POLICY),
        ('role as f"boss"', POLICY),
        ("exclude_signers as Boss", POLICY),
        ('distinct_from as "initiator_and_previous"', []),
        ('distinct_from as "Initiator"', POLICY),
        ("timeout_ms as 1", []),
        ("timeout_ms as 2592000000", []),
        ("timeout_ms as 0", POLICY),
        ("timeout_ms as 2592000001", POLICY),
        ("timeout_ms as 9007199254740992", POLICY),
    ],
)
def test_a_policy_has_the_same_rules_everywhere(argument, expected):
    line = f"with {argument}"
    assert on_statement(line) == on_statement(line, "review") == on_tool(line) == expected


@pytest.mark.parametrize(
    ("timeout", "expected"), [("Hour * 2", []), ("(0)", []), ("1.0", ["IncompatibleExpressionType"])]
)
def test_only_a_statement_may_compute_its_timeout(timeout, expected):
    assert on_statement(f"with timeout_ms as {timeout}") == expected
    assert on_tool(f"with timeout_ms as {timeout}") == POLICY


@pytest.mark.parametrize("line", ["with context as 1", "into seal", "on expired\n            stop"])
def test_a_tool_takes_nothing_but_a_policy(line):
    assert on_tool(line) == POLICY


def test_a_tool_has_one_approval_and_no_review():
    check("""
        tool Pay
            gives Text
            human.approve
            human.approve
            #^^^^^^^^^^^^ AstError
        tool Refund
            gives Text
            human.review
            #^^^^^^^^^^^ InvalidHumanApprovalPolicy
    """)


def test_the_result_is_visible_in_both_branches_and_the_statement_is_never_terminal():
    check("""
        skill Pay
            gives Text
            do
                human.approve
                    on expired
                        give seal.request_id
                    on rejected
                        if present seal.comment as why
                            give why
                        else
                            stop
                    with context as [1]
                    into seal
                give why
                #    ^^^ InvalidGiveValue
    """)


def test_a_branch_must_end_on_every_path():
    check("""
        strategy Pay
            do
                human.review
                    with context as 1
                    into seal
                    on expired
                    #^^^^^^^^^ HumanApprovalExpirationMustTerminate
                        if true
                            stop
                    on rejected
                    #^^^^^^^^^^ HumanApprovalRejectionMustTerminate
                        for n in [1]
                            stop
    """)


@pytest.mark.parametrize(
    ("line", "code"),
    [
        ("with context as 2", "DuplicateCallArgument"),
        ("into again", "AstError"),
        ("with reason as 1", "UnknownHumanApprovalArgument"),
    ],
)
def test_a_line_too_many(line, code):
    assert on_statement(line) == [code]


def test_a_misspelt_argument_is_not_also_missing():
    errors = check("""
        strategy Pay
            do
                human.approve
                    with contxet as 1
                    #    ^^^^^^^ UnknownHumanApprovalArgument
                    into seal
                show
                    with mesage as "Paid."
                    #    ^^^^^^ UnknownUserInteractionArgument
    """)
    assert [error.help for error in errors] == ["Did you mean `context`?", "Did you mean `message`?"]


def test_show_and_ask_deal_in_text():
    check("""
        skill Quiz
            gives Int
            do
                show
                    with message as 1
                    #               ^ IncompatibleExpressionType
                ask
                    with prompt as "How many?"
                    into count
                give count
                #    ^^^^^ IncompatibleExpressionType
    """)
