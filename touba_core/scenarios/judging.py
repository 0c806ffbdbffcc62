"""Plays a scenario, and says how the run differs from what it expects. Each cause gives one mismatch."""

from __future__ import annotations

import time
from collections.abc import Iterator
from itertools import islice

from touba_core.air.model import target_of
from touba_core.base.diagnostic import shortened
from touba_core.base.refs import NODE_ID_PATTERN, name_of, node_owner, ref_kind
from touba_core.manifest.json_values import JsonPath
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.values import Object, Value, compact
from touba_core.scenarios.playing import Playback, ScenarioSetup, play
from touba_core.scenarios.replies import (
    Difference,
    ReplyRequest,
    Script,
    differences,
    dotted,
    matches,
    request_of,
)
from touba_core.scenarios.verdicts import UnmetExpectation, Verdict

_MAX_MISMATCHES = 20
_MAX_VALUE_LENGTH = 300
_ANSWER_REUSED = (
    "An `ask` that was reached again kept its first answer, since it has no reply for each visit."
)
_ASKING = {
    "tools": "is called",
    "agents": "needs a decision",
    "approvals": "asks for approval",
    "questions": "asks a question",
}


async def judge(stage: ScenarioSetup, scenario: Object, cancellation: Cancellation | None = None) -> Verdict:
    """Plays a valid scenario, and compares the run with what it expects.

    An `ask` that is reached again takes a new reply. The format also lets one reply stand for each of its
    visits, and nothing in a file says which is meant, so one that fails is played that way too.
    """
    started, cancellation = time.monotonic(), cancellation or Cancellation()

    async def played(script: Script) -> tuple[list[UnmetExpectation], Playback]:
        outcome, record = await play(stage, scenario, script.answer, cancellation)
        return list(islice(_Judge(stage, scenario, script, outcome, record).all(), _MAX_MISMATCHES)), record

    mismatches, record = await played(script := Script(scenario))
    if mismatches and script.has_repeated_a_question and not cancellation.cause:
        others, other_record = await played(reusing := Script(scenario, reuses_answers=True))
        # If both fail, report the interpretation that fits the file's answers.
        fits_better = _lacks_an_answer(record) and not (
            _lacks_an_answer(other_record) or reusing.has_unused_answers
        )
        if not others or fits_better:
            mismatches = [
                one._replace(message=f"{one.message} {_ANSWER_REUSED}") for one in others[:1]
            ] + others[1:]
            record = other_record
    visits = [(node_id, role, count) for (node_id, role), count in record.visits.items()]
    return Verdict(mismatches, visits, time.monotonic() - started)


def _lacks_an_answer(record: Playback) -> bool:
    return any(request.section == "questions" for request in record.unanswered)


