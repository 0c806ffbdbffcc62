"""Names in another language's style get a spelling fix, and advice names only what can be written there."""

import pytest

from tests.support import project
from touba_core.ide.edits import applied
from touba_core.ide.fixes.quick import fixes_for

TOOL = "tool FetchOrder\n    gives Text\n"


def body(line, kind="strategy"):
    return f"{kind} Run\n    takes items as List of Int\n    gives Int\n    do\n        {line}\n"


def respelt(fixture):
    """The text once the first fix of each error is applied."""
    loaded = project(fixture)
    snapshot = loaded.snapshot
    while errors := snapshot.program(loaded.entry).errors:
        action = fixes_for(snapshot, errors[0])[0]
        assert action.title.startswith("Change to")
        snapshot = applied(snapshot, action.change)
    return snapshot.source(loaded.entry).text.removeprefix("module app\n\n")


def only_error(fixture):
    loaded = project(fixture)
    [error] = loaded.program.errors
    return error, loaded.text_of(error.span), fixes_for(loaded.snapshot, error)


@pytest.mark.parametrize(
    ("pattern", "written", "meant"),
    [
        ("tool {}\n    gives Text\n", "fetch_order", "FetchOrder"),
        ("tool {}\n    gives Text\n", "fetchOrder", "FetchOrder"),
        ("define {} as Int = 1\n", "max_cents", "MaxCents"),
        ("tool Pay\n    takes {}\n    gives Text\n", "a as int, b as text", "a as Int, b as Text"),
        ("tool Pay\n    gives {}\n", "string", "Text"),
        ("tool Pay\n    gives {}\n", "optional of list of bool", "Optional of List of Boolean"),
        ("type Order\n    {} is Text\n", "OrderID", "order_id"),
        ("enum Risk\n    {}\n", "VERY_LOW", "very_low"),
        (TOOL + "strategy Run\n    uses {0}\n    do\n        {0}\n", "fetch_order", "FetchOrder"),
        (
            TOOL + "strategy Run\n    uses {0}\n    do\n        {0}\n            into r\n",
            "fetch_order",
            "FetchOrder",
        ),
        (body("give sum({}(items))"), "sorted", "sort"),
        (body("give {}(items)"), "summ", "sum"),
    ],
)
def test_a_name_is_respelt(pattern, written, meant):
    assert respelt(pattern.format(written)) == pattern.format(meant)


def test_a_type_in_brackets_is_told_its_own_form():
    assert "`List of Text`" in only_error("tool Pay\n    gives List[Text]\n")[0].help


def test_a_word_that_names_nothing_is_not_made_a_call():
    assert only_error(body("pass"))[2] == []


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ("len(items)", "There is no function `len`."),
        ("1 + len (items)", "There is no function `len`."),
        ("items.len()", "There is no method `len`: a value has only fields."),
        ("items.len", "`List of Int` is not a record, so it has no field `len`."),
    ],
)
def test_counting_a_list_is_explained_with_code_that_works(value, message):
    error, at, _ = only_error(body(f"give {value}"))
    assert (error.message, at) == (message, "len")
    assert project(body(f"give {error.help.split('`')[1]}")).reports() == []


def test_an_unknown_function_gets_the_list_of_those_that_exist():
    error, _, _ = only_error(body("give average(items)"))
    assert error.message == "There is no function `average`."
    assert "`sum`, `sort`, `concat` and `join`" in error.help


def test_a_strategy_is_told_that_only_a_skill_handles_failures():
    error, _, _ = only_error(body("stop\n    on failure handler\n        stop"))
    assert error.help.startswith("Only a skill has `on failure`")


@pytest.mark.parametrize(
    ("kind", "name", "advice"),
    [
        ("function", "FetchOrder", "A function cannot call it"),
        ("skill", "Clerk", "A skill cannot call it"),
        ("skill", "FetchOrder", "Call it on a line"),
    ],
)
def test_a_call_is_advised_only_where_it_is_allowed(kind, name, advice):
    agent = 'agent Clerk\n    responsibility "Answers."\n'
    assert only_error(TOOL + agent + body(f"give {name}", kind))[0].help.startswith(advice)
