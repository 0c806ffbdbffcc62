import pytest

from tests.ide.navigation.shop import in_line, with_cursor
from touba_core.ide.navigation.call_hierarchy import hierarchy_item_at, incoming_calls, outgoing_calls

DESK = """
    # file: src/desk/tools.tb
    module desk.tools
    tool Fetch
        gives Text
    # file: src/desk/app.tb
    module desk.app
    import tool Fetch from desk.tools
    memory Notes
    skill Gather
        gives Text
        uses Fetch
        do
            if true
                Fetch
            parallel Fetch
                each n in [1]
        on failure provider
            fallback Fetch
    skill Idle
        uses Fetch
    agent Helper
        uses Fetch
        uses Gather
        uses Notes
        callable_by strategy Run
    strategy Run
        do
            Helper
            Run
            Ghost
    trigger Daily
        runs strategy Run
"""


def tree_of(direction, cursor):
    loaded = with_cursor(cursor, DESK)
    party = hierarchy_item_at(loaded.snapshot, loaded.cursor)
    found = direction(loaded.snapshot, party.span.path, party.ref.name)
    return {str(other.ref): [in_line(loaded, site) for site in sites] for other, sites in found}


def test_calls_parallel_fallbacks_and_an_agents_uses_are_calls_but_a_skills_uses_is_not():
    assert tree_of(incoming_calls, "tool Fe$0tch") == {
        "skill:desk.app/Gather": ["app.tb: «Fetch»", "app.tb: parallel «Fetch»", "app.tb: fallback «Fetch»"],
        "agent:desk.app/Helper": ["app.tb: uses «Fetch»"],
    }


def test_a_trigger_calls_its_strategy_and_callable_by_calls_nothing():
    assert tree_of(incoming_calls, "callable_by strategy R$0un") == {
        "strategy:desk.app/Run": ["app.tb: «Run»"],
        "trigger:desk.app/Daily": ["app.tb: runs strategy «Run»"],
    }


@pytest.mark.parametrize(
    ("cursor", "callees"),
    [
        ("trigger Da$0ily", ["strategy:desk.app/Run"]),
        ("runs strategy R$0un", ["agent:desk.app/Helper", "strategy:desk.app/Run"]),
        ("agent Hel$0per", ["tool:desk.tools/Fetch", "skill:desk.app/Gather"]),
        ("uses Gat$0her", ["tool:desk.tools/Fetch"]),
        ("skill Id$0le", []),
        ("uses Fe$0tch", []),
    ],
)
def test_outgoing_calls_leave_out_what_cannot_be_called(cursor, callees):
    assert list(tree_of(outgoing_calls, cursor)) == callees


@pytest.mark.parametrize("cursor", ["memory No$0tes", "each $0n", "Gh$0ost", "sk$0ill"])
def test_only_a_callable_or_a_trigger_has_a_hierarchy(cursor):
    loaded = with_cursor(cursor, DESK)
    assert hierarchy_item_at(loaded.snapshot, loaded.cursor) is None


def test_a_ref_in_a_manifest_starts_one():
    loaded = with_cursor("orders/Sh$0ip")
    assert (
        in_line(loaded, hierarchy_item_at(loaded.snapshot, loaded.cursor).name_span)
        == "orders.tb: tool «Ship»"
    )


@pytest.mark.parametrize("direction", [incoming_calls, outgoing_calls])
def test_a_declaration_that_is_gone_has_no_calls(direction):
    loaded = with_cursor("$0module", DESK)
    assert direction(loaded.snapshot, loaded.entry, "Gone") == []
