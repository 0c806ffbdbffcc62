"""Plays an example on the real runtime. Only a run that does what the solver predicted becomes a witness."""

from __future__ import annotations

import asyncio
import json
import math
import weakref
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from typing import Any, cast

from touba_core.air.digest import render
from touba_core.authority.findings import Witness
from touba_core.runtime.errors import Authority, Business, Handler, Provider
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.values import Object
from touba_core.scenarios.file_format import VERSION, Limits
from touba_core.scenarios.playing import Playback, ScenarioSetup
from touba_core.scenarios.recording import CannotSaveError, record
from touba_core.scenarios.replies import SECTIONS, ReplyRequest
from touba_core.scenarios.transcript import transcript
from touba_core.verification.events import OUTCOMES, Event, Request
from touba_core.verification.examples import UNPREDICTABLE, Example, Step, StepKey
from touba_core.verification.execution import Execution
from touba_core.verification.results import Target
from touba_core.verification.values import Record, value_at

# The reply that ends a request in each way, by its kind.
_FAILURES: dict[tuple[str, str], Object] = {
    ("tool", "handler"): {"error": {"code": "failed", "message": "The handler reports a failure."}},
    ("tool", "authority"): {"failure": Authority.ToolPayloadConstraintViolation, "may_have_written": False},
    ("tool", "business"): {"failure": Business.EffectNotApplied},
    ("tool", "fatal"): {"failure": Handler.EffectOutcomeUnknown},
    ("approval", "authority"): {"failure": Authority.HumanApprovalAuthorityUnavailable},
    ("question", "provider"): {"failure": Provider.UserInputProviderFailed},
    ("choice", "authority"): {"failure": Authority.AgentCapabilityNotAllowed},
    ("decision", "provider"): {"failure": Provider.AgentDecisionProviderUnavailable},
    ("decision", "authority"): {"failure": Authority.AgentCapabilityNotAllowed},
    ("decision", "business"): {"failure": Business.AgentCapabilityArgumentsInvalid},
}
_REFUSALS = (
    *Authority,
    Handler.ToolBindingMissing,
    Business.MemoryBindingMissing,
    Business.AgentCapabilityDescriptionRequired,
)


def _is_as_predicted(predicted: Any, actual: Any) -> bool:
    if predicted is UNPREDICTABLE:
        return True
    if isinstance(predicted, dict) and isinstance(actual, dict):
        return all(key in actual and _is_as_predicted(part, actual[key]) for key, part in predicted.items())
    if isinstance(predicted, list) and isinstance(actual, list):
        return len(predicted) == len(actual) and all(map(_is_as_predicted, predicted, actual))
    if float in (type(predicted), type(actual)):
        return isinstance(actual, int | float) and math.isclose(predicted, actual)
    return bool(predicted == actual)


@dataclass
class _Exchange:
    """A request as the solver predicts it, and the reply that the example has for it."""

    step: Step
    section: str
    ref: str
    facts: Object
    reply: Object


def _exchange(example: Example, execution: Execution, step: Step, request: Request) -> _Exchange:
    given = example.json(value_at(request.arguments, step.pairs))
    if request.kind in ("choice", "decision") and execution.program.callables[request.ref].signature is None:
        given = {}
    outcome = OUTCOMES[request.kind][example.integer(request.outcome, step.pairs)]
    value = value_at(execution.readable_part(request.reply), step.pairs)
    is_statement = request.kind == "approval" and not request.is_for_one_call
    facts = {"context": given} if is_statement else {"prompt": given} if request.kind == "question" else given
    if (request.kind, outcome) in _FAILURES:
        reply = dict(_FAILURES[request.kind, outcome])
    elif request.kind == "approval" and isinstance(value, Record):
        reply = {"decision": outcome}
        signed = {name: example.json(field) for name, field in value.fields.items()}
        reply |= {
            key: signed[key]["value"] for key in ("comment", "subject_ref") if "value" in signed.get(key, ())
        }
        reply |= {"roles": signed["attested_roles"]} if "attested_roles" in signed else {}
    elif request.target:
        reply = {"call": request.target, "arguments": example.json(value)}
    else:
        reply = {"value" if request.kind == "tool" else "answer": example.json(value)}
    return _Exchange(step, SECTIONS.get(request.kind, "agents"), request.ref, facts, reply)


class _Script:
    """Answers one play, and notes which requests came as predicted."""

    def __init__(self, exchanges: list[_Exchange]) -> None:
        self._due: dict[tuple[int, ...], deque[_Exchange]] = defaultdict(deque)
        for exchange in exchanges:
            self._due[exchange.step.branch].append(exchange)
        self.confirmed: dict[StepKey, ReplyRequest] = {}
        self.has_surprise = False
        self.given: list[tuple[ReplyRequest, Object]] = []

    def __call__(self, request: ReplyRequest) -> Object | None:
        due = self._due[tuple(request.branch)]
        if not due or (due[0].section, due[0].ref) != (request.section, request.ref):
            # The example takes a group's branches in turn, so it has none after the one that ends the group.
            self.has_surprise |= not request.route
            return {"halted": True} if request.route else None
        exchange = due.popleft()
        if _is_as_predicted(exchange.facts, request.facts):
            self.confirmed[exchange.step.key] = request
        self.given.append((request, exchange.reply))
        return exchange.reply


