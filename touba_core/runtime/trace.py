"""The `touba-trace-v1` events of one segment of a run."""

from __future__ import annotations

import hashlib
import time
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from functools import lru_cache

from touba_core.base.refs import ref_kind
from touba_core.runtime.values import Object, compact, without_none

# Past this many, the events of plain computation are left out. An endless loop would fill the memory.
MAX_EVENTS = 100_000
# A journal is kept for good, so past this many in a segment it leaves them out much sooner.
MAX_STORED_DETAIL = 10_000
FLOW_EVENTS = ("binding_created", "branch_evaluated", "loop_evaluated", "scope_entered", "scope_exited")


def instant(moment: datetime) -> str:
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")


def now() -> str:
    seconds, milliseconds = divmod(time.time_ns() // 1_000_000, 1000)
    return f"{_second(seconds)}.{milliseconds:03}Z"


# Every event has the time, and formatting a date is half the cost of an event.
@lru_cache(maxsize=1)
def _second(since_epoch: int) -> str:
    return datetime.fromtimestamp(since_epoch, UTC).strftime("%Y-%m-%dT%H:%M:%S")


def _document(run: Object, events: list[Object]) -> Object:
    return {
        "trace_protocol_version": "touba-trace-v1",
        "trace_capability_profile": "touba-trace-capabilities-v1",
        "run": run,
        "events": events,
    }


def refusal_trace(run_id: str, code: str, stage: str) -> Object:
    unknown = dict.fromkeys(("air_schema_version", "air_digest", "module_ref", "entry_ref"))
    event = {
        "event_id": f"event:{run_id}:1",
        "run_id": run_id,
        "sequence_index": 0,
        "kind": "admission_refused",
        "payload": {"code": code, "stage": stage},
    }
    return _document({"run_id": run_id, "admission": "refused", **unknown}, [event])


def _is_detail(event: Object) -> bool:
    """Whether an event is of plain computation, which a loop can repeat without end."""
    kind, payload = event["kind"], event["payload"]
    if kind in ("call_started", "call_completed"):
        return ref_kind(payload["target_ref"]) == "function"
    return kind in FLOW_EVENTS or (kind == "budget_consumed" and payload["budget_kind"] == "max_steps")


class Trace:
    def __init__(
        self,
        run_id: str,
        first_index: int,
        on_event: Callable[[Object], None] | None,
        max_events: int | None = None,
    ) -> None:
        self._max_events = max_events or MAX_EVENTS
        self._run_id = run_id
        self._first_index = first_index
        self._segment_id = str(uuid.uuid4()) if first_index else None
        self._prefix = ":".join(filter(None, [run_id, self._segment_id]))
        self._on_event = on_event
        self._spans = self._hashed = 0
        self._hash = hashlib.sha256()
        self.events: list[Object] = []
        self.omitted = 0
        self.failure_codes: set[str] = set()

    @property
    def next_index(self) -> int:
        return self._first_index + len(self.events)

    def has_room_for_detail(self) -> bool:
        """Whether an event of plain computation still fits. One that does not is counted as omitted."""
        self.omitted += (is_full := len(self.events) >= self._max_events)
        return not is_full

    def prefix_digest(self) -> str:
        """The digest of this segment's events so far."""
        self._hash.update("".join(map(compact, self.events[self._hashed :])).encode())
        self._hashed = len(self.events)
        return f"sha256:{self._hash.hexdigest()}"

    def new_span_id(self) -> str:
        self._spans += 1
        return f"span:{self._prefix}:{self._first_index}:{self._spans}"

    def emit(
        self, kind: str, payload: Object, air_ref: Object | None = None, message: str | None = None
    ) -> str:
        """Appends an event, and returns its id."""
        return self.append(self.next_event(kind, payload, air_ref, message))

    def next_event(
        self, kind: str, payload: Object, air_ref: Object | None = None, message: str | None = None
    ) -> Object:
        index = self.next_index
        event: Object = {
            "event_id": f"event:{self._prefix}:{index + 1}",
            "run_id": self._run_id,
            "sequence_index": index,
            "observed_at": now(),
            "kind": kind,
        }
        if air_ref is not None:
            event["air_ref"] = air_ref
        event["payload"] = payload
        if message is not None:
            event["message"] = message
        return event

    def append(self, event: Object) -> str:
        self.events.append(event)
        if event["kind"] == "failure_detected":
            self.failure_codes.add(event["payload"]["runtime_error_code"])
        if self._on_event:
            self._on_event(event)
        event_id: str = event["event_id"]
        return event_id

    def to_store(self, start: int) -> list[Object]:
        """This segment's events from a position on, as far as the journal keeps them."""
        later = self.events[max(start, MAX_STORED_DETAIL) :]
        return [*self.events[start:MAX_STORED_DETAIL], *(event for event in later if not _is_detail(event))]

    def document(self, air_digest: str, module_ref: str, entry_ref: str, detail: str) -> Object:
        # Listing runs imports this module, and must not load AIR's model.
        from touba_core.air.model import SCHEMA_VERSION

        run = without_none(
            run_id=self._run_id,
            segment_id=self._segment_id,
            air_schema_version=SCHEMA_VERSION,
            air_digest=air_digest,
            module_ref=module_ref,
            entry_ref=entry_ref,
            pure_function_detail=detail if detail == "calls" else None,
        )
        return _document(run, self.events)
