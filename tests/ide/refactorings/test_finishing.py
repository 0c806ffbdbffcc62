"""What follows a change of bodies in the sources, and which changes are refused."""

import pytest

from tests.ide.refactorings.finishing_support import (
    APP,
    finished_change,
    finished_texts,
    refusal,
    snapshot_of,
)

BANK = """\
module bank

memory Ledger

tool Pay
    description "Pays."
    takes cents as Int
    gives Text
    requires memory_write
    uses memory Ledger write

tool Look
    description "Looks."
    gives Text
"""
PAYING = """\
module app

import tool Pay, Look from bank
import memory Ledger from bank

strategy Main
    takes cents as Int
    # Only here.
    uses Pay # audited
    uses Look
    memory Ledger write
    memory Ledger read
    do
        bind  odd as Int  =  1
        Pay
            with cents as cents
"""
CALL = "        Pay\n            with cents as cents\n"
SEND = f"""
skill Send
    description "Sends."
    takes cents as  Int
    gives Text
    do
{CALL}        give "sent"
"""
EXTRACTION = [(CALL, CALL.replace("Pay", "Send")), ("", SEND)]


def test_clauses_follow_a_call_with_their_comments_and_only_new_lines_are_formatted():
    texts = finished_texts({APP: PAYING, "src/bank.tb": BANK}, *EXTRACTION, through="skill:app/Send")
    assert texts == {
        APP: """\
module app

import tool Pay, Look from bank
import memory Ledger from bank

strategy Main
    takes cents as Int
    uses Look
    uses Send
    memory Ledger read
    do
        bind  odd as Int  =  1
        Send
            with cents as cents

skill Send
    description "Sends."
    takes cents as Int
    gives Text
    # Only here.
    uses Pay # audited
    memory Ledger write
    do
        Pay
            with cents as cents
        give "sent"
"""
    }


def test_line_breaks_and_a_byte_order_mark_are_kept():
    def on_windows(text):
        return "\ufeff" + text.rstrip().replace("\n", "\r\n")

    plain = finished_texts({APP: PAYING, "src/bank.tb": BANK}, *EXTRACTION, through="skill:app/Send")
    texts = finished_texts(
        {APP: on_windows(PAYING), "src/bank.tb": BANK},
        ("        Pay\r", "        Send\r"),
        ("", "\n" + SEND),
        through="skill:app/Send",
    )
    assert texts == {APP: on_windows(plain[APP])}


def test_edits_are_no_larger_than_the_difference():
    source = "module app\n\nfunction One\n    gives Int\n    do\n        give 1 + 2\n"
    change = finished_change(snapshot_of({APP: source}), (source, source.replace("2", "3")))
    assert [(source[span.start : span.end], text) for span, text in change.edits] == [("2", "3")]


LIBRARY = """\
module lib

define RATE as Int = 3

define OTHER as Int = 4

function Scaled
    gives Int
    do
        give RATE
"""
LIMITED = LIBRARY.replace("define RATE", "limits run\n    max_tool_calls as 2\n\ndefine RATE")
SCALING = """\
module app

import define OTHER from lib
import function Scaled from lib

strategy Main
    gives Int
    do
        Scaled
            into n
        give n
"""
INLINING = ("Scaled\n            into n", "bind n as Int = RATE")
INLINED = {"through": "function:lib/Scaled", "imports": ["constant:lib/RATE", "function:lib/Scaled"]}


def test_imports_follow_but_one_that_was_unused_stays():
    text = finished_texts({APP: SCALING, "src/lib.tb": LIBRARY}, INLINING, **INLINED)[APP]
    assert text.startswith("module app\n\nimport define OTHER, RATE from lib\n\nstrategy")


def test_an_import_that_brings_run_limits_stays():
    text = finished_texts({APP: SCALING, "src/lib.tb": LIMITED}, INLINING, **INLINED)[APP]
    assert "import function Scaled from lib" in text


