import pytest

from tests.ide.quick_fixes.support import check_fix, titles

FIND = """
        type PurchaseOrder
            cents is Int

        tool Find
            takes number as Text
            gives PurchaseOrder

        skill Look
            takes number as Text
            gives PurchaseOrder
            uses Find
            do"""


def test_giving_a_type_gives_the_local_of_that_type():
    check_fix(
        f"""{FIND}
                Find
                    with number as number
                    into found
                give $0PurchaseOrder
        """,
        "*Change to `found`",
        """
        -        give PurchaseOrder
        +        give found
        """,
    )


def test_giving_a_type_names_the_result_of_a_bare_call_and_keeps_its_arguments():
    check_fix(
        f"""{FIND}
                Find
                give $0PurchaseOrder
        """,
        "*Add `into purchase_order` to `Find` on line 15, and use it here",
        """
        -        give PurchaseOrder
        +            with number as number
        +            into purchase_order
        +        give purchase_order
        """,
    )


def test_giving_a_type_with_no_such_value_builds_one():
    assert titles(f"{FIND}\n                give $0PurchaseOrder") == [
        "Change to `record PurchaseOrder { cents as 0 }`"
    ]


def test_a_result_that_is_read_gets_its_into():
    check_fix(
        f"""{FIND}
                Find
                    with number as "1"
                if $0order.cents > 0
                    give order
                stop
        """,
        "*Add `into order` to `Find` on line 15",
        """
                     with number as "1"
        +            into order
        """,
    )


def test_a_result_of_the_wrong_type_or_in_another_branch_is_not_named():
    assert not titles(
        f"{FIND}\n                Find\n                bind _n as Int = $0total\n                stop"
    )
    assert not titles(
        f"{FIND}\n                if true\n                    Find\n                give $0order"
    )


@pytest.mark.parametrize(
    "value",
    ["signed", 'f"It is {signed}."', '"It is " ++ signed', 'text(signed == "approved")', "text(signed)"],
)
def test_an_approval_used_as_text_reads_its_decision(value):
    check_fix(
        f"""
        strategy Main
            gives Text
            do
                human.approve
                    with context as 1
                    into signed
                give $0{value}
        """,
        "*Read its `.decision`",
        f"-        give {value}\n+        give {value.replace('signed', 'signed.decision')}",
    )


def test_an_agent_gets_a_responsibility():
    check_fix(
        'agent $0Clerk\n    description "Files papers."\n',
        "*Use the description as the `responsibility`",
        '     description "Files papers."\n+    responsibility "Files papers."',
    )
    check_fix(
        'agent Clerk\n    responsibility $0" "\n',
        "*Add a `responsibility` to fill in",
        '-    responsibility " "\n+    responsibility "TODO: say what this agent is responsible for."',
    )


def test_a_handler_is_offered_each_family():
    fixture = f"{FIND}\n                Find\n            on $0failure  # why not\n                stop"
    assert len(titles(fixture)) == 4
    check_fix(
        fixture,
        "Handle `provider` failures",
        "-    on failure  # why not\n+    on failure provider  # why not",
    )


def test_a_clause_that_is_repeated_word_for_word_just_goes():
    fixture = "tool Ping\n    gives Text\n    requires network\n    $0gives Text\n"
    assert titles(fixture) == ["*Remove the repeated `gives Text`"]
    check_fix(fixture, "*Remove the repeated `gives Text`", "-    gives Text")


def test_of_two_clauses_that_differ_the_author_picks():
    fixture = 'tool Ping\n    description "Old."\n    gives Text\n    $0description "New."\n'
    check_fix(fixture, 'Remove this `description "New."`', '-    description "New."')
    check_fix(fixture, 'Remove the earlier `description "Old."`', '-    description "Old."')


def test_two_do_blocks_are_joined():
    check_fix(
        """
        strategy Main
            do
                bind _a as Int = 1
            $0do
                # The second.
                bind _b as Int = 2  # and last
        """,
        "Join the two `do` blocks",
        "-    do",
    )


def test_a_function_that_can_run_off_its_end_is_ended():
    fixture = """
        function Clamp
            takes n as Int
            gives Int
            $0do
                bind most as Int = 9
                if n > most
                    bind inner as Int = most
                    give inner
    """
    assert titles(fixture) == [f"End with `{last}`" for last in ("give most", "give n", "give 0", "stop")]
    check_fix(fixture, "End with `give n`", "             give inner\n+        give n")
