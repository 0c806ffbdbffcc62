"""Runs one segment of a run, from a start or a resume to the next pause or ending, and builds its outcome."""

from __future__ import annotations

from contextlib import suppress

from touba_core.base.refs import WaitRef, branch_steps
from touba_core.runtime import retry
from touba_core.runtime.branch import Branch
from touba_core.runtime.errors import (
    UNKNOWN_OUTCOME_CODES,
    Authority,
    Business,
    Cancelled,
    Ending,
    Paused,
    RunError,
    Stopped,
)
from touba_core.runtime.human.signers import learn_initiator
from touba_core.runtime.human.waits import check_answers
from touba_core.runtime.interpreter import run_entry, run_event
from touba_core.runtime.outcome import Failure, Outcome, RunEnding, Wait, Write, pending_reason, run_result
from touba_core.runtime.run import Run
from touba_core.runtime.trace import now
from touba_core.runtime.values import Object, Value, compact, without_none

# Whoever lists the runs reads each one's ending, so a large result stays out of it.
_MAX_STORED_RESULT = 65_536


async def run_segment(run: Run, *, brings_inputs: bool = False) -> Outcome:
    header, root = run.journal.header, Branch(run)
    facts = {"entry_ref": header.entry_ref, "max_loop_iterations": run.options.max_loop_iterations}
    run.trace.emit("run_started", facts | without_none(rehearsal=run.options.rehearse or None))
    value: Value = None
    ending: Ending | None = None
    try:
        _announce_limits(run)
        run.announce_cancellation()
        if run.journal_lock.is_resumed:
            run.notice_cancellation()
        if brings_inputs:
            raise RunError(Authority.ResumeInputsNotAllowed, "A resume takes no inputs: the run has its own.")
        check_answers(run)
        run.progress.status, run.progress.waits = "running", []
        await learn_initiator(run)
        value = await (run_entry(root) if header.event is None else run_event(root))
    except Ending as found:
        ending = found
        if isinstance(found, RunError):
            root.note_failure(found)
    except (RecursionError, MemoryError):
        ending = RunError(Business.RuntimeFailure, "The run has run out of memory or of stack.")
    return _closed(run, root, value, ending)


def _announce_limits(run: Run) -> None:
    for limit in run.limits.values():
        run.trace.emit("budget_limit_checked", limit.facts | {"candidates": limit.candidates})
    for kind, limit in run.limits.items():
        values = {one["authority_source"]: one["value"] for one in limit.candidates}
        if "air" in values and values.get("manifest", 0) > values["air"]:
            facts = {"budget_kind": kind, "limit_value": values["air"], "attempted_value": values["manifest"]}
            run.trace.emit(
                "budget_limit_exceeded",
                facts | {"authority_source": "manifest", "reason": "manifest_limit_exceeds_air"},
            )
            message = (
                f"The manifest raises `{kind}` to {values['manifest']}, above the program's {values['air']}."
            )
            raise RunError(
                Authority.BudgetExceeded,
                message,
                budget_kind=kind,
                budget_limit_value=values["air"],
                budget_authority_source="manifest",
            )


