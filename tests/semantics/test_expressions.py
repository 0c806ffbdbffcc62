"""Types, expected types, and the code that an unknown name gets in each position."""

from textwrap import indent

import pytest

from tests.support import check, project

SURROUNDINGS = """\
define Zero as Int = 0
enum Tide
    low
    high
type Buoy
    code is Text format "digits" length 2..3 default "10"
    depth is Float min 1 max 50
    tags are List of Text length 0..1 default []
strategy Survey
    takes n as Int, x as Float, t as Text, ok as Boolean, day as Date, buoy as Buoy
    takes ns as List of Int, maybe as Optional of Int, seal as Approval
    do
"""
MISMATCH, OPERAND = "IncompatibleExpressionType", "InvalidExpressionOperandType"


def errors(statements):
    loaded = project(SURROUNDINGS + indent(statements, " " * 8))
    return [(error.code, loaded.text_of(error.span)) for error in loaded.program.errors]


@pytest.mark.parametrize(
    ("expression", "own_type"),
    [
        ("n * n - n // 2 % 3", "Int"),
        ("n + x", "Float"),
        ("4 / 2", "Float"),
        ("n == x and day < day and ns != ns and buoy == buoy and Tide.low == Tide.high", "Boolean"),
        ("[maybe] == [maybe]", "Boolean"),
        ("[0.5, 1]", "List of Float"),
        ("[[1], []]", "List of List of Int"),
        ("[text(m) for m in ns if m > 1]", "List of Text"),
        ("some(none(Date))", "Optional of Optional of Date"),
        ("sum([x, 1])", "Float"),
        ("concat(([]), ns)", "List of Int"),
        ("concat([x], [1])", "List of Float"),
        ('join([], "")', "Text"),
        ("text(Tide.low) ++ text(day) ++ text(ok)", "Text"),
        ('date(("never"))', "Date"),
        ('date("2000-02-29")', "Date"),
        ("seal.comment", "Optional of Text"),
        ("seal.attested_roles", "List of Text"),
        ("copy buoy { depth as 50 }.depth", "Float"),
        ("n / Zero + n / (1 - 1)", "Float"),
        ("9007199254740991", "Int"),
    ],
)
def test_own_type(expression, own_type):
    reports = project(f"{SURROUNDINGS}        give {expression}").reports()
    assert [r.help for r in reports if r.code not in ("DivisionByZeroConstant", "OperationAlwaysFails")] == [
        f"Add `gives {own_type}` to `Survey`."
    ]


@pytest.mark.parametrize(
    ("expected", "expression"),
    [
        ("Float", "n"),
        ("List of Float", "([1, n])"),
        ("List of List of Float", "[[1], []]"),
        ("List of List of Float", "[[m] for m in ns]"),
        ("Optional of List of Float", "some([1])"),
        ("Float", "sum([1, 2])"),
        ("Float", "sum(ns) + 0"),
        ("Int", "sum([])"),
        ("List of Float", "sort(concat([1], []))"),
        ("Buoy", "record Buoy { depth as 1 }"),
        ("Buoy", 'record Buoy { tags as ["a", "b"], depth as Zero, code as f"{t}" }'),
    ],
)
def test_fits(expected, expression):
    assert errors(f"bind value as {expected} = {expression}") == []


@pytest.mark.parametrize(
    ("expected", "expression", "blamed"),
    [
        ("Int", "n / 1", "n / 1"),
        ("Int", "((x))", "x"),
        ("List of Float", "ns", "ns"),
        ("List of Float", "[m for m in ns]", "[m for m in ns]"),
        ("List of Text", "[m for m in ns]", "m"),
        ("List of Int", "[1, t]", "t"),
        ("Optional of Float", "some(1)", "some(1)"),
        ("Optional of Float", "none(Int)", "none(Int)"),
        ("Optional of Int", "n", "n"),
        ("Float", "sum(ns)", "ns"),
        ("Text", "Tide.low", "Tide.low"),
        ("Date", '"2024-01-01"', '"2024-01-01"'),
        ("Boolean", "seal", "seal"),
    ],
)
def test_does_not_fit(expected, expression, blamed):
    assert errors(f"bind value as {expected} = {expression}") == [(MISMATCH, blamed)]


