from textwrap import dedent, indent

import pytest

from tests.ide.refactorings.support import check_disabled, check_refactoring, refactored, titles

FUNCTION, SKILL = "Extract to a function", "Extract to a skill"
STRATEGY = "Extract to a strategy, and add a `callable_by` for it to `Judge`"
TOOLS = """\
module app

tool Pay
    description "Pays."
    takes cents as Int
    gives Text

tool Log
    gives Boolean

"""


def app(declarations):
    return f"# file: src/app.tb\n{TOOLS}{dedent(declarations).strip()}\n"


def check(before, title, after):
    check_refactoring(app(before), title, app(after))


def main(statements, head="strategy Main\n    takes n as Int\n    gives Text", foot=""):
    uses = "".join(f"    uses {tool}\n" for tool in ("Pay", "Log") if tool in statements + foot)
    return app(f"{head}\n{uses}    do\n{indent(dedent(statements).strip(), ' ' * 8)}\n{foot}")


def test_pure_statements_become_a_function_that_gives_the_local_used_later():
    check(
        """
        function Total
            takes cents as Int, note as Text, rate as Int
            gives Text
            do
                $0bind fee as Int = rate * 2
                bind total as Float = cents + fee$0
                give note ++ text(total)
        """,
        FUNCTION,
        """
        function Total
            takes cents as Int, note as Text, rate as Int
            gives Text
            do
                NewFunction
                    with cents as cents
                    with rate as rate
                    into total
                give note ++ text(total)

        function $0NewFunction
            takes cents as Int, rate as Int
            gives Float
            do
                bind fee as Int = rate * 2
                bind total as Float = cents + fee
                give total
        """,
    )


def test_a_skill_takes_the_uses_and_scopes_that_its_caller_no_longer_needs():
    ledger = """
        memory Ledger

        tool Record
            gives Boolean
            requires memory_write
            uses memory Ledger write
        """
    check(
        f"""{ledger}
        strategy Main
            gives Text
            uses Record
            uses Log
            memory Ledger write
            do
                $0Record
                Log$0
                Log
                give "done"
        """,
        SKILL,
        f"""{ledger}
        strategy Main
            gives Text
            uses Log
            uses NewSkill
            do
                NewSkill
                Log
                give "done"

        skill $0NewSkill
            gives Boolean
            uses Record
            uses Log
            memory Ledger write
            do
                Record
                Log
                give true
        """,
    )


def test_several_locals_come_back_in_a_record():
    check(
        """
        function Total
            takes cents as Int
            gives Int
            do
                $0bind fee as Int = cents // 10
                bind parts as List of Int = [cents, fee]$0
                give sum(parts) + fee
        """,
        FUNCTION,
        """
        function Total
            takes cents as Int
            gives Int
            do
                NewFunction
                    with cents as cents
                    into results
                bind fee as Int = results.fee
                bind parts as List of Int = results.parts
                give sum(parts) + fee

        type FeeAndParts
            fee is Int
            parts are List of Int

        function $0NewFunction
            takes cents as Int
            gives FeeAndParts
            do
                bind fee as Int = cents // 10
                bind parts as List of Int = [cents, fee]
                give record FeeAndParts { fee as fee, parts as parts }
        """,
    )


JUDGED = """
    agent Judge
        responsibility "Judges."
        takes cents as Int
        gives Text
        uses Pay
        callable_by strategy Main

    strategy Main
        gives Text
        uses Judge
        do
            $0Judge
                with cents as 1
                into verdict$0
            {}
    """


def test_a_call_of_an_agent_becomes_a_strategy_that_takes_the_place_of_its_caller():
    check(
        JUDGED.format("give verdict"),
        STRATEGY,
        """
        agent Judge
            responsibility "Judges."
            takes cents as Int
            gives Text
            uses Pay
            callable_by strategy NewStrategy

        strategy Main
            gives Text
            uses NewStrategy
            do
                NewStrategy
                    into verdict
                give verdict

        strategy $0NewStrategy
            gives Text
            uses Judge
            do
                Judge
                    with cents as 1
                    into verdict
                give verdict
        """,
    )


def test_a_caller_that_still_calls_the_agent_keeps_its_line():
    again = "Judge\n                with cents as 2\n            give verdict"
    text = refactored(app(JUDGED.format(again)), STRATEGY).text()
    assert "    callable_by strategy Main\n    callable_by strategy NewStrategy\n" in text


def test_a_new_strategy_must_not_take_the_default_entry_away():
    source = app(JUDGED.format("give verdict"))
    project = "# file: touba.project.json\n"
    check_disabled(f"{source}{project}{{}}", STRATEGY, "starts at `Main` because it is the only strategy")
    named = refactored(f'{source}{project}{{"entry": "strategy:app/Main"}}', STRATEGY)
    assert not named.result.notes
    two = refactored(f"{source}\nstrategy Other\n    do\n        stop\n{project}{{}}", STRATEGY)
    assert "now start at `NewStrategy` too" in two.result.notes[0]


