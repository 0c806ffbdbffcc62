"""The little that an editor reads of an outcome. The result may have megabytes, and is only passed on."""

from __future__ import annotations

import json
from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

from touba_core.manifest.requirements import name_of
from touba_core.runtime.advice import explain, remedy
from touba_core.runtime.outcome import Outcome, is_rehearsal
from touba_core.runtime.state.store import Listed
from touba_core.runtime.values import Object

MOST_LISTED = 200
_LONGEST_TEXT = 20_000
_MOST_SHOWN_CHARACTERS = 8_000_000
# A loop of `show` has no end of events and messages. Past these, only the first and the last are kept.
_FIRST_KEPT, _LAST_KEPT = 20_000, 1000


class Summary(NamedTuple):
    status: str
    reason: str
    # Each has the fields of a `Wait`.
    waits: list[Object]
    # `code`, `cause`, `chain`, `remedy` and `air_ref`.
    failure: Object | None
    is_resumable: bool
    unknown_writes: list[Object]
    # The stage at which the run was refused before it began.
    refused_at: str | None
    # For the report, and cut short: the result as JSON, the texts of `show`, and what was done.
    result: str
    messages: list[str]
    steps: list[str]
    is_abridged: bool
    may_keep_inputs: bool
    # The external writes of the whole run that were made or may have been.
    writes: list[Object]
    can_retry: bool


def summary_of(outcome: Outcome) -> Summary:
    result, events = outcome.result, outcome.result["trace"]["events"]
    return Summary(
        outcome.status,
        outcome.reason,
        [wait._asdict() for wait in outcome.waits],
        _failure(outcome),
        outcome.generation is not None,
        outcome.unknown_writes,
        events[0]["payload"].get("stage"),
        cut(json.dumps(result["result"], indent=2, ensure_ascii=False)),
        [cut(message["text"]) for message in result["messages"][-MOST_LISTED:]],
        list(islice(_steps(events), MOST_LISTED + 1)),
        len(_abridged(events)) < len(events) or _messages(result) != result["messages"],
        outcome.may_keep_inputs,
        outcome.writes,
        outcome.can_retry,
    )


def stored_summary(run: Listed) -> Summary:
    """Summarises a run that is picked up from its journal, paused or ended."""
    failure: Object | None = run.failure and {
        "code": str(run.failure.code),
        "cause": run.failure.message,
        "chain": [],
        "remedy": remedy(run.failure.code, {}),
        "air_ref": run.failure.air_ref,
    }
    return Summary(
        status=run.status if run.is_finished else "stopped",
        reason=run.reason or "",
        waits=[wait._asdict() for wait in run.waits],
        failure=failure,
        is_resumable=not run.is_finished,
        unknown_writes=run.unknown_writes,
        refused_at=None,
        result="null",
        messages=list(map(cut, run.messages[-MOST_LISTED:])),
        steps=[],
        is_abridged=False,
        may_keep_inputs=False,
        writes=run.writes,
        can_retry=run.can_retry,
    )


def cut(text: str) -> str:
    return text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}…"


def result_text(outcome: Outcome) -> str:
    """The `touba-run-result-v1`, with one line for each event so that it can be read as a file."""
    result, trace = outcome.result, outcome.result["trace"]

    def members(value: Object, last: str, indent: str) -> str:
        others = (f'{indent}"{key}": {json.dumps(part)},\n' for key, part in value.items() if key != last)
        return f'{{\n{"".join(others)}{indent}"{last}": '

    head = members(result | {"messages": _messages(result)}, "trace", "  ")
    events = ",\n".join(f"      {json.dumps(event)}" for event in _abridged(trace["events"]))
    return f"{head}{members(trace, 'events', '    ')}[\n{events}\n    ]\n  }}\n}}\n"


def _messages(result: Object) -> list[Object]:
    kept = _abridged(result["messages"])
    if sum(len(message["text"]) for message in kept) <= _MOST_SHOWN_CHARACTERS:
        return kept
    return [message | {"text": cut(message["text"])} for message in kept[-MOST_LISTED:]]


def _abridged(items: list[Object]) -> list[Object]:
    return items[:_FIRST_KEPT] + items[_FIRST_KEPT:][-_LAST_KEPT:]


def _failure(outcome: Outcome) -> Object | None:
    if (failure := outcome.failure) is None:
        return None
    told = explain(outcome.result)
    return {
        "code": str(failure.code),
        "cause": failure.message,
        "chain": told.chain if told else [],
        "remedy": told.remedy if told else remedy(failure.code, {}),
        "air_ref": failure.air_ref,
    }


def _steps(events: list[Object]) -> Iterator[str]:
    last_failure = None
    for event in events:
        match event["kind"], event["payload"]:
            case "tool_execution_status", {"status": "started", "tool_ref": tool}:
                verb = "Played" if is_rehearsal(event["run_id"]) else "Called"
                yield f"{verb} the tool `{name_of(tool)}`."
            case "agent_invocation_authorized", {"agent_ref": agent}:
                yield f"Entered the agent `{name_of(agent)}`."
            case "human_approval_decided", {"decision": decision}:
                yield f"An approval was decided: `{decision}`."
            case "user_interaction_answered", _:
                yield "A question was answered."
            # A failure is reported again at each call that it passes.
            case "failure_detected", {"runtime_error_code": code} if code != last_failure:
                last_failure = code
                yield f"A call failed with `{code}`."
            case "call_started", _:
                last_failure = None
