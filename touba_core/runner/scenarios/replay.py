"""Plays a scenario on a refactored program, to learn which declaration asks for each of its replies."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile
from touba_core.runner.scenarios.preparation import PreparedScenario, prepare_scenario, statements_of
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.values import Value
from touba_core.scenarios.judging import judge
from touba_core.scenarios.playing import ScenarioSetup, play
from touba_core.scenarios.replies import ReplyRequest, Script, ScriptedReply

T = TypeVar("T")

# An editor waits for the answer. Steps give the same outcome on every machine.
_STEPS = 500_000
# Starting a run takes about as long as this many steps.
_STEPS_TO_START = 500
# One step can be slow, as on a long list, and compiling takes no steps at all.
_SECONDS = 20


class OverBudgetError(Exception):
    """The scenarios take too long to play. The message is the limit, such as "20 s"."""


class PlayBudget:
    """The steps and the time that are left for all the runs of one refactoring."""

    def __init__(self) -> None:
        self.cancellation = Cancellation()
        self._steps = _STEPS
        self._deadline = time.monotonic() + _SECONDS

    def stage(self, scenario: PreparedScenario) -> ScenarioSetup:
        """The setup of a run that may take all the time that is left."""
        return scenario.stage(_SECONDS)._replace(seconds=self._deadline - time.monotonic())

    def spend(self, steps: int = 1) -> None:
        self._steps -= steps
        if self._steps < 0:
            self.cancellation.request()

    def run(self, work: Coroutine[object, object, T]) -> T:
        """Raises `OverBudgetError` if the run may have been cut short."""
        self.spend(_STEPS_TO_START)
        # The caller's thread may already run an event loop.
        with ThreadPoolExecutor(1) as pool:
            result = pool.submit(asyncio.run, work).result()
        if self._steps < 0:
            raise OverBudgetError(f"{_STEPS:,} steps")
        if time.monotonic() >= self._deadline:
            raise OverBudgetError(f"{_SECONDS} s")
        return result


class Origin(NamedTuple):
    """Where an approval or an `ask` was when the scenario was written."""

    owner: Ref
    statement: FileOffset


class ReplyUse(NamedTuple):
    section: str
    # The ref under which the reply is listed, and its position there.
    listed_under: str
    position: int
    asker: str
    # The reply had already answered this `ask`, of which the program now has several copies.
    is_repeat: bool


def reply_uses(
    scenario: PreparedScenario, program: Program, origins: Mapping[FileOffset, Origin], budget: PlayBudget
) -> list[ReplyUse]:
    """Each use of a reply in a run of `program`, whose statements are answered as their origins would be."""
    refactored, spans = scenario._replace(program=program), statements_of(program).spans

    def played(script: Script) -> list[ReplyUse]:
        uses: list[ReplyUse] = []
        first_replies: dict[str | None, ScriptedReply] = {}
        visited: set[str | None] = set()

        def answer(request: ReplyRequest) -> Value:
            span, asked = spans.get(request.node_id or ""), request
            if span and (origin := origins.get(FileOffset(span.path, span.start))):
                # A tool's or an agent's own approval has the node of its call, which has no origin.
                asked = request._replace(ref=str(origin.owner), node_id=str(origin.statement))
            known = len(script.history)
            try:
                return script.answer(asked)
            finally:
                line = script.history[-1][0] if len(script.history) > known else None
                earlier = None if request.node_id in visited else first_replies.get(asked.node_id)
                if used := line or (earlier if request.section == "questions" else None):
                    first_replies.setdefault(asked.node_id, used)
                    section, ref, position = used.path
                    uses.append(ReplyUse(str(section), str(ref), int(position), request.ref, line is None))
                visited.add(request.node_id)

        stage = budget.stage(refactored)
        outcome, record = budget.run(
            play(stage, scenario.scenario, answer, budget.cancellation, budget.spend)
        )
        # The run has a clock of its own, which may reach the limit first.
        if outcome.reason == "timeout":
            raise OverBudgetError(f"{_SECONDS} s")
        unanswered[:] = (request for request in record.unanswered if request.section == "questions")
        return uses

    unanswered: list[ReplyRequest] = []
    found = played(script := Script(scenario.scenario))
    # As in judging, one reply may stand for every visit of its `ask`.
    if unanswered and script.has_repeated_a_question:
        return played(Script(scenario.scenario, reuses_answers=True))
    return found


def first_mismatch(scenario: PreparedScenario, budget: PlayBudget) -> str | None:
    """Why a scenario fails, or None if it passes."""
    verdict = budget.run(judge(budget.stage(scenario), scenario.scenario, budget.cancellation, budget.spend))
    return next((mismatch.message for mismatch in verdict.mismatches), None)


def failure_of(snapshot: Snapshot, file: HostFile, budget: PlayBudget) -> str | None:
    """Why a scenario's file fails or cannot be played, or None if it passes."""
    prepared = prepare_scenario(snapshot, file)
    return first_mismatch(prepared, budget) if isinstance(prepared, PreparedScenario) else prepared[0].message
