"""Reduces an outcome to the little that a host reads. The result can be huge, and is only passed on."""

from __future__ import annotations

import json
from collections.abc import Mapping
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.runner.events import steps
from touba_core.runtime.advice import explain, remedy
from touba_core.runtime.outcome import Failure, Outcome, Wait, Write
from touba_core.runtime.state.store import JournalSummary
from touba_core.runtime.values import Object

if TYPE_CHECKING:
    from touba_core.runtime.tracebacks.reporting import Traceback

MAX_LISTED = 200
_MAX_TEXT = 20_000
_MAX_MESSAGE_CHARACTERS = 8_000_000
# A loop of `show` can emit any number of events and messages, so only the first and the last are kept.
_FIRST_KEPT, _LAST_KEPT = 20_000, 1000


class SegmentSettings(NamedTuple):
    """What a segment's process is told besides the run's options. No journal keeps it."""

    # As in `Controls`.
    texts: Mapping[Path, str]
    shows_tracebacks: bool = False


class FailureSummary(NamedTuple):
    code: str
    cause: str
    # The refs of the calls that were under way, from the entry inwards.
    chain: list[str]
    remedy: str
    air_ref: Object | None
    # As in an `Outcome`.
    traceback_number: int | None = None


class Summary(NamedTuple):
    status: str
    reason: str
    waits: list[Wait]
    failure: FailureSummary | None
    is_resumable: bool
    unknown_writes: list[Write]
    # The stage at which the run was refused before it began.
    refused_at: str | None
    # For the report, and cut short: the result as JSON, the texts of `show`, and what was done.
    result: str
    messages: list[str]
    steps: list[str]
    is_abridged: bool
    may_keep_inputs: bool
    # The external writes of the whole run that were made or may have been.
    writes: list[Write]
    can_retry: bool


class SegmentResult(NamedTuple):
    summary: Summary
    result_json: str


def segment_result(outcome: Outcome) -> SegmentResult:
    return SegmentResult(_summary(outcome), result_text(outcome))


def _summary(outcome: Outcome) -> Summary:
    result, events = outcome.result, outcome.result["trace"]["events"]
    return Summary(
        outcome.status,
        outcome.reason,
        outcome.waits,
        failure_summary(outcome),
        outcome.generation is not None,
        outcome.unknown_writes,
        events[0]["payload"].get("stage"),
        truncated(json.dumps(result["result"], indent=2, ensure_ascii=False)),
        [truncated(message["text"]) for message in result["messages"][-MAX_LISTED:]],
        list(map(str, islice(steps(events), MAX_LISTED + 1))),
        len(abridged(events)) < len(events) or _messages(result) != result["messages"],
        outcome.may_keep_inputs,
        outcome.writes,
        outcome.can_retry,
    )


def stored_summary(run: JournalSummary) -> Summary:
    """Summarises a run that is picked up from its journal, paused or ended."""
    return Summary(
        status=run.status if run.is_finished else "stopped",
        reason=run.reason or "",
        waits=run.waits,
        failure=run.failure and _bare_failure(run.failure),
        is_resumable=not run.is_finished,
        unknown_writes=run.unknown_writes,
        refused_at=None,
        result="null",
        messages=list(map(truncated, run.messages[-MAX_LISTED:])),
        steps=[],
        is_abridged=False,
        may_keep_inputs=False,
        writes=run.writes,
        can_retry=run.can_retry,
    )


def truncated(text: str) -> str:
    return text if len(text) <= _MAX_TEXT else f"{text[:_MAX_TEXT]}…"


def result_text(outcome: Outcome) -> str:
    """Serialises the `touba-run-result-v1`, with one line for each event so that it can be read as a file."""
    result, trace = outcome.result, outcome.result["trace"]

    def members(value: Object, last: str, indent: str) -> str:
        others = (f'{indent}"{key}": {json.dumps(part)},\n' for key, part in value.items() if key != last)
        return f'{{\n{"".join(others)}{indent}"{last}": '

    head = members(result | {"messages": _messages(result)}, "trace", "  ")
    events = ",\n".join(f"      {json.dumps(event)}" for event in abridged(trace["events"]))
    return f"{head}{members(trace, 'events', '    ')}[\n{events}\n    ]\n  }}\n}}\n"


def _messages(result: Object) -> list[Object]:
    kept = abridged(result["messages"])
    if sum(len(message["text"]) for message in kept) <= _MAX_MESSAGE_CHARACTERS:
        return kept
    return [message | {"text": truncated(message["text"])} for message in kept[-MAX_LISTED:]]


def abridged(items: list[Object]) -> list[Object]:
    return items[:_FIRST_KEPT] + items[_FIRST_KEPT:][-_LAST_KEPT:]


def failure_summary(outcome: Outcome) -> FailureSummary | None:
    if outcome.failure is None:
        return None
    summary, explained = _bare_failure(outcome.failure), explain(outcome.result)
    summary = summary._replace(traceback_number=outcome.traceback_number)
    return summary._replace(chain=explained.chain, remedy=explained.remedy) if explained else summary


def traceback_advice(traceback: Traceback) -> str:
    """Says why the text of a traceback is withheld, and how an editor's user can see it."""
    return f"{traceback.withheld} To see it next time, turn on `touba.showTracebacks`."


def _bare_failure(failure: Failure) -> FailureSummary:
    return FailureSummary(str(failure.code), failure.message, [], remedy(failure.code, {}), failure.air_ref)
