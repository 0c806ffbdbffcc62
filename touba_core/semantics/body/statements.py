"""Checks statements and control flow, including `show`, `ask`, approvals and `match`."""

from __future__ import annotations

from enum import IntEnum
from typing import assert_never

from touba_core.base.codes import Error, Warn
from touba_core.base.diagnostic import Respell, listing
from touba_core.base.spans import Span, Spanned
from touba_core.base.spelling import did_you_mean
from touba_core.semantics import permissions
from touba_core.semantics.body import calls
from touba_core.semantics.body.calls import Body
from touba_core.semantics.body.expressions import enum_member
from touba_core.semantics.body.local_scope import A_CONDITION, ANYTHING, SOME_TEXT, Expected, conversion
from touba_core.semantics.context import Context, declared_here, note, report_repeats
from touba_core.semantics.facts import Term
from touba_core.semantics.fix_hints import MissingCases, MissingImport
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import APPROVAL, BOOLEAN, INT, TEXT, UNKNOWN, Type
from touba_core.semantics.vocabulary import APPROVAL_ARGUMENTS
from touba_core.syntax import tree

_MOVE_OUT = "Move it to a skill or a strategy."


def check_interaction(b: Body, statement: tree.Interaction) -> None:
    c, keyword = b.c, statement.keyword
    is_question = keyword.text == "ask"
    argument = "prompt" if is_question else "message"
    calls.check_repeated_clauses(c, statement)
    given: set[str | None] = set()
    # In a function the statement has to go, so its arguments do not matter.
    was_muted, c.is_muted = c.is_muted, c.is_muted or b.is_function
    for line in statement.every(tree.With):
        if line.name.text == argument:
            c.means(line.name, Term("interaction argument", argument))
            given.add(argument)
        else:
            code = Error.UnknownUserInteractionArgument
            given.add(calls.report_unknown(c, code, line.name, keyword.text, [argument]))
        calls.check_value(b, line, SOME_TEXT if line.name.text == argument else ANYTHING)
    c.is_muted = was_muted
    into = statement.first(tree.Into)
    if b.is_function:
        message = f"A function is pure, so it cannot use `{keyword.text}`."
        c.report(Error.UserInteractionInFunction, keyword, message, _MOVE_OUT)
    elif not statement.is_damaged:
        if argument not in given:
            code = (
                Error.MissingUserInteractionPromptArgument
                if is_question
                else Error.MissingUserInteractionMessageArgument
            )
            c.report(
                code, keyword, f"`{keyword.text}` has no {argument}.", f"Add `with {argument} as …` under it."
            )
        if is_question and not into:
            message = "Nothing receives the answer."
            c.report(Error.MissingUserInteractionResultBinding, keyword, message, "Add `into name` under it.")
        if into and not is_question:
            message = "`show` gives no result."
            c.report(Error.UnexpectedUserInteractionResultBinding, into, message, "For an answer, use `ask`.")
    calls.declare_result(b, statement, TEXT if is_question else UNKNOWN, may_go_unread=not is_question)


def check_approval_request(b: Body, statement: tree.Approval) -> None:
    """Checks an approval, apart from its `on` branches."""
    c, head = b.c, statement.head
    calls.check_repeated_clauses(c, statement)
    was_muted, c.is_muted = c.is_muted, c.is_muted or b.is_function
    given = {_check_approval_argument(b, statement, line) for line in statement.every(tree.With)}
    c.is_muted = was_muted
    if b.is_function:
        message = "A function is pure, so it cannot ask for an approval."
        c.report(Error.HumanApprovalInFunction, head, message, _MOVE_OUT)
    elif not statement.is_damaged:
        if "context" not in given:
            message = "This approval does not say what the signer is to approve."
            c.report(
                Error.MissingHumanApprovalContextArgument, head, message, "Add `with context as …` under it."
            )
        if not statement.first(tree.Into):
            message = "Nothing receives this approval."
            c.report(Error.MissingHumanApprovalDecisionBinding, head, message, "Add `into name` under it.")
    # The language demands the name, and getting past the statement already means approval.
    calls.declare_result(b, statement, APPROVAL, may_go_unread=True)


def _check_approval_argument(b: Body, statement: tree.Approval, line: tree.With) -> str | None:
    """Checks a `with` line of an approval, and returns the argument that it gives or was meant to."""
    c, name = b.c, line.name
    if name.text not in APPROVAL_ARGUMENTS:
        calls.check_value(b, line, ANYTHING)
        callee = f"human.{statement.mode.text}"
        return calls.report_unknown(c, Error.UnknownHumanApprovalArgument, name, callee, APPROVAL_ARGUMENTS)
    c.means(name, Term("approval argument", name.text))
    if name.text == "context":
        calls.check_value(b, line, None)
    elif name.text == "timeout_ms" and not permissions.is_literal_timeout(line.value):
        _check_computed_timeout(b, line.value)
    else:
        permissions.check_policy_argument(c, line)
        was_muted, c.is_muted = c.is_muted, True
        b.typer.check(line.value)
        c.is_muted = was_muted
    return name.text


def _check_computed_timeout(b: Body, timeout: tree.Expression) -> None:
    b.typer.check(timeout, Expected(INT))
    value = b.typer.known.of(timeout)
    if isinstance(value, int) and not 1 <= value <= permissions.MAX_TIMEOUT_MS:
        message = f"This is {value}, so the approval fails when it is reached."
        b.c.report(Warn.TimeoutOutOfRange, timeout, message, permissions.TIMEOUT_RULE)


