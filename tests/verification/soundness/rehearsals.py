"""Rehearses a program on the real runtime, with random inputs and replies or with those of a witness."""

import asyncio
import json
import random
from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple
from unittest.mock import patch

from tests.verification.soundness.programs import FIELDS, KINDS, TOOLS, USUAL, WRITES
from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.base.refs import name_of, ref_kind
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.outcome import Outcome
from touba_core.scenarios import playing
from touba_core.scenarios.replies import ReplyRequest, Script, answer_of, request_of

# Lower than the host's defaults, on which a proof may rely, so that an endless loop costs little.
LIMITS = {"max_loop_iterations": 7, "max_agent_steps": 3}
# A run is paused after this many requests.
MAX_REQUESTS = 40
TOOL_FAILURES = (
    {"error": {"code": "down"}},
    {"error": {"code": "refused"}},
    {"failure": "ToolHandlerTimeout"},
    {"failure": "EffectNotApplied"},
    {"failure": "ToolPayloadConstraintViolation", "may_have_written": False},
)


class Exchange(NamedTuple):
    """A request of a run, and the reply in a scenario's form."""

    request: ReplyRequest
    reply: dict

    @property
    def tool(self):
        """The name of the tool, if this is a call."""
        return name_of(self.request.ref) if self.request.section == "tools" else None

    @property
    def is_approval(self):
        """An agent's own review is none."""
        return self.request.section == "approvals" and ref_kind(self.request.ref) != "agent"

    @property
    def is_granted(self):
        return self.is_approval and self.reply.get("decision") == "approved"

    @property
    def is_tools_own(self):
        return self.is_approval and ref_kind(self.request.ref) == "tool"


@dataclass
class Run:
    start: dict
    exchanges: list[Exchange]
    outcome: Outcome
    playback: playing.Playback
    # Each start of a node and each edge that was taken, in order.
    trail: list[tuple[str, str]]

    def __str__(self):
        lines = (
            f"  {one.section} {one.ref} {one.branch or ''} {one.facts} {one.policy or ''} -> {reply}"
            for one, reply in self.exchanges
        )
        return "\n".join([json.dumps(self.start), *lines, f"  {self.outcome.status}: {self.outcome.reason}"])


def _played(program, start, answer, exchanges):
    """`answer` also gets an agent's step. Neither that nor the order of the visits is part of a playback."""
    trail, steps = [], []

    class Playback(playing.Playback):
        def note_visit(self, node_id, role):
            trail.append((node_id, role or ""))
            super().note_visit(node_id, role)

    def noting_step(wait):
        steps.append(wait.context["step_index"] if wait.kind == "decision" else 0)
        return request_of(wait)

    with patch.multiple(playing, Playback=Playback, request_of=noting_step):
        play = playing.play(
            program.setup_for(start), start, lambda request: answer(request, steps[-1]), Cancellation()
        )
        outcome, playback = asyncio.run(play)
    # The runtime turns an exception of this file into a failure of the run.
    assert len(exchanges) + len(playback.unanswered) == len(playback.requests), outcome.failure
    return Run(start, exchanges, outcome, playback, trail)


def rehearsed(program, start, reply_to):
    exchanges = []

    def answer(request, step):
        if len(exchanges) == MAX_REQUESTS:
            return None
        exchanges.append(Exchange(request, reply_to(request, step)))
        return answer_of(*exchanges[-1])

    return _played(program, start, answer, exchanges)


def replayed(program, scenario):
    script, exchanges = Script(scenario), []

    def answer(request, step):
        used = len(script.history)
        try:
            return script.answer(request)
        finally:
            replies = (line.outcome for line, _ in script.history[used:])
            exchanges.extend(
                Exchange(request, reply)
                for reply in replies
                if "halted" not in reply and reply.get("decision") != "pending"
            )

    return _played(program, scenario, answer, exchanges)


