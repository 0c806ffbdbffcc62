"""What a worker does with scenarios."""

from __future__ import annotations

from collections.abc import Callable

from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.values import Object
from touba_core.scenarios.judging import judge
from touba_core.scenarios.past_run import PastRun
from touba_core.scenarios.playing import Stage
from touba_core.scenarios.recording import CannotSaveError, scenario_of


async def do_job(job: Object, cancellation: Cancellation, put: Callable[[str, object], None]) -> None:
    if job["do"] == "record":
        try:
            put("saved", await scenario_of(PastRun(*job["run"]), job["files"], job["manifest"], cancellation))
        except (CannotSaveError, AdmissionError) as error:
            put("refusal", str(error))
        return
    for air, manifest, scenario in job["cases"]:
        verdict = await judge(Stage(job["airs"][air], manifest), scenario, cancellation)
        if cancellation.cause:
            return
        put("verdict", verdict)
