"""An agent's two boundaries: who may call it (`callable_by`), and what it may call (`uses`)."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime.agents.decisions import Decision
from touba_core.runtime.errors import Authority, Business, RunError
from touba_core.runtime.frame import AgentState, Frame, Invocation
from touba_core.runtime.program import CallableDefinition, inputs_of
from touba_core.runtime.values import Object, Value, kind_of

_CALLER_KINDS = ("strategy", "agent")


def authorize(caller: Frame, agent: air.Agent) -> None:
    """Checks the agent's `callable_by`. Every route into an agent passes through here first."""
    kind, name = caller.run.program.kind_of(caller.ref), caller.definition.name
    facts = {"caller_ref": caller.ref, "agent_ref": agent.id}
    if kind not in _CALLER_KINDS:
        reason = "invalid_caller_kind"
        message = f"`{name}` is a {kind}, and only a strategy or an agent may call an agent."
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
        Authority.UnauthorizedAgentInvocation,
        message,
        selected_ref=agent.id,
        agent_ref=agent.id,
        allowed_refs=allowed,
    )


async def run_selection(state: AgentState, decision: Decision) -> Value:
    """Runs the capability that an agent chose, if it may use it, and records the observation."""
    frame = state.frame
    target = _allowed(state, decision)
    try:
        arguments = checked_arguments(state, target, decision.arguments)
    except RunError as error:
        if decision.source == "uses_single_capability":
            error.message += " The run has no model or provider, so the agent passed on its own inputs."
        raise
    call = target.id, arguments
    alike = [seen for seen in state.observations if (seen.get("target_ref"), seen.get("arguments")) == call]
    repetition = (
        {"repeated_from_step": alike[0]["step_index"], "identical_invocation_number": len(alike) + 1}
        if alike
        else {}
    )
    chosen = {"step_index": state.step, "selected_ref": target.id}
    how = {
        "authority_source": "uses",
        "decision_source": decision.source,
        "reason_present": decision.has_reason,
    }
    state.emit("capability_selected", **chosen, **how, **repetition)
    if isinstance(target, air.Agent):
        authorize(frame, target)
    await frame.check_budgets(target.id, step=False)
    is_by_name = decision.arguments is None and not isinstance(target, air.Agent)
    result = await frame.invoke(
        Invocation(target, [] if is_by_name else list(arguments.values()), frame.branch, frame)
    )
    if state.step is not None:
        kind = frame.run.program.kind_of(target.id)
        result_type = "undefined" if result is None and kind != "tool" else kind_of(result)
        state.emit(
            "capability_result_returned",
            **chosen,
            result_available=True,
            result_type=result_type,
            **repetition,
        )
        state.observations.append(
            {
                "step_index": state.step,
                "action": "select_capability",
                "target_ref": target.id,
                "kind": kind,
                "result_type": result_type,
                "arguments": arguments,
                "value": result,
                **repetition,
            }
        )
    return result


def _allowed(state: AgentState, decision: Decision) -> CallableDefinition:
    program, agent, ref = state.frame.run.program, state.agent, decision.target_ref
    if ref in agent.uses:
        return program.target(ref)
    is_known = ref in program.callables
    facts: Object = {"selected_ref": ref} if is_known else {"selected_ref_unresolved": True}
    facts["allowed_refs"] = agent.uses
    state.emit("capability_refused", step_index=state.step, **facts, reason="capability_not_declared_in_uses")
    what = f"`{ref}`, which is not in its `uses`" if is_known else "something that the program does not have"
    raise RunError(Authority.AgentCapabilityNotAllowed, f"`{agent.name}` chose {what}.", **facts)


def checked_arguments(state: AgentState, target: CallableDefinition, given: Value) -> Object:
    """Checks the arguments that an agent chose, and returns them by name in the parameters' order."""
    names, scope = [parameter.name for parameter in inputs_of(target)], state.frame.values
    code, subject = Business.AgentCapabilityArgumentsInvalid, f"The arguments do not fit `{target.name}`"
    if given is None:
        given = {name: scope[name] for name in names if name in scope}
    elif isinstance(given, list) and len(given) == len(names):
        given = dict(zip(names, given, strict=True))
    elif not isinstance(given, dict):
        raise RunError(
            code, f"{subject}: they must be an object, or an array of {len(names)}.", selected_ref=target.id
        )
    if wrong := state.frame.run.program.types.arguments_mismatch(given, inputs_of(target), "arguments"):
        raise wrong.error(code, subject, selected_ref=target.id)
    return {name: given[name] for name in names}
