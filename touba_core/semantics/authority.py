"""The two rights that both bodies and agents need: to call an agent, and to touch a memory."""

from __future__ import annotations

from touba_core.base.codes import Error
from touba_core.base.diagnostic import listing
from touba_core.base.places import Mention, Ref, Site, Spanned
from touba_core.semantics.context import Context, note
from touba_core.semantics.remedies import MissingCaller, MissingScopes
from touba_core.semantics.symbols import Access, Symbol
from touba_core.semantics.vocabulary import CALLER_KINDS


def written_from(ref: Ref, module: str) -> str:
    """How `module` names a caller without importing it."""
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
        line = f"callable_by {caller.kind} {written_from(caller, agent.ref.module)}"
        help = f"To allow it, add `{line}` to `{name}`."
    else:
        help = f"Only a strategy or another agent can call an agent, and `{caller.name}` is a {caller.kind}."
    listed = sorted(f"{ref.kind} {written_from(ref, c.module)}" for ref in agent.callers)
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
