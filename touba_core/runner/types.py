"""The runtime's plain values that front ends pass around. They load pydantic, so import them late."""

from touba_core.runtime.cancellation import COMMAND_LINE, KILL_SWITCH, SIGNAL, Cancellation
from touba_core.runtime.errors import Admission, AdmissionError, Authority, Business, Handler
from touba_core.runtime.outcome import (
    ApprovalContext,
    CallContext,
    DecisionContext,
    Failure,
    Outcome,
    Wait,
    Write,
    is_rehearsal,
    new_run_id,
    wait_from_json,
)
from touba_core.runtime.values import Object, Value

__all__ = [
    "COMMAND_LINE",
    "KILL_SWITCH",
    "SIGNAL",
    "Admission",
    "AdmissionError",
    "ApprovalContext",
    "Authority",
    "Business",
    "CallContext",
    "Cancellation",
    "DecisionContext",
    "Failure",
    "Handler",
    "Object",
    "Outcome",
    "Value",
    "Wait",
    "Write",
    "is_rehearsal",
    "new_run_id",
    "wait_from_json",
]
