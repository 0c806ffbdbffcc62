"""The providers of a live attempt, wrapped so that a server's trouble is never taken for a model's decision.

A run retries a failed request within its `max_provider_calls`, and ends in a failure if the outage lasts. A
rate limit could so fail a scenario, or pass one that expects a failure. Here those retries are hidden from
the run, and an outage ends the attempt with no verdict.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NoReturn

from touba_core.runtime.advice import remedy
from touba_core.runtime.agents.retries import Retries
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.errors import Provider, RunError
from touba_core.runtime.protocols import (
    DecisionProvider,
    InvalidReplyError,
    LanguageModel,
    ModelError,
    Transcript,
)
from touba_core.runtime.values import Object

# A server that has not answered yet is more likely set up wrongly than busy.
_RETRIES_BEFORE_FIRST_ANSWER = 2
_SECONDS_WORTH_A_NOTICE = 5
# The failures of a provider module that are about its decision.
_BAD_DECISIONS = (Provider.AgentDecisionProviderSchemaViolation, Provider.PythonHostPayloadInvalid)
# By `provider_error_code`, where a run's own remedy names an option that a test does not have.
_REMEDIES = {
    "unreachable": "Check that the server runs, and its address, such as `OPENAI_BASE_URL`.",
    "rate_limited": "Try again later, or make fewer attempts at a time.",
    "timeout": "Try again later, or use another model.",
}


@dataclass
class ProviderHealth:
    """What the providers of one attempt have met with."""

    # The names of the providers that have answered, which all attempts share.
    answering: set[str]
    on_notice: Callable[[str], None]
    cancellation: Cancellation = field(default_factory=Cancellation)
    # Why the attempt can have no verdict.
    error: str | None = None
    # Whether other scenarios would have that error too.
    is_outage: bool = False
    # By each provider that has yet to answer a request, the failure for which it is being asked again.
    awaited: dict[str, str | None] = field(default_factory=dict)
    # The latest failure after which a request had to wait.
    delay_cause: str | None = None

    def give_up(self, message: str, *, is_outage: bool = True) -> NoReturn:
        self.error, self.is_outage = message, is_outage
        self.cancellation.request()
        raise RunError(Provider.AgentDecisionProviderUnavailable, message)

    def note_answer(self, name: str) -> None:
        self.answering.add(name)
        self.awaited.pop(name, None)

    def note_timeout(self, seconds: float) -> None:
        """Makes an outage of the attempt's timeout, unless its providers were working and merely slow."""
        for name, failure in self.awaited.items():
            if failure or name not in self.answering:
                cause = failure or f"It did not answer within the timeout of {seconds:g} s."
                self.error, self.is_outage = f"`{name}` cannot be used. {cause}", True

    def note_time_budget(self) -> None:
        """Makes an error of a used-up `max_run_ms`, if some of that time went on waiting to retry."""
        if self.delay_cause and not self.error:
            self.error = f"The run used up `max_run_ms`, partly in waiting to retry. {self.delay_cause}"


class _Watched:
    def __init__(self, provider: DecisionProvider, name: str, health: ProviderHealth) -> None:
        self._name, self._health = name, health
        self.metadata = provider.metadata
        self.initial_modes = provider.initial_modes
        self.is_python_module = provider.is_python_module


class WatchedModule(_Watched):
    def __init__(self, provider: DecisionProvider, name: str, health: ProviderHealth) -> None:
        super().__init__(provider, name, health)
        self._provider = provider

    async def decide(self, request: Object, schema: Object) -> object:
        self._health.awaited[self._name] = None
        try:
            answer = await self._provider.decide(request, schema)
        except RunError as error:
            if error.code not in _BAD_DECISIONS:
                self._health.give_up(f"`{self._name}` cannot be used. {error.message}")
            self._health.note_answer(self._name)
            raise
        self._health.note_answer(self._name)
        return answer


class WatchedModel(_Watched):
    def __init__(self, model: LanguageModel, health: ProviderHealth) -> None:
        super().__init__(model, model.name, health)
        self._model, self.name = model, model.name

    def notice(self, request: Object, schema: Object) -> str | None:
        if text := self._model.notice(request, schema):
            self._health.on_notice(text)
        return text

    async def decide(
        self,
        request: Object,
        schema: Object,
        invalid: InvalidReplyError | None = None,
        transcript: Transcript | None = None,
    ) -> object:
        health = self._health
        has_answered = self.name in health.answering
        retries = Retries(None if has_answered else _RETRIES_BEFORE_FIRST_ANSWER, is_model=True)
        health.awaited[self.name] = None
        while True:
            try:
                answer = await self._model.decide(request, schema, invalid, transcript)
            except ModelError as error:
                # The model drops each refused part of a request only once, so this ends.
                if error.retry != "now":
                    await self._wait_to_retry(retries, error)
            except RunError:
                health.note_answer(self.name)
                raise
            else:
                health.note_answer(self.name)
                return answer

    async def _wait_to_retry(self, retries: Retries, error: ModelError) -> None:
        health, kind = self._health, error.details["provider_error_code"]
        if kind == "unreachable" and self.name not in health.answering:
            error.retry = "never"
        try:
            delay = retries.schedule(error)
        except RunError as last:
            advice = _REMEDIES.get(kind) or remedy(error.code, error.details)
            message = f"`{self.name}` cannot be used. {last.message} {advice}"
            health.give_up(message, is_outage=kind != "context_too_long")
        retries.attempt += 1
        health.awaited[self.name] = health.delay_cause = error.message
        if delay >= _SECONDS_WORTH_A_NOTICE:
            health.on_notice(f"{error.message} Requests wait, and are then sent again.")
        await asyncio.sleep(delay)
