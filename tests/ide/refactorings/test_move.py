"""Moving a declaration to another module."""

import hashlib

import pytest

from tests.ide.refactorings.support import (
    Refactored,
    check_disabled,
    check_refactoring,
    check_refused,
    refactored,
    selected,
    titles,
)
from tests.support import EXAMPLES, ROOT
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.edits import applied
from touba_core.ide.refactorings.move import move_declaration, refactorings
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.project.workspace import Workspace


def moved(fixture, module):
    loaded, (path, offset, _) = selected(fixture)
    result = move_declaration(loaded.snapshot, FileOffset(path, offset), module, [ROOT])
    return Refactored(loaded.snapshot, applied(loaded.snapshot, result.change), result)


def refusal(fixture, module):
    with pytest.raises(RefactoringError) as error:
        moved(fixture, module)
    return str(error.value)


def test_a_tool_takes_along_its_type_and_its_comments():
    outcome = check_refactoring(
        """
        # file: src/app.tb
        module app

        # In cents.
        import type Money from money # Never a Float.

        type Bill
            total is Money

        # Pays once.
        tool $0Pay # See app.Pay.
            # The whole bill.
            takes bill as Bill
            gives Text

            # No receipt yet.

        # The entry.
        strategy Main
            takes bill as Bill
            uses Pay
            do
                Pay
                    with bill as bill
        # file: src/money.tb
        module money

        type Money
            cents is Int
        """,
        "Move `Pay` to `pay` (a new module), with `Bill`",
        """
        # file: src/app.tb
        module app

        import type Bill from pay
        import tool Pay from pay

        # The entry.
        strategy Main
            takes bill as Bill
            uses Pay
            do
                Pay
                    with bill as bill
        # file: src/pay.tb
        module pay

        # In cents.
        import type Money from money # Never a Float.

        type Bill
            total is Money

        # Pays once.
        tool Pay # See pay.Pay.
            # The whole bill.
            takes bill as Bill
            gives Text

            # No receipt yet.
        """,
    )
    assert "also took `Bill`" in outcome.result.notes[0]


LIBRARY = """
    # file: src/lib.tb
    module lib

    type Bill
        cents is Int

    tool $0Pay
        takes bill as Bill
        gives Text

    tool Look
        gives Text
    # file: src/bank.tb
    module bank

    import tool Pay from lib

    skill Send
        gives Text
        uses Pay
        do
            give "sent"
    # file: src/app.tb
    module app

    import tool Look, Pay from lib

    strategy Main
        uses Pay
        uses Look
        do
            Look
    # file: src/other.tb
    module other

    import tool Pay from lib # For later.
"""


def test_imports_follow_in_the_target_and_in_every_importer():
    check_refactoring(
        LIBRARY,
        "Move `Pay` to `bank`",
        """
        # file: src/lib.tb
        module lib

        type Bill
            cents is Int

        tool Look
            gives Text
        # file: src/bank.tb
        module bank

        import type Bill from lib

        skill Send
            gives Text
            uses Pay
            do
                give "sent"

        tool Pay
            takes bill as Bill
            gives Text
        # file: src/app.tb
        module app

        import tool Look from lib
        import tool Pay from bank

        strategy Main
            uses Pay
            uses Look
            do
                Look
        # file: src/other.tb
        module other

        import tool Pay from bank # For later.
        """,
    )


def test_it_is_offered_on_the_header_only():
    assert titles(LIBRARY, "refactor.move") == [
        "Move `Pay` to `app`",
        "Move `Pay` to `bank`",
        "Move `Pay` to `other`",
        "Move `Pay` to `pay` (a new module)",
    ]
    assert not titles(LIBRARY.replace("$0", "").replace("takes", "$0takes"), "refactor.move")


@pytest.mark.parametrize(
    ("module", "reason"),
    [
        ("lib", "already in `lib`"),
        ("Bank", "cannot name a module"),
        ("../up", "cannot name a module"),
        ("", "cannot name a module"),
        ("bank.", "cannot name a module"),
        ("bänk", "cannot name a module"),
        ("a" * 300, "too long"),
        ("node_modules.bank", "is not searched"),
    ],
)
def test_a_bad_name_is_refused(module, reason):
    assert reason in refusal(LIBRARY, module)


