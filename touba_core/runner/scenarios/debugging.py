"""Plays a scenario under the debugger: the file gives the replies, and the author steps through the run."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from pathlib import Path

from touba_core.debug.live import LiveRun
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.disk import Unreadable
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError
from touba_core.runner.json_files import HostFile
from touba_core.runner.scenarios.preparation import PreparedScenario, prepare_scenario
from touba_core.runner.waits import question_of, quoted
from touba_core.runtime.branch import Branch
from touba_core.runtime.errors import RunError
from touba_core.runtime.frame import Frame
from touba_core.runtime.options import Controls
from touba_core.runtime.outcome import Outcome, Wait
from touba_core.scenarios.playing import DEFAULT_SECONDS, Playback, Player, loaded, rehearse
from touba_core.scenarios.replies import Script


def scenario_to_debug(snapshot: Snapshot, path: Path) -> PreparedScenario:
    """Reads a scenario and checks its program. Raises `CannotRunError` if it cannot be played."""
    if not path.name.endswith(SCENARIO_SUFFIX):
        raise CannotRunError(f"The name of a scenario ends in `{SCENARIO_SUFFIX}`, and {path} does not.")
    if isinstance(text := snapshot.files.text(path), Unreadable):
        raise CannotRunError(f"{text}.")
    if isinstance(prepared := prepare_scenario(snapshot, HostFile(path, "scenario", text)), list):
        raise CannotRunError(f"{path.name} cannot be played. {prepared[0].message}")
    return prepared


async def play_in_debugger(case: PreparedScenario, say: Callable[[str], None], controls: Controls) -> Outcome:
    """Starts the rehearsal with a debugger's controls. `say` is told of each reply that the file gives."""
    stage, live = case.stage(DEFAULT_SECONDS), controls.stepper
    assert isinstance(live, LiveRun)
    player = Player(Playback(loaded(stage.air)), Script(case.scenario).answer)
    controls.stepper = _ScriptedStepper(player, live, say)
    return await rehearse(stage, case.scenario, controls)


class _ScriptedStepper:
    """Passes each step to the scenario's player and then to the debugger, which asks for missing replies."""

    def __init__(self, player: Player, live: LiveRun, say: Callable[[str], None]) -> None:
        self._player, self._live, self._say = player, live, say

    async def reached(self, frame: Frame) -> None:
        await self._player.reached(frame)
        await self._live.reached(frame)

    async def failed(self, frame: Frame, error: RunError) -> None:
        # Each of the two acts only in the first frame that an error passes.
        was_seen = error.was_seen
        await self._player.failed(frame, error)
        error.was_seen = was_seen
        await self._live.failed(frame, error)

    async def answer(self, frame: Frame, wait: Wait) -> object:
        if (reply := await self._player.answer(frame, wait)) is None:
            return await self._live.answer(frame, wait)
        await self._live.add_wait(frame, wait, reply)
        self._say(f"{question_of(wait)} The scenario answers {quoted(reply)}.")
        return reply

    async def branching(self, frame: Frame, enter: Callable[[int], Awaitable[object]]) -> None:
        """Does nothing: a live group starts its own branches."""

    def branch_ended(self, branch: Branch) -> None:
        self._player.branch_ended(branch)
        self._live.branch_ended(branch)
