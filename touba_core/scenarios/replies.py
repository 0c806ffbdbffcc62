"""Chooses a scenario's reply to each wait of a rehearsal, by patterns that may leave out keys."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, assert_never

from touba_core.base.refs import REF_PATTERN, WaitId, branch_steps, value_name
from touba_core.manifest.json_values import JsonPath
from touba_core.runtime.errors import BY_NAME, Business, Halted, RunError
from touba_core.runtime.outcome import Wait
from touba_core.runtime.secrets import Secrets
from touba_core.runtime.tools.handler_protocol import reported_error
from touba_core.runtime.values import Object, Value, without_none
from touba_core.scenarios.pattern_index import PatternIndex, ValueIndex
from touba_core.scenarios.text_patterns import TextPattern, with_text_patterns

SECTIONS = {"decision": "agents", "tool": "tools", "approval": "approvals", "question": "questions"}
_LIST_CAPABILITIES: Object = {"action": "request_capabilities"}
_DECISION_KEYS = ("decision", "comment", "subject_ref", "roles", "excluded_signers")
_CONDITIONS = ("when", "policy", "branch", "times")

# A group's name and an item's index, for each `parallel` around a place. Outside any, it is empty.
Route = tuple[str, ...]


class ReplyRequest(NamedTuple):
    """A rehearsal's wait in a scenario's terms, which an edit of the program does not change."""

    section: str
    # The tool, the agent, or the declaration that asks a person.
    ref: str
    # What a reply's `when` is compared with.
    facts: Object
    route: Route
    tick: int
    node_id: str | None
    # A model can ask for a review only once it has been shown its capabilities.
    has_seen_capabilities: bool
    # The manifest says that the tool makes an external write.
    is_write: bool
    # For an approval: whichever of `role`, `distinct_from`, `exclude_signers` and `timeout_ms` it has.
    policy: Object
    # For an approval: a statement's context, or else the tool's arguments or the agent's inputs by name.
    context: Value

    @property
    def branch(self) -> list[int]:
        return [int(index) for index in self.route[1::2]]

    @property
    def circumstances(self) -> Object:
        """What a reply's `conditions` are compared with."""
        return {"when": self.facts, "policy": self.policy, "branch": self.branch}

    def runs_beside(self, other: ReplyRequest) -> bool:
        return are_concurrent(self.route, other.route)


def are_concurrent(one: Route, other: Route) -> bool:
    """Whether two places are in different branches of one group."""
    steps = enumerate(zip(one, other, strict=False))
    return next((place % 2 == 1 for place, (mine, theirs) in steps if mine != theirs), False)


def route_of(branch_id: str) -> Route:
    return tuple(branch_steps(branch_id))


def request_of(wait: Wait) -> ReplyRequest:
    owner, place = REF_PATTERN.search(wait.ref), WaitId.parse(wait.id)
    assert owner is not None
    assert place is not None
    facts = _facts(wait, owner[1])
    shown = facts if owner[1] in ("tool", "agent") else facts.get("context")
    return ReplyRequest(
        SECTIONS[wait.kind],
        owner.group(),
        facts,
        route_of(place.branch),
        place.tick,
        (wait.air_ref or {}).get("node_id"),
        wait.kind == "decision" and wait.context["mode"] != "summary",
        wait.kind == "tool" and wait.context["is_external_write"],
        wait.context["policy"] if wait.kind == "approval" else {},
        shown if wait.kind == "approval" else None,
    )


def _facts(wait: Wait, owner_kind: str) -> Object:
    match wait.kind:
        case "question":
            return {"prompt": wait.prompt}
        case "tool":
            return dict(wait.context["arguments"])
        case "decision":
            return dict(wait.context["inputs"])
        case "approval":
            values = wait.context["values"]
            if owner_kind in ("tool", "agent"):
                return {value_name(name): value for name, value in values.items()}
            return without_none(context=next(iter(values.values())), role=wait.context["policy"].get("role"))
    assert_never(wait.kind)


class Difference(NamedTuple):
    path: JsonPath
    expected: Value
    actual: Value


