"""Plays scenarios with a live model: it decides for the agents, and the file plays the tools and the people.

Each attempt is a rehearsal, so it starts no handler and reads no secret.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from contextlib import AsyncExitStack
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from touba_core.base.refs import name_of
from touba_core.runtime import budgets
from touba_core.runtime.cancellation import TIMEOUT, Cancellation
from touba_core.runtime.errors import AdmissionError, Authority, Business, Provider
from touba_core.runtime.outcome import Outcome
from touba_core.runtime.plugins.adapters import started_model, started_provider
from touba_core.runtime.protocols import DecisionProvider, LanguageModel
from touba_core.runtime.values import Object
from touba_core.scenarios.judging import judged_playback, live_mismatches
from touba_core.scenarios.live.advice import advice_for, is_rewording
from touba_core.scenarios.live.providers import ProviderHealth, WatchedModel, WatchedModule
from touba_core.scenarios.live.verdicts import Attempt, LiveVerdict, Usage
from touba_core.scenarios.past_run import PastRun
from touba_core.scenarios.playing import Playback, ScenarioSetup, play
from touba_core.scenarios.replies import Script, decision_of
from touba_core.scenarios.verdicts import Verdict

# What the model of a scenario has done, if its run has this failure.
_MISBEHAVIOUR: dict[str, str] = {
    Authority.AgentCapabilityNotAllowed: "calls something outside its `uses`",
    Business.AgentCapabilityArgumentsInvalid: "passes invalid arguments",
    Business.AgentInterfaceResultTypeMismatch: "gives an invalid answer",
    Authority.AgentStepLimitExceeded: "uses up its steps",
    Provider.AgentDecisionProviderNoSelection: "never chooses a capability",
    Provider.AgentDecisionProviderSchemaViolation: "gives an invalid decision",
}
# The budgets that a model uses up by taking steps.
_STEP_BUDGETS = [budgets.CODES[kind] for kind in ("max_steps", "max_tool_calls", "max_provider_calls")]
# By the reason of a run that waits, the section in which a request is meant to find no reply.
_AWAITED = {"human_approval_pending": "approvals", "user_input_pending": "questions"}


class Deciders(NamedTuple):
    """Who decides for a scenario's agents. It is JSON, so that it can be sent to another process."""

    # By the agent's ref, a model as `provider:name`.
    models: dict[str, str]
    # By the agent's ref, the path of a provider module.
    modules: dict[str, str]


