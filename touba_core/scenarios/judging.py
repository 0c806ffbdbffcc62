"""Plays a scenario, and says how the run differs from what it expects. Each cause gives one mismatch.

A message says what the program did. It never advises changing an expectation, since the program is as likely
to be wrong as the scenario.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import islice

from touba_core.air.model import target_of
from touba_core.base.diagnostic import counted, shortened, times
from touba_core.base.refs import NODE_ID_PATTERN, name_of, node_owner, ref_kind
from touba_core.manifest.json_values import JsonPath
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.values import Object, Value, compact
from touba_core.scenarios.ordering import out_of_order
from touba_core.scenarios.playing import Playback, ScenarioSetup, play
from touba_core.scenarios.replies import (
    Difference,
    ReplyRequest,
    Script,
    ScriptedReply,
    ToolCalls,
    differences,
    dotted,
    request_of,
)
from touba_core.scenarios.text_patterns import with_text_patterns
from touba_core.scenarios.verdicts import UnmetExpectation, Verdict

_MAX_MISMATCHES = 20
_MAX_VALUE_LENGTH = 300
# Where a message compares two values, both also come in full beside it.
_MAX_COMPARED_LENGTH = 60
_ANSWER_REUSED = (
    "An `ask` that was reached again kept its first answer, since it has no reply for each visit."
)
_DID = {
    "tools": "was called",
    "agents": "needed a decision",
    "approvals": "asked for approval",
    "questions": "asked a question",
}
_NEVER_DID = {
    "tools": "was never called",
    "agents": "never needed a decision",
    "approvals": "never asked for approval",
    "questions": "never asked a question",
}


async def judge(
    stage: ScenarioSetup,
    scenario: Object,
    cancellation: Cancellation | None = None,
    on_step: Callable[[], None] | None = None,
) -> Verdict:
    """Plays a valid scenario, and compares the run with what it expects."""
    return (await judged_playback(stage, scenario, cancellation, on_step))[0]


async def judged_playback(
    stage: ScenarioSetup,
    scenario: Object,
    cancellation: Cancellation | None = None,
    on_step: Callable[[], None] | None = None,
) -> tuple[Verdict, Playback]:
    """Judges a scenario, and also gives the playback on which the verdict rests.

    An `ask` that is reached again takes a new reply. The format also lets one reply stand for each of its
    visits, and nothing in a file says which is meant, so one that fails is played that way too.
    """
    started, cancellation = time.monotonic(), cancellation or Cancellation()

    async def played(script: Script) -> tuple[list[UnmetExpectation], Playback]:
        outcome, record = await play(stage, scenario, script.answer, cancellation, on_step)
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
    return Verdict(mismatches, record.visit_counts(), time.monotonic() - started), record


def live_mismatches(
    stage: ScenarioSetup,
    scenario: Object,
    script: Script,
    outcome: Outcome,
    record: Playback,
    scripted: Playback | None,
    is_rewording: Callable[[Value, Value], bool],
) -> list[UnmetExpectation]:
    """Compares a run in which a live model decided with the scenario's ending, result and calls.

    `scripted` is the play with the scripted model, if that passed. It shows where the run is meant to wait.
    `is_rewording` tells whether an expected and an actual value differ only in a model's words.
    """
    expected = {key: value for key, value in scenario["expect"].items() if key != "messages"}
    found = _LiveJudge(
        stage, scenario | {"expect": expected}, script, outcome, record, scripted, is_rewording
    ).all()
    return list(islice(found, _MAX_MISMATCHES))


def _lacks_an_answer(record: Playback) -> bool:
    return any(request.section == "questions" for request in record.unanswered)


class _Judge:
    def __init__(
        self, stage: ScenarioSetup, scenario: Object, script: Script, outcome: Outcome, record: Playback
    ) -> None:
        self._stage, self._script, self._outcome, self._record = stage, script, outcome, record
        self._expected = with_text_patterns(scenario["expect"], ("result", "messages"), scenario)
        self._calls = [
            with_text_patterns(call, ("arguments",), scenario) for call in self._expected.get("calls", ())
        ]
        self._tool_calls = cache(lambda ref: ToolCalls(record.tool_calls(ref)))
        entry, triggers = scenario["entry"], record.program.triggers
        self._entry: str = triggers[entry].target_ref if entry in triggers else entry

    def all(self) -> Iterator[UnmetExpectation]:
        """Yields the mismatches. Several branches or iterations may have the same, which is given once."""
        seen: set[tuple[JsonPath, str]] = set()
        for mismatch in self._mismatches():
            if (mismatch.path, mismatch.message) not in seen:
                seen.add((mismatch.path, mismatch.message))
                yield mismatch

    def _mismatches(self) -> Iterator[UnmetExpectation]:
        outcome, expected = self._outcome, self._expected
        yield from self._contested()
        forbidden = list(self._forbidden_calls())
        banned = {ref for ref, _ in forbidden}
        yield from (mismatch for _, mismatch in forbidden)
        too_early = list(self._too_early())
        yield from too_early
        waiting = list(map(request_of, outcome.waits))
        pending = [
            request for line, request in self._script.history if line.reply.get("decision") == "pending"
        ]
        unanswered = [request for request in self._record.unanswered if request not in pending]
        # A branch that fails ends the waits of the others too.
        if dropped := [request for request in unanswered if request not in waiting]:
            yield from (self._missing_reply(request) for request in dropped if request.ref not in banned)
        elif outcome.reason.endswith("_pending") and not waiting:
            yield UnmetExpectation(
                ("expect", "status"), "A branch was `halted`, but no other branch ended its group."
            )
        elif (outcome.status, outcome.reason) == (expected["status"], expected.get("reason", "completed")):
            yield from self._wrong_values()
            if wrong_calls := list(islice(self._wrong_calls(), _MAX_MISMATCHES)):
                yield from wrong_calls
            elif not too_early:
                yield from self._unused_replies(unanswered)
        elif unanswered:
            yield from (self._missing_reply(request) for request in unanswered if request.ref not in banned)
        else:
            yield self._wrong_ending()

    def _ranked(self, found: Iterable[Difference]) -> list[Difference]:
        """Orders the differences of one request, of which only the first is reported."""
        return list(found)

    def _contested(self) -> Iterator[UnmetExpectation]:
        for path, request in self._script.contested.items():
            message = (
                f"{_did(request)} in several branches of `parallel` that this reply fits, so it would go to "
                "whichever asks first. Tell the branches apart with `when` or `branch`."
            )
            yield UnmetExpectation(path, message, request.node_id)

    def _too_early(self) -> Iterator[UnmetExpectation]:
        for line, request, position, late in out_of_order(self._script.history):
            name = line.reply["after"][position]
            message = (
                f"{_did(request)} before {_did(late)} (`{name}`), not after."
                if late
                else f"{_did(request)} without `{name}`, which must come first."
            )
            yield UnmetExpectation((*line.path, "after", position), message, request.node_id)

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
        path = (request.section, request.ref)
        lines = self._script.lines.get(path, [])
        facts = f" with {_brief(request.facts)}" if request.facts else ""
        if not lines:
            message = f"{_did(request)}{facts}, and `{request.section}` has no reply for `{request.ref}`."
            return UnmetExpectation(path, message, request.node_id)
        left, spent = (
            [one for one in lines if not one.is_spent],
            [one for one in lines if one.is_for(request)],
        )
        if left and not spent:
            return _nearest_reply(request, left)
        extra = [other for other in self._record.unanswered if (other.section, other.ref) == path]
        if left:
            extra = [other for other in extra if any(line.is_for(other) for line in spent)]
        wanted = sum(len(line.uses) for line in (spent if left else lines))
        counts = f"{times(wanted + len(extra))}{facts if left else ''}, not {times(wanted)}"
        novelty = f" Unexpectedly, it {_DID[request.section]}{facts}." if facts and not spent else ""
        return UnmetExpectation(path, f"{_did(request)} {counts}.{novelty}", request.node_id)

    def _unused_replies(self, unanswered: list[ReplyRequest]) -> Iterator[UnmetExpectation]:
        for (section, ref), lines in self._script.lines.items():
            unused = [line for line in lines if line.uses_left]
            refused = [request for request in unanswered if (request.section, request.ref) == (section, ref)]
            if unused and refused:
                # The scenario expects a wait, and this reply was meant for one of the requests.
                yield _nearest_reply(refused[0], unused)
            elif unused:
                yield _too_seldom(section, ref, lines, unused[0])

    def _wrong_values(self) -> Iterator[UnmetExpectation]:
        result, expected = self._outcome.result, self._expected
        if "result" in expected:
            node = self._last_node(self._entry)
            for found in differences(expected["result"], result["result"]):
                message = f"`{name_of(self._entry)}` gave {_compared(found, found.path)}."
                yield _differing(("expect", "result"), message, found, node)
        if "messages" in expected:
            texts = [message["text"] for message in result["messages"]]
            for found in differences(expected["messages"], texts):
                shown = result["messages"][found.path[0]]["interaction_ref"] if found.path else ""
                node = named[0] if (named := NODE_ID_PATTERN.search(shown)) else None
                number = f"{counted(len(texts), 'message')}, not {len(expected['messages'])}"
                message = f"The run showed {_compared(found, ()) if found.path else number}."
                yield _differing(("expect", "messages"), message, found, node)

    def _count(self, ref: str, arguments: Object) -> tuple[int, str | None]:
        """Counts the matching calls, and finds a statement that made one."""
        if ref_kind(ref) == "tool":
            calls = self._tool_calls(ref).matching(arguments)
            return len(calls), calls[-1].node_id if calls else None
        sites = (node.id for _, node in self._record.program.nodes() if target_of(node) == ref)
        return self._record.count(ref), next(filter(self._record.latest.__contains__, sites), None)

    def _forbidden_calls(self) -> Iterator[tuple[str, UnmetExpectation]]:
        calls = enumerate(self._calls)
        banned = [
            (("never", index), {"to": ref}) for index, ref in enumerate(self._expected.get("never", ()))
        ]
        banned += ((("calls", index), call) for index, call in calls if call.get("times") == 0)
        for path, call in banned:
            count, node = self._count(call["to"], call.get("arguments", {}))
            if count:
                how = " with these arguments" if call.get("arguments") else ""
                message = f"`{name_of(call['to'])}` was called {times(count)}{how}, and must never be."
                yield call["to"], UnmetExpectation(("expect", *path), message, node)

    def _wrong_calls(self) -> Iterator[UnmetExpectation]:
        for index, call in enumerate(self._calls):
            ref, arguments, wanted = call["to"], call.get("arguments", {}), call.get("times")
            path, (count, node) = ("expect", "calls", index), self._count(ref, arguments)
            if wanted in (0, count) or (wanted is None and count):
                continue
            others = [] if count else self._tool_calls(ref).all
            if compared := [(other, self._ranked(differences(arguments, other.facts))) for other in others]:
                other, found = min(compared, key=lambda pair: len(pair[1]))
                message = f"`{name_of(ref)}` was called with {_compared(found[0], found[0].path)}."
                yield _differing((*path, "arguments"), message, found[0], other.node_id)
            elif count and wanted is not None:
                how = " with these arguments" if arguments else ""
                message = f"`{name_of(ref)}` was called {times(count)}{how}, not {times(wanted)}."
                yield UnmetExpectation((*path, "times"), message, node)
            else:
                yield UnmetExpectation((*path, "to"), f"`{name_of(ref)}` was never called.")


class _LiveJudge(_Judge):
    """Leaves it to the model which replies are used, how often and in which order."""

    def __init__(
        self,
        stage: ScenarioSetup,
        scenario: Object,
        script: Script,
        outcome: Outcome,
        record: Playback,
        scripted: Playback | None,
        is_rewording: Callable[[Value, Value], bool],
    ) -> None:
        super().__init__(stage, scenario, script, outcome, record)
        self._scripted, self._is_rewording = scripted, is_rewording

    def _ranked(self, found: Iterable[Difference]) -> list[Difference]:
        """Puts other words last, so that they do not hide a wrong amount."""
        return sorted(found, key=lambda one: self._is_rewording(one.expected, one.actual))

    def _contested(self) -> Iterator[UnmetExpectation]:
        return iter(())

    def _too_early(self) -> Iterator[UnmetExpectation]:
        return iter(())

    def _unused_replies(self, unanswered: list[ReplyRequest]) -> Iterator[UnmetExpectation]:
        """Finds the requests at which the run waits, although the scenario expects it to wait at another."""
        lines = self._script.lines
        names_its_wait = any(
            line.reply.get("decision") == "pending" for one in lines.values() for line in one
        )
        meant = set(map(_waiting_place, self._scripted.unanswered)) if self._scripted else None
        for request in unanswered:
            its = lines.get((request.section, request.ref), ())
            if (
                names_its_wait
                or any(line.uses_left for line in its)
                or (meant is not None and _waiting_place(request) not in meant)
            ):
                yield self._missing_reply(request)

    def _missing_reply(self, request: ReplyRequest) -> UnmetExpectation:
        lines = self._script.lines.get((request.section, request.ref), [])
        if not lines or any(line.is_for(request) for line in lines):
            return super()._missing_reply(request)
        nearest = _nearest_reply(request, lines, self._ranked)
        return nearest._replace(message=f"{nearest.message} No reply fits {_brief(request.facts)}.")


def _waiting_place(request: ReplyRequest) -> tuple[str, str, str | None]:
    """Where a run waits. A tool or an agent is one place, whichever statement calls it."""
    is_statement = ref_kind(request.ref) not in ("tool", "agent")
    return request.section, request.ref, request.node_id if is_statement else None


def _did(request: ReplyRequest) -> str:
    return f"`{name_of(request.ref)}` {_DID[request.section]}"


def _nearest_reply(
    request: ReplyRequest,
    lines: list[ScriptedReply],
    ranked: Callable[[Iterable[Difference]], list[Difference]] = list,
) -> UnmetExpectation:
    """Says how a request differs from the reply that fits it best."""
    compared = [(line, ranked(line.differences(request))) for line in lines]
    line, found = min(compared, key=lambda pair: len(pair[1]))
    if not found:
        key = "branch" if "branch" in line.reply else "halted"
        where = f"in the branch {request.branch}" if request.route else "outside `parallel`"
        wanted = f"in the branch {line.reply['branch']}" if key == "branch" else "in a branch that is halted"
        return UnmetExpectation((*line.path, key), f"{_did(request)} {where}, not {wanted}.", request.node_id)
    first, (part, *path) = found[0], found[0].path
    is_statement = request.section == "approvals" and ref_kind(request.ref) not in ("tool", "agent")
    if part == "policy" and first.actual is None:
        how = f"with no `{path[0]}`, not with {_brief(first.expected, _MAX_COMPARED_LENGTH)}"
    elif is_statement and path[:1] == ["context"]:
        how = f"and showed the signer {_compared(first, tuple(path[1:]))}"
    elif request.section == "approvals" and part == "when" and not is_statement:
        how = f"and showed the signer {_compared(first, tuple(path))}"
    else:
        how = f"with {_compared(first, tuple(path))}"
    return _differing(line.path, f"{_did(request)} {how}.", first, request.node_id)


def _too_seldom(
    section: str, ref: str, lines: list[ScriptedReply], unused: ScriptedReply
) -> UnmetExpectation:
    """Says how often the replies were used. The first unused one counts alone if it has a `when`."""
    when = unused.reply.get("when")
    matching = [line for line in lines if line.reply.get("when") == when] if when else lines
    used, lacking = sum(len(line.uses) for line in matching), sum(line.uses_left for line in matching)
    how = f" with {_brief(when)}" if when else ""
    did = f"{_DID[section]} {times(used)}{how}, not {times(used + lacking)}"
    return UnmetExpectation(unused.path, f"`{name_of(ref)}` {did if used else _NEVER_DID[section] + how}.")


def _compared(found: Difference, path: JsonPath) -> str:
    actual, expected = (_brief(value, _MAX_COMPARED_LENGTH) for value in (found.actual, found.expected))
    return f"{actual} as `{dotted(path)}`, not {expected}" if path else f"{actual}, not {expected}"


def _differing(path: JsonPath, message: str, found: Difference, node_id: str | None) -> UnmetExpectation:
    return UnmetExpectation((*path, *found.path), message, node_id, (found.expected, found.actual))


def _brief(value: Value, length: int = _MAX_VALUE_LENGTH) -> str:
    return shortened(compact(value), length)
