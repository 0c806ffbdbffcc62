import pytest

from tests.ide.quick_fixes.support import check_fix, titles

ORGANIZE = "source.organizeImports"
LIBRARY = """
        # file: src/shop.tb
        module shop
        memory Orders
        enum Size
            small
        type Box
            size is Size
        tool Save
            gives Text
            requires memory_write
            uses memory Orders write
        # file: src/words.tb
        module words
        define Hello as Text = "Hello"
"""


def app(text, library=LIBRARY):
    return f"        # file: src/app.tb\n        module app{text.rstrip()}{library}"


def test_an_unknown_name_is_imported():
    check_fix(
        app("""
        type Crate
            box is $0Box
        """),
        "*Import `Box` from `shop`",
        " module app\n+\n+import type Box from shop",
    )


def test_importing_a_tool_allows_the_call_and_says_so():
    check_fix(
        app("""
        import type Box from shop
        strategy Main
            takes box as Box
            do
                $0Save
        """),
        "Import `Save` from `shop`, and allow the call (widens authority)",
        """
         import type Box from shop
        +import tool Save from shop
        +import memory Orders from shop
             takes box as Box
        +    uses Save
        +    memory Orders write
        """,
    )


def test_of_two_modules_neither_is_preferred_and_a_cycle_is_not_offered():
    others = """
        # file: src/crates.tb
        module crates
        type Box
            n is Int
        # file: src/loop.tb
        module loop
        import type Crate from app
        type Box
            crate is Crate
    """
    found = titles(app("\n        type Crate\n            box is $0Box", LIBRARY + others))
    assert found == ["Import `Box` from `crates`", "Import `Box` from `shop`", "Declare the type `Box`"]


def test_the_enum_of_a_case_is_imported():
    check_fix(
        app("""
        import type Box from shop
        strategy Main
            takes box as Box
            do
                match box.size
                    case $0Size.small
                        stop
        """),
        "*Import `Size` from `shop`",
        "-import type Box from shop\n+import type Box, Size from shop",
    )


def test_a_name_of_another_kind_or_module_moves_to_its_own_line():
    check_fix(
        app("\n        import type Box, $0Save from shop"),
        "*Write `import tool Save`",
        "-import type Box, Save from shop\n+import type Box from shop\n+import tool Save from shop",
    )
    check_fix(
        app("\n        import define $0Hello from shop"),
        "Import `Hello` from `words` instead",
        "-import define Hello from shop\n+import define Hello from words",
    )


def test_an_unused_import_goes():
    check_fix(
        app("\n        import type $0Box, Size from shop\n        type Crate\n            size is Size"),
        "*Remove the unused import of `Box`",
        "-import type Box, Size from shop\n+import type Size from shop",
    )


def test_lines_of_the_header_move_up_with_their_comments():
    check_fix(
        app("""
        type Crate
            size is Int
            box is Box
        # For crates.
        $0import type Box from shop
        """),
        "*Move the import to its place",
        """
         module app
        +
        +# For crates.
        +import type Box from shop
        -# For crates.
        -import type Box from shop
        """,
    )
    check_fix(
        "memory A\nmemory B\n$0module app\n",
        "*Move the `module` line to the top",
        "+module app\n+\n-module app",
    )


LIMITED = """
        # file: src/paid.tb
        module paid
        limits run
            max_tool_calls as 1
        tool Pay
            gives Text
        tool Refund
            gives Text
"""


def test_an_unused_import_that_lowers_the_run_limits_is_not_removed_lightly():
    fixture = app("\n        import tool $0Pay from paid", LIMITED)
    assert titles(fixture) == [
        "Remove the unused import of `Pay`, and the run limits that it brings (widens authority)"
    ]
    assert titles(fixture, ORGANIZE) == titles(fixture, "source.fixAll") == []


def test_of_two_imports_that_bring_the_same_limits_one_stays():
    fixture = app(
        """
        import tool Pay from paid
        import define Hello from words
        import tool Refund from paid
        """,
        LIMITED + LIBRARY,
    )
    for kind, title in ((ORGANIZE, "Organize imports"), ("source.fixAll", "Apply all safe fixes")):
        check_fix(fixture, title, "-import tool Pay from paid\n-import define Hello from words", kind=kind)


def test_an_unused_import_that_loads_a_caller_stays():
    assert not titles("""
        # file: src/app.tb
        module app
        import agent Clerk from staff
        import memory $0Notes from office
        strategy Main
            uses Clerk
            do
                Clerk
        # file: src/staff.tb
        module staff
        agent Clerk
            responsibility "Helps."
            callable_by strategy app.Main
            callable_by strategy office.Open
        # file: src/office.tb
        module office
        memory Notes
        strategy Open
            do
                stop
    """)


