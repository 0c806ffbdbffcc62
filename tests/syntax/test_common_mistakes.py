"""A line that is written as in another language gets one error, whose help says what to write instead."""

from textwrap import indent

import pytest

from tests.support import project

DECLARATIONS = """
enum Status
    open
type Line
    cents is Int
    note is Optional of Text default none(Text)
function Total
    takes line as Line
    gives Int
    do
        give line.cents
"""
HEAD = """
strategy Try
    takes n as Int, name as Text, day as Date, status as Status, line as Line, lines as List of Line
    do
"""


def help_of(source):
    first, *others = project(f"module app\n{source}\n{DECLARATIONS}").program.errors
    assert [error.message for error in others if error.code == "AstError"] == []
    return first.help or ""


def help_in_body(statements):
    return help_of(HEAD + indent(statements, " " * 8))


@pytest.mark.parametrize(
    ("statements", "advice"),
    [
        ("give 1 if n > 0 else 2", "no conditional expression"),
        ("give n > 0 ? 1 : 2", "no conditional expression"),
        ('give line.note ?? ""', "`if present value as name`"),
        ("if line.note is none\n    stop", "`if present value as name`"),
        ("if not present line.note\n    stop", "under `else`"),
        ("if present line.note\n    stop", "`if present value as name`"),
        ("if line.note\n    stop", "`if present … as name`"),
        ("if lines\n    stop", "Count it"),
        ("if name\n    stop", '`!= ""`'),
        ("if n\n    stop", "`!= 0`"),
        ("if line in lines\n    stop", "no test for membership"),
        ("if line not in lines\n    stop", "no test for membership"),
        ("if n > 0 {\n    stop", "no braces"),
        ('give status == "open"', "`Enum.member`"),
        ("give day + 30", "no arithmetic on dates"),
        ('give name < "2027"', "declare them as `Date`"),
        ("give sum(x.cents for x in lines)", "square brackets"),
        ("give lambda x", "no anonymous functions"),
        ("give n ** 2", "no power"),
        ("give .5", "`0.5`"),
        ("give `n`", 'f"'),
        ('give """a"""', "one pair of quotes"),
        ("give round(0.5)", "whole numbers"),
        ("give now()", "no clock"),
        ("give name.lower()", "in a tool"),
        ('give {"cents": 1}', "no maps"),
        ("give (n, name)", "no tuples"),
        ("give Line { cents as 1 }", "`record Name {"),
        ("give record Line { cents }", "`name as name`"),
        ("Total with line as line", "alone on a line"),
        ("bind total as Int = Total with line as line", "alone on a line"),
        ("call Total", "alone on a line"),
        ("Total\n    with line", "`with id as id`"),
        ("Total\n    line as line", "`with name as value`"),
        ("Total\n    with line as line, n as n", "a `with` line for each"),
        ("Total\n    with line as line\n    into total as Int", "only a name"),
        ("total = 1", "Nothing can be assigned"),
        ("n += 1", "Nothing can be assigned"),
        ("line.cents = 1", "Nothing can be assigned"),
        ("lines.append(line)", "Nothing can be assigned"),
        ("for x in lines\n    bind n as Int = n + x.cents", "A loop cannot add to one"),
        ("if n > 0\n    bind x as Int = 1\ngive x", "`give` it from a function"),
        ("for i, x in lines\n    stop", "no index"),
        ("for x in lines\n    break", "no `break`"),
        ("pass", "no empty statement"),
        ("try\n    stop", "`on failure`"),
        ('raise "No."', "`stop` ends the run"),
        ('stop "No."', "takes no reason"),
        ('human.approve "Pay?"', "`with context as …`"),
        ("match status\n    case Status.open, Status.open\n        stop", "a `case` for each"),
        ("match status\n    case Status.open\n        stop\n    else\n        stop", "no default case"),
        ("Pay\n    into paid", "`import KIND Pay from some.module`"),
    ],
)
def test_a_statement(statements, advice):
    assert advice in help_in_body(statements)


@pytest.mark.parametrize(
    ("source", "advice"),
    [
        ("import orders", "`import type Order, Line from shop.orders`"),
        ("from orders import Order", "`import type Order, Line from shop.orders`"),
        ("export type Order\n    id is Text", "Remove this word"),
        ("async function One\n    gives Int", "`parallel`"),
        ("define Least as Int = -1", "cannot be negative"),
        ("type Order\n    cents is Int min -5", "cannot be negative"),
        ("type Order\n    note is Text?", "`Optional of Text`"),
        ("type Order\n    at is DateTime", "`Date` is a day"),
        ("tool Pay\n    gives Text[]", "`List of Text`"),
        ("tool Pay\n    gives Map of Text", "a list of records"),
        ("tool Pay\n    gives Void", "use `Boolean`"),
        ("tool Pay\n    gives Receipt", "`import type Receipt from some.module`"),
        ("tool Pay(cents as Int)\n    gives Text", "`takes id as Text`"),
        ("tool Pay\n    takes cents as Int min 1\n    gives Text", "Only a record's field"),
        ("tool Pay\n    takes cents as Int = 1\n    gives Text", "no default"),
        ("tool Pay\n    gives Text\n    do\n        stop", "`touba bind`"),
        ('agent Judge\n    responsibility "Judge."\n    model "any"', "`touba.settings.json`"),
        ('agent Judge\n    responsibility "Judge."\n    tools Total', "a `uses` line"),
        (
            "skill Safe\n    gives Int\n    on failure handler\n        give 0\n    do\n        stop",
            "a function",
        ),
    ],
)
def test_a_declaration(source, advice):
    assert advice in help_of(source)


@pytest.mark.parametrize(
    ("statements", "unfit"),
    [
        ("give [x for x in lines if n > 0 if n > 1]", "conditional"),
        ("give n string", "quotes"),
        ("give record Line { cents as n n }", "`name as name`"),
        ('give f"a ? b : c" n', "conditional"),
        ("for x in lines\n    bind y as Int = 1\n    bind y as Int = 2", "loop"),
    ],
)
def test_a_line_that_only_looks_alike_gets_no_such_advice(statements, unfit):
    assert unfit not in help_in_body(statements)


def test_a_forgotten_import_is_spelt_out_and_follows_the_other_module():
    loaded = project("""
        # file: src/app.tb
        module app
        import type Line from shop.lines
        strategy Try
            takes line as Line
            gives Boolean
            do
                Total
                give Status.open == Usual
        # file: src/shop/lines.tb
        module shop.lines
        define Usual as Status = Status.open
        enum Status
            open
        type Line
            cents is Int
        function Total
            gives Int
            do
                give 1
    """)
    assert [error.help for error in loaded.program.errors] == [
        "Add `import function Total from shop.lines`.",
        "Add `import type Status from shop.lines`.",
        "Add `import define Usual from shop.lines`.",
    ]
    loaded.replace("function Total", "function Sum", "src/shop/lines.tb")
    assert loaded.program.errors[0].help.startswith("Declare it")


def test_a_missing_description_says_that_a_run_needs_it():
    loaded = project('tool Ping\n    gives Text\nagent Judge\n    responsibility "Judge."\n    uses Ping\n')
    (warning,) = loaded.reports()
    assert "fails" in warning.help
