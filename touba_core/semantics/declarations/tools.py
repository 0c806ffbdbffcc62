"""A tool's capabilities, secrets, memory accesses and approval."""

from __future__ import annotations

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing
from touba_core.base.places import Span
from touba_core.base.remedies import respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics import policy
from touba_core.semantics.body.arguments import check_shape
from touba_core.semantics.context import Context, note
from touba_core.semantics.declarations.rights import check_memory_lines
from touba_core.semantics.facts import Term
from touba_core.semantics.repeats import report_repeats
from touba_core.semantics.vocabulary import CAPABILITIES, POLICY_ARGUMENTS
from touba_core.syntax import tree

_CODE_IF_NOT_REQUIRED = {
    "read": Error.MissingMemoryReadCapability,
    "write": Error.MissingMemoryWriteCapability,
}


def check_tool(c: Context, tool: tree.Callable) -> None:
    required = _check_capabilities(c, tool)
    handles = [handle for line in tool.every(tree.Secrets) for handle in line.handles]
    for handle in handles:
        c.means(handle, Term("secret", handle.text))
    report_repeats(c, handles, Error.DuplicateToolSecret, "The secret `{}` is listed twice.")
    if handles and "secret_read" not in required:
        message = f"`{tool.name.text}` lists a secret, but does not require `secret_read`."
        c.report(Error.MissingToolSecretReadCapability, handles[0], message, "Add `requires secret_read`.")
    for access, line in check_memory_lines(c, tool, Error.DuplicateToolMemoryAccess).items():
        capability = f"memory_{access.mode}"
        if capability not in required:
            required.add(capability)
            message = f"`{tool.name.text}` {access.mode}s a memory, but does not require `{capability}`."
            c.report(
                _CODE_IF_NOT_REQUIRED[access.mode], line.access, message, f"Add `requires {capability}`."
            )
    approvals = tool.every(tree.ToolApproval)
    for later in approvals[1:]:
        notes = note(approvals[0].approval.head, "The first one is here.")
        c.report(Error.AstError, later.approval.head, "A tool has one approval at most.", notes=notes)
    for clause in approvals:
        _check_approval(c, clause.approval)


def _check_capabilities(c: Context, tool: tree.Callable) -> set[str | None]:
    """Returns those that the tool requires, or was probably meant to."""
    labels = [label for line in tool.every(tree.Requires) for label in line.labels]
    required: set[str | None] = {label for label in CAPABILITIES if c.is_in_damage(label)}
    for label in labels:
        if label.text in CAPABILITIES:
            c.means(label, Term("capability", label.text))
            required.add(label.text)
        else:
            meant = nearest(label.text, CAPABILITIES)
            required.add(meant)
            help = did_you_mean(meant) or f"The capabilities are {listing(CAPABILITIES)}."
            message = f"There is no capability `{label.text}`."
            c.report(Error.UnknownToolCapability, label, message, help, remedy=respelt(meant))
    known = (label for label in labels if label.text in CAPABILITIES)
    report_repeats(c, known, Error.DuplicateToolCapability, "`{}` is already required.")
    return required


def _check_approval(c: Context, approval: tree.Approval) -> None:
    code = Error.InvalidHumanApprovalPolicy
    check_shape(c, approval)
    if approval.mode.text == "review":
        message = "A tool takes `human.approve`, not `human.review`."
        c.report(code, approval.head, message, remedy=respelt("human.approve"))
    foreign = []
    for clause in approval.every(tree.Clause):
        if isinstance(clause, tree.With) and clause.name.text in POLICY_ARGUMENTS:
            c.means(clause.name, Term("approval argument", clause.name.text))
            policy.check_literal(c, clause)
        elif not c.is_on_damaged_line(clause):
            foreign.append(clause.name if isinstance(clause, tree.With) else clause.keyword)
    if foreign:
        meant = nearest(foreign[0].text, POLICY_ARGUMENTS)
        c.report(
            code,
            approval.head,
            f"The approval of a tool cannot have {listing(dict.fromkeys(word.text for word in foreign))}.",
            did_you_mean(meant) or f"It takes only the arguments {listing(POLICY_ARGUMENTS)}.",
            note(foreign[0], "It is here."),
            respelt(meant, Span.of(foreign[0])),
        )