class World:
    """The inputs and replies of one run.

    With `is_functional`, a reply depends only on what is asked, so that two versions can be compared. Worlds
    that differ only in `model` differ only in the values that models give, and in tools' replies to those.
    """

    def __init__(self, program, seed, *, is_functional=False, model=0):
        self._program, self._seed, self._is_functional, self._model = program, seed, is_functional, model
        self._known = program.target.analysis.calls.program
        self._asked = Counter()
        # Some runs must go well to the end, and others must fail early.
        self._mishaps = self._random("mishaps").choice((0, 0, 0.1, 0.2, 0.4))

    def _random(self, *key):
        return random.Random(json.dumps([self._seed, *key], sort_keys=True))

    def run(self):
        return rehearsed(self._program, self.start(), self.reply)

    def start(self):
        rng = self._random("inputs")
        inputs = {name: self._value(type, rng) for name, type in self._program.inputs.items()}
        start = {"entry": self._program.entry, "manifest": "touba.manifest.json", "limits": LIMITS}
        if ref_kind(self._program.entry) == "trigger" and rng.random() < 0.7:
            return start | {"payload": inputs}
        return start | {"inputs": inputs}

    def _value(self, type, rng, low=None, high=None):
        """`low` and `high` bound a number, or the length of a text or a list."""

        def clipped(number):
            number = number if low is None else max(number, int(low))
            return number if high is None else min(number, int(high))

        match type.split(" of "):
            case ["Int"]:
                # An overflow is no failure that two versions must share.
                is_huge = rng.random() < 0.02 and not self._is_functional
                return clipped(rng.choice((-1, 1)) * SAFE_MAXIMUM if is_huge else rng.randint(-4, 8))
            case ["Float"]:
                return rng.choice((-1.5, 0, 0.1, 0.3, 0.5, 1.5, 3, 0.1 + 0.2))
            case ["Boolean"]:
                return rng.random() < 0.5
            case ["Text"]:
                text = rng.choice(("A", "A", "B", "AB", "a", "b", "7", "2", "", " ", "abababab"))
                return text[: clipped(len(text))]
            case ["Kind"]:
                return rng.choice(KINDS)
            case ["List", inner]:
                return [self._value(inner, rng) for _ in range(clipped(rng.randint(0, 5)))]
            case ["Optional", inner]:
                is_present = rng.random() < 0.6
                return (
                    {"present": True, "value": self._value(inner, rng)} if is_present else {"present": False}
                )
        return {one.name: self._field(type, one, rng) for one in self._known.types[f"type:app/{type}"].fields}

    def _field(self, record, field, rng):
        type, rules = FIELDS[record][field.name], field.constraints
        if rules is None:
            return self._value(type, rng)
        bounds = (rules.min, rules.max) if type == "Int" else (rules.min_length, rules.max_length)
        return self._value(type, rng, *bounds)

    def reply(self, request, step):
        if request.section == "agents":
            return self._decision(request, step)
        key = self._key(request)
        rng = self._random(key)
        goes_wrong = rng.random() < self._mishaps
        if request.section == "approvals":
            others = ("rejected", "rejected", "rejected", "expired", "expired", "cancelled")
            return {"decision": rng.choice(others) if goes_wrong else "approved"}
        if request.section == "questions":
            return (
                {"failure": "UserInputProviderFailed"} if goes_wrong else {"answer": self._value("Text", rng)}
            )
        return rng.choice(TOOL_FAILURES) if goes_wrong else self.success(request, key)

    def _key(self, request):
        if self._is_functional:
            return [request.ref if request.section in ("tools", "agents") else "person", request.facts]
        self._asked[request.ref] += 1
        return [request.ref, self._asked[request.ref]]

    def success(self, request, key=None):
        """The reply of a tool that does not fail."""
        binding = self._program.manifest["bindings"][request.ref]
        rule = binding.get("payload_constraints", {}).get("output", {}).get("$", {})
        rng = self._random("value", key or self._key(request), request.facts)
        return {"value": self._value(TOOLS[name_of(request.ref)][1], rng, rule.get("min"), rule.get("max"))}

    def _decision(self, request, step):
        key = [self._key(request), step]
        rng, values = self._random(key), self._random("model", self._model, key)
        uses = self._known.callables[request.ref].uses
        if rng.random() < self._mishaps / 2:
            mistakes = (
                {"failure": "AgentDecisionProviderUnavailable"},
                {"call": f"tool:app/{WRITES[1]}", "arguments": {}},
                {"call": "tool:app/Read", "arguments": {"n": "one"}},
                {"review": "Look."} if request.has_seen_capabilities else {"list_capabilities": True},
            )
            return rng.choice(mistakes)
        if not uses or rng.random() < 0.4:
            return {"answer": self._value("Int", values)}
        parameters = TOOLS.get(name_of(target := rng.choice(uses)), (USUAL,))[0]
        return {
            "call": target,
            "arguments": {key: self._value(its, values) for key, its in parameters.items()},
        }
