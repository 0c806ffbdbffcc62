"""What a segment of a run hands back."""

from __future__ import annotations

import uuid
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from touba_core.runtime.values import Object, Value

WaitKind = Literal["approval", "question", "tool", "decision"]

# By the first kind that is open. The last two occur only in a rehearsal.
_PENDING = {
    "approval": "human_approval_pending",
    "question": "user_input_pending",
    "tool": "rehearsal_reply_pending",
    "decision": "rehearsal_reply_pending",
}


class Wait(NamedTuple):
    # Names this one occurrence, so that a repeated answer cannot reach the next pass of a loop.
    id: str
    kind: WaitKind
    ref: str
    prompt: str
    # What the person needs to see: an approval's values and policy, a tool's arguments, an agent's state.
    context: Value
    # The JSON Schema of an answer, and one valid answer.
    schema: Object
    sample: Value
    # The statement that waits: its `node_id`, its graph's `owner_ref` and its `source_ref`.
    air_ref: Object | None
    # From this instant, an approval needs no answer.
    deadline: str | None = None


class Failure(NamedTuple):
    code: str
    message: str
    # As in a `Wait`. None if no statement was running.
    air_ref: Object | None = None


@dataclass
class Outcome:
    run_id: str
    # A `touba-run-result-v1`.
    result: Object
    waits: list[Wait] = field(default_factory=list)
    failure: Failure | None = None
    # Set while the run can be resumed. It grows with each resume that takes effect.
    generation: int | None = None
    # The entries of the external writes that may or may not have been made.
    unknown_writes: list[Object] = field(default_factory=list)
    # The inputs were searched for secrets, and hold none.
    may_keep_inputs: bool = False
    # Every external write of the whole run that was made or may have been: its entry, whose `state` is
    # `applied` or `unknown`, and its `arguments`, which a journal of version 1 lacks.
    writes: list[Object] = field(default_factory=list)
    # It failed or was interrupted at a point from which `runs.retry` can go on.
    can_retry: bool = False
    # Those of `writes` that a retry must settle. `retry.needs_outcome` tells which it cannot send again.
    open_writes: list[Object] = field(default_factory=list)

    @property
    def status(self) -> str:
        return str(self.result["status"])

    @property
    def reason(self) -> str:
        return str(self.result["reason"])


def run_result(
    status: str, reason: str, value: Value, messages: list[Object], trace: Object, waits: list[Wait]
) -> Object:
    questions = [
        {"interaction_ref": wait.ref, "prompt": wait.prompt} for wait in waits if wait.kind == "question"
    ]
    return {
        "schema_version": "touba-run-result-v1",
        "status": status,
        "reason": reason,
        "result": value,
        "messages": messages,
        **({"pending_interaction": questions[0]} if reason == "user_input_pending" else {}),
        **({"pending_interactions": questions} if questions else {}),
        "trace": trace,
    }


def pending_reason(waits: list[Wait]) -> str:
    """The `reason` of a paused run. With no wait open, the last approval's deadline passed just now."""
    kinds = {wait.kind for wait in waits} or {"approval"}
    return next(reason for kind, reason in _PENDING.items() if kind in kinds)


def new_run_id(*, rehearse: bool, wanted: str | None = None) -> str:
    """That of a rehearsal always says so."""
    if rehearse and not is_rehearsal(wanted or ""):
        return f"rehearsal-{wanted or uuid.uuid4()}"
    return wanted or f"run-{uuid.uuid4()}"


def is_rehearsal(run_id: str) -> bool:
    return run_id.startswith("rehearsal-")