@dataclass
class Replay:
    """An example, and what the runtime made of it."""

    target: Target
    example: Example
    steps: list[Step]
    scenario: Object
    outcome: Outcome
    playback: Playback
    _script: _Script

    def step_of(self, event: Event) -> Step | None:
        """An event's step in the iteration that the model picked, if the real run got there as predicted."""
        key = event, tuple(self.example.integer(index.variable) for index in event.scope)
        return next((step for step in self.confirmed_steps if step.key == key), None)

    @property
    def confirmed_steps(self) -> list[Step]:
        """The steps before the first that the real run did not take as predicted."""
        for position, step in enumerate(self.steps):
            if isinstance(step.event, Request) and step.key not in self._script.confirmed:
                return self.steps[:position]
        return self.steps

    @property
    def is_whole(self) -> bool:
        """Whether the real run made exactly the predicted requests."""
        return len(self.confirmed_steps) == len(self.steps) and not self._script.has_surprise

    @property
    def refusal(self) -> str | None:
        """The code with which the run ended early for lack of a grant, a budget or a description."""
        failure = self.outcome.failure
        is_early = len(self.confirmed_steps) < len(self.steps)
        return str(failure.code) if failure and is_early and failure.code in _REFUSALS else None

    def arguments_of(self, step: Step) -> Object:
        return self._script.confirmed[step.key].facts

    def witness(self, description: str) -> Witness:
        scenario = {"scenario_version": VERSION, "description": description.replace("`", "")} | self.scenario
        steps = transcript(self.scenario, self._script.given, self.outcome)
        return Witness(json.dumps(scenario), self.target.source, self.target.manifest, tuple(steps))


def replay(target: Target, execution: Execution, example: Example) -> Replay | None:
    """None if the example cannot be spelled out, or no scenario repeats it."""
    steps = [step for step in example.steps(execution) if not _is_plain_choice(example, step)]
    requests = ((step, step.event) for step in steps if isinstance(step.event, Request))
    exchanges = [_exchange(example, execution, step, request) for step, request in requests]
    if "subject_ref" not in execution.read_fields:
        _leave_out_plain_signers([exchange.reply for exchange in exchanges])
    inputs, manifest = example.json(execution.inputs), target.analysis.manifest
    if not example.is_consistent or _has_unpredictable([inputs, *(one.reply for one in exchanges)]):
        return None
    activation = manifest and manifest.triggers.get(target.entry)
    can_fire = manifest is None or bool(activation and activation.enabled)
    start: Object = {"scenario_version": VERSION, "program": target.source.name}
    if manifest:
        start["manifest"] = target.manifest.name if target.manifest else "touba.manifest.json"
    start |= {"entry": target.entry if can_fire else execution.target.id} | (
        {"inputs": inputs} if inputs else {}
    )
    limits = target.analysis.options.model_dump(include=set(Limits.model_fields), exclude_defaults=True)
    start |= {"limits": limits} if limits else {}
    manifest_text = manifest.model_dump_json(exclude_unset=True, by_alias=True) if manifest else None
    scripts: list[_Script] = []

    def new_script() -> _Script:
        scripts.append(_Script(exchanges))
        # A run has cycles, which must not keep the solver's 17 MB until Python next looks for them.
        return cast("_Script", weakref.proxy(scripts[-1]))

    try:
        stage = ScenarioSetup(render(target.analysis.document), manifest_text)
        scenario, outcome, playback = asyncio.run(record(stage, start, new_script))
    except CannotSaveError:
        return None
    return Replay(target, example, steps, scenario, outcome, playback, scripts[0])


def _leave_out_plain_signers(replies: list[Object]) -> None:
    """Names only those who sign more than once. By default, each signer is someone new."""
    signers = Counter(reply["subject_ref"] for reply in replies if "subject_ref" in reply)
    for reply in replies:
        if signers[reply.get("subject_ref")] == 1:
            del reply["subject_ref"]


def _is_plain_choice(example: Example, step: Step) -> bool:
    """Whether a step is only the first half of an agent's decision, which a scenario has as one reply."""
    event = step.event
    return isinstance(event, Request) and event.kind == "choice" and example.holds(event.succeeds, step.pairs)


def _has_unpredictable(value: Any) -> bool:
    if isinstance(value, dict | list):
        return any(map(_has_unpredictable, value.values() if isinstance(value, dict) else value))
    return value is UNPREDICTABLE
