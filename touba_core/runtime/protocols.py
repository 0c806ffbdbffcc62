"""The trusted code that a run may call: whoever decides for agents, and whoever vouches for signers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal, Protocol, runtime_checkable

from touba_core.runtime.errors import FailureCode, RunError
from touba_core.runtime.values import Object, Value


class DecisionProvider(Protocol):
    @property
    def metadata(self) -> Mapping[str, str] | None: ...

    @property
    def initial_modes(self) -> Mapping[str, str]:
        """By the ref of an agent."""

    # Whether a late answer is `PythonHostTimeout`, which is not retried.
    @property
    def is_python_module(self) -> bool: ...

    async def decide(self, request: Object, schema: Object) -> object:
        """`schema` describes the decisions that the request allows. Calls may overlap, and may be cancelled.

        A `RunError` keeps its code. Any other exception is `AgentDecisionProviderUnavailable`, and its text
        is never shown.
        """


class ModelError(RunError):
    """A request to a model failed. `retry` says whether and when another attempt can help."""

    def __init__(
        self,
        code: FailureCode,
        message: str,
        *,
        retry: Literal["never", "now", "later"],
        retry_after: float | None,
        **details: Any,
    ) -> None:
        super().__init__(code, message, **details)
        self.retry = retry
        # The seconds that the server asked us to wait.
        self.retry_after = retry_after


class InvalidReplyError(RunError):
    """A model's reply that the model may be able to correct. The message tells it what is wrong."""

    def __init__(self, code: FailureCode, message: str, reply: Value = None) -> None:
        super().__init__(code, message)
        # None if it could not be read. It goes back to the model, and into no trace or journal.
        self.reply = reply


@runtime_checkable
class LanguageModel(DecisionProvider, Protocol):
    """A provider that is retried by default, and can be asked to correct its reply."""

    async def decide(
        self, request: Object, schema: Object, invalid: InvalidReplyError | None = None
    ) -> object:
        """`invalid` is about its last reply to this request."""

    def notice(self, request: Object, schema: Object) -> str | None:
        """What to warn the user of before this request is sent. It gives each warning once."""


class ApprovalHost(Protocol):
    async def initiator(self, facts: Object | None) -> object:
        """Who started the run, or None. A resume passes no facts, and gets only a fixed identity."""

    async def attest(self, question: Object) -> object:
        """`question` has `request`, `decision` and `evidenceRef`."""