def test_an_agent_of_another_module_names_the_new_caller_in_full():
    agent, caller = dedent(JUDGED.format("give verdict")).split("\n\n")
    staff = (
        f"# file: src/staff.tb\n{TOOLS.replace('app', 'staff')}{agent.strip().replace('Main', 'app.Main')}"
    )
    source = f"# file: src/app.tb\nmodule app\n\nimport agent Judge from staff\n\n{caller}"
    text = refactored(source + staff, STRATEGY).text("src/staff.tb")
    assert text.endswith("    uses Pay\n    callable_by strategy app.NewStrategy\n")


def test_a_comment_that_is_selected_travels_unless_it_heads_the_next_statement():
    statements = '$0# Apart.\n\nLog\n# Last.\n\n# Next.$0\ngive "a"'
    caller, added = refactored(main(statements), SKILL).text().split("skill NewSkill")
    assert caller.endswith('    do\n        NewSkill\n\n        # Next.\n        give "a"\n\n')
    assert added.endswith("        # Apart.\n\n        Log\n        # Last.\n        give true\n")


def test_a_selection_may_start_at_do():
    fixture = main('Log\ngive "a"$0').replace("    do\n", "    $0do\n")
    assert refactored(fixture, SKILL).text().endswith('    do\n        Log\n        give "a"\n')


def test_comments_travel_and_a_sloppy_selection_takes_whole_statements():
    check(
        """
        function Sum
            takes items as List of Int
            gives Int
            do
                # Why.
                bind fi$0rst as Int = 1 # Beside.

                # Between.
                for item in items
                    if item > first
                        stop
                    # Inside.

                # The next one's.
        $0        give first
        """,
        FUNCTION,
        """
        function Sum
            takes items as List of Int
            gives Int
            do
                NewFunction
                    with items as items
                    into first

                # The next one's.
                give first

        function $0NewFunction
            takes items as List of Int
            gives Int
            do
                # Why.
                bind first as Int = 1 # Beside.

                # Between.
                for item in items
                    if item > first
                        stop
                    # Inside.
                give first
        """,
    )


def test_statements_that_give_on_every_path_are_a_tail_even_in_a_loop():
    check(
        """
        function Sign
            takes items as List of Int
            gives Float
            do
                for item in items
                    $0if item > 0
                        give 1
                    give 0.5$0
                give 0
        """,
        FUNCTION,
        """
        function Sign
            takes items as List of Int
            gives Float
            do
                for item in items
                    NewFunction
                        with item as item
                        into result
                    give result
                give 0

        function $0NewFunction
            takes item as Int
            gives Float
            do
                if item > 0
                    give 1
                give 0.5
        """,
    )


def test_an_on_rejected_branch_still_ends():
    check(
        """
        strategy Main
            do
                human.approve
                    with context as 1
                    into signed
                    on rejected
                        $0show
                            with message as signed.decision
                        stop$0
        """,
        SKILL,
        """
        strategy Main
            uses NewSkill
            do
                human.approve
                    with context as 1
                    into signed
                    on rejected
                        NewSkill
                            with signed as signed
                        stop

        skill $0NewSkill
            takes signed as Approval
            gives Boolean
            do
                show
                    with message as signed.decision
                stop
        """,
    )


def test_a_give_with_no_value_stays_one():
    text = refactored(main("$0Log\ngive$0", "strategy Main"), SKILL).text()
    assert "        NewSkill\n        give\n" in text
    assert text.endswith("        Log\n        give true\n")


def test_a_body_with_no_give_keeps_its_last_value_as_its_result():
    check(
        """
        strategy Main
            takes cents as Int
            uses Pay
            do
                $0Pay
                show
                    with message as "Paid"$0
        """,
        SKILL,
        """
        strategy Main
            takes cents as Int
            uses NewSkill
            do
                NewSkill
                    with cents as cents

        skill $0NewSkill
            takes cents as Int
            gives Text
            uses Pay
            do
                Pay
                    with cents as cents
                    into result
                show
                    with message as "Paid"
                give result
        """,
    )


def test_a_visible_local_that_is_passed_by_name_keeps_its_name():
    into = refactored(main('$0bind cents as Int = n$0\nPay\ngive "a"'), FUNCTION).text()
    assert "            into cents\n        Pay\n" in into
    takes = refactored(main('bind cents as Int = n\n$0Pay$0\ngive "a"'), SKILL).text()
    assert "skill NewSkill\n    takes cents as Int\n" in takes


def test_the_item_of_a_selected_loop_is_no_parameter():
    text = refactored(main('$0for cents in [n]\n    Pay$0\ngive "a"'), SKILL).text()
    assert "skill NewSkill\n    takes n as Int\n" in text


