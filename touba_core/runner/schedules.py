"""A trigger's schedule: its interval, its events, and the result of several of its runs."""

from __future__ import annotations

import re
import time
import uuid
from dataclasses import replace

from touba_core.runner.types import Admission, AdmissionError, Cancellation, Object, Outcome

_SCHEDULE = re.compile(r"every ([0-9]{1,10})([smhd])")
_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
_MAX_MS = 2**31 - 1
_POLL_SECONDS = 0.05


def interval_seconds(schedule: str) -> int:
    found = _SCHEDULE.fullmatch(schedule.strip())
    seconds = int(found[1]) * _SECONDS[found[2]] if found else 0
    if not 0 < seconds * 1000 <= _MAX_MS:
        message = (
            f"The schedule `{schedule}` cannot be run. Write `every <n><unit>`, with the unit s, m, h or d, "
            f"from 1 second to {_MAX_MS} ms."
        )
        raise AdmissionError(Admission.TriggerScheduleUnsupported, "trigger", message)
    return seconds


def scheduled_event(trigger_ref: str) -> Object:
    return {"trigger_ref": trigger_ref, "event_id": f"schedule-{uuid.uuid4()}", "source_kind": "schedule"}


def sleep_unless_cancelled(seconds: float, cancellation: Cancellation) -> None:
    end = time.monotonic() + seconds
    while cancellation.cause is None and (left := end - time.monotonic()) > 0:
        time.sleep(min(left, _POLL_SECONDS))


def merged(runs: dict[str, Outcome]) -> Outcome:
    """The last of the runs, given by event id, with the results, messages and events of them all."""
    *earlier, last = runs.values()
    if not earlier:
        return last
    results = [one.result for one in runs.values()]
    whole = {
        "result": [
            {"event_id": event_id, "status": one.status, "reason": one.reason, "result": one.result["result"]}
            for event_id, one in runs.items()
        ],
        "messages": [message for result in results for message in result["messages"]],
        "trace": last.result["trace"]
        | {"events": [event for one in results for event in one["trace"]["events"]]},
    }
    return replace(last, result=last.result | whole)
