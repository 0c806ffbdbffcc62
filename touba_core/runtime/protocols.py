"""The three ways in which a run reaches the world: a tool executor, a decision provider, an approval host."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import field
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, runtime_checkable

from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import ref_kind
from touba_core.runtime.errors import FailureCode, RunError
from touba_core.runtime.state.exchanges import Message
from touba_core.runtime.tracebacks.reporting import Crash
from touba_core.runtime.values import Object, Value

if TYPE_CHECKING:
    from touba_core.manifest.model import Binding


class ToolCall(NamedTuple):
    """A call that has passed every check and approval."""

    binding: Binding
    # One line of `touba-tool-handler-v1` JSON.
    request: bytes
    # The values of the secrets that the tool requires, by handle.
    secrets: dict[str, str]
    # Set for an external write. Call it before the write can begin, with JSON from which
    # `effects.still_running` can tell whether the call has ended. If it raises, send nothing.
    on_start: Callable[[Object], None] | None
    # Takes what the call printed or raised, which is reported if the call or its reply fails.
    on_output: Callable[[Crash], None]


class ToolExecutor(Protocol):
    """Carries a call to a tool's implementation. `tools.dispatch` makes all checks before and after."""

    @property
    def keeps_connections(self) -> bool:
        """Whether a call is one message to a running server, which can do nothing before it has that.

        Such a call may take less time than a commit, so the run makes fewer commits for it.
        """

    async def execute(self, call: ToolCall) -> bytes | Object:
        """Returns a `touba-tool-handler-v1` reply, within the binding's timeout and size limit.

        Bytes are parsed and checked. An object must be a well-formed reply, made of run-time values.
        After a plain `RunError`, the outcome of an external write is unknown and the call has ended.
        """


class NotStarted(RunError):
    """An executor did not start the call, so no external write can have happened."""


class RemoteCalls(Protocol):
    """The calls that are under way on one connection to a server. There is no process to kill for them."""

    def abandon(self) -> None:
        """Makes them fail now, and asks the server to cancel them."""


# Gets a handler's process group, with its binding when it starts and with None when it has ended.
OnHandler = Callable[[int | RemoteCalls, "Binding | None"], None]


class StillRunning(RunError):
    """An executor gave up on a call that it cannot stop, so an external write may yet happen."""


class UnusableResult(RunError):
    """A call succeeded, so its external write was made, but the executor cannot pass on its result."""


class DecisionProvider(Protocol):
    """Chooses what an agent does next."""

    @property
    def metadata(self) -> Mapping[str, str] | None: ...

    @property
    def initial_modes(self) -> Mapping[str, str]:
        """The mode of each agent's first request, by the agent's ref."""

    # Whether a late answer is `PythonHostTimeout`, which is not retried.
    @property
    def is_python_module(self) -> bool: ...

    async def decide(self, request: Object, schema: Object) -> object:
        """Returns a decision that fits `schema`. Calls may overlap, and may be cancelled.

        A `RunError` keeps its code. Any other exception is `AgentDecisionProviderUnavailable`, and its text
        is dropped.
        """


def are_initial_modes(modes: object) -> bool:
    return isinstance(modes, dict) and all(
        ref_kind(str(ref)) == "agent" and mode in ("summary", "capabilities") for ref, mode in modes.items()
    )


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


@light_dataclass()
class Transcript:
    """What one request to a model sent and received, as far as it came. Nothing in it is redacted."""

    prompt: list[Message] = field(default_factory=list)
    reply: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None


@runtime_checkable
class LanguageModel(DecisionProvider, Protocol):
    """A provider that is retried by default, and can be asked to correct its reply."""

    @property
    def name(self) -> str:
        """The model, as `provider:name`."""

    async def decide(
        self,
        request: Object,
        schema: Object,
        invalid: InvalidReplyError | None = None,
        transcript: Transcript | None = None,
    ) -> object:
        """Returns a decision, and fills in `transcript`. `invalid` is what was wrong with the last reply."""

    def notice(self, request: Object, schema: Object) -> str | None:
        """What to warn the user of before this request is sent. It gives each warning once."""


class ApprovalHost(Protocol):
    """Verifies who started a run, and who gave each approval."""

    async def initiator(self, facts: Object | None) -> object:
        """Who started the run, or None. A resume passes no facts, and gets only a fixed identity."""

    async def attest(self, question: Object) -> object:
        """Returns the signer of a decision. `question` has `request`, `decision` and `evidenceRef`."""