def test_the_types_of_the_signature_are_imported():
    shop = "# file: src/shop.tb\nmodule shop\n"
    shop += "type Box\n    items are List of Item\ntype Item\n    cents is Int"
    body = """
        # file: src/app.tb
        module app

        import type Box from shop

        function Check
            takes box as Box
            gives Int
            do
                for item in box.items
                    $0give item.cents$0
                give 0
        """
    text = refactored(dedent(body) + shop, FUNCTION).text()
    assert "import type Box, Item from shop\n" in text
    assert "    takes item as Item\n" in text
    hidden = dedent(body).replace("function Check", "memory Item\n\nfunction Check")
    check_disabled(hidden + shop, FUNCTION, "The type of `item`, `shop.Item`, cannot be named")


def test_the_new_names_are_free():
    taken = "\nmemory NewSkill"
    text = refactored(main("bind result as Int = n\n$0Log\ngive text(result)$0", foot=taken), SKILL).text()
    assert "        NewSkill2\n            with result as result\n            into result_2\n" in text


@pytest.mark.parametrize(
    "statement",
    [
        'show\n    with message as "a"',
        'ask\n    with prompt as "a"\n    into _a',
        "human.review\n    with context as n\n    into _a",
        "parallel One\n    each _i in [n]\n    max_concurrency 1\n    max_items 1\n    into _a",
    ],
)
def test_what_a_function_cannot_hold_makes_a_skill(statement):
    one = "\nfunction One\n    gives Int\n    do\n        give 1"
    assert "skill NewSkill" in refactored(main(f'$0{statement}$0\ngive "a"', foot=one), SKILL).text()


@pytest.mark.parametrize(
    ("statements", "title", "reason"),
    [
        ('$0if n > 0\n    give "a"$0\ngive "b"', FUNCTION, "The `give` on line 16 leaves `Main` early"),
        (
            "$0human.approve\n    with context as n\n    into a\n"
            '    on rejected\n        give "no"$0\ngive "b"',
            SKILL,
            "leaves `Main` early",
        ),
        ('if n > 0\n    bind cents as Int = 1\n$0Pay$0\ngive "a"', SKILL, "`Pay` is passed `cents` by name"),
        (
            '$0if n > 0\n    bind cents as Int = 1$0\nPay\ngive "a"',
            FUNCTION,
            "`Pay` is passed `cents` by name",
        ),
        (
            'for i in [n]\n    $0Pay\n    bind cents as Int = i$0\ngive "a"',
            SKILL,
            "`Pay` is passed `cents` by name",
        ),
        ("$0if n > 0\n    Pay\n        with cents as n$0", SKILL, "its result is the last value"),
        (
            'Pay\n    with cents as n\n$0show\n    with message as "a"$0',
            SKILL,
            "its result is the last value",
        ),
    ],
)
def test_what_would_change_the_meaning_is_disabled(statements, title, reason):
    check_disabled(main(statements), title, reason)


def test_gives_of_different_types_need_a_gives():
    fixture = main('$0if true\n    give 1\ngive "a"$0', "strategy Main")
    check_disabled(fixture, FUNCTION, "do not agree on a type")


def guarded(statements):
    return main(statements, "skill Try\n    gives Text", "    on failure business\n        stop")


@pytest.mark.parametrize(
    ("statements", "title", "reason"),
    [
        (
            '$0bind a as Int = 1$0\nPay\n    with cents as a\ngive "a"',
            FUNCTION,
            "The new call would come first",
        ),
        ('$0Log\nLog$0\ngive "a"', SKILL, "guards only the call of `Log`"),
        ('$0bind a as Text = "a"$0\ngive a', FUNCTION, "would start to take the failures"),
    ],
)
def test_a_handler_must_keep_guarding_the_same_call(statements, title, reason):
    check_disabled(guarded(statements), title, reason)


def test_statements_after_the_guarded_call_can_go():
    assert "        Log\n        NewSkill\n" in refactored(guarded('Log\n$0Log$0\ngive "a"'), SKILL).text()


def test_an_agent_with_no_interface_would_lose_the_inputs_of_the_run():
    judge = 'agent Judge\n    responsibility "Judges."\n    uses Pay\n    callable_by strategy Main\n\n'
    head = f"{judge}strategy Main\n    takes cents as Int\n    uses Judge"
    check_disabled(main("$0Judge$0\ngive", head), STRATEGY, "passed `cents` by name")


def test_a_recursion_would_get_deeper():
    body = "if n > 0\n    $0Down\n        with n as n - 1$0\ngive 0"
    check_disabled(
        main(body, "function Down\n    takes n as Int\n    gives Int"), FUNCTION, "lead back to `Down`"
    )


@pytest.mark.parametrize(
    "statements",
    [
        '$0bind a as Text = "a"\ngive a',
        'bind $0a$0 as Text = "a"\ngive a',
        '$0# Why.$0\ngive "a"',
        "$0stop$0",
        '$0bind a as Text = "a"$0\ngive ghost',
        '$0give "a"\n',
    ],
)
def test_it_is_offered_only_for_statements_of_one_sound_declaration(statements):
    foot = "\nmemory$0 Other" if statements.endswith("\n") else ""
    assert not [title for title in titles(main(statements, foot=foot)) if "Extract to" in title]
