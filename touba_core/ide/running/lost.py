"""The outcome of a segment whose process gave none."""

from __future__ import annotations

from collections.abc import Callable

from touba_core.air.digest import digest
from touba_core.ide.running.compiled import Air
from touba_core.runtime.cancellation import HOST
from touba_core.runtime.errors import Business, RunError
from touba_core.runtime.outcome import Failure, Outcome, is_rehearsal, run_result
from touba_core.runtime.trace import Trace
from touba_core.runtime.values import Object, without_none


def lost_outcome(
    run_id: str, air: Air, entry: str, first_index: int, cause: str | None, on_event: Callable[[Object], None]
) -> Outcome:
    """A segment of its own, which only ends the run. With no `cause` of failure, the run was cancelled."""
    trace = Trace(run_id, first_index, on_event)
    trace.emit("run_started", without_none(entry_ref=entry, rehearsal=is_rehearsal(run_id) or None))
    failure = None
    if cause is None:
        facts = {"authority_source": HOST.authority_source, "reason": HOST.event_reason}
        request = trace.emit("run_cancel_requested", facts | {"scope": "runtime"})
        trace.emit("run_cancelled", facts | {"cancel_event_id": request})
        status, reason = "cancelled", HOST.run_reason
    else:
        error = RunError(Business.RuntimeFailure, cause)
        trace.emit("failure_detected", error.payload("run", target_ref=entry), message=cause)
        status, reason, failure = "failure", str(error.code), Failure(error.code, cause)
    trace.emit("run_completed", {"status": status, "reason": reason})
    document = trace.document(digest(air.document), air.document["module"]["id"], entry, "full")
    return Outcome(run_id, run_result(status, reason, None, [], document, []), failure=failure)
