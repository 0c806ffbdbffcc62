"""Checks functions, tools, skills, strategies and agents: their signatures, clauses and bodies."""

from __future__ import annotations

from touba_core.base.codes import Code, Error, Hint, Warn
from touba_core.base.diagnostic import MissingPart, listing, respelt, with_article
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.base.spans import Member, Site, Span
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics import permissions
from touba_core.semantics.body import calls
from touba_core.semantics.body.calls import Body, check_repeated_clauses
from touba_core.semantics.body.expressions import Typer
from touba_core.semantics.body.local_scope import ANYTHING, Expected, Locals
from touba_core.semantics.body.statements import CONTINUES, check_block
from touba_core.semantics.context import Context, declared_here, note, report_repeats
from touba_core.semantics.facts import Term
from touba_core.semantics.fix_hints import UnknownName
from touba_core.semantics.permissions import access_site
from touba_core.semantics.symbols import Access, Symbol, caller_ref, prose
from touba_core.semantics.types import UNKNOWN
from touba_core.semantics.vocabulary import (
    CALLABLE_KINDS,
    CALLER_KINDS,
    CAPABILITIES,
    MEMORY_ACCESSES,
    POLICY_ARGUMENTS,
)
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


@light_dataclass(slots=True, frozen=True)
class UsesLines:
    # The first line for each target.
    lines: dict[Ref, tree.Uses]
    # The declarations that misspelt lines were probably meant to name.
    meant: set[Ref | None]


def check_uses(c: Context, declaration: tree.Callable) -> UsesLines:
    listed = UsesLines({}, set())
    for line in declaration.every(tree.Uses):
        name = line.name
        resolution = c.find(name)
        ref = resolution.certain
        if ref is None:
            c.report_wrong_name(name, resolution, CALLABLE_KINDS, "a declaration", Error.UnknownReference)
            near = c.nearest_name(name.text, CALLABLE_KINDS)
            listed.meant.add(c.resolve(near).ref if near else None)
            continue
        c.refers(Site("uses", ref), name)
        first = listed.lines.setdefault(ref, line)
        if first is not line:
            c.report(
                Warn.DuplicateUses,
                line,
                f"`{name.text}` is already listed.",
                notes=note(first, "It is here."),
            )
        elif ref.kind not in CALLABLE_KINDS:
            message = f"`{name.text}` is {with_article(ref.kind)}, so listing it in `uses` allows nothing."
            help = f"A scope reads `memory {name.text} read` or `write`." if ref.kind == "memory" else None
            c.report(Warn.UsesNotCallable, name, message, help, [declared_here(ref)])
    return listed


def check_memory_lines(
    c: Context, declaration: tree.Callable, code_if_repeated: Code
) -> dict[Access, tree.MemoryLine]:
    found: dict[Access, tree.MemoryLine] = {}
    for line in declaration.every(tree.MemoryLine):
        memory = c.find_kind(line.memory, ("memory",), "a memory", Error.UnknownMemoryReference)
        mode = line.access
        if mode.text not in MEMORY_ACCESSES:
            meant = nearest(mode.text, MEMORY_ACCESSES)
            message = f"An access is `read` or `write`, not `{mode.text}`."
            help = did_you_mean(meant) or "For both, write a line for each."
            c.report(Error.InvalidMemoryAccess, mode, message, help, remedy=respelt(meant))
            continue
        c.means(mode, Term("memory access", mode.text))
        if memory:
            access = Access(memory, mode.text)
            c.refers(access_site(access), line)
            first = found.setdefault(access, line)
            if first is not line:
                notes = note(first, "The first one is here.")
                c.report(code_if_repeated, line, f"`{access}` is declared twice.", notes=notes)
    return found


def check_agent(c: Context, agent: tree.Callable, symbol: Symbol) -> None:
    _check_responsibility(c, agent)
    _check_callers(c, agent)
    check_memory_lines(c, agent, Error.DuplicateMemoryScope)
    listed = check_uses(c, agent)
    c.has_unknown_targets = bool(listed.meant or c.damage.lines)
    # The model may pick any entry, so each is checked as if it were called.
    for ref, line in listed.lines.items():
        target = c.symbol(ref)
        if target is None:
            continue
        if ref.kind == "agent":
            permissions.check_caller(c, symbol.ref, target, line.name)
        elif ref.kind == "tool":
            permissions.check_scopes(c, symbol, target, line.name)
        is_offered = ref.kind in ("tool", "skill", "function", "agent")
        if is_offered and not target.is_described and not target.doubts:
            c.report(
                Warn.AgentCapabilityDescriptionRequired,
                line.name,
                f"`{ref.name}` has no description, so a model cannot tell when to use it.",
                "Until it has one, a run fails when it asks a model or a provider to decide for this agent.",
                notes=note(ref, 'Add `description "…"` here.'),
            )


