"""Checks that bodies, agents and tools share: who may call an agent, memory scopes, and approval policies."""

from __future__ import annotations

import unicodedata

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing, respelt
from touba_core.base.refs import Ref
from touba_core.base.spans import Mention, Site, Spanned
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.semantics.context import Context, note
from touba_core.semantics.fix_hints import MissingCaller, MissingScopes
from touba_core.semantics.literals import safe_integer
from touba_core.semantics.symbols import Access, Symbol
from touba_core.semantics.vocabulary import CALLER_KINDS, DISTINCT_FROM
from touba_core.syntax import tree
from touba_core.syntax.lexer import trimmed


def caller_name_in(ref: Ref, module: str) -> str:
    """A caller's name as `module` writes it without an import: qualified if it is in another module."""
    return ref.name if ref.module == module else f"{ref.module}.{ref.name}"


def access_site(access: Access) -> Site:
    return Site("read" if access.mode == "read" else "write", access.memory)


def check_caller(c: Context, caller: Ref, agent: Symbol, at: Spanned) -> None:
    name = agent.ref.name
    can_be_listed = caller.kind in CALLER_KINDS
    is_in_doubt = agent.is_unsure_of("callable_by") or not caller.name
    if caller in agent.callers or (can_be_listed and is_in_doubt):
        return
    if can_be_listed:
        line = f"callable_by {caller.kind} {caller_name_in(caller, agent.ref.module)}"
        help = f"To allow it, add `{line}` to `{name}`."
    else:
        help = f"Only a strategy or another agent can call an agent, and `{caller.name}` is a {caller.kind}."
    listed = sorted(f"{ref.kind} {caller_name_in(ref, c.module)}" for ref in agent.callers)
    accepts = f"accepts only {listing(listed)}" if listed else "has no `callable_by`, so it accepts no caller"
    message = f"`{caller.name}` is not allowed to call the agent `{name}`."
    remedy = MissingCaller(agent.ref) if can_be_listed else None
    c.report(Error.AgentCallerNotAllowed, at, message, help, note(agent.ref, f"`{name}` {accepts}."), remedy)


def check_scopes(c: Context, owner: Symbol, tool: Symbol, at: Spanned) -> None:
    if owner.is_unsure_of("memory"):
        return
    for access in tool.accesses:
        if access not in owner.accesses:
            memory = access.memory
            help = f"To allow it, add `memory {access}` to `{owner.ref.name}`"
            if c.resolve(memory.name).ref != memory:
                help += f", and `import memory {memory.name} from {memory.module}`"
            c.report(
                Error.OwnerMemoryScopeMissing,
                at,
                f"`{tool.ref.name}` {access.mode}s the memory `{memory.name}`, "
                f"and `{owner.ref.name}` has no scope for that.",
                f"{help}.",
                note(Mention(tool.ref, access_site(access)), "The tool declares the access here."),
                MissingScopes((access,)),
            )


MAX_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000
TIMEOUT_RULE = f"`timeout_ms` is a whole number from 1 to {MAX_TIMEOUT_MS}, which is 30 days."
_MAX_NAME_BYTES = 128


def is_literal_timeout(value: tree.Expression) -> bool:
    return isinstance(value, tree.Scalar) and value.kind == "int"


def check_policy_argument(c: Context, line: tree.With) -> None:
    name, value = line.name.text, line.value
    text = value.value if isinstance(value, tree.Scalar) and value.kind == "string" else None
    help = meant = None
    if isinstance(value, tree.ErrorNode):
        return
    if name == "timeout_ms":
        error = None if 1 <= (safe_integer(value) or 0) <= MAX_TIMEOUT_MS else TIMEOUT_RULE
        help = None if is_literal_timeout(value) else "On a tool it must be a literal, not computed."
    elif text is None:
        error = f"`{name}` is plain text in quotes."
        help = "A reviewer must be able to read it in place, so even a constant is refused."
    elif name == "distinct_from":
        error = None if text in DISTINCT_FROM else f"`distinct_from` is {listing(DISTINCT_FROM, 'or')}."
        meant = nearest(text, DISTINCT_FROM) if error else None
        help = did_you_mean(meant)
    else:
        error = _name_error(name, text)
    if error:
        c.report(Error.InvalidHumanApprovalPolicy, value, error, help, remedy=respelt(meant and f'"{meant}"'))


def _name_error(name: str, text: str) -> str | None:
    if not text or trimmed(text) != text:
        return f"`{name}` cannot be empty, or start or end with a blank."
    if any(unicodedata.category(character) == "Cc" for character in text):
        return f"`{name}` cannot hold a control character."
    if len(text.encode()) > _MAX_NAME_BYTES:
        return f"`{name}` is {_MAX_NAME_BYTES} bytes of UTF-8 at most, and this is {len(text.encode())}."
    return None
