"""The verifying process's service, called directly: its cache, and the conditions in a tool's hover."""

from textwrap import dedent, indent

import pytest

from tests.lsp import payments
from tests.support import ROOT
from touba_core.base import processes
from touba_core.ide.verification import solutions
from touba_core.ide.verification.projects import Request
from touba_core.ide.verification.service import VerificationService

PROGRAM = """module app

enum Kind
    fee
    refund
    wage
    rent

tool Pay
    gives Text

strategy Run
    takes n as Int, is_known as Boolean, kind as Kind, note as Optional of Text
    gives Text
    uses Pay
    do
{}
        Pay
        give "done"
"""
SIGN = "human.approve\n    with context as n\n    into _signed\n"


@pytest.fixture
def service(monkeypatch):
    # It would slow down the tests that follow in this process.
    monkeypatch.setattr(processes, "lower_priority", lambda: None)
    return VerificationService()


def request(texts):
    return Request(ROOT, {ROOT / name: text for name, text in texts.items()}, None)


def under(head):
    return f"{head}\n{indent(SIGN, '    ')}"


def cases(*signed):
    bodies = {name: SIGN if name in signed else 'show\n    with message as "x"\n' for name in KINDS}
    return "match kind\n" + "".join(f"    case Kind.{k}\n{indent(v, ' ' * 8)}" for k, v in bodies.items())


KINDS = ("fee", "refund", "wage", "rent")


@pytest.mark.parametrize(
    ("body", "conditions"),
    [
        (under("if n > 5"), ["when `n <= 5`"]),
        (under("if not is_known"), ["when `is_known`"]),
        (under("if (n == 1 or n > 9) and is_known"), ["when `(n != 1 and n <= 9) or not is_known`"]),
        (under("if n > 5") + under("else if n < 0"), ["when `n <= 5` and `n >= 0`"]),
        (under("if present note as _text"), ["when `note` is absent"]),
        (cases("fee", "wage", "rent"), ["when `kind` is `Kind.refund`"]),
        (cases("fee", "refund", "wage"), ["when `kind` is `Kind.rent`"]),
        ('show\n    with message as "x"', ["whenever a run comes to the call"]),
    ],
)
def test_conditions_are_worded_with_the_source(service, body, conditions):
    asked = request({"src/app.tb": PROGRAM.format(indent(dedent(body).strip(), " " * 8))})
    lines = service.routes(asked, set(), "tool:app/Pay")
    assert [line.words for line in lines] == [
        f"Called with no approval from `Run` {one}" for one in conditions
    ]
    assert {line.call.text for line in lines} == {"Pay"}


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (SIGN, "never call it without an approval."),
        (under("if n > 5") + under("if n <= 5"), "Conditions rule out each of their open routes."),
    ],
)
def test_a_tool_that_always_has_an_approval_is_proved(service, body, words):
    asked = request({"src/app.tb": PROGRAM.format(indent(body.strip(), " " * 8))})
    [(line, _)] = service.routes(asked, set(), "tool:app/Pay")
    assert (line.startswith("Proved: "), line.endswith(words)) == (True, True)


def test_an_undecided_tool_is_not_called_proved(service, monkeypatch):
    monkeypatch.setattr(solutions, "open_routes", lambda target, tool: None)
    [(line, _)] = service.routes(request({payments.SOURCE: payments.PROGRAM}), set(), "tool:payments/Pay")
    assert line == "Undecided: whether `PayInvoice` can call it with no approval."


def test_only_an_edit_that_changes_air_or_rules_is_solved(service, monkeypatch):
    calls = []
    for name in ("verify", "open_routes"):
        real = getattr(solutions, name)
        monkeypatch.setattr(solutions, name, lambda *given, real=real: calls.append(real) or real(*given))

    def results(program, rules=payments.RULES_TEXT):
        calls.clear()
        asked = request({payments.SOURCE: program, payments.RULES: rules})
        marks = [problem.at for problem in service.verify(asked, set()).problems]
        [route] = service.routes(asked, set(), "tool:payments/Pay")
        return len(calls), [mark.line + 1 for mark in marks], route.call.line + 1, route.words[-17:]

    line, when = payments.CALL_LINE, "`cents <= 500000`"
    assert results(payments.PROGRAM) == (2, [line, 2], line, when)
    commented = payments.PROGRAM.replace("        if", "        # Grüße\n\n        if")
    assert results(commented, f"\n{payments.RULES_TEXT}") == (0, [line + 2, 3], line + 2, when)
    assert results(commented, payments.RULES_TEXT.replace(">=", ">")) == (1, [], line + 2, when)
    assert results(commented.replace("500000", "400000"))[::3] == (2, "`cents <= 400000`")