def _check_responsibility(c: Context, agent: tree.Callable) -> None:
    clauses = agent.every(tree.Responsibility)
    if not clauses and not c.is_unsure_of("responsibility"):
        message = f"The agent `{agent.name.text}` has no `responsibility`."
        help = 'Tell the model its task: `responsibility "…"`.'
        c.report(Error.AstError, agent.name, message, help, remedy=MissingPart("responsibility"))
    report_repeats(c, (clause.keyword for clause in clauses), Error.AstError, "An agent has one `{}`.")
    for clause in clauses:
        if prose(clause.text) == "":
            c.report(
                Error.AstError,
                clause.text,
                "A responsibility cannot be blank.",
                remedy=MissingPart("responsibility"),
            )


def _check_callers(c: Context, agent: tree.Callable) -> None:
    seen: dict[Ref, tree.CallableBy] = {}
    for line in agent.every(tree.CallableBy):
        kind, written = line.kind, line.caller
        is_qualified = len(written.parts) > 1
        if kind.text not in CALLER_KINDS:
            message = f"A caller is a `strategy` or an `agent`, not `{kind.text}`."
            meant = nearest(kind.text, CALLER_KINDS)
            c.report(
                Error.InvalidCallableByCallerKind, kind, message, did_you_mean(meant), remedy=respelt(meant)
            )
            if not is_qualified:
                c.find(written.parts[0])
        elif not is_qualified:
            _check_unqualified_caller(c, line)
        caller = caller_ref(line, c.resolve)
        if caller is None:
            continue
        if is_qualified:
            c.means(written, caller)
        c.refers(Site("caller", caller), written)
        first = seen.setdefault(caller, line)
        if first is not line:
            message = f"`{caller.name}` is already a caller."
            c.report(Error.DuplicateCallableByRule, line, message, notes=note(first, "It is listed here."))


def _check_unqualified_caller(c: Context, line: tree.CallableBy) -> None:
    kind, name = line.kind.text, line.caller.parts[0]
    resolution = c.resolve(name.text)
    if resolution.ref or resolution.is_doubtful:
        c.find_kind(name, (kind,), with_article(kind), Error.UnknownCallableByCaller)
        return
    meant = c.nearest_name(name.text, (kind,))
    help = (
        did_you_mean(meant) or f"A caller in another module is written in full, as `my.module.{name.text}`."
    )
    message = f"There is no {kind} `{name.text}` in this module."
    c.report(Error.UnknownCallableByCaller, name, message, help, remedy=UnknownName((kind,), meant))


_CODE_IF_NOT_REQUIRED = {
    "read": Error.MissingMemoryReadCapability,
    "write": Error.MissingMemoryWriteCapability,
}


def check_tool(c: Context, tool: tree.Callable) -> None:
    required = _check_capabilities(c, tool)
    if lines := tool.every(tree.Secrets):
        _check_secrets(c, tool, [handle for line in lines for handle in line.handles], required)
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


def _check_secrets(c: Context, tool: tree.Callable, handles: list[Token], required: set[str | None]) -> None:
    for handle in handles:
        c.means(handle, Term("secret", handle.text))
    report_repeats(c, handles, Error.DuplicateToolSecret, "The secret `{}` is listed twice.")
    if handles and "secret_read" not in required:
        message = f"`{tool.name.text}` lists a secret, but does not require `secret_read`."
        c.report(Error.MissingToolSecretReadCapability, handles[0], message, "Add `requires secret_read`.")


def _check_capabilities(c: Context, tool: tree.Callable) -> set[str | None]:
    """Checks `requires`, and returns the capabilities that it lists or was probably meant to."""
    labels = [label for line in tool.every(tree.Requires) for label in line.labels]
    required: set[str | None] = set(c.damage.words.intersection(CAPABILITIES))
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
    if len(labels) > 1:
        known = (label for label in labels if label.text in CAPABILITIES)
        report_repeats(c, known, Error.DuplicateToolCapability, "`{}` is already required.")
    return required


def _check_approval(c: Context, approval: tree.Approval) -> None:
    code = Error.InvalidHumanApprovalPolicy
    check_repeated_clauses(c, approval)
    if approval.mode.text == "review":
        message = "A tool takes `human.approve`, not `human.review`."
        c.report(code, approval.head, message, remedy=respelt("human.approve"))
    disallowed = []
    for clause in approval.parsed_clauses:
        if isinstance(clause, tree.With) and clause.name.text in POLICY_ARGUMENTS:
            c.means(clause.name, Term("approval argument", clause.name.text))
            permissions.check_policy_argument(c, clause)
        elif not c.is_on_damaged_line(clause):
            disallowed.append(clause.name if isinstance(clause, tree.With) else clause.keyword)
    if disallowed:
        meant = nearest(disallowed[0].text, POLICY_ARGUMENTS)
        c.report(
            code,
            approval.head,
            f"The approval of a tool cannot have {listing(dict.fromkeys(word.text for word in disallowed))}.",
            did_you_mean(meant) or f"It takes only the arguments {listing(POLICY_ARGUMENTS)}.",
            note(disallowed[0], "It is here."),
            respelt(meant, Span.of(disallowed[0])),
        )


