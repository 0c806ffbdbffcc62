"""The runtime's plain values that front ends pass around. They load neither pydantic nor SQLite."""

from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.outcome import Failure, Outcome, Wait, is_rehearsal, new_run_id
from touba_core.runtime.values import Object, Value

__all__ = [
    "Admission",
    "AdmissionError",
    "Cancellation",
    "Failure",
    "Object",
    "Outcome",
    "Value",
    "Wait",
    "is_rehearsal",
    "new_run_id",
]
