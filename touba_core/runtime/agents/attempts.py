"""One request for an agent's decision: its checks, its attempts, and the wait that replaces it in a
rehearsal.
"""

from __future__ import annotations

import asyncio
import hashlib
import time
from itertools import islice
from typing import cast

from touba_core.base.diagnostic import listing
from touba_core.runtime.agents.decisions import (
    SELECT,
    Decision,
    Mode,
    decision_schema,
    provider_decision,
    sample_decisions,
    violation,
)
from touba_core.runtime.agents.exchanges import recorded_exchange
from touba_core.runtime.agents.requests import MAX_OBSERVATION_BYTES, description_quality, request_for
from touba_core.runtime.agents.retries import Retries
from touba_core.runtime.agents.selection import checked_arguments
from touba_core.runtime.branch import Operation
from touba_core.runtime.cancellation import POLL_SECONDS
from touba_core.runtime.errors import Authority, Business, Provider, RunError
from touba_core.runtime.frame import AgentState
from touba_core.runtime.human import waits
from touba_core.runtime.outcome import DecisionContext, DecisionWait
from touba_core.runtime.program import inputs_of, output_of
from touba_core.runtime.protocols import DecisionProvider, InvalidReplyError, LanguageModel, Transcript
from touba_core.runtime.values import Object, Value, compact, to_value, without_none

_MAX_TYPE_ERRORS = 10


def check_reply(state: AgentState, reply: Value, mode: Mode) -> None:
    """Raises `InvalidReplyError` for a reply that would be refused, so that a model can correct it.

    This only looks ahead. The final decision still passes the checks in `loop` and `selection`, which alone
    guard a dispatch.
    """
    try:
        _check(state, provider_decision(reply, mode), mode)
    except RunError as error:
        raise InvalidReplyError(error.code, error.message, reply) from None


def _check(state: AgentState, decision: Decision, mode: Mode) -> None:
    if decision.action == "answer_directly":
        output = output_of(state.agent)
        if output and (errors := _type_errors(state, {"result": (decision.content, output)})):
            message = f"The result does not fit `{state.agent.name}`: {errors}"
            raise RunError(Business.AgentInterfaceResultTypeMismatch, message)
    elif mode == "finalization":
        if decision.action != "cannot_complete":
            message = "No steps are left, so the action must be `answer_directly` or `cannot_complete`."
            raise RunError(Authority.AgentStepLimitExceeded, message)
    elif decision.action == SELECT:
        _check_selection(state, decision)
    elif decision.action == "request_capabilities" and mode == "capabilities":
        message = "The capabilities have been shown, so the action cannot be `request_capabilities`."
        raise RunError(Provider.AgentDecisionProviderNoSelection, message)


def _check_selection(state: AgentState, decision: Decision) -> None:
    program, uses = state.frame.run.program, state.agent.uses
    if (target := program.callables.get(decision.target_ref or "")) is None:
        allowed = f"It must be {listing(uses, 'or')}." if uses else "The agent has no capabilities."
        raise RunError(Authority.AgentCapabilityNotAllowed, f"`target_ref` names nothing. {allowed}")
    # To reach for something outside `uses` is not a mistake of form, so the model is not asked again.
    if target.id not in uses:
        return
    given, inputs = decision.arguments, inputs_of(target)
    if isinstance(given, dict) and given.keys() == {one.name for one in inputs}:
        typed = {f"arguments.{one.name}": (given[one.name], one.type_ref) for one in inputs}
        if errors := _type_errors(state, typed):
            message = f"The arguments do not fit `{target.name}`: {errors}"
            raise RunError(Business.AgentCapabilityArgumentsInvalid, message)
    else:
        checked_arguments(state, target, given)


def _type_errors(state: AgentState, typed: dict[str, tuple[Value, str]]) -> str:
    """Describes every type error in these values, by path. One at a time would use up the corrections."""
    types = state.frame.run.program.types
    found = (one for path, (value, ref) in typed.items() for one in types.mismatches(value, ref, path))
    return " ".join(one.sentence for one in islice(found, _MAX_TYPE_ERRORS))


_DIGESTED = (
    *("protocol", "mode", "agent_ref", "step_index", "observation_count", "input_keys", "capability_refs"),
    *("capability_count", "catalog_presented", "provider_metadata"),
    *("model_input_protocol", "model_input_mode"),
)


async def ask(state: AgentState, mode: Mode) -> Decision:
    """Gets the agent's next decision from the provider, or replays it from the journal."""
    await state.turn_to(None)
    decision = Decision(*await state.frame.branch.recorded("decision", _DecisionRequest(state, mode).perform))
    await state.turn_to(decision)
    return decision


