import pytest

from tests.support import project
from touba_core.ide.goto_definition import definition

AGENTS = """
    # file: src/desk/agents.tb
    module desk.agents

    agent Reviewer
        responsibility "Reviews for strategy:desk.app/Run."
        callable_by strategy desk.app.Run
        # Compare desk.app.Run and module:desk.app.
    # file: src/desk/app.tb
    module desk.app
    import agent Reviewer from desk.agents

    strategy Run
        uses Reviewer
        do
            Reviewer
"""


def check_definition(fixture):
    loaded = project(fixture)
    link = definition(loaded.snapshot, loaded.cursor)
    assert ([link.target] if link else []) == [span for span, _ in loaded.marks()]


def test_uses_leads_to_the_tool_while_the_agent_is_unfinished():
    check_definition("""
        tool Fetch
        #    ^^^^^
        agent Helper
            uses Fe$0tch
    """)


def test_a_cursor_just_after_a_name_is_on_it():
    check_definition("""
        memory Notes
        #      ^^^^^
        agent Helper
            memory Notes$0 read
    """)


def test_an_argument_leads_to_the_parameter_in_another_module():
    check_definition("""
        # file: src/app.tb
        module app
        import tool Pay from bank
        strategy Run
            uses Pay
            do
                Pay
                    with ce$0nts as 1
        # file: src/bank.tb
        module bank
        tool Pay
            takes iban as Text, cents as Int
            #                   ^^^^^
            gives Text
    """)


def test_a_field_is_found_though_its_type_was_never_imported():
    check_definition("""
        # file: src/app.tb
        module app
        import type Order from shop
        function Total
            takes order as Order
            gives Int
            do
                give order.price.ce$0nts
        # file: src/shop.tb
        module shop
        type Order
            price is Price
        type Price
            cents is Int
        #   ^^^^^
    """)


def test_a_local_leads_to_the_one_that_is_visible():
    check_definition("""
        strategy Run
            takes ready as Boolean
            do
                if ready
                    bind n as Int = 1
                bind n as Int = 2
                #    ^
                give $0n
    """)


def test_a_case_leads_to_the_member():
    check_definition("""
        enum Size
            small
        #   ^^^^^
        strategy Run
            takes size as Size
            do
                match size
                    case Size.sm$0all
                        stop
    """)


def test_a_builtin_has_no_definition():
    check_definition("define Name as Te$0xt = 1")


@pytest.mark.parametrize(
    ("cursor", "origin", "target"),
    [
        ("strategy desk.app.R$0un", "desk.app.Run", "src/desk/app.tb:4:10 `Run`"),
        ("strategy de$0sk.app.Run", "desk.app.Run", "src/desk/app.tb:4:10 `Run`"),
        ("strategy:desk$0.app/Run", "strategy:desk.app/Run", "src/desk/app.tb:4:10 `Run`"),
        ("Compare desk.app.$0Run", "desk.app.Run", "src/desk/app.tb:4:10 `Run`"),
        ("module:de$0sk.app", "module:desk.app", "src/desk/app.tb:1:8 `desk.app`"),
        ("from desk.ag$0ents", "desk.agents", "src/desk/agents.tb:1:8 `desk.agents`"),
        ("import agent Rev$0iewer", "Reviewer", "src/desk/agents.tb:3:7 `Reviewer`"),
    ],
)
def test_qualified_names_lead_to_modules_whether_imported_or_not(cursor, origin, target):
    loaded = project(AGENTS.replace(cursor.replace("$0", ""), cursor))
    link = definition(loaded.snapshot, loaded.cursor)
    assert (loaded.text_of(link.origin), loaded.show(link.target)) == (origin, target)


def test_a_ref_of_the_wrong_kind_leads_nowhere():
    check_definition(AGENTS.replace("strategy:desk.app/Run", "tool:desk.app/R$0un"))
