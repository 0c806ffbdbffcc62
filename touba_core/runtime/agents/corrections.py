"""Finds what a model must correct in a decision, so that it can be told before the decision is refused.

This only looks ahead. Whatever is finally decided still passes the checks of `loop`, `selection` and
`entering`, which alone guard a dispatch.
"""

from __future__ import annotations

from itertools import islice

from touba_core.base.diagnostic import listing
from touba_core.runtime.agents.decisions import SELECT, Decision, provider_decision
from touba_core.runtime.agents.selection import checked_arguments
from touba_core.runtime.agents.state import AgentState, Mode
from touba_core.runtime.codes import Authority, Business, Provider
from touba_core.runtime.endings import RunError
from touba_core.runtime.hosts import InvalidReplyError
from touba_core.runtime.program import inputs_of, output_of
from touba_core.runtime.values import Value

_MOST_FAULTS = 10


def check_reply(state: AgentState, reply: Value, mode: Mode) -> None:
    """Raises `InvalidReplyError` for a reply that would be refused, with the code of that refusal."""
    try:
        _check(state, provider_decision(reply, mode), mode)
    except RunError as error:
        raise InvalidReplyError(error.code, error.message, reply) from None


def _check(state: AgentState, decision: Decision, mode: Mode) -> None:
    if decision.action == "answer_directly":
        if (output := output_of(state.agent)) and (
            faults := _faults(state, {"result": (decision.content, output)})
        ):
            message = f"The result does not fit `{state.agent.name}`: {faults}"
            raise RunError(Business.AgentInterfaceResultTypeMismatch, message)
    elif mode == "finalization":
        if decision.action != "cannot_complete":
            message = "No steps are left, so the action must be `answer_directly` or `cannot_complete`."
            raise RunError(Authority.AgentStepLimitExceeded, message)
    elif decision.action == SELECT:
        _check_selection(state, decision)
    elif decision.action == "request_capabilities" and mode == "capabilities":
        message = "The capabilities have been shown, so the action cannot be `request_capabilities`."
        raise RunError(Provider.AgentDecisionProviderNoSelection, message)


def _check_selection(state: AgentState, decision: Decision) -> None:
    program, uses = state.frame.run.program, state.agent.uses
    if (target := program.callables.get(decision.target_ref or "")) is None:
        allowed = f"It must be {listing(uses, 'or')}." if uses else "The agent has no capabilities."
        raise RunError(Authority.AgentCapabilityNotAllowed, f"`target_ref` names nothing. {allowed}")
    # To reach for something outside `uses` is no slip of form, so it gets no second chance.
    if target.id not in uses:
        return
    given, inputs = decision.arguments, inputs_of(target)
    if isinstance(given, dict) and given.keys() == {one.name for one in inputs}:
        typed = {f"arguments.{one.name}": (given[one.name], one.type_ref) for one in inputs}
        if faults := _faults(state, typed):
            message = f"The arguments do not fit `{target.name}`: {faults}"
            raise RunError(Business.AgentCapabilityArgumentsInvalid, message)
    else:
        checked_arguments(state, target, given)


def _faults(state: AgentState, typed: dict[str, tuple[Value, str]]) -> str:
    """A sentence for each fault of these values, by path. One at a time would use up the corrections."""
    types = state.frame.run.program.types
    found = (one for path, (value, ref) in typed.items() for one in types.mismatches(value, ref, path))
    return " ".join(one.sentence for one in islice(found, _MOST_FAULTS))