def differences(pattern: Value, value: Value, path: JsonPath = ()) -> Iterator[Difference]:
    if isinstance(pattern, dict) and isinstance(value, dict) and pattern.keys() <= value.keys():
        for key, inner in pattern.items():
            yield from differences(inner, value[key], (*path, key))
    elif isinstance(pattern, list) and isinstance(value, list) and len(pattern) == len(value):
        for index, inner in enumerate(pattern):
            yield from differences(inner, value[index], (*path, index))
    elif isinstance(pattern, TextPattern):
        if not pattern.accepts(value):
            yield Difference(path, str(pattern), value)
    # Python holds `true` and `1` equal.
    elif pattern != value or isinstance(pattern, bool) != isinstance(value, bool):
        yield Difference(path, pattern, value)


def matches(pattern: Value, value: Value) -> bool:
    return next(differences(pattern, value), None) is None


class ToolCalls:
    """The calls of one tool in the order of the run, which can be searched by their arguments."""

    def __init__(self, calls: list[ReplyRequest]) -> None:
        self.all = calls
        self._index = ValueIndex([call.facts for call in calls])

    def matching(self, arguments: Object) -> list[ReplyRequest]:
        candidates = (self.all[position] for position in self._index.candidates(arguments))
        return [call for call in candidates if matches(arguments, call.facts)]


def shared_pattern(one: Value, other: Value) -> tuple[Value] | None:
    """Builds the fullest pattern that matches both values, if there is any."""
    if isinstance(one, dict) and isinstance(other, dict):
        parts = ((key, shared_pattern(one[key], other[key])) for key in one if key in other)
        return ({key: part[0] for key, part in parts if part},)
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        elements = [part[0] for part in map(shared_pattern, one, other) if part]
        return (elements,) if len(elements) == len(one) else None
    return (one,) if matches(one, other) else None


