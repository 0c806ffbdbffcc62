"""The outermost object: its versions, its keys and the features that it demands."""

from __future__ import annotations

from typing import Any, Literal

from pydantic import Field

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.policies import POLICY_CODES, check_policy
from touba_core.air.loader.shape import Raw, each, refuse_unknown_keys, shaped
from touba_core.air.model import (
    TOOL_APPROVAL_FEATURE,
    ApprovalPolicy,
    ClosedPart,
    Definitions,
    ModuleIdentity,
    Part,
)

_VERSION_CODES = dict.fromkeys(
    ("air_schema_version", "air_capability_profile", "air_json_profile"), Contract.MachineVersionUnsupported
)


class Root(ClosedPart):
    """A document whose parts are still raw, because each is read by the stage that answers for it."""

    air_schema_version: Literal["touba-air-v1"]
    air_capability_profile: Literal["touba-air-capabilities-v1"]
    air_json_profile: Literal["touba-air-json-canonical-v1"]
    required_features: list[Any] = Field(default_factory=list)
    module: ModuleIdentity
    imports: list[Any] = Field(default_factory=list)
    budgets: Any = None
    definitions: Raw
    execution_graphs: list[Any]
    trace_points: list[Any]


class _GuardedTool(Part):
    approval_policy: ApprovalPolicy


def read_root(value: object) -> Root:
    root = shaped(Root, value, "$", _VERSION_CODES)
    refuse_unknown_keys(root.definitions, Definitions.model_fields, "$.definitions")
    return root


def check_features(root: Root) -> None:
    for index, (feature, path) in enumerate(each(root.required_features, "$.required_features")):
        if feature != TOOL_APPROVAL_FEATURE:
            named = quoted(feature) if isinstance(feature, str) else "a feature that is not a string"
            message = f"The document requires {named}, but the only feature is `{TOOL_APPROVAL_FEATURE}`."
            raise AirError(Contract.AirFeatureUnsupported, path, message)
        if index > 0:
            raise AirError(Contract.AirFeatureUnsupported, path, f"`{feature}` is required twice.")


def check_tool_policies(root: Root) -> None:
    tools = root.definitions.get("tools")
    for tool, path in each(tools if isinstance(tools, list) else [], "$.definitions.tools"):
        if not isinstance(tool, dict) or "approval_policy" not in tool:
            continue
        at = f"{path}.approval_policy"
        if TOOL_APPROVAL_FEATURE not in root.required_features:
            message = f"A tool needs approval, so `required_features` must list `{TOOL_APPROVAL_FEATURE}`."
            raise AirError(Contract.AirFeatureRequired, at, message)
        policy = shaped(_GuardedTool, tool, path, POLICY_CODES).approval_policy
        check_policy(policy, at)
        if policy.timeout_ms_ref is not None:
            message = "A tool's timeout cannot be computed. Use `timeout_ms`."
            raise AirError(Contract.InvalidHumanApprovalPolicy, f"{at}.timeout_ms_ref", message)


def check_module_id(module: ModuleIdentity) -> None:
    expected = f"module:{module.name}"
    if module.id != expected:
        message = f"The module's id is {quoted(module.id)}, but its name calls for {quoted(expected)}."
        raise AirError(Contract.AirModuleIdentityInvalid, "$.module.id", message)
