"""Reopens the calls at which a run failed, so that a replay of its journal makes them again.

Only the last operation of a branch is ever reopened. Everything before it stays on record, so no finished
call is repeated, and a write keeps the entry and the effect id of its first dispatch.

Listing runs imports this module, so it must not load AIR's model or pydantic.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from typing import NamedTuple

from touba_core.air.digest import digest
from touba_core.runtime.errors import UNKNOWN_OUTCOME_CODES, Authority, Business
from touba_core.runtime.outcome import Failure, RunEnding, Write
from touba_core.runtime.state.journal import Journal, Place, write_in
from touba_core.runtime.trace import instant, now
from touba_core.runtime.values import Object, Value

# These depend only on the program and on what is already on record, so they would fail again.
_PERMANENT = (
    Authority.AgentProviderObservationsBudgetExceeded,
    Authority.HumanApprovalStateLimitExceeded,
    Business.AgentCapabilityDescriptionRequired,
    Business.ToolInputSchemaInvalid,
    Business.TriggerReplayRejected,
)

# From a tool's ref to the approval policy that its calls have now.
PolicyOf = Callable[[str], Object | None]


class WriteOutcome(NamedTuple):
    """What a person found out about a write whose handler gave no usable reply."""

    is_applied: bool
    # The result that the program goes on with, if the write was applied and the tool has an output type.
    value: Value = None


def can_retry(journal: Journal, reason: str) -> bool:
    """Whether a run that failed for this reason could get further if it went on from there."""
    if reason == Authority.LoopIterationLimitExceeded:
        # Under a higher limit, a replay would miss a failure that an `on failure` once caught.
        return not journal.progress.counts.get("caught_loop_limits")
    record = journal.records.get(_last_of_root(journal), {})
    if record.get("what") != "group" or "value" not in record:
        return _failure_code(record) is not None
    code = record["value"].get("ending", {}).get("code")
    in_branches = {_failure_code(journal.records[place]) for place in _last_operations(journal)}
    return code is not None and (code in in_branches or code in UNKNOWN_OUTCOME_CODES)


def ending_of(journal: Journal) -> RunEnding | None:
    """How a finished run ended. A journal of version 1 did not store it, so there it is worked out."""
    progress = journal.progress
    if progress.status != "finished" or progress.ending:
        return progress.ending
    ended_at = instant(datetime.fromtimestamp(journal.path.stat().st_mtime, UTC))
    last = journal.records.get(_last_of_root(journal), {})
    ending = (
        last["value"].get("ending") if last.get("what") == "group" and "value" in last else last.get("ending")
    )
    if not ending or "code" not in ending:
        return RunEnding("finished", None, None, False, ended_at)
    failure = Failure(ending["code"], ending["message"], ending["at"])
    return RunEnding("failure", failure.code, failure, can_retry(journal, failure.code), ended_at)


def open_writes(journal: Journal) -> list[Write]:
    """The writes that a retry must settle: each was made or may have been, and gave the program no result."""
    return [write for write, _ in _open_writes(journal).values()]


def open_write_handlers(journal: Journal) -> list[Object]:
    """What the executors recorded of the open writes' calls, which may have outlived their run."""
    begun = (journal.records[place]["begun"] for _, place in _open_writes(journal).values())
    return [one["handler"] for one in begun if "handler" in one]


def reopen(
    journal: Journal, outcomes: Mapping[str, WriteOutcome], policy_of: PolicyOf, *, continues: bool
) -> None:
    """Prepares a journal for a retry, in memory. The next commit stores it, so a refused retry changes
    nothing.
    """
    progress, writes = journal.progress, _open_writes(journal)
    if ending := ending_of(journal):
        progress.retried.append(ending)
    records = {place: journal.records[place] for place in _last_operations(journal)}
    for place, record in records.items():
        if record["what"] == "group" and not _failure_code(record):
            _reopen_group(journal, place)
        elif _failure_code(record):
            # A handler that hung must not use up the time that its retry needs.
            progress.elapsed_ms = min(progress.elapsed_ms, record.get("started_ms", progress.elapsed_ms))
            _reopen_call(journal, place)
    for effect_id, outcome in outcomes.items():
        _state_outcome(journal, writes[effect_id][1], outcome, continues=continues)
    for place, record in records.items():
        if continues and record["what"] in ("admission", "tool") and "value" not in record:
            _rewind_if_needed(journal, place, record.get("ending", {}), policy_of)
    # Only the program's own budgets are beyond a retry's reach. What was used still counts.
    progress.status, progress.ending, progress.limits = "running", None, {}


def _failure_code(record: Object) -> str | None:
    """The code with which an operation failed, unless making it again is sure to fail too."""
    ending = record.get("ending", {})
    code: str | None = ending.get("code") or record.get("refused_with")
    if budget_source := ending.get("details", {}).get("budget_authority_source"):
        return None if budget_source == "air" else code
    return None if record.get("what") == "check" or code in _PERMANENT else code


def _last_of_root(journal: Journal) -> Place:
    return "", journal.frontier.get("", 0)


def _last_operations(journal: Journal) -> list[Place]:
    """The root's last operation and, if that is a group which has not joined, the last of each branch."""
    last = _last_of_root(journal)
    if (record := journal.records.get(last)) is None:
        return []
    if record["what"] != "group" or "results" in record.get("value", ()):
        return [last]
    number = sum(not branch and one["what"] == "group" for (branch, _), one in journal.records.items())
    prefix = f"{journal.header.run_id}/parallel-{number}/"
    branches = (place for place in journal.frontier.items() if place[0].startswith(prefix))
    return [last, *filter(journal.records.__contains__, branches)]