def dotted(path: JsonPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


class FailureAfterWrite(RunError):
    """A failure of a tool whose external write may have been made."""


def answer_of(request: ReplyRequest, reply: Object) -> Value:
    """Turns a reply into the answer that a rehearsal takes, or raises its failure or halt."""
    if "halted" in reply:
        raise Halted
    if "failure" in reply or "error" in reply:
        raise _failure(request, reply)
    match request.section:
        case "tools":
            return {"ok": True, "value": reply["value"]}
        case "approvals" if reply["decision"] == "pending":
            return None
        case "approvals":
            return {key: reply[key] for key in _DECISION_KEYS if key in reply}
        case "questions":
            return reply["answer"]
    return decision_of(reply)


def decision_of(reply: Object) -> Object:
    if "call" in reply:
        return without_none(target_ref=reply["call"], arguments=reply.get("arguments"))
    if "answer" in reply:
        return {"action": "answer_directly", "result": reply["answer"]}
    if "review" in reply:
        return {"action": "request_human_review", "review_prompt": reply["review"]}
    return (
        {"action": "cannot_complete", "reason": reply["give_up"]}
        if "give_up" in reply
        else _LIST_CAPABILITIES
    )


def _failure(request: ReplyRequest, reply: Object) -> RunError:
    error = (
        reported_error(reply, Secrets())
        if "error" in reply
        else RunError(BY_NAME[reply["failure"]], "A reply of the scenario asks for this failure.")
    )
    # Only a handler that replies can say that it made no write.
    is_unsure = request.is_write and "failure" in reply and error.code != Business.EffectNotApplied
    if reply.get("may_have_written", is_unsure):
        return FailureAfterWrite(error.code, error.message, **error.details)
    return error


@dataclass
class ScriptedReply:
    """One reply of the file, with the requests that it has answered."""

    path: JsonPath
    reply: Object
    uses: list[ReplyRequest] = field(default_factory=list)

    @property
    def uses_left(self) -> int:
        times = self.reply.get("times", 1)
        return 0 if times == "any" else max(0, int(times) - len(self.uses))

    @property
    def is_spent(self) -> bool:
        return self.reply.get("times") != "any" and not self.uses_left

    @property
    def conditions(self) -> Object:
        return {key: self.reply[key] for key in ("when", "policy", "branch") if key in self.reply}

    @cached_property
    def outcome(self) -> Object:
        return {key: value for key, value in self.reply.items() if key not in _CONDITIONS}

    def is_for(self, request: ReplyRequest) -> bool:
        if "halted" in self.reply and not request.route:
            return False
        is_in_branch = "branch" not in self.reply or self.reply["branch"] == request.branch
        return is_in_branch and next(self.differences(request), None) is None

    def differences(self, request: ReplyRequest) -> Iterator[Difference]:
        """Compares a request with `when` and `policy`. Each path starts with one of those two keys."""
        yield from differences(self.reply.get("when", {}), request.facts, ("when",))
        for key, wanted in self.reply.get("policy", {}).items():
            yield from differences(wanted, request.policy.get(key), ("policy", key))


class Script:
    """The replies of a scenario, and how often each has been used."""

    def __init__(
        self, scenario: Object, *, reuses_answers: bool = False, reused_sections: Collection[str] = ()
    ) -> None:
        """With `reuses_answers`, an `ask` outside `parallel` keeps its first answer at each later visit.

        In `reused_sections`, a request whose fitting replies are all spent gets the last of them again.
        But an approval is never granted, nor an external write made, more often than the file says.
        """
        self._reuses_answers, self._reused_sections = reuses_answers, reused_sections
        # By the node of each `ask` outside `parallel`, the first answer that it got.
        self._first_answers: dict[str | None, Value] = {}
        self.has_repeated_a_question = False
        self.lines = {
            (section, ref): [
                ScriptedReply((section, ref, index), with_text_patterns(reply, ("when", "policy"), scenario))
                for index, reply in enumerate(replies)
            ]
            for section in SECTIONS.values()
            for ref, replies in scenario.get(section, {}).items()
        }
        # The positions in `lines` of the replies that are not spent.
        self._unspent = {key: PatternIndex() for key in self.lines}
        for key, lines in self.lines.items():
            for position, line in enumerate(lines):
                self._unspent[key].add(position, line.conditions)
        # Those of the spent replies that are not yet contested, by each outermost group that used them.
        self._spent_in_group: defaultdict[tuple[str, str, str], PatternIndex] = defaultdict(PatternIndex)
        # Each use of a reply, in the order of the run.
        self.history: list[tuple[ScriptedReply, ReplyRequest]] = []
        # The replies that went to one branch of a group only because it asked before another.
        self.contested: dict[JsonPath, ReplyRequest] = {}

    def answer(self, request: ReplyRequest) -> Value:
        """Returns the answer to a request. None pauses the run."""
        if request.section != "questions" or request.route:
            return self._next_answer(request)
        if request.node_id in self._first_answers:
            self.has_repeated_a_question = True
            return (
                self._first_answers[request.node_id] if self._reuses_answers else self._next_answer(request)
            )
        answer = self._first_answers[request.node_id] = self._next_answer(request)
        return answer

    @property
    def has_unused_answers(self) -> bool:
        return any(
            line.uses_left for key, lines in self.lines.items() if key[0] == "questions" for line in lines
        )

    def _next_answer(self, request: ReplyRequest) -> Value:
        """Takes the first reply that fits and is not spent."""
        key = (request.section, request.ref)
        if not (lines := self.lines.get(key)):
            return None
        for position in self._unspent[key].candidates(request.circumstances):
            if (line := lines[position]).is_for(request):
                if "review" in line.reply and not request.has_seen_capabilities:
                    return _LIST_CAPABILITIES
                self._note_contest(request, position)
                try:
                    return self._use(line, request)
                finally:
                    # A reply that raises its failure has been used too.
                    self._set_aside_if_spent(key, position)
        may_reuse = request.section in self._reused_sections and not request.is_write
        for line in reversed(lines) if may_reuse else ():
            if line.is_for(request) and "halted" not in line.reply:
                return None if line.reply.get("decision") == "approved" else self._use(line, request)
        return None

    def _use(self, line: ScriptedReply, request: ReplyRequest) -> Value:
        line.uses.append(request)
        self.history.append((line, request))
        return answer_of(request, line.reply)

    def _set_aside_if_spent(self, key: tuple[str, str], position: int) -> None:
        if (line := self.lines[key][position]).is_spent:
            self._unspent[key].remove(position)
            for group in {use.route[0] for use in line.uses if use.route}:
                self._spent_in_group[*key, group].add(position, line.conditions)

    def _note_contest(self, request: ReplyRequest, chosen: int) -> None:
        """Finds the replies before the chosen one that fit too, but were spent by another branch."""
        if not request.route:
            return
        lines = self.lines[request.section, request.ref]
        spent = self._spent_in_group[request.section, request.ref, request.route[0]]
        for position in sorted(spent.candidates(request.circumstances)):
            line = lines[position]
            is_rival = position < chosen and line.outcome != lines[chosen].outcome
            if is_rival and line.is_for(request) and any(map(request.runs_beside, line.uses)):
                self.contested.setdefault(line.path, request)
                spent.remove(position)
