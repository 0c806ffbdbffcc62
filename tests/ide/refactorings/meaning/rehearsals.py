"""Rehearses any program on the real runtime, in worlds whose replies depend only on what is asked.

Two versions that mean the same therefore make the same requests and end in the same way. A declaration is
known here by its kind and name, which a move keeps.
"""

import asyncio
import json
import random
import re
from collections import Counter
from itertools import groupby
from typing import NamedTuple

from tests.verification.soundness.rehearsals import LIMITS, MAX_REQUESTS, TOOL_FAILURES
from touba_core.base.refs import name_of, ref_kind
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.program import inputs_of
from touba_core.scenarios import playing
from touba_core.scenarios.replies import answer_of

# A call or a `bind` is a step, and a call is a level, so nearly every refactoring changes these counts.
_COUNTED = {"StepBudgetExceeded", "InvocationDepthLimitExceeded"}
# The ids and times in an `Approval`.
_UNREPEATABLE = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|\d{4}-\d\d-\d\dT[\d:.]+Z")


def without_module(ref):
    return f"{ref_kind(ref)} {name_of(ref)}"


def _plain(value):
    return _UNREPEATABLE.sub("_", json.dumps(value, sort_keys=True))


class Behaviour(NamedTuple):
    """What can be seen of a run from outside."""

    requests: list[str]
    messages: list[str]
    ending: str

    def __str__(self):
        return "\n".join([*self.requests, *(f"show {one}" for one in self.messages), self.ending])


class Run(NamedTuple):
    start: dict
    behaviour: Behaviour
    # Each request with its reply, in a scenario's form.
    exchanges: list
    outcome: object
    # The edges that it took, and the failures that it met.
    covers: frozenset

    @property
    def ran_out_of_steps(self):
        return not _COUNTED.isdisjoint(self.covers)

    def as_scenario(self, program):
        scenario = {"scenario_version": "touba-scenario-v1", "program": program, **self.start}
        if "manifest" in scenario:
            scenario["manifest"] = f"../{scenario['manifest']}"
        for request, reply in self.exchanges:
            replies = scenario.setdefault(request.section, {}).setdefault(request.ref, [])
            when = {"when": request.facts} if request.section == "tools" else {}
            replies.append(when | ({"branch": request.branch} if request.route else {}) | reply)
        outcome = self.outcome
        ending = (
            {"result": outcome.result["result"]}
            if outcome.status == "success"
            else {"reason": outcome.reason}
        )
        return scenario | {"expect": {"status": outcome.status, **ending}}