def test_a_file_that_is_in_the_way_is_told_what_it_lacks():
    fixture = LIBRARY + "    # file: src/fees.tb\n    # For later.\n"
    assert "src/fees.tb, which exists and has no line `module fees`" in refusal(fixture, "fees")


AGENT = """
    # file: src/app.tb
    module app

    agent Helper
        responsibility "Helps."
        gives Text
        callable_by strategy Main

    strategy Main
        uses Helper
        do
            Helper
    # file: scenarios/one.scenario.json
    {"scenario_version": "touba-scenario-v1", "program": "../src/app.tb", "entry": "strategy:app/Main",
     "agents": {"agent:app\\/Helper": [{"answer": "ok"}]}, "expect": {"status": "success"}}
    # file: touba.settings.json
    {"settings_version": "touba-settings-v1", "agent_models": {"agent:app/Helper": "openai:small"}}
"""


def test_a_moved_agent_qualifies_its_caller_and_json_follows():
    outcome = moved(AGENT.replace("agent Helper", "agent $0Helper"), "team.help")
    assert "callable_by strategy app.Main" in outcome.text("src/team/help.tb")
    assert '"agent:team.help\\/Helper"' in outcome.text("scenarios/one.scenario.json")
    assert '"../src/app.tb"' in outcome.text("scenarios/one.scenario.json")
    assert '"agent:team.help/Helper"' in outcome.text("touba.settings.json")


def test_a_moved_entry_keeps_its_right_to_call_and_its_scenarios():
    outcome = moved(AGENT.replace("\n    strategy Main", "\n    strategy $0Main"), "start")
    assert "callable_by strategy start.Main" in outcome.text()
    assert "import agent Helper from app" in outcome.text("src/start.tb")
    scenario = outcome.text("scenarios/one.scenario.json")
    assert '"program": "../src/start.tb", "entry": "strategy:start/Main"' in scenario
    assert outcome.result.notes == ["A run of src/app.tb no longer starts `Main`. Run src/start.tb instead."]


def test_a_caller_that_joins_its_agent_needs_no_qualifier():
    fixture = """
        # file: src/app.tb
        module app

        import agent Helper from team

        strategy $0Main
            uses Helper
            do
                Helper
        # file: src/team.tb
        module team

        agent Helper
            responsibility "Helps."
            callable_by strategy app.Main
    """
    outcome = refactored(fixture, "Move `Main` to `team`")
    assert "callable_by strategy Main\n" in outcome.text("src/team.tb")
    assert outcome.text() == "module app\n"


RULED = """
    # file: src/app.tb
    module app

    define Cap as Int = 100

    tool Pay
        takes cents as Int
        gives Text

    strategy Main
        uses Pay
        do
            Pay
                with cents as 1
    # file: touba.rules.json
    {"rules_version": "touba-rules-v1",
     "rules": [{"name": "Cap", "tool": "tool:app/Pay", "when": "cents > Cap", "never": true}]}
"""


def test_what_a_rule_names_stays_in_its_scope():
    outcome = moved(RULED.replace("tool Pay", "tool $0Pay"), "bank")
    assert "define Cap" in outcome.text("src/bank.tb")
    assert '"tool": "tool:bank/Pay", "when": "cents > Cap"' in outcome.text("touba.rules.json")
    assert "import define Cap from caps" in moved(RULED.replace("define Cap", "define $0Cap"), "caps").text()


def test_a_run_plan_keeps_the_digest_of_its_resource_bindings():
    def digest(text):
        return hashlib.sha256(text.encode()).hexdigest()

    fixture = """
        # file: src/app.tb
        module app

        memory $0Notes
        # file: resources.json
        {"resource_bindings_schema_version": "touba-resource-bindings-v1",
         "bindings": {"memory:app/Notes": {}}}
        # file: touba.run-plan.json
        {"resource_bindings": [{"path": "resources.json", "digest_sha256": "sha256:DIGEST"}]}
    """
    old = selected(fixture)[0].snapshot.source(ROOT / "resources.json").text
    outcome = moved(fixture.replace("DIGEST", digest(old)), "stores")
    assert "memory:stores/Notes" in outcome.text("resources.json")
    assert digest(outcome.text("resources.json")) in outcome.text("touba.run-plan.json")
    assert "sha256:DIGEST" in moved(fixture, "stores").text("touba.run-plan.json")