JOBS = """
        # file: src/jobs.tb
        module jobs
        strategy Audit
            do
                stop
        strategy Pay
            do
                stop
"""
SCENARIO = """
        # file: pay.scenario.json
        {"scenario_version": "touba-scenario-v1", "program": "src/app.tb", "entry": "strategy:jobs/Pay",
         "expect": {"status": "stopped"}}
"""
IMPORTER = """
        # file: src/main.tb
        module main
        import memory Notes from app
        import agent Clerk from staff
        strategy Main
            uses Clerk
            do
                Clerk
        # file: src/staff.tb
        module staff
        agent Clerk
            responsibility "Helps."
            callable_by strategy main.Main
            callable_by strategy jobs.Pay
"""
OWN = "\n        memory Notes\n        strategy Own\n            do\n                stop"


@pytest.mark.parametrize("kind", [ORGANIZE, "source.fixAll"])
@pytest.mark.parametrize(
    ("own", "others", "is_kept"),
    [("", "", True), (OWN, SCENARIO, True), (OWN, IMPORTER, True), (OWN, "", False)],
    ids=["the default entry", "a scenario", "an importer", "nothing"],
)
def test_saving_keeps_an_unused_import_that_something_relies_on(kind, own, others, is_kept):
    fixture = app(f"\n        import strategy Pay from jobs{own}", JOBS + others)
    assert bool(titles(fixture, kind)) != is_kept


@pytest.mark.parametrize(
    ("own", "others", "outcome"),
    [
        ("", "", "a run of this file would start at another entry"),
        (OWN, SCENARIO, "`pay.scenario.json` would have the problem"),
        (OWN, IMPORTER, "`staff.tb` would have the problem"),
    ],
    ids=["the default entry", "a scenario", "an importer"],
)
def test_the_quick_fix_says_what_relies_on_an_unused_import(own, others, outcome):
    (title,) = titles(app(f"\n        import strategy $0Pay from jobs{own}", JOBS + others))
    assert title.startswith(f"Remove the unused import of `Pay`, although {outcome}")


def test_fix_all_repairs_a_file_whose_unused_import_it_keeps():
    fixture = app("\n        import skill Pay from jobs", JOBS)
    changes = "-import skill Pay from jobs\n+import strategy Pay from jobs"
    check_fix(fixture, "Apply all safe fixes", changes, kind="source.fixAll")


@pytest.mark.parametrize(("own", "is_sorted"), [("", False), (OWN, True)])
def test_sorting_does_not_change_where_a_run_starts(own, is_sorted):
    lines = (
        "\n        import strategy Pay from jobs  # first\n        import strategy Audit from jobs  # second"
    )
    assert bool(titles(app(lines + own, JOBS), ORGANIZE)) == is_sorted


@pytest.mark.parametrize("kind", ["skill", "function"])
@pytest.mark.parametrize("own_kind", ["memory", "same"])
def test_sorting_keeps_an_imported_skill_or_function_as_the_entry(kind, own_kind):
    def declared(name):
        return f"\n        {kind} {name}\n            gives Int\n            do\n                give 1"

    jobs = f"\n        # file: src/jobs.tb\n        module jobs{declared('Audit')}{declared('Pay')}\n"
    lines = f"\n        import {kind} Pay from jobs  # first\n        import {kind} Audit from jobs  # second"
    own = declared("Own") if own_kind == "same" else "\n        memory Notes"
    assert bool(titles(app(lines + own, jobs), ORGANIZE)) == (own_kind == "same")


USER = """
        function Label
            takes box as Box, size as Size
            gives Text
            do
                give Hello
"""


def test_imports_are_sorted_merged_and_thinned_and_keep_their_comments():
    check_fix(
        app(f"""
        # Words.
        import define Hello from words  # a greeting

        import tool Save from shop
        import type Size from shop
        import type Size, Box from shop
        {USER}"""),
        "Organize imports",
        """
         module app
        +import type Box, Size from shop
        -
        -import tool Save from shop
        -import type Size from shop
        -import type Size, Box from shop
        """,
        kind=ORGANIZE,
    )


def test_a_stray_import_joins_the_block():
    check_fix(
        app(f"\n        import type Box, Size from shop{USER}        import define Hello from words"),
        "Organize imports",
        " import type Box, Size from shop\n+import define Hello from words\n-import define Hello from words",
        kind=ORGANIZE,
    )


def test_imports_that_are_in_order_or_half_typed_are_left_alone():
    tidy = f"\n        import type Box, Size from shop\n        import define Hello from words{USER}"
    assert titles(app(tidy), ORGANIZE) == []
    assert titles(app(f"\n        import tool Save from{tidy}"), ORGANIZE) == []


def test_a_name_on_a_broken_line_counts_as_used():
    assert (
        titles(app("\n        import type Box from shop\n        type Crate\n            box: Box"), ORGANIZE)
        == []
    )
