"""The ways in which a run, or a branch of one, ends before its result."""

from __future__ import annotations

from typing import Any

from touba_core.runtime.codes import BY_NAME, Admission, Authority, Business, FailureCode, Handler

# To go on after one of these could repeat a write.
_NEVER_HANDLED = (
    Handler.EffectOutcomeUnknown,
    Handler.EffectReconciliationRequired,
    Handler.EffectResultUnavailable,
    Authority.EffectRequestConflict,
    Business.EffectJournalWriteFailed,
    Business.InvalidHumanApprovalCheckpoint,
)


class Ending(Exception):
    """Only a `RunError` can be handled by the program."""


class RunError(Ending):
    """Its message and details go into the trace, so they name things and never quote a value."""

    def __init__(self, code: FailureCode, message: str, **details: Any) -> None:
        super().__init__(message)
        self.code = code
        self.message = message
        self.details = {key: value for key, value in details.items() if value is not None}
        # The statement at which it arose.
        self.air_ref: dict[str, Any] | None = None
        # An operation has just refused, and with another manifest or another answer it might not.
        self.may_be_mended = False
        self.is_from_journal = False
        # A debugger has noted it, in the frame where it arose.
        self.was_seen = False

    def payload(self, mode: str, /, **facts: Any) -> dict[str, Any]:
        """Of a `failure_detected`."""
        is_human = mode == "human_approval" and isinstance(self.code, Business)
        return {
            "runtime_error_code": self.code,
            "failure_family": "human_stop" if is_human else self.family,
            "failure_mode": mode,
            **self.details,
            **facts,
            **({"origin_node_id": self.air_ref["node_id"]} if self.air_ref else {}),
        }

    @property
    def family(self) -> str:
        return type(self.code).__name__.lower()

    @property
    def may_be_handled(self) -> bool:
        return self.code not in _NEVER_HANDLED


class ResumeRefusal(RunError):
    """A fault in what a resume was given. It is not the program's, so `on failure` does not catch it."""

    def __init__(self, code: FailureCode, message: str) -> None:
        super().__init__(code, message)
        self.may_be_mended = True

    @property
    def may_be_handled(self) -> bool:
        return False


class Stopped(Ending):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Cancelled(Ending):
    """`Cancellation` knows why."""


class Paused(Ending):
    """The run lacks an answer. A branch that only waits for another's also ends with this."""


class Halted(Ending):
    """Another branch has ended the group."""


class AdmissionError(Exception):
    """The run did not start. The message is for the person who asked for it, and goes into no trace."""

    def __init__(self, code: Admission, stage: str, message: str) -> None:
        super().__init__(message)
        self.code = code
        self.stage = stage
        self.message = message


def as_record(ending: RunError | Stopped) -> dict[str, Any]:
    if isinstance(ending, Stopped):
        return {"stopped": ending.reason}
    return {"code": ending.code, "message": ending.message, "details": ending.details, "at": ending.air_ref}


def from_record(record: dict[str, Any]) -> RunError | Stopped:
    if "stopped" in record:
        return Stopped(record["stopped"])
    error = RunError(BY_NAME[record["code"]], record["message"], **record["details"])
    error.air_ref, error.is_from_journal = record["at"], True
    return error
