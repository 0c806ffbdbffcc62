"""Records a scenario by playing it: from the journal of a past run, or from any other source of replies."""

from __future__ import annotations

import asyncio
import re
from collections import Counter
from collections.abc import Callable
from itertools import groupby
from typing import NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.refs import ref_kind
from touba_core.runtime.agents.decisions import SELECT, Decision
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.errors import BY_NAME, Authority, Handler
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.program import LoadedProgram, output_of
from touba_core.runtime.values import Object, Value, compact, without_none
from touba_core.scenarios.file_format import VERSION, Limits
from touba_core.scenarios.judging import judge
from touba_core.scenarios.ordering import recorded_order
from touba_core.scenarios.past_run import PastRun
from touba_core.scenarios.playing import Playback, ScenarioSetup, loaded, play
from touba_core.scenarios.replies import (
    SECTIONS,
    ReplyRequest,
    Route,
    ToolCalls,
    answer_of,
    route_of,
    shared_pattern,
)

_PLAYED_SIGNER = re.compile(r"signer-\d+")
# An approval's `accepted_at` counts milliseconds, and must differ between two plays.
_SECONDS_APART = 0.002

# Gives the reply to a request in the file's format, or None to pause the run there.
ReplySource = Callable[[ReplyRequest], Object | None]


class CannotSaveError(Exception):
    """No scenario can repeat the run. The message says why."""


class SavedScenario(NamedTuple):
    scenario: Object
    # How it differs from the run.
    notes: list[str]


class _Replay:
    """Answers each request as the journal says that it was answered."""

    def __init__(self, run: PastRun) -> None:
        self._callables = loaded(run.air).callables
        self._records = {(route_of(branch), tick): record for branch, tick, record in run.records}
        groups = (
            one for (route, _), one in sorted(self._records.items()) if not route and one["what"] == "group"
        )
        self._ended_groups: dict[Route, Object] = {
            (f"parallel-{number}",): group
            for number, group in enumerate(groups, 1)
            if "ending" in group.get("value", ())
        }
        # How many requests each branch has had that the run did not.
        self._added: Counter[Route] = Counter()
        self._values_given = 0

    @property
    def is_cut_short(self) -> bool:
        """Whether a failure ended a group sooner than in the run, as branches take turns differently here."""
        replied = sum(record["what"] == "tool" and "value" in record for record in self._records.values())
        return self._values_given < replied

    def _ends_group_after_a_write(self, request: ReplyRequest, record: Object) -> bool:
        """Whether this failure ended a group that had written, perhaps in a branch that stops sooner here."""
        if "ending" not in record or not self._ended_groups.get(request.route[:1], {}).get("writes"):
            return False
        return record is self._records[max(place for place in self._records if place[0] == request.route)]

    def reply(self, request: ReplyRequest) -> Object | None:
        record = self._records.get((request.route, request.tick - self._added[request.route]))
        reply = _reply(record) if record and SECTIONS.get(record["what"]) == request.section else None
        # To pause here would keep back the later branch that ended the group.
        if reply is None and request.route[:1] in self._ended_groups:
            reply = {"halted": True}
        if reply is None:
            return None
        if request.section == "tools" and record and self._ends_group_after_a_write(request, record):
            reply |= {"may_have_written": True}
        if "failure" in reply and request.is_write:
            reply.setdefault("may_have_written", False)
        # In a scenario, a ref that names nothing is a typo.
        if "call" in reply and reply["call"] not in self._callables:
            reply = {"failure": str(Authority.AgentCapabilityNotAllowed)}
        # A provider may be shown the capabilities from the start. A rehearsal's model has to ask for them.
        if "review" in reply and not request.has_seen_capabilities:
            self._added[request.route] += 1
            reply = {"list_capabilities": True}
        self._values_given += "value" in reply
        return reply


class _Play(NamedTuple):
    outcome: Outcome
    record: Playback
    replies: list[tuple[ReplyRequest, Object]]


async def scenario_of(
    run: PastRun, files: Object, manifest: str | None, cancellation: Cancellation
) -> SavedScenario:
    """Makes a scenario that passes on the run's own AIR. `files` has its `program` and `manifest` keys.

    A journal holds no arguments, so the run is played again to learn them.
    """
    start = {"scenario_version": VERSION, **files, "entry": run.entry} | _start(run, loaded(run.air))
    replays: list[_Replay] = []

    def new_replay() -> ReplySource:
        replays.append(_Replay(run))
        return replays[-1].reply

    scenario, outcome, playback = await record(
        ScenarioSetup(run.air, manifest), start, new_replay, cancellation
    )
    return SavedScenario(scenario, _notes(run, outcome, playback, is_cut_short=replays[0].is_cut_short))


