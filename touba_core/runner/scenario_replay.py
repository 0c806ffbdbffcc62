"""Plays a scenario on a refactored program, to learn which declaration asks for each of its replies."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple, TypeVar

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset
from touba_core.project.program import Program
from touba_core.runner.errors import CannotRunError
from touba_core.runner.scenarios import PreparedScenario, statements_of
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.values import Value
from touba_core.scenarios.judging import judge
from touba_core.scenarios.playing import play
from touba_core.scenarios.replies import ReplyRequest, Script, ScriptedReply

T = TypeVar("T")

# An editor waits for the answer.
_SECONDS = 10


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
    scenario: PreparedScenario, program: Program, origins: Mapping[FileOffset, Origin]
) -> list[ReplyUse]:
    """Each use of a reply in a run of `program`, whose statements are answered as their origins would be.

    Raises `CannotRunError` if the run takes too long, since some uses would then be missing.
    """
    stage, spans = scenario._replace(program=program).stage(_SECONDS), statements_of(program).spans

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

        outcome, record = _run(play(stage, scenario.scenario, answer, Cancellation()))
        if outcome.reason == "timeout":
            raise CannotRunError(f"It did not end within {_SECONDS} s.")
        unanswered[:] = (request for request in record.unanswered if request.section == "questions")
        return uses

    unanswered: list[ReplyRequest] = []
    found = played(script := Script(scenario.scenario))
    # As in judging, one reply may stand for every visit of its `ask`.
    if unanswered and script.has_repeated_a_question:
        return played(Script(scenario.scenario, reuses_answers=True))
    return found


def first_mismatch(scenario: PreparedScenario) -> str | None:
    """Why a scenario fails, or None if it passes."""
    verdict = _run(judge(scenario.stage(_SECONDS), scenario.scenario))
    return next((mismatch.message for mismatch in verdict.mismatches), None)


def _run(work: Coroutine[object, object, T]) -> T:
    # The caller's thread may already run an event loop.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(asyncio.run, work).result()
