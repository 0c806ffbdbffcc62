"""Whether a failed attempt at a decision is made again, after how long, and how the last one is reported."""

from __future__ import annotations

import math
import random

from touba_core.runtime.errors import Authority, Provider, RunError
from touba_core.runtime.options import DEFAULT_MODEL_RETRIES
from touba_core.runtime.protocols import InvalidReplyError, ModelError

# A model that has twice failed to correct its reply rarely does better, and each request costs money.
MAX_CORRECTIONS = 2
FIRST_BACKOFF_SECONDS = 1.0
# OpenAI's own client also gives up on a server that asks for more.
MAX_WAIT_SECONDS = 120
_MAX_DOUBLINGS = 5
_TRANSIENT = (Provider.AgentDecisionProviderUnavailable, Provider.AgentDecisionProviderTimeout)


class Retries:
    """The attempts at one request. Repeats of every kind share one limit, on which the worst case relies."""

    def __init__(self, configured: int | None, *, is_model: bool) -> None:
        self._is_configured = configured is not None
        self._is_model = is_model
        default = DEFAULT_MODEL_RETRIES if is_model else 0
        self.limit = default if configured is None else configured
        # The number of the current attempt, from 0.
        self.attempt = 0
        self._corrections = self._backoffs = 0

    @property
    def may_correct(self) -> bool:
        return self._is_model and self.attempt < self.limit and self._corrections < MAX_CORRECTIONS

    def schedule(self, error: RunError) -> float:
        """Returns the seconds to wait before the next attempt. If there is none, it raises the failure."""
        if isinstance(error, InvalidReplyError) and self.may_correct:
            self._corrections += 1
            return 0
        retry = error.retry if isinstance(error, ModelError) else "later"
        if retry == "never" or error.code not in _TRANSIENT:
            raise error
        if self.attempt >= self.limit:
            raise (
                self._exhausted(error).with_traceback_number(error.traceback_number) if self.limit else error
            )
        if retry == "now" or not self._is_model:
            return 0
        asked = error.retry_after if isinstance(error, ModelError) else None
        if asked is not None and asked > MAX_WAIT_SECONDS:
            advice = (
                f"It asks for a wait of {_duration(asked)}, and a run waits at most {MAX_WAIT_SECONDS} s."
            )
            raise RunError(error.code, f"{error.message} {advice}", **error.details)
        backoff = FIRST_BACKOFF_SECONDS * 2 ** min(self._backoffs, _MAX_DOUBLINGS)
        self._backoffs += 1
        # The jitter keeps parallel branches from all coming back at once.
        return backoff * random.uniform(0.75, 1) if asked is None else asked

    def notice(self, error: RunError, delay: float) -> str:
        """Tells the user why the current attempt is made, and when."""
        if isinstance(error, InvalidReplyError):
            plan = "Asking the model to correct it"
        elif isinstance(error, ModelError) and error.retry == "now":
            is_schema = error.details["provider_error_code"] == "schema_refused"
            plan = f"Trying again {'with the schema in the prompt alone' if is_schema else 'without it'}"
        else:
            plan = f"Trying again in {_duration(delay)}" if delay else "Trying again"
        return f"{error.message} {plan} (attempt {self.attempt + 1} of {self.limit + 1})."

    def _exhausted(self, error: RunError) -> RunError:
        message = f"The provider failed {self.limit + 1} times. {error.message}"
        facts = error.details | {"retry_limit": self.limit}
        # The limit's code is of the family `authority`. Retries that nobody asked for must not take an
        # outage away from a program's handler for `provider` failures.
        if not self._is_configured:
            return RunError(error.code, message, **facts)
        code = Authority.AgentDecisionProviderRetryLimitExceeded
        return RunError(code, message, **facts, provider_cause_code=error.code)


def _duration(seconds: float) -> str:
    """A wait in words, rounded up."""
    if seconds <= MAX_WAIT_SECONDS:
        return f"{math.ceil(seconds)} s"
    if seconds <= 2 * 3600:
        return f"{math.ceil(seconds / 60)} minutes"
    return f"{math.ceil(seconds / 3600)} hours" if seconds <= 48 * 3600 else "more than two days"
