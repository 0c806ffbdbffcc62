"""The pydantic model of a `touba-manifest-v1` document."""

from __future__ import annotations

import json
import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    Field,
    model_validator,
)

from touba_core.manifest.base_models import (
    Closed,
    Count,
    Finite,
    Handle,
    NonBlank,
    Positive,
    RuleError,
    RunLimits,
    matching,
    ref_to,
    refuse_crossed_bounds,
    refuse_repeats,
)

_MAX_STRING_BYTES = 4096
_MAX_CONFIGURATION_BYTES = 16 * 1024
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "a string"),
    "boolean": ((bool,), "`true` or `false`"),
    "integer": ((int,), "an integer"),
    "number": ((int, float), "a number"),
}

FieldName = Annotated[
    str,
    matching(
        r"(?!(constructor|prototype)$)[A-Za-z][A-Za-z0-9_]{0,63}",
        "A name is a letter and up to 63 letters, digits or `_`, but not `constructor` or `prototype`.",
    ),
]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


class ConfigurationField(Closed):
    type: Literal["string", "boolean", "integer", "number"]
    required: bool = False
    max_bytes: Count | None = None
    min: Finite | None = None
    max: Finite | None = None

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        refuse_crossed_bounds(self, "min", "max")
        return self

    def error_in(self, value: Any) -> str | None:
        types, noun = _TYPES[self.type]
        if type(value) not in types or value in (math.inf, -math.inf):
            return f"The schema says that this is {noun}."
        if isinstance(value, str):
            limit = _MAX_STRING_BYTES if self.max_bytes is None else min(self.max_bytes, _MAX_STRING_BYTES)
            if _size(value) > limit:
                return f"This must be at most {limit} bytes long."
            return "This must hold no NUL character." if "\0" in value else None
        if self.min is not None and value < self.min:
            return "This is below the `min` of its field."
        return "This is above the `max` of its field." if self.max is not None and value > self.max else None


class ConfigurationSchema(Closed):
    schema_version: Literal["touba-handler-configuration-v1"]
    fields: Annotated[dict[FieldName, ConfigurationField], Field(max_length=64)]


class Configuration(Closed):
    """The settings that a binding passes to its handler, with the schema that they must fit."""

    # pydantic's models have a method named `schema`.
    declared: ConfigurationSchema = Field(alias="schema")
    values: dict[str, Any]

    @model_validator(mode="after")
    def _values_fit(self) -> Self:
        fields = self.declared.fields
        for name, value in self.values.items():
            if name not in fields:
                raise RuleError("The schema declares no such field.", "values", name, is_on_key=True)
            if error := fields[name].error_in(value):
                raise RuleError(error, "values", name)
        for name, field in fields.items():
            if field.required and name not in self.values:
                raise RuleError(f"The schema requires a value for `{name}`.", "values", name)
        if (
            _size(json.dumps(self.values, ensure_ascii=False, separators=(",", ":")))
            > _MAX_CONFIGURATION_BYTES
        ):
            raise RuleError("The values must fit in 16 KiB.", "values", is_on_key=True)
        return self


_MAX_PAYLOAD_BYTES = 65536
_MAX_APPROVAL_MS = 30 * 24 * 60 * 60 * 1000

ToolRef = Annotated[str, ref_to("tool")]
FieldPath = Annotated[
    str, matching(r"\$|[^.\[\]]+(\.[^.\[\]]+)*", "A path is `$`, or field names joined by dots.")
]
BodyPath = Annotated[str, matching(r"\$(\.[^.]+)*", "A path is `$`, or of the form `$.field.field`.")]


class Handler(Closed):
    kind: Literal["process"]
    command: NonBlank
    args: list[str]
    cwd: str | None = None


class Compensation(Closed):
    entry_ref: Annotated[str, ref_to("strategy")]


class EffectContract(Closed):
    kind: Literal["none", "external_write"]
    retry_mode: Literal["idempotency_key", "reconcile", "none"] | None = None
    compensation: Compensation | None = None

    @model_validator(mode="after")
    def _keys_fit_the_kind(self) -> Self:
        if self.kind == "external_write" and self.retry_mode is None:
            message = "An external write needs a `retry_mode`: `idempotency_key`, `reconcile` or `none`."
            raise RuleError(message, "retry_mode")
        for key in ("retry_mode", "compensation"):
            if self.kind == "none" and getattr(self, key) is not None:
                raise RuleError(f"`{key}` goes only with the kind `external_write`.", key, is_on_key=True)
        return self