class World:
    """The inputs and replies of one run."""

    def __init__(self, setup, seed):
        self._setup, self._seed, self._program = setup, seed, playing.loaded(setup.air)
        self._asked, self._exchanges = Counter(), []
        # Some runs must go well to the end, and others must fail early.
        self._mishaps = self._random("mishaps").choice((0, 0, 0.1, 0.25, 0.5))
        # Generated programs compare with numbers near zero, and the examples with amounts of money.
        self._large_share = self._random("sizes").choice((0, 0, 0.3, 1))

    def _random(self, *key):
        return random.Random(_plain([self._seed, *key]))

    def run(self, entry):
        trigger = self._program.triggers.get(entry)
        inputs = self._arguments(trigger.target_ref if trigger else entry, self._random("inputs"))
        start = {"entry": entry, "inputs": inputs, "limits": LIMITS}
        if self._setup.manifest:
            start["manifest"] = "touba.manifest.json"
        outcome, playback = asyncio.run(playing.play(self._setup, start, self._answer, Cancellation()))
        # The runtime turns an exception of this file into a failure of the run.
        assert len(self._exchanges) + len(playback.unanswered) == len(playback.requests), outcome.failure
        requests = []
        # The branches of a group may take turns in any order.
        for _, part in groupby(playback.requests, lambda one: one.route[:1]):
            requests += map(_described, sorted(part, key=lambda one: one.branch))
        ending = f"{outcome.status} {outcome.reason} {_plain(outcome.result['result'])}"
        behaviour = Behaviour(requests, [_plain(one["text"]) for one in outcome.result["messages"]], ending)
        covers = frozenset([*playback.visits, *playback.failures, outcome.reason])
        return Run(start, behaviour, self._exchanges, outcome, covers)

    def _answer(self, request):
        if len(self._exchanges) == MAX_REQUESTS:
            return None
        key = _described(request)
        self._asked[key] += 1
        self._exchanges.append((request, self._reply(request, self._random(key, self._asked[key]))))
        return answer_of(*self._exchanges[-1])

    def _reply(self, request, rng):
        goes_wrong = rng.random() < self._mishaps
        if request.section == "approvals":
            others = ("rejected", "rejected", "rejected", "expired", "cancelled")
            return {"decision": rng.choice(others) if goes_wrong else "approved"}
        if request.section == "questions":
            return {"answer": self._value("builtin:Text", rng)}
        asked = self._program.callables[request.ref]
        result = self._value((asked.signature and asked.signature.output_type) or "builtin:Text", rng)
        if request.section == "tools":
            return rng.choice(TOOL_FAILURES) if goes_wrong else {"value": result}
        if goes_wrong and rng.random() < 0.5:
            return {"failure": "AgentDecisionProviderUnavailable"}
        if not asked.uses or rng.random() < 0.4:
            return {"answer": result}
        target = rng.choice(sorted(asked.uses, key=without_module))
        # Without arguments, the capability takes what the agent can see by name.
        is_by_name = rng.random() < (0.2 if asked.signature else 0.8)
        return {"call": target} | ({} if is_by_name else {"arguments": self._arguments(target, rng)})

    def _arguments(self, ref, rng):
        return {one.name: self._value(one.type_ref, rng) for one in inputs_of(self._program.callables[ref])}

    def _value(self, type_ref, rng, rules=None):
        def clipped(number, low, high):
            number = number if low is None else max(number, int(low))
            return number if high is None else min(number, int(high))

        bounds = (rules.min, rules.max) if rules else (None, None)
        lengths = (rules.min_length, rules.max_length) if rules else (None, None)
        kind, _, inner = type_ref.partition(":")
        match kind, inner:
            case "builtin", "Int":
                is_large = rng.random() < self._large_share
                return clipped(
                    rng.randint(1, 9) * 10 ** rng.randint(1, 6) if is_large else rng.randint(-2, 6), *bounds
                )
            case "builtin", "Float":
                return clipped(rng.choice((-1.5, 0, 0.1, 0.3, 0.5, 1.5, 3)), *bounds)
            case "builtin", "Boolean":
                return rng.random() < 0.5
            case "builtin", "Date":
                return f"2026-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}"
            case "builtin", "Text":
                letters = "0123456789" if rules and rules.format else "AAB"
                return "".join(rng.choices(letters, k=clipped(rng.randint(1, 2), *lengths)))
            case "builtin", "Approval":
                texts = dict.fromkeys(("request_id", "run_id", "accepted_at"), "A")
                absent = {key: {"present": False} for key in ("subject_ref", "comment")}
                return {"decision": "approved", "attested_roles": [], **texts, **absent}
            case "list", _:
                return [self._value(inner, rng) for _ in range(clipped(rng.randint(0, 3), *lengths))]
            case "optional", _:
                is_present = rng.random() < 0.6
                return (
                    {"present": True, "value": self._value(inner, rng)} if is_present else {"present": False}
                )
        declared = self._program.types[type_ref]
        if declared.variants:
            return rng.choice(declared.variants).name
        return {one.name: self._value(one.type_ref, rng, one.constraints) for one in declared.fields}


def _described(request):
    """A request without the skill or strategy that makes it, which an extraction or an inlining changes."""
    asker = without_module(request.ref) if ref_kind(request.ref) in ("tool", "agent") else "statement"
    return f"{request.section} {asker} {request.branch} {_plain(request.facts)} {_plain(request.policy)}"