async def record(
    stage: ScenarioSetup,
    start: Object,
    new_script: Callable[[], ReplySource],
    cancellation: Cancellation | None = None,
) -> tuple[Object, Outcome, Playback]:
    """Plays a run, and returns a scenario that is known to pass, with the run's outcome and playback.

    `start` has the scenario's keys that come before the replies. `new_script` is called once for each play.
    Raises `CannotSaveError` if no scenario repeats the run.
    """
    cancellation = cancellation or Cancellation()

    async def take() -> _Play:
        script, replies = new_script(), []

        def answer(request: ReplyRequest) -> Value:
            # An approval that is left open gets a reply too, which holds its context and its policy.
            reply = script(request) or ({"decision": "pending"} if request.section == "approvals" else None)
            if reply is None:
                return None
            replies.append((request, reply))
            return answer_of(request, reply)

        return _Play(*await play(stage, start, answer, cancellation), replies)

    # An approval's id and time differ from one run to the next. A second play shows where they flow, and
    # those parts are left out.
    first = second = await take()
    if any(request.section == "approvals" for request, _ in first.replies):
        await asyncio.sleep(_SECONDS_APART)
        second = await take()
    if first.outcome.status == "cancelled" or len(first.replies) != len(second.replies):
        raise CannotSaveError("The run takes too long, or does not follow the same path twice.")
    if (failure := first.outcome.failure) and failure.code not in BY_NAME:
        raise CannotSaveError(f"The run cannot be played again. {failure.message}")
    if first.outcome.reason.endswith("_pending") and not first.outcome.waits:
        raise CannotSaveError("A `parallel` of this run failed at a moment that a scenario cannot repeat.")
    expected = _expectation(first, second, start["entry"])
    for names_branches in (False, True):
        scenario = start | _replies(first, second, names_branches=names_branches) | {"expect": expected}
        if not (mismatches := (await judge(stage, scenario, cancellation)).mismatches):
            return scenario, first.outcome, first.record
    raise CannotSaveError(f"No scenario repeats this run. {mismatches[0].message}")


def _start(run: PastRun, program: LoadedProgram) -> Object:
    options = run.options | run.options.get("limits", {})
    limits = {key: options[key] for key in Limits.model_fields if options.get(key) is not None}
    parts = {"inputs": run.inputs, "limits": limits, "choices": _choices(run, program)}
    return run.payload | {key: part for key, part in parts.items() if part}


def _choices(run: PastRun, program: LoadedProgram) -> Object:
    """Collects the choices of the agents that ran with no model."""
    decided = (record["value"].get("decision") for *_, record in run.records if _is_decision(record))
    decisions = [Decision(*decision) for decision in decided if decision]
    choices = {}
    for agent in program.document.definitions.agents:
        given = run.agent_decisions.get(agent.id)
        given = {"target_ref": given} if isinstance(given, str) else given
        if given:
            choices[agent.id] = without_none(call=given["target_ref"], arguments=given.get("arguments"))
        elif any(
            [one.target_ref] == agent.uses for one in decisions if one.source == "uses_single_capability"
        ):
            choices[agent.id] = {"call": agent.uses[0]}
    return choices


def _is_decision(record: Object) -> bool:
    return record["what"] == "agent" and "value" in record


def _reply(record: Object) -> Object | None:
    """Turns a journal record into a reply. None for an operation that never ended."""
    if ending := record.get("ending"):
        unsure = {"may_have_written": True} if record.get("writes") else {}
        if ending["code"] != Handler.ToolHandlerReportedError:
            return {"failure": ending["code"]} | unsure
        code = ending["details"]["handler_error_code"]
        return {"error": {"code": code, "message": ending["message"].partition(f"`{code}`: ")[2]}} | unsure
    if "value" not in record:
        return None
    value = record["value"]
    match record["what"]:
        case "tool":
            return {"value": value}
        case "question":
            return {"answer": value}
        case "approval":
            return _signed(value)
    return _decided(Decision(*value))


def _signed(approval: Object) -> Object:
    reply = without_none(decision=approval["decision"], comment=approval["comment"].get("value"))
    signer = approval["subject_ref"].get("value")
    if signer and not (_PLAYED_SIGNER.fullmatch(signer) and len(approval["attested_roles"]) < 2):
        reply |= {"subject_ref": signer, "roles": approval["attested_roles"]}
    return reply


def _decided(decision: Decision) -> Object:
    if decision.action == SELECT:
        return without_none(call=decision.target_ref, arguments=decision.arguments)
    replies: dict[str, Object] = {
        "answer_directly": {"answer": decision.content},
        "request_human_review": {"review": decision.content},
        "request_capabilities": {"list_capabilities": True},
        "cannot_complete": {"give_up": decision.reason},
    }
    return replies[decision.action]


