from textwrap import indent

import pytest

DATA = """
enum Speed
    slow
    fast
type Item
    cents is Int min 0 max 100
    code is Text format "digits" length 1..3 default "7"
    speed is Speed
define Big as Int = 9007199254740991
define Usual as Speed = Speed.slow
"""


def function(gives, *lines, takes=""):
    body = indent("\n".join(lines), " " * 8)
    return (
        f"{DATA}function Run\n{takes and f'    takes {takes}' + chr(10)}    gives {gives}\n    do\n{body}\n"
    )


@pytest.mark.parametrize(
    ("gives", "expression", "value"),
    [
        ("Float", "7 / 2", 3.5),
        ("Float", "6 / 2", 3),
        (
            "List of Int",
            "[(0 - 7) // 2, 7 // (0 - 2), (0 - 7) % 2, 7 % (0 - 2), Big // 1]",
            [-3, -3, -1, 1, 2**53 - 1],
        ),
        ("Float", "Big + 2.0", 9007199254740992.0),
        (
            "Text",
            'f"{text(1.0)} {text(0.1 + 0.2)} {text(100000000000000000000.0)}"',
            "1 0.30000000000000004 100000000000000000000",
        ),
        (
            "Text",
            'f"{text(1000000000000000000000.0)} {text(0.000001)} {text(0.00000015)}"',
            "1e+21 0.000001 1.5e-7",
        ),
        ("Text", 'f"{text(0.0 * (0 - 1))} {text(true)} {text(Usual)}"', "0 true slow"),
        ("Boolean", '1 == 1.0 and Usual != Speed.fast and date("2024-02-29") < date("2024-10-01")', True),
        ("Boolean", "false and Big + 1 == 1 or not false or Big + 1 == 1", True),
        ("Float", "sum([0.1, 0.2, 0.3])", 0.6000000000000001),
        ("List of Text", 'sort(["\\uff5e", "😀", "a", "B"])', ["B", "a", "😀", "\uff5e"]),
        ("List of Int", "concat([10 // n for n in [0, 2, 5] if n > 0], sort([3, 1]))", [5, 2, 1, 3]),
        ("Text", 'join(["a", "b"], ", ")', "a, b"),
        (
            "List of Optional of Int",
            "[some(1), none(Int)]",
            [{"present": True, "value": 1}, {"present": False}],
        ),
        (
            "Item",
            "copy record Item { speed as Usual, cents as 1 } { cents as 2 }",
            {"cents": 2, "code": "7", "speed": "slow"},
        ),
    ],
)
def test_a_value(bench, gives, expression, value):
    seen = bench(function(gives, f"give {expression}")).run()
    assert repr(seen.value) == repr(value)


@pytest.mark.parametrize(
    ("gives", "expression", "code"),
    [
        ("Int", "Big + n", "RuntimeFailure"),
        ("Int", "sum([Big, n, 0 - n])", "RuntimeFailure"),
        ("Float", "1 / (n - n)", "RuntimeFailure"),
        ("Int", "1 % (n - n)", "RuntimeFailure"),
        ("Float", f"1{'0' * 308}.0 * n", "RuntimeFailure"),
        ("Date", 'date(f"2023-02-{text(n - 72)}")', "DateValueInvalid"),
        ("Item", "record Item { speed as Usual, cents as n }", "RecordValueInvalid"),
        (
            "Item",
            'record Item { speed as Usual, cents as 1, code as f"x{text(n % 10)}" }',
            "RecordValueInvalid",
        ),
    ],
    ids=range(8),
)
def test_a_failure_names_its_statement_and_no_value(bench, gives, expression, code):
    seen = bench(function(gives, f"give {expression}", takes="n as Int")).run({"n": 101})
    assert (seen.status, seen.reason, seen.value) == ("failure", code, None)
    assert seen.failure.air_ref["node_id"] == "node:graph:function:app/Run:1"
    assert "101" not in seen.failure.message


def test_a_long_template_does_not_nest_the_evaluator(bench):
    assert (
        bench(function("Text", f'give f"{"{a}-" * 3000}"', takes="a as Text")).run({"a": "x"}).value
        == "x-" * 3000
    )


