"""Trace events and the endings of runs, in the words that every front end shows."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from touba_core.base.refs import name_of
from touba_core.base.run_ids import is_rehearsal
from touba_core.manifest.json_values import members_at, string_at, strings_at, value_at
from touba_core.runner.waits import waits_for
from touba_core.runtime.advice import Explanation as Explanation
from touba_core.runtime.advice import by_code as by_code
from touba_core.runtime.advice import explain as explain
from touba_core.runtime.advice import explain_event as explain_event
from touba_core.runtime.advice import remedy as remedy
from touba_core.runtime.outcome import Outcome, Wait
from touba_core.runtime.values import Object

EXIT_CANCELLED = 5
REHEARSAL_NOTE = "This was a rehearsal: no handler or model was started, and nothing was written."

_STOPS = {
    "explicit_stop": "the program reached `stop`",
    "human_approval_rejected": "an approval was rejected",
    "human_approval_expired": "an approval expired",
    "human_approval_cancelled": "an approval was cancelled",
}
# Most events are plain computation, and their first word is enough to pass them over.
_STEP_TOPICS = ("trigger", "tool", "agent", "human", "user", "fallback", "parallel")
_PAUSES = {
    "human_approval_pending": "an approval",
    "user_input_pending": "an answer",
    "rehearsal_reply_pending": "a rehearsal reply",
}
_ENDINGS = {
    **{reason: f"Stopped: {why}." for reason, why in _STOPS.items()},
    "cancelled": "Cancelled. What was already done is not undone.",
    "timeout": "Cancelled: the run's timeout passed. What was already done is not undone.",
    "kill_switch": "Cancelled: the kill switch is on.",
}


def verdict(status: str, reason: str) -> str:
    """Says how a run ended, in words that follow "The run"."""
    if status == "cancelled":
        return "timed out" if reason == "timeout" else "was cancelled"
    return {"success": "succeeded", "failure": f"failed with {reason}"}.get(status, "stopped")


def standing(status: str, reason: str | None, waits: list[Wait]) -> str:
    """Says in a few words where a stored run stands, by its status in a list of runs."""
    if status == "waiting":
        if len(waits) > 1:
            return f"waits for {len(waits)} answers"
        return f"waits for approval {waits[0].number}" if waits[0].number else waits_for(waits[0].kind)
    if status == "stopped" and reason in _STOPS:
        return f"stopped: {_STOPS[reason].replace('`', '')}"
    return verdict(status, reason) if reason and status != "running" else status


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
    """Words an event that is notable enough for a line of progress. Most are routine, and give None."""
    if not event["kind"].startswith(_STEP_TOPICS):
        return None
    facts, is_played = _facts(event), is_rehearsal(string_at(event, "run_id") or "")
    match event["kind"], facts:
        case "trigger_execution_started", {"target_ref": target}:
            return Step("Starting", name_of(target))
        case "tool_execution_status", {"status": "started", "tool_ref": tool}:
            return Step("Playing" if is_played else "Calling", name_of(tool))
        case "tool_execution_status", {"status": "refused", "tool_ref": tool, "runtime_error_code": code}:
            verb = "Refused" if facts.get("phase") == "admission" else "Failed"
            return Step(verb, f"{name_of(tool)}: {code}", "bad")
        case "agent_invocation_authorized", {"agent_ref": agent}:
            return Step("Entering", name_of(agent))
        case "agent_decision_provider_call_attempted", {"agent_ref": agent} if not is_played:
            return Step(
                "Deciding" if facts.get("provider_attempt", "0") == "0" else "Retrying", name_of(agent)
            )
        case "agent_capability_selected", {"agent_ref": agent, "selected_ref": chosen}:
            return Step("Chosen", f"{name_of(chosen)}, by {name_of(agent)}")
        case "agent_direct_answer_returned", {"agent_ref": agent}:
            return Step("Answered", f"by {name_of(agent)}")
        case "human_approval_decided", {"decision": "expired" | "cancelled" as decision}:
            return Step("Approval", decision, "warning")
        case "human_approval_decided", {"decision": decision}:
            return Step(_humanized(decision), "the request", "good" if decision == "approved" else "warning")
        case "user_interaction_answered", _:
            return Step("Answered", "a question")
        case "fallback_selected", _:
            return Step("Took", "the fallback", "warning")
        case "parallel_group_admitted", _:
            return Step("Parallel", _branches(facts))
        case "parallel_join_completed", _:
            return Step("Joined", _branches(facts))
    return None


def notice_of(event: Object) -> Step | None:
    """Words an event that says why a run waits for a model, or warns about one. A log needs these too."""
    notice = string_at(event, "payload", "notice")
    verb = "Waiting" if value_at(event, "payload", "delay_ms") else "Warning"
    return Step(verb, notice, "warning") if notice else None


def steps(events: Iterable[Object]) -> Iterator[Step]:
    return filter(None, map(step_of, events))


class Label(NamedTuple):
    """The words for an event in a timeline."""

    title: str
    note: str | None = None
    # Who decided. In a rehearsal, "you" stands in for people, models and tools.
    by: Literal["program", "model", "person", "you", "host"] | None = None


def label_of(event: Object) -> Label:
    """Words any event, even one of an unknown kind or shape. One that is a step keeps the step's words."""
    if notice := notice_of(event):
        return Label(notice.verb, notice.subject)
    kind, facts = event["kind"], _facts(event)
    is_played = is_rehearsal(string_at(event, "run_id") or "")
    title = str(step_of(event) or _humanized(kind))
    match kind:
        case "run_started":
            return Label("Resumed" if event.get("sequence_index") else "Started")
        case "run_completed":
            return _ending_label(facts)
        case "run_cancel_requested":
            return Label("Asked to cancel", by="host")
        case "trigger_event_accepted":
            return Label(f"{name_of(facts.get('trigger_ref', 'A trigger'))} accepted the event")
        case "scope_exited":
            return Label("Ended")
        case "binding_created":
            return Label(f"Bound {facts.get('binding', 'a value')}")
        case "branch_evaluated":
            return Label("Tested", f"→ {facts.get('selected_edge_role', '?')}", "program")
        case "loop_evaluated":
            passes = _count(event, "iteration_index") or 0
            if value_at(event, "payload", "condition_result"):
                return Label("Loop", f"pass {passes + 1}")
            return Label("Loop", f"ended after {passes} {'pass' if passes == 1 else 'passes'}")
        case "user_interaction_shown":
            return Label("Showed a message")
        case "user_interaction_requested":
            return Label("Asked a question")
        case "user_interaction_answered":
            return Label(title, by="you" if is_played else "person")
        case "human_approval_requested":
            return Label("Asked for approval")
        case "human_approval_decided":
            return _approval_label(title, event, is_played=is_played)
        case "agent_decision_recorded":
            return _decision_label(facts, is_played=is_played)
        case "tool_binding_authorized" | "tool_execution_status":
            return _tool_label(title, facts, is_played=is_played)
        case "failure_detected" | "admission_refused":
            is_refusal = kind == "admission_refused" or facts.get("failure_family") == "authority"
            code = facts.get("runtime_error_code") or facts.get("code", "no code")
            return Label(f"{'Refused' if is_refusal else 'Failed'}: {code}", string_at(event, "message"))
        case "fallback_selected":
            return Label(title, by="program")
        case "parallel_group_admitted" | "parallel_group_started":
            return Label("Parallel", _branches(facts) or None)
        case "parallel_branch_started":
            index = _count(event, "index")
            return Label(f"Branch {'?' if index is None else index + 1}")
    return Label(title, facts.get("budget_kind") or facts.get("reason", "").replace("_", " ") or None)


