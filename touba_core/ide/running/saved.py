"""The options that a journal has kept, which another release or a damaged disk may have left unusable."""

from __future__ import annotations

from pydantic import ValidationError

from touba_core.runtime.codes import Admission
from touba_core.runtime.endings import AdmissionError
from touba_core.runtime.options import Options
from touba_core.runtime.state.store import Listed


def saved_options(run: Listed) -> Options:
    try:
        return Options.model_validate(run.options)
    except ValidationError:
        message = f"The journal of `{run.run_id}` cannot be used: it is damaged, or another release wrote it."
        raise AdmissionError(Admission.HumanCheckpointInvalid, "checkpoint", message) from None