@pytest.mark.parametrize(
    "inputs",
    [
        {},
        [],
        {"item": {"cents": 1, "speed": "slow"}},
        {"item": {"cents": True, "code": "1", "speed": "slow"}},
        {"item": {"cents": 1.5, "code": "1", "speed": "slow"}},
        {"item": {"cents": 1, "code": "\u0661", "speed": "slow"}},
        {"item": {"cents": 1, "code": "1", "speed": "hidden"}},
        {"item": {"cents": 1, "code": "1", "speed": "slow", "hidden": 1}},
        {"item": {"cents": 1, "code": "1", "speed": "slow"}, "hidden": 1},
    ],
)
def test_inputs_must_be_exactly_the_parameters(bench, inputs):
    seen = bench(function("Int", "give item.cents", takes="item as Item")).run(inputs)
    assert (seen.reason, seen.kinds) == (
        "EntryInputSchemaInvalid",
        ["run_started", "failure_detected", "run_completed"],
    )
    assert "hidden" not in repr(seen.events)


def test_a_whole_float_is_an_int_and_a_key_may_be_a_handle(bench):
    seen = bench(function("Int", "give n", takes="n as Int")).run({"value:n": 3.0})
    assert repr(seen.value) == "3"


@pytest.mark.parametrize("value", [float("nan"), 10**400, "\ud800", {1: 2}], ids=range(4))
def test_what_is_not_json_is_not_admitted(bench, value):
    assert bench(function("Int", "give n", takes="n as Int")).run({"n": value}).reason == "InputsInvalid"


def loosened(project):
    """Hand-edited AIR, in which the loader can no longer tell what `x` is."""
    project.definition("Any")["signature"]["output_type"] = None
    return project


@pytest.mark.parametrize(
    ("declared", "gives", "lines", "given", "code"),
    [
        ("Int", "Int", ["give x + 1"], "2024-01-01", "DateOperationInvalid"),
        ("Int", "Boolean", ["give x < 1"], "a", "RuntimeFailure"),
        ("Date", "Boolean", ['give x == date("2024-01-01")'], 1, "DateValueInvalid"),
        ("Int", "List of Int", ["give [x]"], "a", "ListElementTypeMismatch"),
        ("Item", "Item", ["give copy x { cents as 1 }"], {}, "RecordCopyInvalid"),
        ("Optional of Int", "Int", ["if present x as y", "    give y", "give 0"], 1, "OptionalValueInvalid"),
        ("Int", "Int", ["give x"], "a", "RuntimeFailure"),
    ],
)
def test_hand_edited_air_meets_checks_at_run_time(bench, declared, gives, lines, given, code):
    body = indent("\n".join(lines), " " * 8)
    project = bench(
        f"{DATA}tool Any\n    takes n as Int\n    gives {declared}\n"
        f"skill Run\n    gives {gives}\n    uses Any\n"
        f"    do\n        Any\n            with n as 1\n            into x\n{body}\n"
    )
    project.plan("Any", f"reply['value'] = {given!r}")
    assert loosened(project).run().reason == code


def test_an_absent_optional_cannot_be_read(bench):
    project = bench(
        function("Int", "if present x as y", "    give y", "give 0", takes="x as Optional of Int")
    )
    project.graph("Run")["nodes"][0]["condition_ref"] = "literal:bool:true"
    assert project.run({"x": {"present": False}}).reason == "OptionalValueAbsent"


GROWING = """
type Tree
    parts are List of Tree
function Double
    takes words as Text, n as Int
    gives Text
    do
        if n == 0
            give words
        Double
            with words as words ++ words
            with n as n - 1
            into longer
        give longer
function Fork
    takes n as Int
    gives Tree
    do
        if n == 0
            give record Tree { parts as [] }
        Fork
            with n as n - 1
            into half
        give record Tree { parts as [half, half] }
"""


@pytest.mark.parametrize(("entry", "inputs"), [("Double", {"words": "ab", "n": 60}), ("Fork", {"n": 60})])
def test_a_value_that_doubles_without_end_is_refused(bench, entry, inputs):
    seen = bench(GROWING).run(inputs, entry=entry)
    assert seen.reason == "RuntimeFailure"
    assert "longer than" in seen.failure.message or "larger than" in seen.failure.message
