"""Runs an agent: checks its interface, and loops over its decisions up to the limit on steps."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.base.refs import approval_ref, value_handle
from touba_core.runtime.agents.attempts import ask
from touba_core.runtime.agents.decisions import SELECT, Decision, Mode, host_decision
from touba_core.runtime.agents.requests import descriptor
from touba_core.runtime.agents.selection import run_selection
from touba_core.runtime.branch import Operation
from touba_core.runtime.errors import Authority, Business, Provider, RunError, Stopped
from touba_core.runtime.frame import AgentState, Frame
from touba_core.runtime.human.approvals import Question, decided
from touba_core.runtime.outcome import ReviewContext
from touba_core.runtime.values import Object, Value, kind_of, without_none


async def run_loop(state: AgentState, initial_mode: Mode, max_steps: int) -> Value:
    for state.step in range(max_steps):
        is_direct = not state.observations and (initial_mode == "capabilities" or not state.agent.uses)
        decision = await ask(state, "capabilities" if is_direct else "summary")
        if decision.action == "request_capabilities" and not is_direct:
            facts = {"capability_count": len(state.agent.uses), "reason_present": decision.has_reason}
            state.emit("decision_catalog_requested", step_index=state.step, **facts)
            decision = await ask(state, "capabilities")
        _record(state, decision)
        if decision.action == "answer_directly":
            return decision.content
        if decision.action == SELECT:
            await run_selection(state, decision)
        elif decision.action == "request_human_review":
            await _review(state, decision)
        else:
            message = f"`{state.agent.name}` was shown its capabilities, and only asked for them again."
            raise RunError(Provider.AgentDecisionProviderNoSelection, message)
    state.step = max_steps
    decision = await ask(state, "finalization")
    _record(state, decision, "finalization")
    if decision.action == "answer_directly":
        return decision.content
    state.emit("step_limit_exceeded", max_agent_steps=max_steps)
    message = f"`{state.agent.name}` has used its {max_steps} steps without an answer."
    raise RunError(Authority.AgentStepLimitExceeded, message, max_agent_steps=max_steps)


def _record(state: AgentState, decision: Decision, phase: str | None = None) -> None:
    place = {"step_index": state.step, "decision_phase": phase}
    state.emit("decision_recorded", **place, **decision.facts(state.frame.run.program))
    if decision.action == "answer_directly":
        state.emit(
            "direct_answer_returned",
            **place,
            decision_source=decision.source,
            reason_present=decision.has_reason,
        )


async def _review(state: AgentState, decision: Decision) -> None:
    """Pauses for the human review that an agent has asked for."""
    frame, agent, step = state.frame, state.agent, state.step or 0
    ref = approval_ref(agent.id, f"step-{step}", "human-review")
    facts = without_none(
        mode="agent_review",
        **dict.fromkeys(("agent_ref", "caller_ref", "requester_ref"), agent.id),
        step_index=step,
        review_prompt_present=decision.content is not None,
        reason_present=decision.has_reason,
    )
    state.emit("human_review_requested", approval_ref=ref, **facts)
    values = {value_handle(name): value for name, value in state.inputs.items()}
    context = ReviewContext(refs=list(values), values=values)
    if decision.content is not None:
        context["prompt"] = decision.content
    if decision.reason is not None:
        context["reason"] = decision.reason
    position = {
        "kind": "agent_human_review",
        "agent_ref": agent.id,
        "step_index": step,
        "next_step_index": step + 1,
        "observation_count": len(state.observations),
        "call_stack_depth": frame.depth - 1,
    }
    approval = await decided(
        frame, lambda: Question(ref, f"`{agent.name}` asks for a review.", context, {}, facts, position)
    )
    if approval["decision"] != "approved":
        raise Stopped(f"human_approval_{approval['decision']}")
    outcome = {"approval_ref": ref, "decision": "approved"}
    state.observations.append(
        {
            "step_index": step,
            "action": "request_human_review",
            "result_type": "human_review_decision",
            "value": outcome,
        }
    )


async def run_agent(frame: Frame, agent: air.Agent, arguments: list[Value]) -> Value:
    run = frame.run
    frame.agent_invocation_id = f"invocation:{run.unique_id(frame.branch.id, frame.branch.tick)}"
    state = frame.agent_state = AgentState(frame, agent, {}, [])
    _enter(state, arguments)
    state.descriptors = [descriptor(run.program, ref) for ref in agent.uses]
    prose = [[one.get("description"), one.get("responsibility")] for one in state.descriptors]
    await frame.branch.check_secrets(
        prose, Authority.SecretValueInAgentCapabilityDescriptor, "a capability's description"
    )
    state.emit(
        "capabilities_listed",
        authority_source="uses",
        capability_refs=agent.uses,
        capabilities=state.descriptors,
    )

    async def choose(_: Operation) -> Object:
        return _way_to_decide(frame, agent)

    # A resume may bring other options, and an invocation must end as it began.
    way = await frame.branch.recorded("agent", choose)
    if run.journal_lock.is_retried and (wanted := host_decision(run.controls.agent_decisions.get(agent.id))):
        state.is_overruled = list(wanted) != way.get("decision")
    if "decision" in way:
        decision = Decision(*way["decision"])
        await state.turn_to(decision)
        state.emit("decision_recorded", **decision.facts(run.program))
        result = await run_selection(state, decision)
    else:
        result = await run_loop(state, way["initial_mode"], way["max_steps"])
    return _leave(state, result)


def _way_to_decide(frame: Frame, agent: air.Agent) -> Object:
    """Chooses who decides: a fixed decision, the provider, or the agent's only capability."""
    run, provider = frame.run, frame.run.host.provider_for(agent.id)
    if decision := host_decision(run.progress.agent_decisions.get(agent.id)):
        return {"decision": list(decision)}
    if provider or run.options.rehearse:
        mode = (provider and provider.initial_modes.get(agent.id)) or run.options.provider_initial_mode
        return {"initial_mode": mode or "summary", "max_steps": run.options.max_agent_steps}
    if len(agent.uses) == 1:
        return {
            "decision": list(Decision(SELECT, "uses_single_capability", "It has no other.", agent.uses[0]))
        }
    message = (
        f"`{agent.name}` has {len(agent.uses)} capabilities, and the run has no provider to choose for it."
    )
    raise RunError(Business.AgentDecisionRequired, message, selected_ref=agent.id, allowed_refs=agent.uses)


