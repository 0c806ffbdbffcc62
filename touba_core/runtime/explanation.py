"""Why a run failed or was refused, told from its trace alone. The trace may be anyone's, or damaged."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.manifest.plain import members_at, string_at, value_at
from touba_core.runtime.remedies import remedy


class Explanation(NamedTuple):
    code: str
    # The trace's own words, which are plain text.
    cause: str
    # The refs of the calls that were under way, the entry first.
    chain: list[str]
    remedy: str
    # Of the innermost statement, if the trace names one.
    node_id: str | None = None


def explain(trace: object) -> Explanation | None:
    """None unless the run failed. It takes a trace, or a run result that holds one."""
    events = _events(trace)
    if code := string_at(events, 0, "payload", "code"):
        stage = string_at(events, 0, "payload", "stage") or "unknown"
        return Explanation(
            code, f"The run was refused at the stage `{stage}`, and nothing ran.", [], remedy(code, {})
        )
    end = members_at(events[-1] if events else None, "payload")
    if end.get("status") != "failure":
        return None
    failures = (index for index in reversed(range(len(events))) if _code(events[index]) == end.get("reason"))
    if (last := next(failures, None)) is None:
        code = str(end.get("reason"))
        return Explanation(code, "The trace does not say more.", [], remedy(code, {}))
    return explain_event(trace, last)


def explain_event(trace: object, index: int) -> Explanation | None:
    """None unless the event at this index is a `failure_detected`."""
    events = _events(trace)
    if not 0 <= index < len(events) or (code := _code(events[index])) is None:
        return None
    # A failure is reported again at each call that it passes, the innermost first.
    for earlier in reversed(range(index)):
        if (other := _code(events[earlier])) is None:
            continue
        is_passed_on = string_at(events[earlier], "payload", "failure_mode") not in ("fallback", "stop")
        if (
            other != code
            or not is_passed_on
            or events[earlier].get("message") != events[index].get("message")
        ):
            break
        index = earlier
    event = events[index]
    facts = members_at(event, "payload")
    node = string_at(facts, "origin_node_id") or string_at(event, "air_ref", "node_id")
    return Explanation(
        code, string_at(event, "message") or code, _chain(events, index), remedy(code, facts), node
    )


def _events(trace: object) -> list[dict[str, object]]:
    events = value_at(trace, "events") or value_at(trace, "trace", "events")
    return [members_at(event) for event in events] if isinstance(events, list) else []


def _code(event: dict[str, object]) -> str | None:
    return (
        string_at(event, "payload", "runtime_error_code") if event.get("kind") == "failure_detected" else None
    )


def _chain(events: list[dict[str, object]], index: int) -> list[str]:
    payload = members_at(events[index], "payload")
    if isinstance(stated := payload.get("call_chain"), list):
        return [ref for ref in stated if isinstance(ref, str)]
    # Another runtime's trace has only its spans to go by.
    contexts = (members_at(event, "payload", "trace_context") for event in events[: index + 1])
    spans = {string_at(context, "span_id"): context for context in contexts if context}
    chain, span = [], string_at(payload, "trace_context", "span_id")
    while span and (context := spans.pop(span, None)):
        chain.append(string_at(context, "target_ref"))
        span = string_at(context, "parent_span_id")
    inner = (string_at(payload, key) for key in ("target_ref", "tool_ref"))
    return [*filter(None, reversed(chain)), *dict.fromkeys(filter(None, inner))]