def test_an_importer_may_not_lose_run_limits():
    files = {
        APP: SCALING.replace("strategy", "function"),
        "src/lib.tb": LIMITED,
        "src/top.tb": "module top\n\nimport function Main from app\n",
    }
    assert "`max_tool_calls` of src/top.tb would change from 2 to none" in refusal(files, INLINING, **INLINED)


def test_a_name_that_means_something_else_is_refused():
    files = {APP: SCALING + "\ndefine RATE as Int = 9\n", "src/lib.tb": LIBRARY}
    assert "there that name means the constant of `app`" in refusal(files, INLINING, **INLINED)


def test_a_deleted_declaration_loses_even_its_unused_imports():
    files = {APP: SCALING, "src/lib.tb": LIBRARY}
    deletion = ("src/lib.tb", "define OTHER as Int = 4\n\n", "")
    assert "OTHER" not in finished_texts(files, deletion, through="constant:lib/OTHER")[APP]


def test_a_new_error_is_refused():
    files = {APP: SCALING, "src/lib.tb": LIBRARY}
    assert "an error in src/app.tb" in refusal(files, ("src/lib.tb", "gives Int", "gives Float"))


AGENT = """\
module helpers

agent Helper
    responsibility "Helps."
    gives Text
    callable_by strategy app.Main # the only one
"""
ASKING = """\
module app

import agent Helper from helpers

strategy Main
    uses Helper
    do
        Helper
"""
INNER = "\nstrategy Inner\n    gives Int\n    do\n        Helper\n        give 1\n"
TO_INNER = ("        Helper\n", "        Inner\n")


def test_an_agent_accepts_the_new_caller_in_place_of_the_old():
    files = {APP: ASKING, "src/helpers.tb": AGENT}
    texts = finished_texts(files, TO_INNER, ("", INNER), through="strategy:app/Inner")
    assert texts["src/helpers.tb"] == AGENT.replace("app.Main", "app.Inner")


def test_the_default_entry_of_a_file_may_not_change():
    files, above = {APP: ASKING, "src/helpers.tb": AGENT}, ("\nstrategy Main", INNER + "\nstrategy Main")
    reason = refusal(files, TO_INNER, above, through="strategy:app/Inner")
    assert "starts at `Main`, and would start at `Inner`" in reason


def test_the_only_strategy_of_a_project_may_not_get_a_rival():
    project = '{"project_version": "touba-project-v1", "name": "app"}'
    files = {APP: ASKING, "src/helpers.tb": AGENT, "touba.project.json": project}
    assert "Name it as the `entry`" in refusal(files, TO_INNER, ("", INNER), through="strategy:app/Inner")


GUARDED = """\
module app

import tool Look from bank

skill Main
    description "Tries."
    gives Text
    uses Look
    do
        bind cents as Int = 1
        Echo
        Look
            into seen
        give seen
    on failure business
        stop

function Echo
    takes cents as Int
    gives Int
    do
        give cents
"""


def test_a_handler_may_not_guard_another_call():
    files = {APP: GUARDED, "src/bank.tb": BANK}
    reason = refusal(files, ("        Echo\n", ""), through="function:app/Echo")
    assert "would guard `Look` instead of `Echo`" in reason


@pytest.mark.parametrize(
    ("new", "reason"),
    [("bind other as Int = 1", "would lose it"), ('bind cents as Text = ""', "another value of that name")],
)
def test_a_value_passed_by_name_may_not_change(new, reason):
    assert reason in refusal({APP: GUARDED, "src/bank.tb": BANK}, ("bind cents as Int = 1", new))


def test_an_installed_package_is_never_edited():
    api = "packages/bank/src/bank/api.tb"
    files = {
        APP: "module app\n\ndefine Fee as Int = 1\n",
        api: "module bank.api\n\ndefine Rate as Int = 2\n",
        "touba.project.json": '{"packages": [{"manifest": "packages/bank/touba.package.json"}]}',
        "packages/bank/touba.package.json": '{"name": "bank", "exports": {}}',
    }
    assert "`api.tb` of the package `bank`" in refusal(files, ("= 1", "= 3"), (api, "= 2", "= 4"))
