"""What the caller decides about a run: the options in its journal, and the controls of one segment."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import field
from pathlib import Path
from typing import Annotated, Any, Literal, Protocol, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from touba_core.base.light_dataclasses import light_dataclass
from touba_core.manifest.base_models import Count, Positive, RunLimits
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.errors import Admission, AdmissionError, RunError
from touba_core.runtime.outcome import Wait
from touba_core.runtime.protocols import DecisionProvider, OnHandler
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.tracebacks.reporting import Traceback
from touba_core.runtime.values import Object

# Retries of each request to a model, unless the options say otherwise. A provider module has none by default.
DEFAULT_MODEL_RETRIES = 4


class Options(BaseModel):
    """A run's settings. The journal keeps them, so that a resume needs none again. Paths are absolute."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, hide_input_in_errors=True)

    rehearse: bool = False
    manifest: Path | None = None
    secrets: Path | None = None
    resource_bindings: Path | None = None
    # A run plan may spread its resources over several files.
    more_resource_bindings: tuple[Path, ...] = ()
    require_resource_bindings: bool = False
    # Where a handler with no `cwd` starts.
    folder: Path | None = None
    # The project whose files and settings the run was given, unless it loads only what was named.
    project: Path | None = None
    # Gets a copy of each external write's entry.
    effect_journal: Path | None = None
    # By default, `.touba/triggers.sqlite` in the project.
    trigger_state: Path | None = None

    # The refs of the tools that have run as Python functions, and whether the provider has. The runtime sets
    # them from the `Controls`, and refuses a resume that lacks one.
    function_tools: tuple[str, ...] = ()
    function_provider: bool = False

    provider: Path | None = None
    model: str | None = None
    # The host and port that the model had. The runtime sets it, so that a resume goes to the same server.
    model_server: str | None = None
    # The models of the agents that have their own, by the agent's ref. Others go to `provider` or `model`.
    agent_models: dict[str, str] = Field(default_factory=dict)
    # The same as `model_server` for each of those, by the model's name.
    agent_model_servers: dict[str, str] = Field(default_factory=dict)
    provider_timeout_ms: Positive = 120_000
    # None leaves it to the kind of provider.
    provider_retries: Count | None = None
    provider_initial_mode: Literal["summary", "capabilities"] | None = None
    provider_content_mode: Literal["inline", "opaque_refs"] = "inline"
    provider_metadata: dict[str, str] | None = None
    max_agent_steps: Positive = 8

    approval_host: Path | None = None
    approval_timeout_ms: Annotated[Positive, Field(le=60_000)] = 5000

    limits: RunLimits = Field(default_factory=RunLimits)
    # Only the retry of a run that reached it can change this, since a replay must take the same course.
    max_loop_iterations: Positive = 100
    run_timeout_ms: Positive | None = None
    max_branches: Positive = 1024
    max_concurrency: Positive = 1024
    max_items: Positive = 1024
    max_external_calls: Positive = 16

    pure_function_detail: Literal["full", "calls"] = "full"

    def updated(self, changes: Options) -> Options:
        """These options, with each field that was set on `changes` replaced. Other limits are not lifted."""
        fields = {name: getattr(changes, name) for name in changes.model_fields_set}
        if "limits" in fields:
            fields["limits"] = self.limits.model_copy(update=changes.limits.model_dump(exclude_none=True))
        # A provider or a model that is named anew decides for every agent, unless their own are named too.
        if "provider" in fields or "model" in fields:
            fields.setdefault("agent_models", {})
        if "agent_models" in fields:
            fields.setdefault("agent_model_servers", {})
        return self.model_copy(update=fields)

    @property
    def max_provider_retries(self) -> int:
        """The retries that a worst case must assume, since it cannot know the provider."""
        return DEFAULT_MODEL_RETRIES if self.provider_retries is None else self.provider_retries