class _Judge:
    def __init__(
        self, stage: ScenarioSetup, scenario: Object, script: Script, outcome: Outcome, record: Playback
    ) -> None:
        self._stage, self._script, self._outcome, self._record = stage, script, outcome, record
        self._expected: Object = scenario["expect"]
        entry, triggers = scenario["entry"], record.program.triggers
        self._entry: str = triggers[entry].target_ref if entry in triggers else entry

    def all(self) -> Iterator[UnmetExpectation]:
        outcome, expected = self._outcome, self._expected
        for path, request in self._script.contested.items():
            message = (
                "This reply fits several branches of `parallel`, and would go to whichever asks first. "
                "Tell them compared with `when` or `branch`."
            )
            yield UnmetExpectation(path, message, request.node_id)
        forbidden = list(self._forbidden_calls())
        banned = {ref for ref, _ in forbidden}
        yield from (mismatch for _, mismatch in forbidden)
        waiting = list(map(request_of, outcome.waits))
        # A branch that fails ends the waits of the others too.
        if dropped := [request for request in self._record.unanswered if request not in waiting]:
            yield from (self._missing_reply(request) for request in dropped if request.ref not in banned)
        elif outcome.reason.endswith("_pending") and not waiting:
            yield UnmetExpectation(
                ("expect", "status"), "A branch was `halted`, but no other branch ended its group."
            )
        elif (outcome.status, outcome.reason) == (expected["status"], expected.get("reason", "completed")):
            yield from self._wrong_values()
            if wrong_calls := list(self._wrong_calls()):
                yield from wrong_calls
            else:
                yield from self._unused_replies()
        elif waiting:
            yield from (self._missing_reply(request) for request in waiting if request.ref not in banned)
        else:
            yield self._wrong_ending()

    def _last_node(self, owner: str = "") -> str | None:
        nodes = reversed(self._record.latest)
        return next((node for node in nodes if not owner or str(node_owner(node)) == owner), None)

    def _wrong_ending(self) -> UnmetExpectation:
        outcome, expected = self._outcome, self._expected
        path = ("expect", "reason" if outcome.status == expected["status"] else "status")
        wanted = expected["status"] + (f" ({expected['reason']})" if "reason" in expected else "")
        if failure := outcome.failure:
            node = (failure.air_ref or {}).get("node_id")
            ending = f"failed with {failure.code}. {failure.message}"
        else:
            node = self._last_node(self._entry if outcome.status == "success" else "")
            ending = {
                "completed": "succeeded.",
                "timeout": f"was stopped after {self._stage.seconds:g} s.",
                "cancelled": "was cancelled.",
            }.get(outcome.reason, f"stopped with {outcome.reason}.")
        return UnmetExpectation(path, f"Expected {wanted}, but the run {ending}", node)

    def _missing_reply(self, request: ReplyRequest) -> UnmetExpectation:
        section, lines = request.section, self._script.lines.get((request.section, request.ref), [])
        asks = f"`{name_of(request.ref)}` {_ASKING[section]}"
        if left := [line for line in lines if not line.is_spent]:
            compared = [(line, list(differences(line.reply.get("when", {}), request.facts))) for line in left]
            line, found = min(compared, key=lambda pair: len(pair[1]))
            if found:
                message = f"{asks}, and no reply matches. The closest one differs"
                return _differing((*line.path, "when"), message, found[0], request.node_id)
            message = f"{asks} in the branch {request.branch}, and no reply is for that one."
            return UnmetExpectation((*line.path, "branch"), message, request.node_id)
        facts = f" with {_brief(request.facts)}" if request.facts else ""
        lack = (
            "its replies are used up. Add one, or raise a `times`"
            if lines
            else f"it has no reply. Add `{request.ref}` to `{section}`"
        )
        return UnmetExpectation((section, request.ref), f"{asks}{facts}, and {lack}.", request.node_id)

    def _unused_replies(self) -> Iterator[UnmetExpectation]:
        for (section, ref), lines in self._script.lines.items():
            asked = sum((one.section, one.ref) == (section, ref) for one in self._record.requests)
            for line in (line for line in lines if line.uses_left):
                used = (
                    f"used {_times(len(line.uses))}, not {line.reply['times']}" if line.uses else "not used"
                )
                how_often = f"`{name_of(ref)}` needed {asked or 'no'} {'reply' if asked < 2 else 'replies'}"
                help = 'Remove it, or set its `times` to `"any"`.'
                yield UnmetExpectation(line.path, f"This reply was {used}: {how_often}. {help}")

    def _wrong_values(self) -> Iterator[UnmetExpectation]:
        result, expected = self._outcome.result, self._expected
        if "result" in expected:
            node = self._last_node(self._entry)
            for found in differences(expected["result"], result["result"]):
                yield _differing(("expect", "result"), "The result differs", found, node)
        if "messages" in expected:
            texts = [message["text"] for message in result["messages"]]
            for found in differences(expected["messages"], texts):
                shown = result["messages"][found.path[0]]["interaction_ref"] if found.path else ""
                node = named[0] if (named := NODE_ID_PATTERN.search(shown)) else None
                yield _differing(("expect", "messages"), "The messages differ", found, node)

    def _count(self, ref: str, arguments: Object) -> tuple[int, str | None]:
        """Counts the matching calls, and finds a statement that made one."""
        if ref_kind(ref) == "tool":
            calls = [call for call in self._record.tool_calls(ref) if matches(arguments, call.facts)]
            return len(calls), calls[-1].node_id if calls else None
        sites = (node.id for _, node in self._record.program.nodes() if target_of(node) == ref)
        return self._record.count(ref), next(filter(self._record.latest.__contains__, sites), None)

    def _forbidden_calls(self) -> Iterator[tuple[str, UnmetExpectation]]:
        calls = enumerate(self._expected.get("calls", ()))
        banned = [
            (("never", index), {"to": ref}) for index, ref in enumerate(self._expected.get("never", ()))
        ]
        banned += ((("calls", index), call) for index, call in calls if call.get("times") == 0)
        for path, call in banned:
            count, node = self._count(call["to"], call.get("arguments", {}))
            if count:
                how = " with these arguments" if call.get("arguments") else ""
                message = f"`{name_of(call['to'])}` must never be called{how}, but it was, {_times(count)}."
                yield call["to"], UnmetExpectation(("expect", *path), message, node)

    def _wrong_calls(self) -> Iterator[UnmetExpectation]:
        for index, call in enumerate(self._expected.get("calls", ())):
            ref, arguments, times = call["to"], call.get("arguments", {}), call.get("times")
            path, (count, node) = ("expect", "calls", index), self._count(ref, arguments)
            if times in (0, count) or (times is None and count):
                continue
            others = [] if count else self._record.tool_calls(ref)
            if compared := [(other, list(differences(arguments, other.facts))) for other in others]:
                other, found = min(compared, key=lambda pair: len(pair[1]))
                message = f"`{name_of(ref)}` was not called with these arguments. The nearest call differs"
                yield _differing((*path, "arguments"), message, found[0], other.node_id)
            elif count:
                how = " with these arguments" if arguments else ""
                message = f"`{name_of(ref)}` was called {_times(count)}{how}, not {_times(times)}."
                yield UnmetExpectation((*path, "times"), message, node)
            else:
                yield UnmetExpectation((*path, "to"), f"`{name_of(ref)}` was never called.")


def _differing(path: JsonPath, message: str, found: Difference, node_id: str | None) -> UnmetExpectation:
    where = f" at `{dotted(found.path)}`" if found.path else ""
    return UnmetExpectation(
        (*path, *found.path), f"{message}{where}.", node_id, (found.expected, found.actual)
    )


def _times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def _brief(value: Value) -> str:
    return shortened(compact(value), _MAX_VALUE_LENGTH)
