"""Blocks, scopes and control flow."""

from __future__ import annotations

from enum import IntEnum

from touba_core.base.codes import Error, Warn
from touba_core.base.places import Span, Spanned
from touba_core.semantics.body import calls, humans, matching
from touba_core.semantics.body.expectation import A_CONDITION, Expected
from touba_core.semantics.body.state import Body
from touba_core.semantics.context import note
from touba_core.semantics.repeats import report_repeats
from touba_core.semantics.types import BOOLEAN, TEXT, UNKNOWN, Type
from touba_core.syntax import tree


class Flow(IntEnum):
    """Whether a statement is terminal. Alternatives are as terminal as the least of them."""

    GOES_ON = 0
    # An error hides the answer, so neither a missing `give` nor unreachable code is reported.
    UNSURE = 1
    ENDS = 2


def check_block(b: Body, statements: list[tree.Statement]) -> Flow:
    c = b.c
    mark = b.locals.mark()
    was_muted = c.is_muted
    flow = Flow.GOES_ON
    terminal: tree.Statement | None = None
    for statement in statements:
        if terminal and not c.damage.layout:
            c.is_muted = was_muted
            notes = note(_first_line(terminal), "Every path ends here.")
            c.report(Error.UnreachableStatement, statement, "This statement can never run.", notes=notes)
            c.is_muted = True
        flow = max(flow, _check_statement(b, statement))
        if flow is Flow.ENDS and terminal is None:
            terminal = statement
    c.is_muted = was_muted
    b.locals.end_block(mark)
    return Flow.UNSURE if c.damage.layout else flow


def _first_line(statement: tree.Statement) -> Spanned:
    if isinstance(statement, tree.If):
        return Span(statement.start, statement.arms[0].condition.end)
    if isinstance(statement, tree.Match):
        return Span(statement.start, statement.subject.end)
    return statement


def _check_statement(b: Body, statement: tree.Statement) -> Flow:
    produced: Type | None = None
    match statement:
        case tree.Call():
            produced = calls.check_call(b, statement)
        case tree.Bind():
            produced = b.c.written_type(statement.type)
            b.typer.check(statement.value, Expected(produced, statement.type))
            b.locals.declare(statement.name, produced, "bind")
            b.typer.known.bind(b.locals.visible.get(statement.name.text), statement.value)
        case tree.Give():
            _check_give(b, statement)
            return Flow.ENDS
        case tree.Stop():
            return Flow.ENDS
        case tree.If():
            return _check_if(b, statement)
        case tree.Match():
            is_exhaustive = matching.check_cases(b, statement)
            flows = [check_block(b, case.body) for case in statement.cases if isinstance(case, tree.Case)]
            return min(*flows, Flow.ENDS, Flow.ENDS if is_exhaustive else Flow.UNSURE)
        case tree.For():
            item = b.typer.element_of(statement.collection)
            mark = b.locals.mark()
            b.locals.declare(statement.item, item, "for")
            check_block(b, statement.body)
            b.locals.end_block(mark)
        case tree.While():
            _check_while_condition(b, statement.condition)
            check_block(b, statement.body)
        case tree.Parallel():
            produced = calls.check_parallel(b, statement)
        case tree.Interaction():
            humans.check_interaction(b, statement)
            produced = TEXT if statement.keyword.text == "ask" else None
        case tree.Approval():
            humans.check_approval_request(b, statement)
            _check_outcomes(b, statement.every(tree.Outcome))
        case tree.UnknownStatement():
            check_block(b, statement.body)
    if produced:
        b.produced[statement] = produced
    return Flow.GOES_ON


def _check_give(b: Body, give: tree.Give) -> None:
    c, value, owner = b.c, give.value, b.owner.ref.name
    if value is None:
        if b.result and b.result.origin:
            message = f"`{owner}` declares a result, so `give` needs a value."
            notes = note(b.result.origin, "The result is declared here.")
            c.report(Error.MissingGiveValue, give.keyword, message, notes=notes)
        return
    name = value.token if isinstance(value, tree.Name) else None
    if name and name.kind == "upper" and b.typer.constant(name, Error.InvalidGiveValue) is UNKNOWN:
        return
    found = b.typer.check(value, b.result)
    if b.result is None and found is not UNKNOWN:
        message = f"`{owner}` gives a value without declaring `gives`, so nothing checks its type."
        c.report(Warn.ResultWithoutGives, give.keyword, message, f"Add `gives {found}` to `{owner}`.")


def _check_if(b: Body, statement: tree.If) -> Flow:
    flow = Flow.ENDS
    for arm in statement.arms:
        mark = b.locals.mark()
        if arm.present:
            b.locals.declare(arm.present, _opened(b, arm.condition), "present")
        else:
            b.typer.check(arm.condition, A_CONDITION, Error.InvalidBranchCondition)
        flow = min(flow, check_block(b, arm.body))
        b.locals.end_block(mark)
    return Flow.GOES_ON if statement.otherwise is None else min(flow, check_block(b, statement.otherwise))


def _opened(b: Body, optional: tree.Expression) -> Type:
    found = b.typer.check(optional, None, Error.InvalidBranchCondition)
    inner = found.unwrapped("Optional")
    if inner is None:
        message = f"`if present` opens an optional, and this is `{found}`."
        b.c.report(Error.InvalidExpressionOperandType, optional, message)
    return inner or UNKNOWN


def _check_while_condition(b: Body, condition: tree.Expression) -> None:
    b.typer.check(condition, A_CONDITION, Error.InvalidBranchCondition)
    value = b.typer.known_value(condition)
    if value and value.type == BOOLEAN:
        code = (
            Error.InvariantLoopCondition if isinstance(condition, tree.Scalar) else Warn.ConstantLoopCondition
        )
        effect = (
            "only `give`, `stop` or the run's limit ends the loop"
            if value.text == "true"
            else "the loop never runs"
        )
        b.c.report(code, condition, f"This is always `{value.text}`, so {effect}.")


def _check_outcomes(b: Body, outcomes: list[tree.Outcome]) -> None:
    decisions = [outcome.decision for outcome in outcomes]
    report_repeats(b.c, decisions, Error.AstError, "This approval already has an `on {}`.")
    for outcome in outcomes:
        decision = outcome.decision.text
        if check_block(b, outcome.body) is Flow.GOES_ON and not b.is_function:
            b.c.report(
                Error.HumanApprovalExpirationMustTerminate
                if decision == "expired"
                else Error.HumanApprovalRejectionMustTerminate,
                Span(outcome.start, outcome.decision.end),
                f"After `on {decision}`, the run can go on into the code that needs the approval.",
                "End every path through it with `give` or `stop`.",
            )