def _closed(run: Run, root: Branch, value: Value, ending: Ending | None) -> Outcome:
    waits = sorted(run.answers.open, key=_in_list_order) if isinstance(ending, Paused) else []
    closing: Object | None = None
    if isinstance(ending, Paused):
        closing = _closing_event(run, "stopped", pending_reason(waits))
        run.progress.status, run.progress.waits = "waiting", [wait._asdict() for wait in waits]
        try:
            run.commit(is_needed=True, closing=closing)
        except RunError as error:
            ending, waits, closing = error, [], None
    status, reason = _announce_ending(run, ending, waits)
    closing = closing or _closing_event(run, status, reason)
    failure = Failure(ending.code, ending.message, ending.air_ref) if isinstance(ending, RunError) else None
    is_undone = isinstance(ending, RunError) and _can_be_tried_again(run, root, ending)
    is_resumable = is_undone or isinstance(ending, Paused)
    can_retry = run.journal.is_on_disk and _can_retry(run, ending)
    if not is_resumable and run.journal.is_on_disk:
        is_kept = ending is None and len(compact(value)) <= _MAX_STORED_RESULT
        kept = (value,) if is_kept else None
        _finish(run, RunEnding(status, reason, failure, can_retry, now(), kept), closing)
    run.trace.append(closing)
    module, entry_ref = run.program.document.module.id, run.journal.header.entry_ref
    trace = run.trace.document(
        run.program.digest, module, run.host.secrets.redacted(entry_ref), run.options.pure_function_detail
    )
    return Outcome(
        run.id,
        run_result(status, reason, value, root.messages, trace, waits),
        run.answers.earlier if is_undone else waits,
        failure,
        run.progress.generation if is_resumable else None,
        list(run.progress.unknown_writes.values()),
        may_keep_inputs=not run.journal_lock.holds_secret,
        writes=run.journal.writes(),
        can_retry=can_retry and not is_resumable,
        open_writes=retry.open_writes(run.journal) if can_retry else [],
        started_at=run.journal.header.started_at,
        counts=dict(run.progress.counts),
        traceback_number=ending.traceback_number if isinstance(ending, RunError) else None,
    )


def _closing_event(run: Run, status: str, reason: str) -> Object:
    omitted = without_none(events_omitted=run.trace.omitted or None)
    return run.trace.next_event("run_completed", {"status": status, "reason": reason, **omitted})


def _can_retry(run: Run, ending: Ending | None) -> bool:
    if isinstance(ending, RunError):
        return retry.can_retry(run.journal, ending.code)
    cause = run.controls.cancellation.cause
    if not (isinstance(ending, Cancelled) and cause and cause.is_interruption):
        return False
    # An interrupted run that has used up nothing is simply started again.
    return bool(run.journal.header.event or run.journal.writes())


def _finish(run: Run, ending: RunEnding, closing: Object) -> None:
    run.progress.status, run.progress.waits, run.progress.ending = "finished", [], ending
    # If even this cannot be written, a resume finds its way here again from the journal.
    with suppress(RunError):
        run.commit(closing=closing)
        for record in run.journal.records.values():
            if (entry := (record.get("begun") or {}).get("effect", {})).get("is_stated"):
                from touba_core.runtime.tools.effects import copy_to_effect_journal

                copy_to_effect_journal(run.options, Write.from_json(entry))


def _can_be_tried_again(run: Run, root: Branch, error: RunError) -> bool:
    """Whether a failed resume started nothing, so that the run stays as it was before it."""
    if not run.journal_lock.is_resumed or run.journal_lock.has_committed:
        return False
    if run.journal_lock.is_retried:
        return True
    if error.is_from_journal or error.code in UNKNOWN_OUTCOME_CODES:
        return False
    # An interrupted run that fails by its own course would do so at every resume, and never end.
    return bool(run.answers.earlier) or root.tick == 0 or error.is_correctable


def _in_list_order(wait: Wait) -> list[tuple[int, str]]:
    place = WaitRef.parse(wait.id)
    return [(len(part), part) for part in (*branch_steps(place.branch), place.tick)]


def _announce_ending(run: Run, ending: Ending | None, waits: list[Wait]) -> tuple[str, str]:
    """Emits the events of an ending, and returns the run's status and reason."""
    if isinstance(ending, RunError):
        if ending.code not in run.trace.failure_codes:
            payload = ending.payload(
                "run", target_ref=run.host.secrets.redacted(run.journal.header.entry_ref)
            )
            run.trace.emit("failure_detected", payload, message=ending.message)
        return "failure", ending.code
    if isinstance(ending, Cancelled) and (cause := run.controls.cancellation.cause):
        run.announce_cancellation()
        facts = {"authority_source": cause.authority_source, "reason": cause.event_reason}
        run.trace.emit("run_cancelled", facts | {"cancel_event_id": run.cancel_event_id})
        return "cancelled", cause.run_reason
    if isinstance(ending, Stopped):
        return "stopped", ending.reason
    if ending:
        return "stopped", pending_reason(waits)
    return "success", "completed"