class LiveSession:
    """Judges scenarios against live models, with at most `jobs` attempts under way at a time.

    Call `judge` for several scenarios at once to fill those places. Each model is started once. The first
    outage ends every attempt, since the rest would only meet it again. To stop early, cancel the calls.
    """

    def __init__(self, jobs: int, on_notice: Callable[[str], None] = lambda _: None) -> None:
        """`on_notice` gets each warning about a model once."""
        self._places = asyncio.Semaphore(jobs)
        self._starting = asyncio.Lock()
        self._stack = AsyncExitStack()
        self._models: dict[str, LanguageModel] = {}
        self._answering: set[str] = set()
        self._under_way: set[Cancellation] = set()
        self._on_notice, self._notices = on_notice, set[str]()
        # Why a model cannot be used. It is also the `reason` of each scenario that was cut short.
        self.outage: str | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    async def judge(
        self, stage: ScenarioSetup, scenario: Object, deciders: Deciders, repeat: int
    ) -> LiveVerdict:
        """Makes `repeat` attempts at a valid scenario, each within the setup's timeout."""
        if reason := _stated_skip(scenario):
            return LiveVerdict("skipped", [], reason)
        # Up to the first decision a run is the same with any model, so this shows whether it needs one.
        async with self._places:
            verdict, record = await judged_playback(stage, scenario)
        deciding = [request.ref for request in record.requests if request.section == "agents"]
        if not deciding:
            return LiveVerdict("scripted", [Attempt(verdict)], seconds=verdict.seconds)
        scripted = None if verdict.mismatches else record
        if scripted and (reason := _inferred_skip(scenario, scripted)):
            return LiveVerdict("skipped", [], reason)
        starts: list[float] = []
        errors: list[str] = []

        async def attempt() -> Attempt | None:
            async with self._places:
                if errors or self.outage:
                    return None
                if isinstance(made := await self._attempt(stage, scenario, deciders, scripted), Attempt):
                    # Its verdict's time leaves out the seconds in which a model's client is loaded.
                    starts.append(time.monotonic() - made.verdict.seconds)
                    return made
                errors.append(made)
                return None

        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(attempt()) for _ in range(repeat)]
        attempts = [made for task in tasks if (made := task.result())]
        seconds = time.monotonic() - min(starts) if starts else 0
        if len(attempts) < repeat:
            return LiveVerdict("errored", attempts, errors[0] if errors else self.outage or "", seconds)
        return LiveVerdict("live", attempts, seconds=seconds)

    async def _attempt(
        self, stage: ScenarioSetup, scenario: Object, deciders: Deciders, scripted: Playback | None
    ) -> Attempt | str:
        """Plays the scenario once, or says why that gave no verdict."""
        health, script = ProviderHealth(self._answering, self._notice), _live_script(scenario)
        async with AsyncExitStack() as stack:
            try:
                providers = await self._providers(deciders, health, stack)
            except AdmissionError as error:
                return self._end_all(error.message)
            if self.outage:
                return self.outage
            self._under_way.add(health.cancellation)
            stack.callback(self._under_way.discard, health.cancellation)
            started = time.monotonic()
            outcome, record = await play(stage, scenario, script.answer, health.cancellation, None, providers)
            seconds = time.monotonic() - started
        if health.cancellation.cause is TIMEOUT:
            health.note_timeout(stage.seconds)
        elif Authority.RunTimeBudgetExceeded in record.failures:
            health.note_time_budget()
        if health.error:
            return self._end_all(health.error) if health.is_outage else health.error
        if self.outage and outcome.status == "cancelled":
            return self.outage
        if undecided := [request.ref for request in record.unanswered if request.section == "agents"]:
            return (
                f"Nothing decides for `{name_of(undecided[0])}`. Name a model for the test, or as `model` "
                "in the project's settings."
            )
        mismatches = live_mismatches(
            stage, scenario, script, outcome, record, scripted, partial(is_rewording, scenario)
        )
        run = _past_run(stage, scenario, outcome, record) if mismatches else None
        usage = Usage.total(
            Usage(1, one.input_tokens or 0, one.output_tokens or 0) for one in record.exchanges
        )
        verdict = Verdict(mismatches, record.visit_counts(), seconds)
        return Attempt(
            verdict, usage, str(outcome.reason), run, advice_for(scenario, mismatches, outcome.status, record)
        )

    async def _providers(
        self, deciders: Deciders, health: ProviderHealth, stack: AsyncExitStack
    ) -> dict[str, DecisionProvider]:
        async with self._starting:
            if self.outage:
                return {}
            for name in deciders.models.values():
                if name not in self._models:
                    model, _ = await self._stack.enter_async_context(started_model(name, None))
                    assert isinstance(model, LanguageModel)
                    self._models[name] = model
        providers: dict[str, DecisionProvider] = {
            ref: WatchedModel(self._models[name], health) for ref, name in deciders.models.items()
        }
        # A module may keep state for the length of a run, so each attempt loads its own.
        for path in dict.fromkeys(deciders.modules.values()):
            module = await stack.enter_async_context(started_provider(Path(path)))
            watched = WatchedModule(module, Path(path).name, health)
            providers |= {ref: watched for ref, its in deciders.modules.items() if its == path}
        return providers

    def _end_all(self, outage: str) -> str:
        self.outage = self.outage or outage
        for cancellation in self._under_way:
            cancellation.request()
        return self.outage

    def _notice(self, text: str) -> None:
        if text not in self._notices:
            self._notices.add(text)
            self._on_notice(text)


def _stated_skip(scenario: Object) -> str | None:
    """Says why a scenario is not for a live model, if its file shows that."""
    if "skip_live" in scenario:
        return str(scenario["skip_live"])
    for ref, replies in scenario.get("agents", {}).items():
        for reply in replies:
            if "failure" in reply:
                return f"It scripts the failure {reply['failure']} for the model of `{name_of(ref)}`."
            if "give_up" in reply:
                return f"It scripts that the model of `{name_of(ref)}` gives up."
    return None


def _inferred_skip(scenario: Object, record: Playback) -> str | None:
    """Says why a scenario is not for a live model, if its scripted play shows that."""
    if any(request.section == "agents" for request in record.unanswered):
        return "It expects the run to wait for a model's decision."
    deed = next((words for code, words in _MISBEHAVIOUR.items() if code in record.failures), None)
    # If the model answers at once, it is the program that uses up the budget, and would with any model.
    takes_steps = any("answer" not in reply for its in scenario.get("agents", {}).values() for reply in its)
    if not deed and takes_steps and not record.failures.isdisjoint(_STEP_BUDGETS):
        deed = "runs into a budget"
    return deed and f"It scripts a model that {deed}."


def _live_script(scenario: Object) -> Script:
    """Builds the replies for a model that may ask more often than the scripted one."""
    reason = scenario["expect"].get("reason")
    awaited = "tools" if reason == "rehearsal_reply_pending" else _AWAITED.get(reason)
    reused = [section for section in ("tools", "approvals", "questions") if section != awaited]
    # An agent that has no provider must not fall back on its script unnoticed.
    return Script(scenario | {"agents": {}}, reused_sections=reused)


def _past_run(stage: ScenarioSetup, scenario: Object, outcome: Outcome, record: Playback) -> PastRun | None:
    if outcome.status == "cancelled":
        return None
    return PastRun(
        stage.air,
        None,
        scenario["entry"],
        scenario.get("inputs", {}),
        {key: scenario[key] for key in ["payload"] if key in scenario},
        scenario.get("limits", {}),
        {ref: decision_of(choice) for ref, choice in scenario.get("choices", {}).items()},
        [(branch, tick, one) for (branch, tick), one in record.journal_records.items()],
        outcome.failure and outcome.failure.code,
    )