def _stable_facts(one: ReplyRequest, other: ReplyRequest) -> Object:
    return dict((shared_pattern(one.facts, other.facts) or ({},))[0])


def _replies(first: _Play, second: _Play, *, names_branches: bool) -> Object:
    found: dict[str, dict[str, list[tuple[list[int], Object]]]] = {name: {} for name in SECTIONS.values()}
    requests, places = [request for request, _ in first.replies], recorded_order(first.replies)
    # Calls of one tool at different places in the order need their arguments, or they could swap unnoticed.
    distinct = {
        (one.ref, compact(place))
        for one, place in zip(requests, places, strict=True)
        if one.section == "tools"
    }
    place_counts = Counter(ref for ref, _ in distinct)
    for (request, reply), (again, _), place in zip(first.replies, second.replies, places, strict=True):
        needs_when = bool(request.route) or request.section == "approvals" or place_counts[request.ref] > 1
        conditions = place | _conditions(request, again, needs_when=needs_when)
        if request.route and names_branches:
            conditions["branch"] = request.branch
        order = [int(step.rpartition("-")[2]) for step in request.route]
        found[request.section].setdefault(request.ref, []).append((order, conditions | reply))
    return {
        section: {ref: _merged(replies) for ref, replies in by_ref.items()}
        for section, by_ref in found.items()
        if by_ref
    }


def _conditions(request: ReplyRequest, again: ReplyRequest, *, needs_when: bool) -> Object:
    when = _stable_facts(request, again) if needs_when else {}
    if request.section == "approvals" and ref_kind(request.ref) not in ("tool", "agent"):
        # The policy has it.
        when.pop("role", None)
    policy = {key: value for key, value in request.policy.items() if again.policy.get(key) == value}
    return without_none(when=when or None, policy=policy or None)


def _merged(replies: list[tuple[list[int], Object]]) -> list[Object]:
    """Groups replies by branch, and merges equal neighbours into one reply with `times`."""
    # Within a stretch of one outermost group, the order between its items means nothing.
    stretches = groupby(replies, key=lambda pair: pair[0][:1])
    ordered = (reply for _, pairs in stretches for _, reply in sorted(pairs, key=lambda pair: pair[0][:2]))
    runs = (list(equal) for _, equal in groupby(ordered, key=compact))
    return [equal[0] | ({"times": len(equal)} if len(equal) > 1 else {}) for equal in runs]


def _expectation(first: _Play, second: _Play, entry: str) -> Object:
    outcome, program = first.outcome, first.record.program
    expected: Object = {"status": outcome.status}
    target = program.callables.get(program.triggers[entry].target_ref if entry in program.triggers else entry)
    if outcome.status != "success":
        expected["reason"] = outcome.reason
    elif target and output_of(target):
        result = shared_pattern(outcome.result["result"], second.outcome.result["result"])
        expected |= {"result": result[0]} if result else {}
    texts, again = ([one["text"] for one in take.outcome.result["messages"]] for take in (first, second))
    tools = [tool.id for tool in program.document.definitions.tools]
    parts = {
        "messages": texts if texts == again else None,
        "calls": [call for ref in tools for call in _calls(ref, first.record, second.record)],
        "never": [ref for ref in tools if not first.record.tool_calls(ref)],
    }
    return expected | {key: part for key, part in parts.items() if part}


def _calls(ref: str, first: Playback, second: Playback) -> list[Object]:
    calls = ToolCalls(first.tool_calls(ref))
    patterns = {compact(one): one for one in map(_stable_facts, calls.all, second.tool_calls(ref))}.values()
    return [without_none(to=ref, arguments=one or None, times=len(calls.matching(one))) for one in patterns]


def _notes(run: PastRun, outcome: Outcome, playback: Playback, *, is_cut_short: bool) -> list[str]:
    ended = {record["ending"]["code"] for *_, record in run.records if "code" in record.get("ending", ())}
    notes = []
    if lost := ended.union(filter(None, [run.failure])) - playback.failures:
        notes.append(f"The run failed with {listing(sorted(lost))}, which a rehearsal does not repeat.")
    groups = (record.get("value", {}) for *_, record in run.records if record["what"] == "group")
    endings = {group["ending"].get("code", "RuntimeStopped") for group in groups if "ending" in group}
    if not (lost or endings <= playback.group_endings):
        notes.append(
            "Several branches ended a `parallel`, and a different one ends it first in the scenario."
        )
    if is_cut_short:
        notes.append("The scenario ends before some of the run's tool calls, as when a `parallel` fails.")
    if outcome.waits:
        notes.append("The scenario ends at a wait to which the run had no answer, and expects that wait.")
    return notes
