"""`callable_by`. Every route into an agent passes through here first."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime.codes import Authority
from touba_core.runtime.endings import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.values import Object

_CALLER_KINDS = ("strategy", "agent")


def authorize(caller: Frame, agent: air.Agent) -> None:
    kind, name = caller.run.program.kind_of(caller.ref), caller.definition.name
    facts = {"caller_ref": caller.ref, "agent_ref": agent.id}
    if kind not in _CALLER_KINDS:
        reason, message = (
            "invalid_caller_kind",
            f"`{name}` is a {kind}, and only a strategy or an agent may call an agent.",
        )
    elif not any((rule.caller_ref, rule.caller_kind) == (caller.ref, kind) for rule in agent.callable_by):
        reason, message = "caller_not_allowed", f"The `callable_by` of `{agent.name}` does not name `{name}`."
    else:
        caller.emit_here("agent_invocation_authorized", facts | {"authority_source": "callable_by"})
        return
    caller.emit_here("agent_invocation_refused", facts | {"reason": reason})
    raise _refusal(agent, message)


def refusal_as_entry(agent: air.Agent) -> tuple[Object, RunError]:
    facts = {"caller_ref": None, "agent_ref": agent.id, "reason": "invalid_caller_kind"}
    return facts, _refusal(agent, f"`{agent.name}` is an agent, which only its listed callers may start.")


def _refusal(agent: air.Agent, message: str) -> RunError:
    allowed = [rule.caller_ref for rule in agent.callable_by]
    return RunError(
        Authority.UnauthorizedAgentInvocation, message, selected_ref=agent.id, allowed_refs=allowed
    )