class _DecisionRequest:
    def __init__(self, state: AgentState, mode: Mode) -> None:
        self._state = state
        self._mode = mode
        self._frame = state.frame
        self._run = run = state.frame.run
        self._provider = provider = run.host.provider_for(state.agent.id)
        own = provider.metadata if provider else None
        self._metadata = {**(own or {}), **(run.options.provider_metadata or {})} or None
        self._digest = ""
        self._model = provider if isinstance(provider, LanguageModel) else None
        self._retries = Retries(run.options.provider_retries, is_model=self._model is not None)
        # What was wrong with the model's last reply.
        self._invalid: InvalidReplyError | None = None

    def _emit(self, kind: str, **facts: object) -> str | None:
        return self._state.emit(
            f"decision_{kind}", mode=self._mode, provider_metadata=self._metadata, **facts
        )

    async def perform(self, operation: Operation) -> list[Value]:
        frame, options = self._frame, self._run.options
        request = request_for(self._state, self._mode, self._metadata)
        if options.rehearse and self._provider is None:
            return list(await self._rehearse(operation, request))
        async with frame.branch.turn_to_dispatch():
            self._announce(request)
            while True:
                try:
                    return list(await self._attempt(operation, request))
                except RunError as error:
                    await self._prepare_retry(error)

    async def _prepare_retry(self, error: RunError) -> None:
        """Announces the next attempt and waits for it, or raises the failure that ends the request."""
        run, retries, parallel_state = self._run, self._retries, self._frame.branch.parallel_state
        delay = retries.schedule(error)
        if parallel_state:
            parallel_state.halt_if_ended()
        if isinstance(error, InvalidReplyError):
            self._invalid = error
        limit = run.limits.get("max_provider_calls")
        is_within_budget = limit is None or run.progress.counts.get(limit.kind, 0) < limit.value
        retries.attempt += 1
        if self._model and not is_within_budget:
            self._refuse_over_budget(error)
        facts: Object = {"next_provider_attempt": retries.attempt, "retry_limit": retries.limit}
        if self._model:
            facts |= {"delay_ms": round(delay * 1000), "notice": retries.notice(error, delay)}
        self._emit(
            "provider_retry_scheduled", provider_attempt=retries.attempt - 1, **facts, reason=error.code
        )
        if delay:
            # Whoever watches the run can read the failed exchange during the wait.
            run.commit()
        deadline = time.monotonic() + delay
        while (left := deadline - time.monotonic()) > 0:
            await asyncio.sleep(min(left, POLL_SECONDS))
            self._frame.check_time()
            if parallel_state:
                parallel_state.halt_if_ended()
        if hold := run.controls.before_dispatch:
            await hold()

    def _refuse_over_budget(self, cause: RunError) -> None:
        """Fails without waiting for an attempt that is over budget, and says why one was needed."""
        try:
            self._charge()
        except RunError as error:
            message = f"{error.message} The last attempt failed: {cause.message}"
            raise RunError(error.code, message, **error.details) from None

    def _announce(self, request: Object) -> None:
        state, mode, model_input = self._state, self._mode, request["model_input"]
        counts = {"content_mode": request["content_mode"], "observation_count": len(state.observations)}
        size = model_input["agent_state"]["observation_budget"]["consumed_bytes"]
        if size > MAX_OBSERVATION_BYTES:
            code = Authority.AgentProviderObservationsBudgetExceeded
            sizes = {"consumed_bytes": size, "budget_max_bytes": MAX_OBSERVATION_BYTES}
            state.emit(
                "observations_budget_refused", provider_mode=mode, **counts, **sizes, runtime_error_code=code
            )
            message = f"The agent's observations have {size} bytes, over {MAX_OBSERVATION_BYTES}."
            raise RunError(code, message, provider_mode=mode)
        quality = description_quality(state.descriptors)
        state.emit("capability_descriptions_diagnosed", provider_mode=mode, **quality)
        if missing := quality.get("missing_source_description_refs"):
            message = f"A provider chooses by descriptions, and there is none on {listing(missing)}."
            raise RunError(Business.AgentCapabilityDescriptionRequired, message, selected_ref=missing[0])
        sent = [request["inputs"], request["observations"], request["responsibility"], self._metadata]
        self._run.host.secrets.refuse_if_in(
            sent, Authority.SecretValueInAgentDecisionRequest, "what the provider would be sent"
        )
        facts = without_none(
            **{
                key: request[key]
                for key in ("protocol", "external_content_access", "capability_count", "input_keys")
            },
            **counts,
            model_input_protocol=model_input["protocol"],
            model_input_mode=model_input["mode"],
            capability_refs=request["capability_refs"] if mode == "summary" else None,
            catalog_presented=mode == "capabilities" or None,
        )
        known = facts | without_none(
            mode=mode, agent_ref=state.agent.id, step_index=state.step, provider_metadata=self._metadata
        )
        self._digest = hashlib.sha256(
            compact({key: known[key] for key in _DIGESTED if key in known}).encode()
        ).hexdigest()
        self._emit("requested", step_index=state.step, request_digest=self._digest, **facts)

    def _charge(self) -> None:
        attempt = self._retries.attempt
        self._frame.charge("max_provider_calls", provider_mode=self._mode, provider_attempt=attempt)

    def _begin_attempt(self, notice: str | None = None) -> str | None:
        """Charges and announces an attempt, and returns the id of its event."""
        self._frame.check_time()
        self._charge()
        facts = {"request_digest": self._digest, "request_digest_scope": "redacted_metadata"}
        return self._emit(
            "provider_call_attempted",
            provider_attempt=self._retries.attempt,
            timeout_ms=self._run.options.provider_timeout_ms,
            **facts,
            notice=notice,
        )

    async def _attempt(self, operation: Operation, request: Object) -> Decision:
        attempt = self._retries.attempt
        schema = decision_schema(self._run.program, self._state.agent, self._mode)
        event_id = self._begin_attempt(self._model.notice(request, schema) if self._model else None)
        operation.begin(attempt=attempt, **without_none(model=self._model and self._model.name))
        operation.dispatching()
        if self._model is None:
            return await self._checked_answer(request, schema, None)
        with recorded_exchange(self._state, self._model.name, attempt, event_id) as transcript:
            return await self._checked_answer(request, schema, transcript)

    async def _checked_answer(
        self, request: Object, schema: Object, transcript: Transcript | None
    ) -> Decision:
        attempt = self._retries.attempt
        try:
            if self._provider is None:
                raise RunError(Provider.AgentDecisionProviderUnavailable, "The run no longer has a provider.")
            answer = await self._answer(self._provider, request, schema, transcript)
            if self._retries.may_correct:
                check_reply(self._state, answer, self._mode)
            return self._returned(answer, attempt)
        except RunError as error:
            if isinstance(error, InvalidReplyError):
                # The reply is about to be sent back, as text in which a number could spell a secret too.
                self._check_secrets([error.reply, compact(error.reply), error.message])
            error.details |= without_none(
                provider_mode=self._mode, provider_attempt=attempt, provider_metadata=self._metadata
            )
            raise

    def _check_secrets(self, answer: Value) -> None:
        self._run.host.secrets.refuse_if_in(answer, Authority.SecretValueInResult, "the provider's decision")

    async def _answer(
        self, provider: DecisionProvider, request: Object, schema: Object, transcript: Transcript | None
    ) -> object:
        timeout = self._run.options.provider_timeout_ms
        deadline = time.monotonic() + timeout / 1000
        deciding = asyncio.ensure_future(
            self._model.decide(request, schema, self._invalid, transcript)
            if self._model
            else provider.decide(request, schema)
        )
        try:
            while not (
                await asyncio.wait([deciding], timeout=min(POLL_SECONDS, deadline - time.monotonic()))
            )[0]:
                self._frame.check_time()
                if time.monotonic() >= deadline:
                    code = (
                        Provider.PythonHostTimeout
                        if provider.is_python_module
                        else Provider.AgentDecisionProviderTimeout
                    )
                    raise RunError(
                        code, f"The provider did not answer within {timeout} ms.", provider_timeout_ms=timeout
                    )
        finally:
            deciding.cancel()
        try:
            return deciding.result()
        except RunError:
            raise
        except Exception:
            raise RunError(Provider.AgentDecisionProviderUnavailable, "The provider failed.") from None

    def _returned(self, answer: object, attempt: int) -> Decision:
        try:
            value = to_value(answer)
        except ValueError as error:
            raise violation(str(error)) from None
        decision = provider_decision(value, self._mode)
        self._check_secrets(value)
        self._emit("provider_returned", provider_attempt=attempt, **decision.facts(self._run.program))
        return decision

    async def _rehearse(self, operation: Operation, request: Object) -> Decision:
        state, frame = self._state, self._frame
        if not operation.is_resumed:
            self._announce(request)
            self._begin_attempt()
        samples = sample_decisions(
            self._run.program, state.agent, self._mode, frame.values, state.observations
        )
        shown = ("responsibility", "inputs", "observations", "capability_refs", "mode", "step_index")
        context = cast(DecisionContext, {key: request[key] for key in shown} | {"choices": samples})
        prompt = f"What does `{state.agent.name}` decide?"
        schema = decision_schema(self._run.program, state.agent, self._mode, is_played=True)
        wait: DecisionWait = waits.new_wait(
            frame, operation, "decision", state.agent.id, prompt, context, schema, samples[0]
        )
        return self._returned(await waits.played(frame, operation, wait), 0)
