"""What the language accepts, and a run always refuses, gets a warning."""

import pytest

from tests.support import project
from touba_core.base.codes import Warn

PROGRAM = """\
module app
define Cap as Int = 500
define Day as Text = "2031-02-30"
enum Speed
    slow
type Refund
    cents is Int min 0 max 100 default 0
    code is Text format "digits" default "1"
    notes is List of Text length 0..1 default []
function Same
    takes n as Int
    gives Int
    do
        give n
strategy Run
    takes n as Int, refund as Refund
    gives Boolean
    uses Same
    do
        bind zero as Int = Cap - 500
        LINES
        give zero == 0
"""
PARALLEL = """\
parallel Same
    each item in ITEMS
    with n as item
    max_concurrency 1
    max_items 2
    into _all"""
APPROVAL = "human.approve\n    with context as n\n    with timeout_ms as MS\n    into signed"
HUGE = "1" + "0" * 308 + ".0"


def bound(of_type, value):
    return f"bind _value as {of_type} = {value}"


def warnings(lines):
    loaded = project(PROGRAM.replace("LINES", lines.replace("\n", "\n        ")))
    assert loaded.program.errors == []
    return [(r.code, loaded.text_of(r.span)) for r in loaded.reports() if isinstance(r.code, Warn)]


@pytest.mark.parametrize(
    ("lines", "at"),
    [
        (bound("Boolean", "[1] == [1]"), "=="),
        (bound("Boolean", "refund.notes != refund.notes"), "!="),
        (bound("Boolean", "[Speed.slow] == [Speed.slow]"), "=="),
        (bound("Boolean", "refund == refund"), "=="),
        (APPROVAL.replace("MS", "5") + "\n" + bound("Boolean", "signed == signed"), "=="),
        (bound("Int", "9007199254740991 + 1"), "+"),
        (bound("Int", "(zero - 9007199254740991) * Cap + n"), "*"),
        (bound("Int", "sum([9007199254740991, Cap])"), "sum"),
        (bound("Float", f"{HUGE} * 10"), "*"),
        (bound("Date", "date(Day)"), "Day"),
        (bound("Date", 'date("2031-" ++ "13-01")'), '"2031-" ++ "13-01"'),
        (bound("Date", 'date(f"{Day}!")'), 'f"{Day}!"'),
        (bound("Refund", "record Refund { cents as Cap }"), "Cap"),
        (bound("Refund", "copy refund { cents as 0 - 5 }"), "0 - 5"),
        (bound("Refund", "copy refund { code as Day }"), "Day"),
        (bound("Refund", 'copy refund { notes as ["a", text(n)] }'), '["a", text(n)]'),
        (PARALLEL.replace("ITEMS", "concat([1, n], [3])"), "concat([1, n], [3])"),
    ],
)
def test_an_operation_that_always_fails(lines, at):
    assert warnings(lines) == [(Warn.OperationAlwaysFails, at)]


@pytest.mark.parametrize(
    "divisor", ["zero", "(Cap - 500)", "(1 // 2)", "((0 - 7) // 2 + 3)", "((0 - 7) % 2 + 1)"]
)
def test_a_divisor_that_works_out_as_zero(divisor):
    assert warnings(bound("Int", f"n // {divisor}")) == [(Warn.DivisionByZeroConstant, divisor)]


def test_a_timeout_that_works_out_too_long():
    month = "31 * 24 * 60 * 60 * 1000"
    assert warnings(APPROVAL.replace("MS", month)) == [(Warn.TimeoutOutOfRange, month)]


@pytest.mark.parametrize(
    "lines",
    [
        bound("Boolean", 'Speed.slow == Speed.slow and 1 == 1.0 and date("2031-01-01") != date(refund.code)'),
        bound("Int", "9007199254740990 + 1 + n"),
        bound("Float", "9007199254740991 * 2.0 / (1 / 2)"),
        "bind most as Float = 9007199254740991\n" + bound("Float", "most + most"),
        bound("Int", "n // (n - 1)"),
        bound("Refund", "copy refund { cents as Cap // 5, notes as [Day] }"),
        PARALLEL.replace("ITEMS", "[1, n]"),
        APPROVAL.replace("MS", "30 * 24 * 60 * 60 * 1000"),
    ],
)
def test_one_that_can_succeed(lines):
    assert warnings(lines) == []


def test_a_text_that_doubles_on_each_line_is_not_built():
    lines = [f"bind t{n + 1} as Text = t{n} ++ t{n}" for n in range(80)]
    assert warnings("\n".join(['bind t0 as Text = "x"', *lines, bound("Date", "date(t80)")])) == []
