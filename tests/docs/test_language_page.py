"""`docs/reference/language.md` is complete, its examples compile, and its values and refusals are real."""

import inspect
import json
import re

import pytest

from tests.docs.examples import blocks, code_in, fixture, merged, rows
from tests.support import check, project, write_files
from touba_core import api
from touba_core.cli.explain.manual import pages
from touba_core.semantics import types, vocabulary
from touba_core.syntax.grammar import clauses, expressions, items, recovery, statements

PAGE = pages()["language"].text
SHOP, *FRAGMENTS = blocks("language", "touba")
# All examples but the first are parts of the module that it imports.
ORDERS = merged(*FRAGMENTS) + "\n"
FACTS, _, _ = PAGE.partition("## What does not exist")
ABSENT = [row for row in rows("language") if "Not Touba" in row]
VALUES = [(row["Example"][1:-1], row["Value"][1:-1]) for row in rows("language") if "Value" in row]

HEAD = """
strategy Try
    takes n as Int, name as Text, names as List of Text, order as Order, line as Line
    gives Int
    do
"""


def test_the_examples_compile_with_no_warning_or_hint():
    for entry in ({"src/shop.tb": SHOP, "src/orders.tb": ORDERS}, {"src/orders.tb": ORDERS}):
        check(fixture(entry), advice=True)


def test_no_example_replaces_another():
    assert len(ORDERS.split()) == len("".join(FRAGMENTS).split())


@pytest.mark.parametrize(("expression", "value"), VALUES)
def test_an_expression_has_the_value_that_is_stated(expression, value, tmp_path):
    source = write_files(tmp_path, f"{ORDERS}strategy Try\n    do\n        give ({expression})\n")
    run = api.run(api.compile(source), entry="Try", inputs={})
    assert (run.status, json.dumps(run.result)) == ("success", value)


def compiles_somewhere(code):
    """Whether it is accepted as an expression, a statement, the head of a block or a line of a file."""
    bodies = (f"human.approve\n    with context as {code}\n    into it", code, f"{code}\n    stop")
    sources = [ORDERS + HEAD + re.sub(r"(?m)^", " " * 8, body) + "\n" for body in bodies]
    sources.append(fixture({"src/app.tb": f"module app\n{code}\n", "src/orders.tb": ORDERS}))
    return any(not project(source).program.errors for source in sources)


@pytest.mark.parametrize("row", ABSENT, ids=lambda row: row["Not Touba"])
def test_what_does_not_exist_is_refused_and_its_replacement_is_accepted(row):
    wrong = code_in(row["Not Touba"])
    assert wrong
    assert [code for code in wrong if compiles_somewhere(code)] == []
    assert [code for code in code_in(row["Write"]) if not compiles_somewhere(code)] == []


def test_the_tables_were_found():
    assert len(ABSENT) > 25
    assert len(VALUES) > 15


def test_every_word_of_the_language_is_in_the_reference():
    words = {
        *items._ITEMS,
        *statements._STATEMENTS,
        *recovery.KEYWORD_PLACES,
        *clauses.FAILURE_FAMILIES,
        *types.BUILTINS,
        *types.APPROVAL_FIELDS,
        *vocabulary.CAPABILITIES,
        *vocabulary.RUN_LIMITS,
        *vocabulary.TRIGGER_LIMITS,
        *vocabulary.APPROVAL_ARGUMENTS,
        *vocabulary.DISTINCT_FROM,
        *vocabulary.INTERACTION_ARGUMENTS,
        *vocabulary.MEMORY_ACCESSES,
        *vocabulary.EVENT_KINDS,
        *vocabulary.HTTP_METHODS,
        *keywords_that_the_parser_expects(),
    }
    prose = re.sub(r"(?ms)^```.*?^```$", "", FACTS)
    assert words - {word for code in code_in(prose) for word in re.findall(r"\w+", code)} == set()


def keywords_that_the_parser_expects():
    """The words that stand in the middle of a line, which no table of the parser lists."""
    sources = [inspect.getsource(module) for module in (items, clauses, statements, expressions)]
    places = re.findall(r"(?:keyword\(|\.at\(|\.text (?:==|in) \(?)((?:\"\w+\"(?:, )?)+)", "".join(sources))
    found = set(re.findall(r"\w+", " ".join(places)))
    assert {"from", "of", "are", "present"} <= found
    return found


def test_every_operator_and_built_in_has_a_row():
    operators = {code for row in rows("language") for code in code_in(row.get("Operator", ""))}
    assert operators == {*expressions._PRECEDENCE, "not", "."}
    forms = {re.match(r"`(\w*)", row["Form"])[1] for row in rows("language") if "Form" in row}
    assert forms - {"f", ""} == expressions.UNREADABLE_NAMES - {"true", "false"}


def test_the_operators_are_in_the_order_of_their_precedence():
    levels = [
        {expressions._PRECEDENCE[code] for code in code_in(row["Operator"])}
        for row in rows("language")
        if row.get("Operator") not in (None, "`.`", "`not`")
    ]
    assert levels == [{level} for level in sorted(set(expressions._PRECEDENCE.values()), reverse=True)]


def rehearsed(tmp_path, entry, inputs, *answers, more=""):
    program = api.compile(write_files(tmp_path, ORDERS + more))
    run = api.run(program, entry=entry, inputs=inputs, rehearse=True)
    for answer in answers:
        run = api.resume(run.id, {run.waits[0].id: answer})
    return run


DOWN = {"ok": False, "error": {"code": "Down", "message": "No rates today."}}
TWO_CALLS = """
skill Spread
    takes currency as Text
    gives Float
    uses LiveRate
    on failure handler
        fallback UsualRate
    do
        LiveRate
            with currency as currency
            into first
        LiveRate
            with currency as currency
            into second
        give second - first
"""


def test_a_fallback_gives_the_skills_result_and_skips_the_rest(tmp_path):
    assert rehearsed(tmp_path, "Spread", {"currency": "USD"}, DOWN, more=TWO_CALLS).result == 1.1


def test_on_failure_guards_only_the_first_call(tmp_path):
    run = rehearsed(tmp_path, "Spread", {"currency": "USD"}, {"ok": True, "value": 1}, DOWN, more=TWO_CALLS)
    assert run.reason == "ToolHandlerReportedError"


def test_a_while_asks_again_until_it_gives(tmp_path):
    assert rehearsed(tmp_path, "Confirm", {"is_risky": True}, "no", "no", "yes").result is True


def test_comparing_lists_compiles_and_fails(tmp_path):
    run = rehearsed(tmp_path, "Same", {}, more="strategy Same\n    do\n        give [1] == [1]\n")
    assert run.reason == "RuntimeFailure"


def test_an_approval_on_a_tool_shows_its_arguments_before_the_call(tmp_path):
    (wait,) = rehearsed(tmp_path, "CancelOrder", {"order_id": "1001"}).waits
    assert (wait.kind, list(wait.context["values"].values())) == ("approval", ["1001"])
