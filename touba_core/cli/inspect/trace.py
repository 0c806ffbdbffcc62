"""The facts of a trace, and of a run result. They may be another runtime's."""

from __future__ import annotations

from collections import Counter

from touba_core.cli.inspect.chronology import chronology, place_of, topic_of
from touba_core.manifest.json_values import members_at, string_at, value_at
from touba_core.runner.errors import InputError
from touba_core.runtime.advice import explain
from touba_core.runtime.outcome import is_rehearsal
from touba_core.runtime.values import Object, kind_of

_FORBIDDEN_KEYS = frozenset({"secret_value", "secret_values", "raw_payload", "payload_raw"})
_ENDS = ("run_completed", "admission_refused")


def trace_facts(trace: object) -> Object:
    events, run_id = _checked_events(trace), string_at(trace, "run", "run_id") or ""
    end = members_at(events[-1], "payload") if events[-1]["kind"] in _ENDS else {}
    refusal = string_at(end, "code")
    return {
        "run": run_id,
        "rehearsal": is_rehearsal(run_id) or value_at(events[0], "payload", "rehearsal") is True,
        "resumed": string_at(trace, "run", "segment_id") is not None,
        "entry": string_at(trace, "run", "entry_ref"),
        "air_digest": string_at(trace, "run", "air_digest"),
        "status": "failure" if refusal else string_at(end, "status"),
        "reason": refusal or string_at(end, "reason"),
        "events": len(events),
        "limits": _limits(events),
        "topics": dict(Counter(topic_of(event["kind"]) for event in events)),
        "failure": _failure(trace, events),
        "unknown_writes": _unknown_writes(events),
        "chronology": chronology(events),
        "problems": [] if end else ["The trace is cut short: it does not end with `run_completed`."],
    }


def result_facts(result: object) -> Object:
    if not isinstance(trace := value_at(result, "trace"), dict):
        raise InputError("The run result has no `trace`.")
    facts, messages, pending = (
        trace_facts(trace),
        value_at(result, "messages"),
        value_at(result, "pending_interactions"),
    )
    if any(facts[key] != value_at(result, key) for key in ("status", "reason")) and not facts["problems"]:
        facts["problems"].append("The result's `status` or `reason` is not that of its trace.")
    return facts | {
        "result_kind": kind_of(value_at(result, "result")),
        "messages": len(messages) if isinstance(messages, list) else 0,
        "open_questions": [
            {"ref": string_at(one, "interaction_ref"), "prompt": string_at(one, "prompt")}
            for one in (pending if isinstance(pending, list) else ())
        ],
    }


def _checked_events(trace: object) -> list[Object]:
    events = value_at(trace, "events")
    if not string_at(trace, "run", "run_id") or not isinstance(events, list) or not events:
        raise InputError("The trace is damaged: it lacks its `run.run_id` or its `events`.")
    for index, event in enumerate(events):
        if not string_at(event, "kind"):
            raise InputError(f"The trace is damaged: `events[{index}]` has no `kind`.")
    pending = [trace]
    while pending:
        if isinstance(part := pending.pop(), dict):
            if forbidden := _FORBIDDEN_KEYS & part.keys():
                raise InputError(
                    f"TraceSensitiveFieldForbidden: A trace may not have a key `{min(forbidden)}`."
                )
            pending += part.values()
        elif isinstance(part, list):
            pending += part
    return events


def _limits(events: list[Object]) -> list[Object]:
    loops = value_at(events[0], "payload", "max_loop_iterations")
    stated = [members_at(event, "payload") for event in events if event["kind"] == "budget_limit_checked"]
    stated += [{"budget_kind": "max_loop_iterations", "limit_value": loops}]
    return [
        {
            "kind": string_at(one, "budget_kind"),
            "value": one["limit_value"],
            "source": string_at(one, "authority_source"),
        }
        for one in stated
        if isinstance(one.get("limit_value"), int)
    ]


def _failure(trace: object, events: list[Object]) -> Object | None:
    if (found := explain(trace)) is None:
        return None
    at_node = (
        event for event in events if found.node_id and string_at(event, "air_ref", "node_id") == found.node_id
    )
    return {
        "code": found.code,
        "cause": found.cause,
        "place": next(filter(None, map(place_of, at_node)), None),
        "calls": found.chain,
        "what_to_change": found.remedy,
    }


def _unknown_writes(events: list[Object]) -> list[Object]:
    """A branch that ends after the first failure leaves only its status, which has no effect's id."""
    payloads = [members_at(event, "payload") for event in events]
    named = {
        string_at(one, "effect_id"): string_at(one, "tool_ref") or string_at(one, "target_ref")
        for one in reversed(payloads)
        if one.get("effect_state") == "unknown"
    }
    unnamed = Counter(string_at(one, "tool_ref") for one in payloads if one.get("effect_status") == "unknown")
    unnamed.subtract(named.values())
    writes = [*named.items(), *((None, tool) for tool in unnamed.elements())]
    return [{"tool_ref": tool, "effect_id": effect} for effect, tool in writes]
