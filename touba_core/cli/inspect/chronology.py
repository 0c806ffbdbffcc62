"""The events of a trace that are worth a line each, and the topics under which all are counted."""

from __future__ import annotations

from touba_core.manifest.json_values import members_at, string_at, value_at
from touba_core.runtime.values import Object

# By the first word of an event's kind.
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
# With the keys of the payload that the line shows. Every refusal gets a line too.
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
_OF_A_REFUSAL = (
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
    lines = []
    for position, event in enumerate(events):
        kind, payload, index = event["kind"], members_at(event, "payload"), event.get("sequence_index")
        is_refusal = "refused" in kind or payload.get("status") == "refused"
        if keys := _NOTABLE.get(kind) or (is_refusal and _OF_A_REFUSAL):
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
