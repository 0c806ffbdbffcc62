"""`show`, `ask` and approvals."""

from __future__ import annotations

from touba_core.base.codes import Error, Warn
from touba_core.semantics import policy
from touba_core.semantics.body import arguments
from touba_core.semantics.body.expectation import ANYTHING, SOME_TEXT, Expected
from touba_core.semantics.body.state import Body
from touba_core.semantics.facts import Term
from touba_core.semantics.types import APPROVAL, INT, TEXT, UNKNOWN
from touba_core.semantics.vocabulary import APPROVAL_ARGUMENTS
from touba_core.syntax import tree

_MOVE_OUT = "Move it to a skill or a strategy."


def check_interaction(b: Body, statement: tree.Interaction) -> None:
    c, keyword = b.c, statement.keyword
    is_question = keyword.text == "ask"
    sole = "prompt" if is_question else "message"
    arguments.check_shape(c, statement)
    given: set[str | None] = set()
    # In a function the statement has to go, so its arguments do not matter.
    was_muted, c.is_muted = c.is_muted, c.is_muted or b.is_function
    for line in statement.every(tree.With):
        if line.name.text == sole:
            c.means(line.name, Term("interaction argument", sole))
            given.add(sole)
        else:
            code = Error.UnknownUserInteractionArgument
            given.add(arguments.report_unknown(c, code, line.name, keyword.text, [sole]))
        arguments.check_value(b, line, SOME_TEXT if line.name.text == sole else ANYTHING)
    c.is_muted = was_muted
    into = statement.first(tree.Into)
    if b.is_function:
        message = f"A function is pure, so it cannot use `{keyword.text}`."
        c.report(Error.UserInteractionInFunction, keyword, message, _MOVE_OUT)
    elif not statement.is_damaged:
        if sole not in given:
            code = (
                Error.MissingUserInteractionPromptArgument
                if is_question
                else Error.MissingUserInteractionMessageArgument
            )
            c.report(code, keyword, f"`{keyword.text}` has no {sole}.", f"Add `with {sole} as …` under it.")
        if is_question and not into:
            message = "Nothing receives the answer."
            c.report(Error.MissingUserInteractionResultBinding, keyword, message, "Add `into name` under it.")
        if into and not is_question:
            message = "`show` gives no result."
            c.report(Error.UnexpectedUserInteractionResultBinding, into, message, "For an answer, use `ask`.")
    arguments.declare_result(b, statement, TEXT if is_question else UNKNOWN, may_go_unread=not is_question)


def check_approval_request(b: Body, statement: tree.Approval) -> None:
    """Everything about an approval but its `on` branches."""
    c, head = b.c, statement.head
    arguments.check_shape(c, statement)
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
    arguments.declare_result(b, statement, APPROVAL, may_go_unread=True)


def _check_approval_argument(b: Body, statement: tree.Approval, line: tree.With) -> str | None:
    """Returns the argument that the line gives, or was meant to give."""
    c, name = b.c, line.name
    if name.text not in APPROVAL_ARGUMENTS:
        arguments.check_value(b, line, ANYTHING)
        taker = f"human.{statement.mode.text}"
        return arguments.report_unknown(
            c, Error.UnknownHumanApprovalArgument, name, taker, APPROVAL_ARGUMENTS
        )
    c.means(name, Term("approval argument", name.text))
    if name.text == "context":
        arguments.check_value(b, line, None)
    elif name.text == "timeout_ms" and not policy.is_literal_timeout(line.value):
        _check_computed_timeout(b, line.value)
    else:
        policy.check_literal(c, line)
        was_muted, c.is_muted = c.is_muted, True
        b.typer.check(line.value)
        c.is_muted = was_muted
    return name.text


def _check_computed_timeout(b: Body, timeout: tree.Expression) -> None:
    b.typer.check(timeout, Expected(INT))
    value = b.typer.known.of(timeout)
    if isinstance(value, int) and not 1 <= value <= policy.LONGEST_TIMEOUT_MS:
        message = f"This is {value}, so the approval fails when it is reached."
        b.c.report(Warn.TimeoutOutOfRange, timeout, message, policy.TIMEOUT_RULE)