def check_cases(b: Body, match: tree.Match) -> bool:
    """Checks the cases of a `match`, and returns whether they are all valid and cover the enum."""
    c = b.c
    subject = b.typer.check(match.subject, None, Error.InvalidBranchCondition)
    enum = c.symbol(subject.declaration)
    cases = [case for case in match.cases if isinstance(case, tree.Case)]
    if enum is None or enum.members is None:
        if subject is not UNKNOWN:
            help = conversion(subject, subject.unwrapped("Optional") or UNKNOWN) or "Compare it with `if`."
            c.report(Error.MatchRequiresEnum, match.subject, f"`match` takes an enum, not `{subject}`.", help)
        for case in cases:
            c.find(case.enum)
        return False
    covered = [case.member for case in cases if _names_member(c, case, enum)]
    report_repeats(c, covered, Error.DuplicateMatchCase, "`{}` already has a case.")
    names = {member.text for member in covered}
    missing = [f"{enum.ref.name}.{member}" for member in enum.members if member not in names]
    # A case that is in error was probably meant for the member that is left.
    if len(missing) > len(match.cases) - len(covered) and not c.damage.layout and not enum.doubts:
        message = f"This `match` has no case for {listing(missing)}."
        help = "Every member needs a case; there is no default."
        remedy = MissingCases(tuple(missing))
        c.report(Error.NonExhaustiveMatch, match.keyword, message, help, [declared_here(enum.ref)], remedy)
    return not missing and len(names) == len(match.cases)


def _names_member(c: Context, case: tree.Case, enum: Symbol) -> bool:
    qualifier = case.enum
    resolution = c.find(qualifier)
    if resolution.certain == enum.ref:
        return enum_member(c, enum, qualifier, case.member)
    if not resolution.is_doubtful:
        name, module = enum.ref.name, enum.ref.module
        if qualifier.text != name:
            message, help = f"The subject is a `{name}`, not a `{qualifier.text}`.", did_you_mean(name)
        elif resolution.ref:
            message, help = f"The subject is the `{name}` of `{module}`, not the one named here.", None
        else:
            message, help = f"`{name}` is not imported here.", f"Add `import type {name} from {module}`."
        remedy = Respell(name) if qualifier.text != name else MissingImport(enum.ref)
        notes = note(enum.ref, "The subject's enum.")
        c.report(Error.MatchCaseTypeMismatch, qualifier, message, help, notes, remedy)
    return False


class Flow(IntEnum):
    """Whether a statement ends its body. The flow of alternative branches is the minimum of theirs."""

    CONTINUES = 0
    # An error hides the answer, so neither a missing `give` nor unreachable code is reported.
    UNSURE = 1
    ENDS = 2


# In Python 3.11, reading a member from its enum costs as much as a call.
CONTINUES, UNSURE, ENDS = Flow


def check_block(b: Body, statements: list[tree.Statement]) -> Flow:
    c = b.c
    mark = b.locals.mark()
    was_muted = c.is_muted
    flow = CONTINUES
    terminal: tree.Statement | None = None
    for statement in statements:
        if terminal and not c.damage.layout:
            c.is_muted = was_muted
            notes = note(_first_line(terminal), "Every path ends here.")
            c.report(Error.UnreachableStatement, statement, "This statement can never run.", notes=notes)
            c.is_muted = True
        if (found := _check_statement(b, statement)) > flow:
            flow = found
        if flow is ENDS and terminal is None:
            terminal = statement
    c.is_muted = was_muted
    b.locals.end_block(mark)
    return UNSURE if c.damage.layout else flow


def _first_line(statement: tree.Statement) -> Spanned:
    if isinstance(statement, tree.If):
        return Span(statement.start, statement.arms[0].condition.end)
    if isinstance(statement, tree.Match):
        return Span(statement.start, statement.subject.end)
    return statement


def _check_statement(b: Body, statement: tree.Statement) -> Flow:
    produced: Type | None = None
    match statement:
        case tree.Give():
            _check_give(b, statement)
            return ENDS
        case tree.Call():
            produced = calls.check_call(b, statement)
        case tree.Bind():
            produced = b.c.written_type(statement.type)
            b.typer.check(statement.value, Expected(produced, statement.type))
            b.locals.declare(statement.name, produced, "bind")
            b.typer.known.bind(b.locals.visible.get(statement.name.text), statement.value)
        case tree.Stop():
            return ENDS
        case tree.If():
            return _check_if(b, statement)
        case tree.Match():
            is_exhaustive = check_cases(b, statement)
            flows = [check_block(b, case.body) for case in statement.cases if isinstance(case, tree.Case)]
            return min(*flows, ENDS, ENDS if is_exhaustive else UNSURE)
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
            check_interaction(b, statement)
            produced = TEXT if statement.keyword.text == "ask" else None
        case tree.Approval():
            check_approval_request(b, statement)
            _check_outcomes(b, statement.every(tree.Outcome))
        case tree.UnknownStatement():
            check_block(b, statement.body)
        case tree.ErrorNode():
            pass
        case _:
            assert_never(statement)
    if produced:
        b.produced[statement] = produced
    return CONTINUES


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
    flow = ENDS
    for arm in statement.arms:
        mark = b.locals.mark()
        if arm.present:
            b.locals.declare(arm.present, _opened(b, arm.condition), "present")
        else:
            b.typer.check(arm.condition, A_CONDITION, Error.InvalidBranchCondition)
        flow = min(flow, check_block(b, arm.body))
        b.locals.end_block(mark)
    return CONTINUES if statement.otherwise is None else min(flow, check_block(b, statement.otherwise))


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
        if check_block(b, outcome.body) is CONTINUES and not b.is_function:
            b.c.report(
                Error.HumanApprovalExpirationMustTerminate
                if decision == "expired"
                else Error.HumanApprovalRejectionMustTerminate,
                Span(outcome.start, outcome.decision.end),
                f"After `on {decision}`, the run can go on into the code that needs the approval.",
                "End every path through it with `give` or `stop`.",
            )
