"""An obstacle in another file disables an offer, if the project is small enough to search."""

import pytest

from tests.ide.refactorings.support import check_disabled, check_refused, offered

LIMITED = """\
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
MOVE = "Move `Pay` to `pay` (a new module)"
LIFTED = "`max_tool_calls` of src/app.tb would change from 1 to none"


def test_a_move_that_lifts_the_run_limits_of_an_importer_is_disabled():
    check_disabled(LIMITED, MOVE, LIFTED)
    check_refused(LIMITED, MOVE, LIFTED)


def test_a_move_that_changes_the_default_entry_is_disabled():
    fixture = """\
# file: src/app.tb
module app

strategy $0Preview
    do
        stop

strategy PayAll
    do
        stop
# file: touba.project.json
{}
"""
    title = "Move `Preview` to `preview` (a new module)"
    check_disabled(fixture, title, "starts at `Preview`, and would start at `PayAll`")
    named = fixture.replace("{}", '{"entry": "strategy:app/Preview"}')
    assert [one.disabled for one in offered(named) if one.title == title] == [None]


@pytest.mark.parametrize(
    "others",
    [
        "".join(f"# file: src/m{number}.tb\nmodule m{number}\n" for number in range(99)),
        "# file: src/long.tb\nmodule long\n" + f"# {'-' * 98}\n" * 1000,
    ],
    ids=["many files", "much text"],
)
def test_a_big_project_is_searched_only_once_the_action_is_chosen(others):
    assert [one.disabled for one in offered(LIMITED + others) if one.title == MOVE] == [None]
    check_refused(LIMITED + others, MOVE, LIFTED)
