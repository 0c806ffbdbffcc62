"""The bounded loop in which a provider decides for an agent."""

from __future__ import annotations

from touba_core.runtime.agents.asking import ask
from touba_core.runtime.agents.decisions import SELECT, Decision
from touba_core.runtime.agents.selection import run_selection
from touba_core.runtime.agents.state import AgentState, Mode
from touba_core.runtime.codes import Authority, Provider
from touba_core.runtime.endings import RunError, Stopped
from touba_core.runtime.people.approvals import Question, decided
from touba_core.runtime.values import Value, without_none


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
    frame, agent, step = state.frame, state.agent, state.step or 0
    ref = f"approval:{agent.id}:step-{step}:human-review"
    facts = without_none(
        mode="agent_review",
        **dict.fromkeys(("agent_ref", "caller_ref", "requester_ref"), agent.id),
        step_index=step,
        review_prompt_present=decision.content is not None,
        reason_present=decision.has_reason,
    )
    state.emit("human_review_requested", approval_ref=ref, **facts)
    values = {f"value:{name}": value for name, value in state.inputs.items()}
    context = without_none(refs=list(values), values=values, prompt=decision.content, reason=decision.reason)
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