class MemoryGrant(Closed):
    ref: Annotated[str, ref_to("memory")]
    access: Literal["read", "write"]


def _scalar(value: object) -> object:
    if not isinstance(value, str | int | float):
        raise RuleError("This must be a string, a number, `true` or `false`.")
    if value in (math.inf, -math.inf):
        raise RuleError("This must be a finite number.")
    return value


class PayloadRule(Closed):
    non_empty: bool | None = None
    max_length: Positive | None = None
    min: Finite | None = None
    max: Finite | None = None
    allowed_values: Annotated[list[Annotated[Any, AfterValidator(_scalar)]], Field(min_length=1)] | None = (
        None
    )
    min_items: Count | None = None
    max_items: Count | None = None

    @model_validator(mode="after")
    def _is_a_rule(self) -> Self:
        if not self.model_fields_set:
            raise RuleError("A rule needs at least one operator, such as `max_length` or `allowed_values`.")
        refuse_crossed_bounds(self, "min", "max")
        refuse_crossed_bounds(self, "min_items", "max_items")
        # To Python, `true` equals 1.
        refuse_repeats(
            ((isinstance(value, bool), value) for value in self.allowed_values or ()), "allowed_values"
        )
        return self


class PayloadConstraints(Closed):
    input: dict[FieldPath, PayloadRule] = Field(default_factory=dict)
    output: dict[FieldPath, PayloadRule] = Field(default_factory=dict)


def _policy_name(text: str) -> str:
    if _size(text) > 128:
        raise RuleError("This must be at most 128 bytes long.")
    return text


class ApprovalPolicy(Closed):
    role: Annotated[NonBlank, AfterValidator(_policy_name)] | None = None
    timeout_ms: Annotated[Positive, Field(le=_MAX_APPROVAL_MS)] | None = None
    distinct_from: Literal["initiator", "previous", "initiator_and_previous"] | None = None
    exclude_signers: Annotated[NonBlank, AfterValidator(_policy_name)] | None = None


class Sandbox(Closed):
    required: bool = False
    profile: Literal["default"] = "default"
    code_paths: list[str] = Field(default_factory=list)
    read_paths: list[str] = Field(default_factory=list)
    write_paths: list[str] = Field(default_factory=list)
    # The format gives no shape for this.
    local_sockets: Any = None


class _OptionalParts(Closed):
    secrets: list[Handle] = Field(default_factory=list)
    memories: list[MemoryGrant] = Field(default_factory=list)
    payload_constraints: PayloadConstraints | None = None
    approval_policy: ApprovalPolicy | None = None
    configuration: Configuration | None = None
    sandbox: Sandbox | None = None


class Binding(_OptionalParts):
    handler: Handler
    grants: list[NonBlank]
    timeout_ms: Positive
    max_payload_bytes: Positive
    effect_contract: EffectContract


class PartialBinding(_OptionalParts):
    """A binding in a fragment. Any of its parts may come from another file."""

    nullable = ("effect_contract",)

    handler: dict[str, Any] | None = None
    grants: list[NonBlank] | None = None
    timeout_ms: Positive | None = None
    max_payload_bytes: Positive | None = None
    effect_contract: EffectContract | None = None


class TriggerSource(Closed):
    kind: Literal["schedule", "request"]
    timezone: str | None = None


class TriggerLimits(Closed):
    max_runs_per_day: Positive | None = None
    timeout_ms: Positive | None = None


class TriggerPayload(Closed):
    format: Literal["json"] = "json"
    max_bytes: Annotated[Positive, Field(le=_MAX_PAYLOAD_BYTES)] = _MAX_PAYLOAD_BYTES
    content_types: list[str] = Field(default_factory=lambda: ["application/json"])
    map: dict[str, BodyPath]


class Activation(Closed):
    enabled: bool
    source: TriggerSource
    limits: TriggerLimits | None = None
    payload: TriggerPayload | None = None


class Manifest(Closed):
    manifest_version: Literal["touba-manifest-v1"]
    bindings: dict[ToolRef, Binding] = Field(default_factory=dict)
    agent_secret_scopes: dict[Annotated[str, ref_to("agent")], list[Handle]] = Field(default_factory=dict)
    run_limits: RunLimits | None = None
    triggers: dict[Annotated[str, ref_to("trigger")], Activation] = Field(default_factory=dict)
