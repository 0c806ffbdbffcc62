"""What a run hands back when it pauses or ends: its result, its waits, its writes and its failure."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple, NotRequired, TypedDict, TypeVar, cast

from touba_core.base.light_dataclasses import light_dataclass
from touba_core.runtime.values import Object, Value

WaitKind = Literal["approval", "question", "tool", "decision"]
WriteState = Literal["not_applied", "dispatched", "unknown", "applied"]

# A paused run's reason, by the first kind of wait that is open. The last two occur only in a rehearsal.
_PENDING = {
    "approval": "human_approval_pending",
    "question": "user_input_pending",
    "tool": "rehearsal_reply_pending",
    "decision": "rehearsal_reply_pending",
}


class ReviewContext(TypedDict):
    """What the person who decides an approval is shown."""

    # The handles that the program lists as context, and their values.
    refs: list[str]
    values: Object
    # For a tool's approval, the call: `tool_ref`, `arguments` and its callers.
    operation: NotRequired[Object]
    # For a review that an agent asks for, the model's own words.
    prompt: NotRequired[Value]
    reason: NotRequired[str]


class ApprovalContext(ReviewContext):
    """What a reviewer is shown, together with the policy that their decision must meet."""

    request_id: str
    policy: Object
    deadline_at: str | None
    needs_evidence: bool
    # A second policy to meet, if the manifest has changed a role or an exclusion rule since the request.
    later_policy: NotRequired[Object]


class CallContext(TypedDict):
    """The tool call whose reply a rehearsal waits for."""

    arguments: Object
    description: NotRequired[str]
    is_external_write: bool


class DecisionContext(TypedDict):
    """The state of the agent whose decision a rehearsal waits for, and sample decisions as `choices`."""

    responsibility: str
    inputs: Object
    observations: list[Object]
    capability_refs: list[str]
    mode: Literal["summary", "capabilities", "finalization"]
    step_index: int
    choices: list[Object]


Kind = TypeVar("Kind", bound=WaitKind)
Context = TypeVar("Context")


class WaitOf(NamedTuple, Generic[Kind, Context]):
    """An answer that a paused run needs. Annotate with `Wait`, whose `kind` tells the type of `context`."""

    # Names this one occurrence, so that a repeated answer cannot reach the next pass of a loop.
    id: str
    kind: Kind
    ref: str
    prompt: str
    context: Context
    # The JSON Schema of an answer, and one valid answer.
    schema: Object
    sample: Value
    # The statement that waits: its `node_id`, its graph's `owner_ref` and its `source_ref`.
    air_ref: Object | None
    # From this instant, an approval needs no answer.
    deadline: str | None = None
    # Only an approval has one. Like the id it names this one occurrence, and it is short enough to type.
    number: int | None = None


ApprovalWait = WaitOf[Literal["approval"], ApprovalContext]
QuestionWait = WaitOf[Literal["question"], None]
ToolWait = WaitOf[Literal["tool"], CallContext]
DecisionWait = WaitOf[Literal["decision"], DecisionContext]
Wait = ApprovalWait | QuestionWait | ToolWait | DecisionWait


def wait_from_json(stored: Object) -> Wait:
    """The inverse of `_asdict()`. It raises `TypeError` for an object with other keys."""
    return cast(Wait, WaitOf(**stored))


@dataclass(frozen=True)
class Write:
    """The journal's entry for one external write."""

    effect_id: str
    # Numbers the run's writes in the order of their first dispatch.
    effect_index: int
    tool_ref: str
    request_digest: str
    retry_mode: str
    attempt_count: int
    # An `Outcome` lists a write only as `applied` or `unknown`.
    state: WriteState
    # A person, and not the handler, gave the state.
    is_stated: bool
    # None in `unknown_writes`, and in a journal of version 1.
    arguments: Object | None
    # The whole entry, as journals and JSON output hold it.
    json: Object = field(repr=False)

    @classmethod
    def from_json(cls, entry: Object) -> Write:
        return cls(
            effect_id=entry["effect_id"],
            effect_index=entry["effect_index"],
            tool_ref=entry["tool_ref"],
            request_digest=entry["request_digest"],
            retry_mode=entry["retry_mode"],
            attempt_count=entry["attempt_count"],
            state=entry["state"],
            is_stated=entry.get("is_stated", False),
            arguments=entry.get("arguments"),
            json=entry,
        )

    def updated(self, **keys: Value) -> Write:
        return Write.from_json(self.json | keys)

    @property
    def is_applied(self) -> bool:
        return self.state == "applied"

    @property
    def needs_outcome(self) -> bool:
        """Whether a retry needs a person to say what became of it, because sending it again is not safe."""
        return self.is_applied or self.retry_mode != "idempotency_key"


class Failure(NamedTuple):
    """The error that ended a run, or that kept it from starting."""

    code: str
    message: str
    # As in a `Wait`. None if no statement was running.
    air_ref: Object | None = None


@light_dataclass(frozen=True)
class RunEnding:
    """How a finished run ended, as its journal keeps it."""

    status: str
    reason: str | None
    failure: Failure | None
    can_retry: bool
    at: str
    # Holds the one result. None if the run has no result, or it is too large to keep.
    result: tuple[Value] | None = None

    @classmethod
    def from_json(cls, stored: Object) -> RunEnding:
        failure = Failure(*stored["failure"]) if stored["failure"] else None
        result = (stored["result"],) if "result" in stored else None
        return cls(stored["status"], stored["reason"], failure, stored["can_retry"], stored["at"], result)

    def to_json(self) -> Object:
        facts = {key: getattr(self, key) for key in ("status", "reason", "failure", "can_retry")}
        return facts | ({"result": self.result[0]} if self.result else {}) | {"at": self.at}


@light_dataclass()
class Outcome:
    """The state of a run after one segment: a start, a resume or a retry."""

    run_id: str
    # A `touba-run-result-v1`. `asyncio.run` takes a `repr` of what it returns, so the trace stays out.
    result: Object = field(repr=False)
    waits: list[Wait] = field(default_factory=list)
    failure: Failure | None = None
    # Set while the run can be resumed. It grows with each resume that takes effect.
    generation: int | None = None
    # The external writes that may or may not have been made.
    unknown_writes: list[Write] = field(default_factory=list)
    # The inputs were searched for secrets, and hold none.
    may_keep_inputs: bool = False
    # Every external write of the whole run that was made or may have been.
    writes: list[Write] = field(default_factory=list)
    # It failed or was interrupted at a point from which `runs.retry` can go on.
    can_retry: bool = False
    # Those of `writes` that a retry must settle.
    open_writes: list[Write] = field(default_factory=list)
    # When the whole run began, and what it has used, by the name of each budget. A refusal has neither.
    started_at: str | None = None
    counts: dict[str, int] = field(default_factory=dict)
    # Which of the segment's tracebacks, from 1, belongs to `failure`.
    traceback_number: int | None = None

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
