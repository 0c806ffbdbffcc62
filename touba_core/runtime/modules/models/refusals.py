"""A model that cannot be used."""

from __future__ import annotations

from touba_core.runtime.codes import Admission
from touba_core.runtime.endings import AdmissionError


def refusal(message: str) -> AdmissionError:
    return AdmissionError(Admission.DecisionProviderInvalid, "provider", message)