def _refused(state: AgentState, reason: str, error: RunError, **facts: object) -> RunError:
    caller = state.frame.caller_ref
    state.emit("interface_refused", caller_ref=caller, reason=reason, runtime_error_code=error.code, **facts)
    return error


def _enter(state: AgentState, arguments: list[Value]) -> None:
    """Checks the arguments against the agent's interface, and sets its inputs."""
    frame, agent, signature = state.frame, state.agent, state.agent.signature
    assert frame.caller is not None
    if signature is None:
        if arguments:
            error = RunError(
                Business.AgentInterfaceRequired, f"`{agent.name}` has no interface, so it takes no arguments."
            )
            raise _refused(state, "interface_missing", error)
        frame.values, frame.outside_names = dict(frame.caller.values), set(frame.caller.outside_names)
        state.inputs = {name: value for name, value in frame.values.items() if name in frame.outside_names}
        return
    if len(arguments) != (count := len(signature.inputs)):
        error = RunError(
            Business.AgentInterfaceInputRequired, f"`{agent.name}` must be given its {count} arguments."
        )
        reason = "input_count_mismatch" if arguments else "explicit_arguments_required"
        raise _refused(state, reason, error, expected_count=count, actual_count=len(arguments))
    for parameter, value in zip(signature.inputs, arguments, strict=True):
        if wrong := frame.run.program.types.mismatch(
            value, parameter.type_ref, f"arguments.{parameter.name}"
        ):
            error = wrong.error(
                Business.AgentInterfaceInputTypeMismatch, f"The arguments do not fit `{agent.name}`"
            )
            facts = {
                "input": parameter.name,
                "expected_type_ref": parameter.type_ref,
                "value_kind": kind_of(value),
            }
            raise _refused(state, "input_type_mismatch", error, **facts)
        frame.values[parameter.name] = value
    state.inputs, frame.outside_names = dict(frame.values), set(frame.values)
    state.emit(
        "interface_entered", caller_ref=frame.caller_ref, input_count=count, output_type=signature.output_type
    )


def _leave(state: AgentState, result: Value) -> Value:
    """Checks the result against the agent's interface."""
    frame, agent = state.frame, state.agent
    if agent.signature and (output := agent.signature.output_type):
        if wrong := frame.run.program.types.mismatch(result, output, "value"):
            error = wrong.error(
                Business.AgentInterfaceResultTypeMismatch, f"The result does not fit `{agent.name}`"
            )
            raise _refused(
                state, "result_type_mismatch", error, expected_type_ref=output, value_kind=kind_of(result)
            )
        state.emit(
            "interface_result_returned",
            caller_ref=frame.caller_ref,
            output_type=output,
            result_type=kind_of(result),
        )
    return result