_SINGLE_CLAUSES = {tree.Description, tree.Gives, tree.Do, tree.OnFailure}


def check_callable(c: Context, declaration: tree.Callable, symbol: Symbol) -> None:
    if len(set(map(type, declaration.clauses))) < len(declaration.clauses):
        singles = (clause.keyword for clause in declaration.parsed_clauses if type(clause) in _SINGLE_CLAUSES)
        message = "A declaration has one `{}` clause at most."
        report_repeats(c, singles, Error.DuplicateDeclarationClause, message)
    parameters = declaration.parameters
    _check_signature(c, declaration, parameters, symbol)
    if declaration.kind == "tool":
        check_tool(c, declaration)
        c.has_unknown_targets = symbol.is_unsure_of("uses")
    elif declaration.kind == "agent":
        check_agent(c, declaration, symbol)
    else:
        _check_bodies(c, declaration, parameters, symbol)


def _check_signature(
    c: Context, declaration: tree.Callable, parameters: list[tree.Parameter], symbol: Symbol
) -> None:
    for parameter in parameters:
        c.means(parameter.name, Member(symbol.ref, parameter.name.text))
        c.written_type(parameter.type)
    if len(parameters) > 1:
        names = (parameter.name for parameter in parameters)
        message = "`{}` is taken twice, and one argument must fit both."
        report_repeats(c, names, Warn.DuplicateParameter, message)
    results = declaration.every(tree.Gives)
    for gives in results:
        c.written_type(gives.type)
    if results or c.is_unsure_of("gives") or declaration.kind == "strategy":
        return
    name = declaration.name
    if declaration.kind != "agent":
        message = f"The {declaration.kind} `{name.text}` does not say what it gives."
        c.report(Error.MissingSignatureOutput, name, message, "Add a line such as `gives Text`.")
    elif parameters:
        message = f"The agent `{name.text}` has `takes`, so it needs `gives` too."
        c.report(Error.MissingAgentInterfaceOutput, name, message, "Add a line such as `gives Text`.")


def _check_bodies(
    c: Context, declaration: tree.Callable, parameters: list[tree.Parameter], symbol: Symbol
) -> None:
    listed = check_uses(c, declaration)
    scopes = check_memory_lines(c, declaration, Error.DuplicateMemoryScope)
    locals_ = Locals(c, symbol.ref)
    result = _result(declaration, symbol)
    b = Body(c, declaration, symbol, listed.lines, listed.meant, result, locals_, Typer(c, locals_))
    for index, written in enumerate(parameters):
        locals_.declare(written.name, symbol.parameters[index].type, "takes")
    blocks = declaration.every(tree.Do)
    flows = [check_block(b, block.body) for block in blocks]
    if not blocks and not c.is_unsure_of("do"):
        message = f"The {declaration.kind} `{declaration.name.text}` has no `do` block."
        c.report(Error.AstError, declaration.name, message, remedy=MissingPart("do"))
    if flows == [CONTINUES]:
        _check_missing_give(b, blocks[0])
    for handler in declaration.every(tree.OnFailure):
        calls.check_handler(b, handler)
    locals_.report_unread()
    if not blocks or b.has_unknown_call or c.damage.lines:
        # Only what is listed can be called, so most errors in a body leave its references as they were.
        c.has_unknown_targets = bool(listed.meant or listed.lines.keys() - b.called)
        return
    for ref, line in listed.lines.items():
        if ref not in b.called and ref.kind in CALLABLE_KINDS:
            c.report(Hint.UnusedUses, line, f"`{symbol.ref.name}` never calls `{ref.name}`.")
    # Scopes are not inherited, so only the tools that this body calls itself can need one.
    for access, scope in scopes.items():
        if access not in b.accessed:
            message = f"No tool that `{symbol.ref.name}` calls itself {access.mode}s `{access.memory.name}`."
            c.report(Hint.UnusedMemoryScope, scope, message)


def _result(declaration: tree.Callable, symbol: Symbol) -> Expected | None:
    gives = declaration.first(tree.Gives)
    if symbol.type is None:
        return None
    return Expected(symbol.type, gives.type) if gives else ANYTHING


def _check_missing_give(b: Body, block: tree.Do) -> None:
    name = b.owner.ref.name
    help = "End every path with `give` or `stop`. An `if` needs an `else` for that, and a loop never counts."
    if b.result is None or b.result.origin is None:
        return
    notes = note(b.result.origin, "It must give this.")
    if b.is_function:
        b.c.report(
            Error.MissingFunctionReturn, block.keyword, f"`{name}` can end without `give`.", help, notes
        )
        return
    # A body that runs off its end yields the last value that it produced, which may well be meant.
    last = b.produced.get(block.body[-1])
    if b.result.type is not UNKNOWN and not (last and last.fits(b.result.type)):
        message = f"`{name}` can end without giving its `{b.result.type}`, which fails the run."
        b.c.report(Warn.MayEndWithoutResult, block.keyword, message, help, notes)
