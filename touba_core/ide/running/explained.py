"""Why a run failed, for a hover on an event of its trace. It needs no source."""

from __future__ import annotations

import re
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.card import Card, inline, literal
from touba_core.ide.host.json_files import host_file
from touba_core.manifest import json_values
from touba_core.manifest.json_tree import JsonNode
from touba_core.manifest.requirements import name_of
from touba_core.project.snapshot import Snapshot

if TYPE_CHECKING:
    from touba_core.runtime.advice import Explanation

REHEARSAL_NOTE = "This trace is of a rehearsal, in which no handler or model was started."

_REFUSAL = re.compile("refused|denied|exceeded|rate_limited|failed|violation")
_MOST_CALLS = 20


class Told(NamedTuple):
    span: FileSpan
    is_rehearsal: bool
    # None for an event that tells of no failure.
    card: Card | None


def told_at(snapshot: Snapshot, at: FileOffset) -> Told | None:
    """None outside the events of a trace."""
    file = host_file(snapshot, at.path)
    if file is None or file.kind != "trace" or file.root is None:
        return None
    here = file.root.at(at.offset)
    event: JsonNode | None = here
    while event and not (event.get("sequence_index") and event.get("kind")):
        event = event.parent
    kind = event and event.get("kind")
    if event is None or kind is None:
        return None
    shown = kind if here.kind in ("object", "array") else here
    facts = _value(event)
    found = _explanation(event, facts)
    is_rehearsal = (json_values.string_at(facts, "run_id") or "").startswith("rehearsal-")
    return Told(FileSpan(at.path, shown.start, shown.end), is_rehearsal, found and _card(found))


def _explanation(event: JsonNode, facts: object) -> Explanation | None:
    kind, status = (
        json_values.string_at(facts, "kind") or "",
        json_values.string_at(facts, "payload", "status") or "",
    )
    code = json_values.string_at(facts, "payload", "runtime_error_code")
    is_ending = kind == "admission_refused" or (kind, status) == ("run_completed", "failure")
    if not (is_ending or code or _REFUSAL.search(f"{kind} {status}")):
        return None
    # Imported here to keep the runtime out of the server's start-up.
    from touba_core.runtime.advice import Explanation, explain, explain_event, remedy

    # In a trace that is cut short, the events may have no array around them.
    array = event.parent
    starts, events = _events(array) if array and array.kind == "array" else ([event.start], [facts])
    index = starts.index(event.start) if event.start in starts else 0
    if is_ending:
        return explain({"events": events[: index + 1] if kind == "run_completed" else [facts]})
    failures = [
        n for n, other in enumerate(events) if json_values.string_at(other, "kind") == "failure_detected"
    ]
    # A refusal comes before the failure that it causes, and a summing-up such as a failed join after it.
    later, earlier = (
        [n for n in failures if n >= index],
        [n for n in reversed(failures) if n < index and code],
    )
    for n in (*later, *earlier):
        if code in (None, json_values.string_at(events[n], "payload", "runtime_error_code")):
            return explain_event({"events": events}, n)
    cause = json_values.string_at(facts, "message") or "The trace does not say more."
    return (
        Explanation(code, cause, [], remedy(code, json_values.members_at(facts, "payload"))) if code else None
    )


@lru_cache(maxsize=1)
def _events(array: JsonNode) -> tuple[list[int], list[object]]:
    """Each is read by itself, so that a damaged one costs only itself."""
    return [event.start for event in array.elements], list(map(_value, array.elements))


def _value(node: JsonNode) -> object:
    return json_values.parse_or_none(node.written)


def _card(found: Explanation) -> Card:
    calls = [literal(name_of(ref)) for ref in found.chain]
    if len(calls) > _MOST_CALLS:
        calls[_MOST_CALLS // 2 : -_MOST_CALLS // 2] = ["…"]
    facts = [f"Calls: {' → '.join(calls)}"] if calls else []
    return Card(
        summary=f"{literal(found.code)}: {inline(found.cause)}",
        facts=[*facts, f"What to change: {inline(found.remedy)}"],
    )