def _ending_label(facts: dict[str, str]) -> Label:
    reason = facts.get("reason", "")
    if reason.endswith("_pending"):
        return Label("Paused", f"When this was recorded, it waited for {_PAUSES.get(reason, 'an answer')}")
    titles = {"success": "Finished", "failure": "Failed", "cancelled": "Cancelled"}
    note = None if reason == "completed" else _humanized(_STOPS.get(reason, reason)) or None
    if omitted := facts.get("events_omitted"):
        note = f"{omitted} events of plain computation were left out"
    return Label(titles.get(facts.get("status", ""), "Stopped"), note)


def _approval_label(title: str, event: Object, *, is_played: bool) -> Label:
    facts = _facts(event)
    roles = ", ".join(role for _, role in strings_at(event, "payload", "attested_roles"))
    signer = f"{'' if is_played else 'by an attested signer'} {roles and f'as {roles}'}".strip()
    label = Label(title, signer if signer and "signer_ref" in facts else None)
    return (
        label if facts.get("decision") == "expired" else label._replace(by="you" if is_played else "person")
    )


def _decision_label(facts: dict[str, str], *, is_played: bool) -> Label:
    is_only_choice = "single" in facts.get("decision_source", "")
    if (action := facts.get("action") or "select_capability") == "select_capability":
        chosen = name_of(facts.get("selected_ref", "something that is not in the program"))
        title, note = f"Chose {chosen}", "its only capability" if is_only_choice else None
    else:
        titles = {"answer_directly": "Chose to answer", "request_human_review": "Asked for a review"}
        title, note = titles.get(action, _humanized(action)), None
    return Label(title, note, "program" if is_only_choice else "you" if is_played else "model")


def _tool_label(title: str, facts: dict[str, str], *, is_played: bool) -> Label:
    match facts:
        case {"effect_status": "unknown"}:
            return Label(title, "it is not known whether it wrote")
        case {"phase": "journal_restore"}:
            return Label(title, "result from the journal")
        case {"effect_status": "not_dispatched"}:
            return Label(title, "not started")
        case {"phase": "dispatch"} if is_played:
            return Label(title, by="you")
        case {"effect_contract_kind": "external_write"} if not is_played:
            return Label(title, "external write")
    return Label(title)


def _facts(event: Object) -> dict[str, str]:
    """The strings and integers of an event's payload, as text. A foreign trace may hold anything there."""
    return {key: str(fact) for key, fact in members_at(event, "payload").items() if type(fact) in (str, int)}


def _count(event: Object, key: str) -> int | None:
    found = value_at(event, "payload", key)
    return found if isinstance(found, int) else None


def _branches(facts: dict[str, str]) -> str:
    count, limit = facts.get("count"), facts.get("max_concurrency")
    parts = [count and f"{count} {'branch' if count == '1' else 'branches'}", limit and f"{limit} at a time"]
    return ", ".join(filter(None, parts))


def _humanized(code: str) -> str:
    """Turns `budget_limit_exceeded` into "Budget limit exceeded"."""
    return code[:1].upper() + code[1:].replace("_", " ")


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
