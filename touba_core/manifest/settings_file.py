"""The model of `touba.settings.json`: who decides for a project's agents, who attests signers, and limits."""

from __future__ import annotations

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from touba_core.base.printable import is_plain
from touba_core.manifest.base_models import Closed, NonBlank, Positive, RuleError, RunLimits, matching, ref_to


def _is_a_path(written: str) -> str:
    if not is_plain(written):
        raise RuleError("A path cannot hold a control character. Separate its folders with `/`.")
    return written


ModulePath = Annotated[NonBlank, AfterValidator(_is_a_path)]
ModelName = Annotated[
    str,
    matching(
        r"[A-Za-z0-9_/-]+:\S+",
        "A model is written `provider:name`, with no spaces, such as `openai:gpt-6.1-terra`.",
    ),
]


class SettingsLimits(RunLimits):
    """The budgets of a run, which are unlimited if absent, and the limits that have a default."""

    max_agent_steps: Positive | None = None
    max_loop_iterations: Positive | None = None
    provider_timeout_ms: Positive | None = None
    max_branches: Positive | None = None
    max_concurrency: Positive | None = None
    max_items: Positive | None = None
    max_external_calls: Positive | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The limits that are set, by the keys of a run's `Options`, in which `limits` has the budgets."""
        given = self.model_dump(exclude_none=True)
        budgets = {key: given.pop(key) for key in RunLimits.model_fields if key in given}
        return given | {"limits": budgets}


class SettingsFile(Closed):
    """The settings as the file has them. Their paths and refs are not yet checked against the project."""

    settings_version: Literal["touba-settings-v1"]
    provider: ModulePath | None = None
    model: ModelName | None = None
    agent_models: dict[Annotated[str, ref_to("agent")], ModelName] = Field(default_factory=dict)
    approval_host: ModulePath | None = None
    limits: SettingsLimits = Field(default_factory=SettingsLimits)

    @model_validator(mode="after")
    def _has_one_default_decider(self) -> Self:
        if self.provider and self.model:
            message = "`provider` and `model` would both decide for the agents. Remove one of them."
            raise RuleError(message, "model", is_on_key=True)
        return self