def test_a_name_clash_is_disabled():
    fixture = LIBRARY.replace("skill Send", "skill Bill")
    check_disabled(
        fixture, "Move `Pay` to `bank`", "`bank` already has a skill named `Bill`, and `Pay` needs"
    )


def test_a_cycle_that_taking_along_cannot_open_is_disabled():
    fixture = LIBRARY.replace(
        "    tool Look\n", "    skill Look\n        uses Pay\n        do\n            stop\n"
    )
    fixture = fixture.replace("import tool Look, Pay", "import skill Look")
    check_disabled(
        fixture, "Move `Pay` to `app`", "cycle of imports, even with `Bill`: `app` → `lib` → `app`"
    )


def test_recursion_stays_in_the_entry_module():
    fixture = """
        module app

        type $0Tree
            children are List of Tree

        strategy Main
            takes tree as Tree
            do
                stop
    """
    assert "`Tree` refers to itself" in refusal(fixture, "trees")


def test_a_trigger_stays_and_imports_its_strategy():
    fixture = """
        # file: src/app.tb
        module app

        strategy Main
            do
                stop

        trigger Daily
            on schedule "every day"
            runs strategy Main
            limits
                max_runs_per_day as 1
                timeout_ms as 1000
    """
    check_disabled(fixture.replace("Daily", "$0Daily"), "Move `Daily` to another module", "A trigger fires")
    assert "import strategy Main from work" in moved(fixture.replace("Main", "$0Main", 1), "work").text()


def test_run_limits_neither_stop_nor_start_applying():
    fixture = """
        # file: src/app.tb
        module app

        import tool Pay from bank

        strategy Main
            uses Pay
            do
                Pay
        # file: src/bank.tb
        module bank

        limits run
            max_tool_calls as 1

        tool $0Pay
            gives Text
    """
    assert "`max_tool_calls` of src/app.tb would change from 1 to none" in refusal(fixture, "free")
    fixture = fixture.replace("$0", "").replace("Pay from bank", "Pay from free")
    fixture += "    # file: src/free.tb\n        module free\n\n        tool $0Pay\n            gives Text\n"
    fixture = fixture.replace("tool Pay\n", "tool Look\n")
    assert "`max_tool_calls` of src/app.tb would change from none to 1" in refusal(fixture, "bank")


def test_a_run_must_not_start_at_another_strategy():
    fixture = """
        # file: src/app.tb
        module app

        strategy $0Preview
            do
                stop

        strategy PayAll
            do
                stop
    """
    reason, title = (
        "starts at `Preview`, and would start at `PayAll`",
        "Move `Preview` to `preview` (a new module)",
    )
    check_disabled(fixture, title, reason)
    project = fixture + "    # file: touba.project.json\n        {}\n"
    check_refused(project, title, reason)
    outcome = refactored(project.replace("{}", '{"entry": "strategy:app/Preview"}'), title)
    assert "strategy:preview/Preview" in outcome.text("touba.project.json")


def test_a_strategy_keeps_its_run_limits():
    fixture = """
        # file: src/app.tb
        module app

        limits run
            max_steps as 9

        strategy $0Main
            do
                stop
        # file: src/same.tb
        module same

        limits run
            max_steps as 9
        # file: src/bare.tb
        module bare
    """
    check_disabled(fixture, "Move `Main` to `main` (a new module)", "applying to `Main`. Create `main` with")
    check_disabled(fixture, "Move `Main` to `bare`", "would stop applying to `Main`. Give `bare` the")
    higher = fixture.replace("module bare", "module bare\n\n        limits run\n            max_steps as 10")
    check_refused(higher, "Move `Main` to `bare`", "`max_steps` of `Main` would change from 9 to 10")
    assert "strategy Main" in refactored(fixture, "Move `Main` to `same`").text("src/same.tb")


def test_a_stale_grant_is_not_inherited():
    fixture = (
        LIBRARY
        + """
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindings": {"tool:bank/Pay": {"grants": ["network"]}}}
    """
    )
    check_disabled(fixture, "Move `Pay` to `bank`", "give it the rights granted there")
    assert "give it the rights granted there" in refusal(fixture, "bank")


def test_a_qualified_caller_must_stay_loaded():
    fixture = AGENT.replace("\n    strategy Main", "\n    strategy $0Main")
    fixture += "    # file: src/report.tb\n    module report\n\n    import agent Helper from app\n"
    assert "`strategy start.Main` is not part of the program `report`" in refusal(fixture, "start")