def _open_writes(journal: Journal) -> dict[str, tuple[Write, Place]]:
    found = {}
    for place in _last_operations(journal):
        record = journal.records[place]
        write = write_in(record)
        if write and "value" not in record and ("ending" in record or "stated" not in record["begun"]):
            found[write.effect_id] = write, place
    return dict(sorted(found.items(), key=lambda item: item[1][0].effect_index))


def _without(facts: Object | None, key: str) -> Object | None:
    return facts and {name: value for name, value in facts.items() if name != key}


def _reopen_group(journal: Journal, place: Place) -> None:
    """Reopens a group that a failure ended. One that a `stop` or a rejection ended stays closed."""
    record = journal.records[place]
    ending = record.get("value", {}).get("ending") or (record["begun"] or {}).get("ending", {})
    if "code" in ending:
        journal.stage(*place, {"what": "group", "begun": _without(record["begun"], "ending"), "writes": 0})


def _reopen_call(journal: Journal, place: Place) -> None:
    (branch, tick), record = place, journal.records[place]
    if record["what"] == "check":
        journal.rewind(branch, tick - 1)
    else:
        if "refused_with" in record:
            _keep_replaced(journal, place, {})
        begun = _without(record["begun"], "stated")
        journal.stage(*place, {"what": record["what"], "begun": begun, "writes": record["writes"]})


def _rewind_if_needed(journal: Journal, place: Place, failure: Object, policy_of: PolicyOf) -> None:
    """Reopens what led up to a tool's call that has made no write, if the call could not succeed as it is."""
    (branch, tick), record = place, journal.records[place]
    named: Object = (record["begun"] or {}).get("effect") or failure.get("details", {})
    tool_ref = named.get("tool_ref")
    if write_in(record) or tool_ref is None:
        return

    def record_at(earlier: int) -> Object:
        return journal.records.get((branch, earlier), {})

    admitted_at = next(one for one in range(tick, 0, -1) if record_at(one).get("what") == "admission")
    # Only a check of the budgets lies between an agent's decision and the admission of its chosen tool.
    decided_at = admitted_at - 2
    approvals = (one for one in map(record_at, range(admitted_at, tick)) if one.get("what") == "approval")
    permit = next((approval["value"]["policy_digest"] for approval in approvals), None)
    is_over_a_limit = failure.get("code") == Authority.ToolPayloadConstraintViolation and not record["begun"]
    if is_over_a_limit and _chosen_ref(record_at(decided_at)) == tool_ref:
        again_from = decided_at
    elif (policy := policy_of(tool_ref)) is not None and digest(policy) != permit:
        again_from = admitted_at
    else:
        return
    what = record_at(again_from)["what"]
    _keep_replaced(journal, (branch, again_from), failure)
    journal.rewind(branch, again_from)
    journal.stage(branch, again_from, {"what": what, "begun": None, "writes": 0})


def _keep_replaced(journal: Journal, first: Place, failure: Object) -> None:
    """Sets aside who decided what from a place on, and any write, before those records are replaced.

    `failure` is the ending that the branch's last record had before it was reopened.
    """
    (branch, start), last, progress = first, journal.frontier[first[0]], journal.progress
    earlier = [one for one in progress.replaced if one["branch"] == branch and one["before"] >= start]
    kept, at = [], now()
    for tick in range(start, last + 1):
        kept += [one for one in earlier if one["before"] == tick]
        record = journal.records.get((branch, tick), {})
        is_decided = record.get("what") in ("approval", "agent", "decision") and "value" in record
        if is_decided or "effect" in (record.get("begun") or {}):
            record = record | {"ending": failure} if failure and tick == last else record
            kept.append({"record": record, "branch": branch, "tick": tick, "replaced_at": at})
    progress.replaced = [one for one in progress.replaced if one not in earlier]
    progress.replaced += (one | {"before": start} for one in kept)


def _chosen_ref(record: Object) -> str | None:
    """The `target_ref` of the `Decision` that a record holds, from a provider or fixed by the host."""
    from touba_core.runtime.agents.decisions import Decision

    if record.get("what") not in ("agent", "decision") or "value" not in record:
        return None
    decision = record["value"].get("decision") if record["what"] == "agent" else record["value"]
    return Decision(*decision).target_ref if decision else None


def _state_outcome(journal: Journal, place: Place, outcome: WriteOutcome, *, continues: bool) -> None:
    record, progress = journal.records[place], journal.progress
    state = "applied" if outcome.is_applied else "not_applied"
    begun = record["begun"] | {"effect": record["begun"]["effect"] | {"state": state, "is_stated": True}}
    if outcome.is_applied and continues:
        begun["stated"] = {"value": outcome.value}
    progress.counts["writes"] += outcome.is_applied - record["writes"]
    effect_id = begun["effect"]["effect_id"]
    progress.unknown_writes.pop(effect_id, None)
    progress.stated_outcomes.append({"effect_id": effect_id, **outcome._asdict(), "at": now()})
    journal.stage(*place, {"what": "tool", "begun": begun, "writes": int(outcome.is_applied)})
