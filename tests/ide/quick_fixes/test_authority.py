from tests.ide.quick_fixes.support import check_fix, titles

PAY = """
        tool Pay
            gives Text
"""
DESK = """
        # file: src/app.tb
        module app
        import agent Clerk from desk.staff

        strategy Main
            uses Clerk
            do
                Cle$0rk
        # file: src/desk/staff.tb
        module desk.staff

        agent Clerk
            responsibility "Helps."  # for now
"""


def test_uses_goes_beside_its_kind_and_is_never_preferred():
    check_fix(
        f"""{PAY}
        strategy Main
            description "Pays."
            do
                Pa$0y
        """,
        "Add `uses Pay` to `Main` (widens authority)",
        """
             description "Pays."
        +    uses Pay
        """,
    )


def test_uses_is_added_while_another_line_is_half_typed():
    check_fix(
        f"""{PAY}
        strategy Main
            do
                Pa$0y
                bind total as Int = 1 +
        """,
        "Add `uses Pay` to `Main` (widens authority)",
        """
         strategy Main
        +    uses Pay
        """,
    )


def test_a_new_line_is_indented_like_its_neighbours():
    check_fix(
        DESK.replace("    responsibility", "  responsibility"),
        "Add `callable_by strategy app.Main` to `Clerk` (widens authority)",
        """
        in src/desk/staff.tb
           responsibility "Helps."  # for now
        +  callable_by strategy app.Main
        """,
    )


def test_a_caller_in_the_same_module_is_not_qualified():
    check_fix(
        """
        agent Clerk
            responsibility "Helps."
        agent Boss
            responsibility "Leads."
            uses $0Clerk
        """,
        "Add `callable_by agent Boss` to `Clerk` (widens authority)",
        """
             responsibility "Helps."
        +    callable_by agent Boss
        """,
    )


def test_a_caller_is_added_in_the_agents_own_file_by_its_full_name():
    check_fix(
        DESK,
        "Add `callable_by strategy app.Main` to `Clerk` (widens authority)",
        """
        in src/desk/staff.tb
             responsibility "Helps."  # for now
        +    callable_by strategy app.Main
        """,
    )


def test_an_installed_package_is_not_edited():
    packaged = DESK.replace("src/desk/staff.tb", "packages/desk/src/desk/staff.tb")
    assert not titles(f"""{packaged}
        # file: touba.project.json
        {{"packages": [{{"name": "desk"}}]}}
        # file: packages/desk/touba.package.json
        {{"exports": ["agent:desk.staff/Clerk"]}}
    """)


def test_no_line_lets_a_skill_call_an_agent():
    assert not titles(DESK.replace("strategy Main", "skill Main\n            gives Text"))


def test_a_scope_brings_the_import_of_its_memory():
    check_fix(
        """
        # file: src/app.tb
        module app
        import skill Recall from notes

        agent Clerk
            responsibility "Helps."
            uses Re$0call
        # file: src/notes.tb
        module notes
        memory Notes
        tool Read
            gives Text
            requires memory_read
            uses memory Notes read
        skill Recall
            gives Text
            uses Read
            memory Notes read
            do
                Read
        """,
        "Add `memory Notes read` to `Clerk` (widens authority)",
        """
         import skill Recall from notes
        +import memory Notes from notes
             uses Recall
        +    memory Notes read
        """,
    )


def test_a_capability_joins_the_requires_line_or_starts_one():
    check_fix(
        f"{PAY}            requires network\n            secrets $0API_KEY",
        "Add `requires secret_read` to `Pay` (widens authority)",
        """
        -    requires network
        +    requires network, secret_read
        """,
    )
    check_fix(
        f"        memory Notes{PAY}            uses memory Notes $0write",
        "Add `requires memory_write` to `Pay` (widens authority)",
        """
             gives Text
        +    requires memory_write
        """,
    )


def test_mending_a_slip_in_a_grant_widens_authority_too():
    assert titles(f"{PAY}            requires $0netwrk") == ["Change to `network` (widens authority)"]
    owner = f'{PAY}        agent Clerk\n            responsibility "Helps."\n            '
    assert titles(f"{owner}$0use Pay") == ["Change to `uses` (widens authority)"]
    assert titles(f"{owner}uses $0Pya")[0] == "Change to `Pay` (widens authority)"
    assert titles(f"{owner}uses Pay$0, Clerk") == ["Write a `uses` line for each (widens authority)"]


def test_a_caller_from_another_file_is_qualified_rather_than_imported():
    check_fix(
        """
        # file: src/staff.tb
        module staff
        agent Clerk
            responsibility "Helps."
            callable_by strategy $0Main
        # file: src/entry.tb
        module shop.app
        strategy Main
            do
                stop
        """,
        "Change to `shop.app.Main` (widens authority)",
        """
        -    callable_by strategy Main
        +    callable_by strategy shop.app.Main
        """,
    )