def test_a_built_in_type_is_not_captured():
    fixture = """
        # file: src/app.tb
        module app

        tool $0Today
            gives Date
        # file: src/days.tb
        module days

        type Date
            number is Int
    """
    assert "In `Today`, `Date` would refer to something else" in refusal(fixture, "days")


def test_an_installed_package_is_left_alone():
    fixture = """
        # file: src/shop/app.tb
        module shop.app

        tool $0Pay
            gives Text
        # file: touba.project.json
        {"packages": [{"manifest": "packages/bank/touba.package.json"}]}
        # file: packages/bank/touba.package.json
        {"name": "bank", "exports": {"tools": ["tool:bank.api/Look"]}}
        # file: packages/bank/src/bank/api.tb
        module bank.api

        tool Look
            gives Text
    """
    assert "is in the package `bank`" in refusal(fixture, "bank.api")
    assert "at least two parts" in refusal(fixture, "pay")
    inside = fixture.replace("$0", "").replace("tool Look", "tool $0Look")
    assert "declared in the package `bank`" in refusal(inside, "shop.app")


def test_a_module_that_is_both_used_and_a_sibling_is_offered_once():
    snapshot, path = Workspace().snapshot, EXAMPLES / "support_desk/src/support/app.tb"
    start = snapshot.source(path).text.index("\nstrategy AnswerTicket") + 1
    modules = [offer.module for offer in refactorings(snapshot, FileSpan(path, start, start))]
    assert sorted(modules) == [
        f"support.{name}" for name in ("answer_ticket", "customers", "tickets", "triage")
    ]


def test_an_entry_file_that_no_import_finds_gives_up_all_that_is_needed():
    fixture = """
        # file: main.tb
        module acme.shop

        define Fee as Int = 3

        function $0Price
            gives Int
            do
                give Fee
    """
    assert "define Fee" in refactored(fixture, "Move `Price` to `price` (a new module), with `Fee`").text(
        "price.tb"
    )


def test_the_exports_of_the_authors_package_follow():
    fixture = """
        # file: src/bank/api.tb
        module bank.api

        tool $0Look
            gives Text
        # file: touba.package.json
        {"name": "bank", "exports": {"tools": ["tool:bank.api/Look"]}}
    """
    outcome = moved(fixture, "bank.reading")
    assert '["tool:bank.reading/Look"]' in outcome.text("touba.package.json")
    assert "must change their imports" in outcome.result.notes[0]


def test_a_scenario_must_not_lose_a_tool_that_it_forbids():
    fixture = """
        # file: src/app.tb
        module app

        tool $0Erase
            gives Text

        strategy Main
            do
                stop
        # file: one.scenario.json
        {"scenario_version": "touba-scenario-v1", "program": "src/app.tb", "entry": "strategy:app/Main",
         "expect": {"status": "stopped", "never": ["tool:app/Erase"]}}
    """
    assert "names `Erase`, which would no longer be part of its program" in refusal(fixture, "erase")


def test_comments_stay_with_what_they_are_about():
    check_refactoring(
        """
        # file: src/app.tb
        module app

        type First
            id is Int

            # The end of `First`.
        # About `Second`.
        type $0Second
            id is Int
        # file: src/lib.tb
        module lib

        # Only a part is needed.
        import type Second from app # For now.
        """,
        "Move `Second` to `lib`",
        """
        # file: src/app.tb
        module app

        type First
            id is Int

            # The end of `First`.
        # file: src/lib.tb
        module lib

        # Only a part is needed.
        # For now.

        # About `Second`.
        type Second
            id is Int
        """,
    )


def test_a_run_plan_is_told_of_although_only_the_manifest_that_it_names_changes():
    fixture = (
        LIBRARY
        + """
    # file: touba.manifest.json
    {"manifest_version": "touba-manifest-v1", "bindings": {"tool:lib/Pay": {"grants": []}}}
    # file: touba.project.json
    {}
    # file: plans/touba.run-plan.json
    {"entry_ref": "strategy:app/Main", "air": "app.air.json", "manifest": "../touba.manifest.json"}
    """
    )
    assert moved(fixture, "bank").result.notes == [
        "The AIR that plans/touba.run-plan.json names still has the old refs. Compile it again."
    ]