def saved_options(run_id: str, saved: object) -> Options:
    """Reads the options in a run's journal."""
    try:
        return Options.model_validate(saved)
    except ValidationError:
        message = f"The journal of `{run_id}` cannot be used: it is damaged, or another release wrote it."
        raise AdmissionError(Admission.HumanCheckpointInvalid, "checkpoint", message) from None


# These are `Frame` and `Branch`, which hold the controls and so cannot be imported here.
_Frame = TypeVar("_Frame", contravariant=True)
_Branch = TypeVar("_Branch", contravariant=True)


class Stepper(Protocol[_Frame, _Branch]):
    """The hooks through which a debugger follows a run. Each may hold its branch, and none is a tick."""

    async def reached(self, frame: _Frame) -> None:
        """Is called before a node or a tool's call and around an agent's decision, also in a replay."""

    async def failed(self, frame: _Frame, error: RunError) -> None:
        """Is called once in each frame that an error passes."""

    async def answer(self, frame: _Frame, wait: Wait) -> object:
        """Answers a wait, in place of `Controls.on_wait`."""

    async def branching(self, frame: _Frame, enter: Callable[[int], Awaitable[object]]) -> None:
        """Is called before a group. A replay skips a finished one, but can `enter` a branch by its index."""

    def branch_ended(self, branch: _Branch) -> None: ...


@light_dataclass()
class Controls:
    """The answers, functions and callbacks for one segment: from a start or a resume to the next ending."""

    # By the ref of an approval, of an `ask` and of an agent, as the reference's flags give them.
    human_decisions: Mapping[str, Any] = field(default_factory=dict)
    user_inputs: Mapping[str, Any] = field(default_factory=dict)
    agent_decisions: Mapping[str, Any] = field(default_factory=dict)
    # By the id or the ref of a wait of any kind.
    answers: Mapping[str, Any] = field(default_factory=dict)
    # By the number of an approval that is open.
    numbered_decisions: Mapping[int, Any] = field(default_factory=dict)
    # Python functions that replace handler processes, by the tool's name or ref.
    tool_functions: Mapping[str, Callable[..., Any]] = field(default_factory=dict)
    # A Python function that replaces the `provider` or `model` of the options.
    provider_function: Callable[[Object], Any] | None = None
    # Providers that the caller has started, by the ref of the agent for which each decides in a rehearsal.
    rehearsal_providers: Mapping[str, DecisionProvider] = field(default_factory=dict)
    # Is asked for each answer that was not given, one wait at a time. Returning None pauses the run.
    on_wait: Callable[[Wait], Awaitable[Any]] | None = None
    on_event: Callable[[Object], None] | None = None
    # Gets the text of each `show`, which is in no event.
    on_message: Callable[[str], None] | None = None
    # Gets a warning for each binding, grant, secret or approval host that a real run lacks, before it starts.
    on_warning: Callable[[str], None] | None = None
    # Gets what a failed handler, provider or approval host printed or raised. It must never be stored.
    on_traceback: Callable[[Traceback], None] | None = None
    # Whether that is the whole text even for code that may know a secret, and not only a type and a place.
    show_tracebacks: bool = False
    # Gets each exchange with a model, as the journal will keep it.
    on_exchange: Callable[[Exchange], None] | None = None
    # Gets each node's id with None as it starts, and then with the role of the edge that it leaves by.
    on_visit: Callable[[str, str | None], None] | None = None
    stepper: Stepper[Any, Any] | None = None
    # Hears of each handler's start and end. An MCP server counts as a handler while it has calls.
    on_handler: OnHandler | None = None
    # It is awaited before a dispatch is recorded, so a host that is about to end can hold new ones back.
    before_dispatch: Callable[[], Awaitable[None]] | None = None
    # Replaces the trace's own limit on the events of plain computation.
    max_events: int | None = None
    cancellation: Cancellation = field(default_factory=Cancellation)
    cancel_on_pause: bool = False
    # Unsaved buffers, which stand in for the manifest, the secrets profile or the resource bindings.
    texts: Mapping[Path, str] = field(default_factory=dict)
