"""Trace events and the endings of runs, in the words that every front end shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from touba_core.base.refs import name_of
from touba_core.manifest.json_values import members_at, string_at, value_at
from touba_core.runtime.advice import Explanation as Explanation
from touba_core.runtime.advice import explain as explain
from touba_core.runtime.advice import explain_event as explain_event
from touba_core.runtime.advice import remedy as remedy
from touba_core.runtime.outcome import Outcome, is_rehearsal
from touba_core.runtime.values import Object

EXIT_CANCELLED = 5
REHEARSAL_NOTE = "This was a rehearsal: no handler or model was started, and nothing was written."

_ENDINGS = {
    "explicit_stop": "Stopped: the program reached `stop`.",
    "human_approval_rejected": "Stopped: an approval was rejected.",
    "human_approval_expired": "Stopped: an approval expired.",
    "human_approval_cancelled": "Stopped: an approval was cancelled.",
    "cancelled": "Cancelled. What was already done is not undone.",
    "timeout": "Cancelled: the run's timeout passed. What was already done is not undone.",
    "kill_switch": "Cancelled: the kill switch is on.",
}


def verdict(status: str, reason: str) -> str:
    """Says how a run ended, in words that follow "The run"."""
    if status == "cancelled":
        return "timed out" if reason == "timeout" else "was cancelled"
    return {"success": "succeeded", "failure": f"failed with {reason}"}.get(status, "stopped")


def ending_sentence(reason: str) -> str | None:
    """Says why a run was stopped or cancelled. None for a success, a failure or a pause."""
    return _ENDINGS.get(reason)


def exit_code(outcome: Outcome) -> int:
    if outcome.status == "cancelled" or outcome.reason == "human_approval_cancelled":
        return EXIT_CANCELLED
    if outcome.status == "stopped":
        return 3 if outcome.reason.endswith("_pending") else 4
    return 0 if outcome.status == "success" else 1


def was_refused(outcome: Outcome) -> bool:
    """Whether admission turned the request away, so that nothing ran."""
    return "admission" in outcome.result["trace"]["run"]


class Step(NamedTuple):
    """One notable thing that a run did. A terminal aligns and colours the verb."""

    verb: str
    subject: str
    tone: Literal["good", "warning", "bad"] = "good"

    def __str__(self) -> str:
        return f"{self.verb} {self.subject}"


def step_of(event: Object) -> Step | None:
    """Words an event of a run that is under way. Most events are routine, and give None."""
    facts, is_played = event["payload"], is_rehearsal(event["run_id"])
    match event["kind"], facts:
        case "trigger_execution_started", {"target_ref": target}:
            return Step("Starting", name_of(target))
        case "tool_execution_status", {"status": "started", "tool_ref": tool}:
            return Step("Playing" if is_played else "Calling", name_of(tool))
        case "tool_execution_status", {"status": "refused", "tool_ref": tool, "runtime_error_code": code}:
            verb = "Refused" if facts["phase"] == "admission" else "Failed"
            return Step(verb, f"{name_of(tool)}: {code}", "bad")
        case "agent_invocation_authorized", {"agent_ref": agent}:
            return Step("Entering", name_of(agent))
        case "agent_decision_provider_call_attempted", {"agent_ref": agent} if not is_played:
            return Step("Retrying" if facts["provider_attempt"] else "Deciding", name_of(agent))
        case "agent_capability_selected", {"agent_ref": agent, "selected_ref": chosen}:
            return Step("Chosen", f"{name_of(chosen)}, by {name_of(agent)}")
        case "agent_direct_answer_returned", {"agent_ref": agent}:
            return Step("Answered", f"by {name_of(agent)}")
        case "human_approval_decided", {"decision": decision}:
            return Step("Approval", decision, "good" if decision == "approved" else "warning")
        case "user_interaction_answered", _:
            return Step("Answered", "by a person")
        case "fallback_selected", _:
            return Step("Recovering", "with the fallback", "warning")
        case "parallel_group_admitted", {"count": count, "max_concurrency": limit}:
            return Step("Parallel", f"{count} in all, up to {limit} at a time")
        case "parallel_join_completed", {"count": count}:
            return Step("Joined", f"{count} in all")
    return None


def notice_of(event: Object) -> Step | None:
    """Words an event that says why a run waits for a model, or warns about one. A log needs these too."""
    notice = event["payload"].get("notice")
    verb = "Waiting" if event["payload"].get("delay_ms") else "Warning"
    return Step(verb, notice, "warning") if notice else None


def steps(events: Iterable[Object]) -> Iterator[Step]:
    return filter(None, map(step_of, events))


# The topic under which an event is counted, by the first word of its kind.
_TOPICS = {
    **dict.fromkeys(("run", "admission", "kill"), "run"),
    **dict.fromkeys(("scope", "binding", "branch", "loop"), "flow"),
    **dict.fromkeys(("failure", "fallback"), "failures"),
    **dict.fromkeys(("call", "dispatch"), "calls"),
    **{word: f"{word}s" for word in ("tool", "secret", "agent", "budget", "trigger")},
    "human": "approvals",
    "user": "interactions",
    "memory": "memory",
    "parallel": "parallel",
}
# The events that a chronology lists, with the payload keys that it shows. It lists every refusal too.
_NOTABLE = {
    "run_started": "entry_ref",
    "run_completed": "status reason",
    "admission_refused": "code stage",
    "tool_binding_authorized": "tool_ref effect_contract_kind",
    "tool_approval_authorized": "tool_ref",
    "agent_invocation_authorized": "agent_ref caller_ref",
    "agent_decision_recorded": "agent_ref action selected_ref decision_source",
    "agent_decision_provider_retry_scheduled": "agent_ref reason delay_ms",
    "agent_step_limit_exceeded": "agent_ref max_agent_steps",
    "human_approval_requested": "approval_ref",
    "human_approval_checkpoint_loaded": "approval_ref",
    "human_approval_decided": "decision attested_roles",
    "user_interaction_requested": "interaction_ref",
    "user_interaction_answered": "interaction_ref",
    "failure_detected": "runtime_error_code target_ref failure_mode",
    "fallback_selected": "failure_path_ref",
    "budget_limit_exceeded": "budget_kind limit_value authority_source",
    "kill_switch_enabled": "scope",
    "run_timeout_exceeded": "timeout_ms",
    "run_cancel_requested": "authority_source reason",
    "run_cancelled": "authority_source reason",
    "parallel_group_admitted": "count max_concurrency",
    "parallel_join_completed": "count",
    "parallel_join_failed": "runtime_error_code",
    "trigger_event_accepted": "trigger_ref target_ref",
    "trigger_rate_limited": "trigger_ref limit_value",
}
_REFUSAL_KEYS = (
    "runtime_error_code tool_ref agent_ref selected_ref secret_handle memory_ref reason effect_status"
)


def topic_of(kind: str) -> str:
    return _TOPICS.get(kind.partition("_")[0], "other")


def place_of(event: Object) -> str | None:
    match value_at(event, "air_ref", "source_ref"):
        case {"source_id": str(name), "start_line": int(line), "start_column": int(column)}:
            return f"{name}:{line + 1}:{column + 1}"
    return None


def chronology(events: list[Object]) -> list[Object]:
    """Lists the notable events of a stored trace, which another toolchain may have written."""
    lines = []
    for position, event in enumerate(events):
        kind, payload, index = event["kind"], members_at(event, "payload"), event.get("sequence_index")
        is_refusal = "refused" in kind or payload.get("status") == "refused"
        if keys := _NOTABLE.get(kind) or (is_refusal and _REFUSAL_KEYS):
            lines.append(
                {
                    "index": index if isinstance(index, int) else position,
                    "at": string_at(event, "observed_at"),
                    "kind": kind,
                    "facts": {key: payload[key] for key in keys.split() if _is_plain(payload.get(key))},
                    "place": place_of(event),
                }
            )
    return lines


def _is_plain(value: object) -> bool:
    parts = value if isinstance(value, list) else [value]
    return bool(parts) and all(isinstance(part, str | int) for part in parts)
