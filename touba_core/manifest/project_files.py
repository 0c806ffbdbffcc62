"""The models of the host's other files: project, secrets profile, run plan, fragment and resources."""

from __future__ import annotations

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from touba_core.base.codes import HostError
from touba_core.base.refs import ref_kind
from touba_core.manifest.base_models import (
    Closed,
    Handle,
    NonBlank,
    Open,
    Positive,
    RuleError,
    RunLimits,
    matching,
    refuse_repeats,
)
from touba_core.manifest.consistency import instant
from touba_core.manifest.model import PartialBinding, ToolRef
from touba_core.manifest.scaffolding import LANGUAGES, SDKS

_RESOURCE_KINDS = {"memory": "memory_backend", "trigger": "event_source", "agent": "decision_provider"}

EntryRef = Annotated[
    str,
    matching(
        r"(strategy|skill|function|tool|trigger):.+",
        "An entry is the ref of a strategy, skill, function, tool or trigger, as in `strategy:module/Name`.",
        HostError.ProjectEntrypointsInvalid,
    ),
]
ProfileName = Annotated[
    str, matching(r"[a-z][a-z0-9_-]*", "A profile's name is in small letters, digits, `_` and `-`.")
]


class RunProfile(Open):
    require_supply_chain_lock: bool | None = None
    supply_chain_lock: str | None = None
    hardened_profile: Any = None


class ProjectConfiguration(Closed):
    binding_fragments: list[str] = Field(default_factory=list)
    resource_bindings: list[str] = Field(default_factory=list)
    ownership: str | None = None
    contexts: Any = None
    package_contracts: Any = None
    tool_policies: Any = None
    fragment_baselines: Any = None


class Project(Closed):
    project_version: Literal["touba-project-v1"]
    language: Literal["javascript", "python", "js", "py"]
    sdk: Literal["@touba/sdk", "touba-sdk"]
    artifact_layout: Literal["touba-artifacts-v1"]
    run_profiles: Annotated[dict[ProfileName, RunProfile], Field(min_length=1)] | None = None
    entry: EntryRef | None = None
    entrypoints: Annotated[list[EntryRef], Field(max_length=1024)] = Field(default_factory=list)
    packages: list[dict[str, Any]] = Field(default_factory=list)
    configuration: ProjectConfiguration | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.sdk != (sdk := SDKS[LANGUAGES[self.language]]):
            raise RuleError(f"The SDK for this language is `{sdk}`.", "sdk")
        refuse_repeats(self.entrypoints, "entrypoints", HostError.ProjectEntrypointsInvalid)
        return self


def _instant(written: object) -> datetime:
    if found := instant(written):
        return found
    raise RuleError("This must be an instant, such as `2030-01-31T00:00:00Z`.")


class SecretRecord(Open):
    """The location of a secret's value. Nothing here reads the value."""

    source: Literal["env", "dotenv", "touba_store"]
    name: NonBlank
    path: NonBlank | None = None
    status: Literal["active", "revoked"] = "active"
    expires_at: Annotated[datetime, BeforeValidator(_instant)] | None = None

    @model_validator(mode="after")
    def _names_its_file(self) -> Self:
        if self.source != "env" and self.path is None:
            raise RuleError(f"The source `{self.source}` needs the `path` of its file.", "path")
        return self


class SecretsProfile(Open):
    secrets_version: Literal["touba-secrets-v1"]
    secrets: dict[Handle, SecretRecord]


class PlanEntry(Open):
    entry_ref: NonBlank
    air: NonBlank


class PlanLimits(RunLimits):
    timeout_ms: Positive | None = None


class Outputs(Open):
    mode: str | None = None
    trace_out: str | None = None


class RunPlan(PlanEntry):
    run_plan_schema_version: Literal["touba-run-plan-v1"]
    entries: list[PlanEntry] = Field(default_factory=list)
    project: str | None = None
    manifest: str | None = None
    secrets_profile: str | None = None
    resource_bindings: Any = None
    profile: str | None = None
    run_limits: PlanLimits | None = None
    outputs: Outputs | None = None
    supply_chain_lock: Any = None
    hardened_profile: Any = None
    trigger_manifest: Any = None


class Fragment(Open):
    fragment_schema_version: Literal["touba-binding-fragment-v1"]
    source: Any = None
    bindings: dict[ToolRef, PartialBinding] = Field(default_factory=dict)


class ResourceLimits(Open):
    max_payload_bytes: Positive | None = None


class Resource(Open):
    kind: Literal["memory_backend", "event_source", "decision_provider"]
    provider: str
    active: bool = True
    grants: list[str] = Field(default_factory=list)
    secrets: list[Handle] = Field(default_factory=list)
    required_secrets: list[Handle] = Field(default_factory=list)
    config: dict[str, Any] | None = None
    limits: ResourceLimits | None = None


def _kinds_fit_refs(resources: dict[str, Resource]) -> dict[str, Resource]:
    for ref, resource in resources.items():
        kind = _RESOURCE_KINDS.get(ref_kind(ref))
        if kind is None:
            raise RuleError("This must be the ref of a memory, a trigger or an agent.", ref, is_on_key=True)
        if resource.kind != kind:
            raise RuleError(f"The kind that goes with this ref is `{kind}`.", ref, "kind")
    return resources


class ResourceBindings(Open):
    resource_bindings_schema_version: Literal["touba-resource-bindings-v1"]
    resources: Annotated[dict[str, Resource], AfterValidator(_kinds_fit_refs)]
    required_resources: list[str] = Field(default_factory=list)