@pytest.mark.parametrize(
    ("expression", "code", "blamed"),
    [
        ("[1, 0.5]", MISMATCH, "0.5"),
        ("concat(ns, [x])", MISMATCH, "x"),
        ("join(ns, t)", MISMATCH, "ns"),
        ("date(n)", MISMATCH, "n"),
        ("[m for m in ns if m]", MISMATCH, "m"),
        ("t + t", OPERAND, "+"),
        ("ns ++ ns", OPERAND, "++"),
        ("x // 2", OPERAND, "//"),
        ("t < t", OPERAND, "<"),
        ("maybe == maybe", OPERAND, "=="),
        ("ns == [x]", OPERAND, "=="),
        ("Tide.low == t", OPERAND, "=="),
        ("ns == []", OPERAND, "[]"),
        ("not n == 1", OPERAND, "not n"),
        ("ns.length", OPERAND, "length"),
        ("some(buoy).depth", OPERAND, "depth"),
        ("sort([day])", OPERAND, "[day]"),
        ("sum([t])", OPERAND, "[t]"),
        ("text(maybe)", OPERAND, "maybe"),
        ("text(buoy)", OPERAND, "buoy"),
        ("concat(t, t)", OPERAND, "t"),
        ("concat([], n)", OPERAND, "n"),
        ('f"{t}{n}"', OPERAND, "{n}"),
        ('date("1900-02-29")', OPERAND, '"1900-02-29"'),
        ('date("0000-01-01")', OPERAND, '"0000-01-01"'),
        ('date("20240101")', OPERAND, '"20240101"'),
        ('date(f"")', OPERAND, 'f""'),
        ("n % (0)", "StaticExpressionDivisionByZero", "(0)"),
        ("x / 0.00", "StaticExpressionDivisionByZero", "0.00"),
        ("9007199254740992", "InvalidNumericLiteral", "9007199254740992"),
        pytest.param("9" * 5000, "InvalidNumericLiteral", "9" * 5000, id="5000 digits"),
        pytest.param("9" * 400 + ".0", "InvalidNumericLiteral", "9" * 400 + ".0", id="infinite float"),
        ("Buoy", "InvalidGiveValue", "Buoy"),
        ("(Buoy)", "UnsupportedExpression", "Buoy"),
        ("Buoy.depth", "UnsupportedExpression", "Buoy"),
        ("record Tide { low as 1 }", "UnknownRecordType", "Tide"),
        ("record Approval {}", "UnknownRecordType", "Approval"),
        ("copy Tide.low { low as 1 }", "UnknownRecordType", "Tide.low"),
        ("copy buoy { depth as t }", "RecordFieldTypeMismatch", "t"),
        ("copy buoy { tags as [n] }", MISMATCH, "n"),
        ("copy buoy { depth as (50.5) }", "InvalidFieldConstraint", "(50.5)"),
        ('copy buoy { code as "1234" }', "InvalidFieldConstraint", '"1234"'),
        ('copy buoy { code as "\u0661\u0662" }', "InvalidFieldConstraint", '"\u0661\u0662"'),
        ("record Buoy { dpeth as 2 }", "UnknownRecordField", "dpeth"),
    ],
)
def test_refused_with_no_expected_type(expression, code, blamed):
    assert errors(f"give {expression}") == [(code, blamed)]


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("show\n    with message as lost", "UnresolvedCallArgumentValue"),
        ('show\n    with message as (join([lost], ""))', "UnresolvedCallArgumentValue"),
        ("human.review\n    with context as some(date(lost))\n    into v", "UnresolvedCallArgumentValue"),
        ("show\n    with message as text(lost)", "InvalidGiveValue"),
        ('show\n    with message as f"{lost}"', "InvalidGiveValue"),
        ("human.review\n    with context as 1\n    with timeout_ms as lost\n    into v", "InvalidGiveValue"),
        ("if (lost)\n    stop", "InvalidBranchCondition"),
        ("if present lost as found\n    stop", "InvalidBranchCondition"),
        ("match lost\n    case Tide.low\n        stop", "InvalidBranchCondition"),
        ("give [m for m in ns if lost]", "InvalidBranchCondition"),
        ("while not lost\n    stop", "InvalidGiveValue"),
        ("for m in [lost]\n    stop", "InvalidLoopCollection"),
        ("give [m for m in lost]", "InvalidLoopCollection"),
        ("for m in sort(lost)\n    stop", "InvalidGiveValue"),
        ("for m in lost.items\n    stop", "InvalidGiveValue"),
    ],
)
def test_the_code_of_an_unknown_local_depends_on_its_position(statement, code):
    assert errors(statement) == [(code, "lost")]


@pytest.mark.parametrize(
    "use",
    ["lost.a.b + 1", "sum(lost)", "some(lost)", "[lost, 1]", "copy lost { a as [] }", "concat(lost, [])"],
)
def test_nothing_follows_from_an_unknown_name(use):
    assert errors(f"bind value as Date = {use}") == [("InvalidGiveValue", "lost")]


def test_nothing_follows_from_an_unknown_type():
    assert errors("bind a as List of Txet = []\nbind b as Int = a.size") == [("UnknownTypeReference", "Txet")]


@pytest.mark.parametrize(
    ("statement", "help"),
    [
        ("give buoy.dept", "Did you mean `depth`?"),
        ("give Tide.hihg", "Did you mean `high`?"),
        ("give Zeor", "Did you mean `Zero`?"),
        ("give True", "Did you mean `true`?"),
        ("give mabye", "Did you mean `maybe`?"),
        ('bind s as String = ""', "Did you mean `Text`?"),
        ("give buoy.colour", "Its fields are `code`, `depth` and `tags`."),
        ("bind m as Optional of Int = 1", "Wrap the value in `some(…)`."),
        ("give ns + ns", "Join two lists with `concat(a, b)`."),
    ],
)
def test_help(statement, help):
    assert [error.help for error in project(f"{SURROUNDINGS}        {statement}").program.errors] == [help]


def test_a_mismatch_points_at_what_set_the_type():
    loaded = project("function Count\n    gives List of Int\n    do\n        give [true]")
    [error] = loaded.reports()
    assert error.message == "Expected `Int`, found `Boolean`."
    assert [loaded.text_of(related.span) for related in error.related] == ["List of Int"]


def test_a_declared_type_hides_a_built_in_one_but_literals_keep_theirs():
    check("""
        enum Text
            plain
        memory Int
        define Count as Int = 1
        define Style as Text = Text.plain
        define Title as Text = "Tides"
        #                      ^^^^^^^ IncompatibleExpressionType
    """)


def test_records_of_the_same_shape_are_different_types():
    check("""
        type Metres
            value is Int
        type Feet
            value is Int
        function Convert
            takes length as Feet
            gives Metres
            do
                give length
                #    ^^^^^^ IncompatibleExpressionType
    """)


def test_an_optional_field_must_still_be_written():
    [error] = check("""
        type Log
            remark is Optional of Text
        function Blank
            gives Log
            do
                give record Log {}
                #           ^^^ MissingRecordField
    """)
    assert "`remark as none(Text)`" in error.help


def test_of_needs_exactly_one_space_on_each_side():
    assert errors("bind a as List  of Int = ns") == [("UnknownTypeReference", "List  of Int")]
