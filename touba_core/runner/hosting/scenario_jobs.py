"""The jobs that a worker process does with scenarios. The server names them, and never imports them."""

from __future__ import annotations

import asyncio
from functools import partial
from typing import TYPE_CHECKING

from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.values import Object
from touba_core.scenarios.judging import judge
from touba_core.scenarios.past_run import PastRun
from touba_core.scenarios.playing import ScenarioSetup
from touba_core.scenarios.recording import CannotSaveError, scenario_of

if TYPE_CHECKING:
    from touba_core.runner.hosting.worker import ParentChannel
    from touba_core.runner.scenarios.generation import CoverRequest
    from touba_core.scenarios.live.session import Deciders
    from touba_core.scenarios.live.verdicts import Attempt
    from touba_core.verification.results import Cover


async def play(channel: ParentChannel, airs: list[str], cases: list[tuple[int, str | None, Object]]) -> None:
    """Sends a `verdict` frame for each case: the index of its AIR, its manifest and its scenario."""
    for air, manifest, scenario in cases:
        verdict = await judge(ScenarioSetup(airs[air], manifest), scenario, channel.cancellation)
        if channel.cancellation.cause:
            return
        channel.send("verdict", verdict)


async def play_live(
    channel: ParentChannel, cases: list[tuple[ScenarioSetup, Object, Deciders]], repeat: int, jobs: int
) -> str | None:
    """Sends a `verdict` frame for each case as it ends, with its index.

    It returns why a model cannot be used, or None. A case that this outage has cut short gets no frame, so
    that the user is told once.
    """
    # Imported here so that a test with no model loads nothing for one.
    from touba_core.scenarios.live.session import LiveSession

    async def judge_case(index: int) -> None:
        verdict = await session.judge(*cases[index], repeat)
        if (verdict.kind, verdict.reason) != ("errored", session.outage):
            channel.send("verdict", (index, verdict))

    session = LiveSession(jobs, partial(channel.send, "notice"))
    async with session, channel.cancellation.cutting_short(), asyncio.TaskGroup() as group:
        for index in range(len(cases)):
            group.create_task(judge_case(index))
    return session.outage


async def record_attempt(
    _: ParentChannel, attempt: Attempt, name: str, files: dict[str, str], manifest: str | None
) -> tuple[Object, list[str]] | str:
    """As `record`, for a failed attempt at the scenario in the file `name`."""
    from touba_core.runner.scenarios.live import scenario_of_attempt

    try:
        return await scenario_of_attempt(attempt, name, files, manifest)
    except (CannotSaveError, AdmissionError) as error:
        return str(error)


async def record(
    channel: ParentChannel, run: PastRun, files: dict[str, str], manifest: str | None
) -> tuple[Object, list[str]] | str:
    """Returns a run as a scenario with notes for the user, or the reason why it cannot be saved."""
    try:
        return await scenario_of(run, files, manifest, channel.cancellation)
    except (CannotSaveError, AdmissionError) as error:
        return str(error)


async def cover(channel: ParentChannel, requests: list[CoverRequest]) -> list[Cover]:
    """Finds scenarios for the gaps in coverage. The solver cannot be interrupted, so the parent kills it."""
    # Imported here because the other jobs need neither the compiler nor the solver.
    from touba_core.runner.scenarios.generation import solve

    return [await asyncio.to_thread(solve, request) for request in requests]
