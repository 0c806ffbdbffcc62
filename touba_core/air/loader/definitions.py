"""Checks all of a document but its graphs: the root, budgets, definitions, policies and trace points."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any, Literal, NamedTuple

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.parsing import (
    AirError,
    Contract,
    FlatGraph,
    Raw,
    each,
    each_constant,
    each_expression,
    each_node,
    quoted,
    refuse_unknown_keys,
    shaped,
    those_that_fit,
    unique_ids,
)
from touba_core.air.loader.type_syntax import BOOLEAN, DATE, FLOAT, INT, LITERAL_CODES, TEXT, declare, is_date
from touba_core.air.model import (
    TOOL_APPROVAL_FEATURE,
    Agent,
    ApprovalPolicy,
    Budgets,
    ClosedPart,
    Constant,
    Constraints,
    Definitions,
    Expression,
    FlatNode,
    ModuleIdentity,
    NonBlank,
    Part,
    RecordField,
    TracePoint,
    Trigger,
    TypeDefinition,
    empty_by_default,
)
from touba_core.base.diagnostic import listing
from touba_core.base.refs import module_ref, ref_kind, value_handle

# The root object

_VERSION_CODES = dict.fromkeys(
    ("air_schema_version", "air_capability_profile", "air_json_profile"), Contract.MachineVersionUnsupported
)


class Root(ClosedPart):
    """A document whose parts are still raw, because each is validated by its own stage."""

    air_schema_version: Literal["touba-air-v1"]
    air_capability_profile: Literal["touba-air-capabilities-v1"]
    air_json_profile: Literal["touba-air-json-canonical-v1"]
    required_features: list[Any] = empty_by_default()
    module: ModuleIdentity
    imports: list[Any] = empty_by_default()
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
    expected = module_ref(module.name)
    if module.id != expected:
        message = f"The module's id is {quoted(module.id)}, but must be {quoted(expected)} to match its name."
        raise AirError(Contract.AirModuleIdentityInvalid, "$.module.id", message)


# Approval policies

POLICY_CODES = {"approval_policy": Contract.InvalidHumanApprovalPolicy}

MAX_TIMEOUT_MS = 30 * 24 * 60 * 60 * 1000
_MAX_NAME_BYTES = 128
_DISTINCT_FROM = ("initiator", "previous", "initiator_and_previous")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def check_policy(policy: ApprovalPolicy, path: str) -> None:
    for key, value in policy:
        # A `null` is not read as "absent", since that would silently lift a restriction.
        if key in policy.model_fields_set and (rule := _broken_rule(key, value)):
            raise AirError(Contract.InvalidHumanApprovalPolicy, f"{path}.{key}", f"`{key}` must {rule}.")
    if policy.timeout_ms is not None and policy.timeout_ms_ref is not None:
        message = "A policy has `timeout_ms` or `timeout_ms_ref`, not both."
        raise AirError(Contract.InvalidHumanApprovalPolicy, path, message)


def _broken_rule(key: str, value: str | int | None) -> str | None:
    if isinstance(value, int):
        return None if 1 <= value <= MAX_TIMEOUT_MS else f"be from 1 to {MAX_TIMEOUT_MS}"
    if not value:
        return "have a value"
    if key == "distinct_from":
        return None if value in _DISTINCT_FROM else f"be {listing(_DISTINCT_FROM, 'or')}"
    if key == "timeout_ms_ref":
        return None
    if _CONTROL.search(value) or value != value.strip():
        return "have no control characters, and no leading or trailing whitespace"
    return f"be {_MAX_NAME_BYTES} bytes at most" if len(value.encode()) > _MAX_NAME_BYTES else None


def check_node_policy(node: FlatNode, path: str) -> None:
    if "approval_policy" not in node.model_fields_set:
        return
    at = f"{path}.approval_policy"
    if node.kind != "human_approval":
        message = f"Only an approval has a policy, and this is a `{node.kind}` node."
        raise AirError(Contract.InvalidHumanApprovalPolicy, at, message)
    if node.approval_policy is None or not node.approval_policy.model_fields_set:
        raise AirError(
            Contract.InvalidHumanApprovalPolicy, at, "On a node, an empty policy must be left out."
        )
    check_policy(node.approval_policy, at)


# Budgets

_MINIMUMS = {
    "max_agent_invocations": 0,
    "max_provider_calls": 0,
    "max_run_ms": 1,
    "max_steps": 1,
    "max_tool_calls": 0,
}


def read_budgets(root: Root) -> Budgets | None:
    if "budgets" not in root.model_fields_set:
        return None
    match root.budgets:
        case {"run": dict(limits)}:
            refuse_unknown_keys(limits, _MINIMUMS, "$.budgets.run")
    budgets = shaped(Budgets, root.budgets, "$.budgets", {"value": Contract.AirBudgetInvalid})
    for name, limit in budgets.run.items():
        path = f"$.budgets.run.{name}"
        if not _MINIMUMS[name] <= limit.value <= SAFE_MAXIMUM:
            message = f"`{name}` must be from {_MINIMUMS[name]} to {SAFE_MAXIMUM}."
            raise AirError(Contract.AirBudgetInvalid, f"{path}.value", message)
        if not isinstance(root.budgets["run"][name].get("source_ref"), dict):
            message = f"`{name}` must have a `source_ref` object, which says where the limit was set."
            raise AirError(Contract.AirBudgetInvalid, f"{path}.source_ref", message)
    return budgets


# Ids and interfaces

_READ_LATER = ("types", "agents")
_CALLABLE = ("functions", "tools", "skills", "strategies", "agents")


class _Identified(Part):
    id: NonBlank


class Interface(NamedTuple):
    """What a definition takes and gives."""

    types_by_handle: dict[str, str | None]
    input_count: int
    output_type: str | None

    def takes(self, count: int) -> bool:
        # A parameter may be declared twice, and a call then passes it once or twice.
        return count in (self.input_count, len(self.types_by_handle))

    def count_mismatch(self, call: FlatNode) -> str:
        wanted, given = self.input_count, len(call.arguments)
        return f"The number of arguments must be {wanted} for {quoted(call.target_ref)}, not {given}."


def check_ids(root: Root) -> None:
    unique_ids(_ids(root))


def _ids(root: Root) -> Iterator[tuple[str, str]]:
    for key in Definitions.model_fields:
        entries = root.definitions.get(key, [])
        if not isinstance(entries, list):
            raise AirError(
                Contract.AirCollectionInvalid, f"$.definitions.{key}", f"`{key}` must be an array."
            )
        for entry, path in each(entries, f"$.definitions.{key}"):
            if key != "triggers" or those_that_fit(_Identified, [entry]):
                yield shaped(_Identified, entry, path).id, path
    for graph, path in each(root.execution_graphs, "$.execution_graphs"):
        yield shaped(_Identified, graph, path).id, path


def read_definitions(root: Root) -> Definitions:
    """Validates all definitions but the types and the agents, whose errors belong to later stages."""
    raw = {key: entries for key, entries in root.definitions.items() if key not in _READ_LATER}
    raw["triggers"] = those_that_fit(Trigger, raw.get("triggers", []))
    return shaped(Definitions, raw, "$.definitions", LITERAL_CODES)


def read_interfaces(root: Root) -> dict[str, Interface]:
    """Each callable's interface by id, read raw because calls are checked before the agents they target."""
    return {entry["id"]: _interface(entry) for key in _CALLABLE for entry in root.definitions.get(key, [])}


def _interface(definition: Raw) -> Interface:
    match definition.get("signature"):
        case {"inputs": list(inputs), "output_type": str() | None as output_type}:
            return Interface(_input_types(inputs), len(inputs), output_type)
    return Interface({}, 0, None)


def _input_types(inputs: list[object]) -> dict[str, str | None]:
    types: dict[str, str | None] = {}
    for entry in inputs:
        match entry:
            case {"name": str(name), "type_ref": str(type_ref)}:
                declare(types, value_handle(name), type_ref)
    return types


# Enums

_MEMBER = re.compile(r"[a-z_][A-Za-z0-9_]*")


def check_enums(root: Root, definitions: Definitions, graphs: list[FlatGraph]) -> None:
    types = each(root.definitions.get("types", []), "$.definitions.types")
    enums = {raw["id"]: _members(raw, path) for raw, path in types if "variants" in raw}
    for constant, path in each_constant(definitions):
        if constant.type_ref in enums:
            _check_member(constant, enums, path)
    for expression, path in each_expression(graphs):
        if expression.kind == "enum_value":
            _check_member(expression, enums, path)
        elif expression.kind in ("literal_text", "construct_record") and expression.type_ref in enums:
            message = f"A `{expression.kind}` cannot make a member of the enum {quoted(expression.type_ref)}."
            raise AirError(Contract.AirEnumValueInvalid, f"{path}.type_ref", message)


def _members(raw: Raw, path: str) -> set[str]:
    if raw.get("fields"):
        raise AirError(Contract.AirEnumInvalid, f"{path}.fields", "A type has fields or variants, not both.")
    enum = shaped(TypeDefinition, raw, path)
    if not enum.variants:
        raise AirError(Contract.AirEnumInvalid, f"{path}.variants", "An enum must have at least one variant.")
    members: set[str] = set()
    for variant, at in each(enum.variants, f"{path}.variants"):
        if not _MEMBER.fullmatch(variant.name):
            message = (
                f"A variant is a name that starts in lower case or with `_`, not {quoted(variant.name)}."
            )
            raise AirError(Contract.AirEnumInvalid, f"{at}.name", message)
        if variant.name in members:
            message = f"The variant {quoted(variant.name)} is listed twice."
            raise AirError(Contract.AirEnumInvalid, f"{at}.name", message)
        members.add(variant.name)
    return members


def _check_member(value: Constant | Expression, enums: Mapping[str, set[str]], path: str) -> None:
    if value.type_ref not in enums:
        message = f"{quoted(value.type_ref)} is not an enum of this document."
        raise AirError(Contract.AirEnumValueInvalid, f"{path}.type_ref", message)
    if value.literal_text not in enums[value.type_ref]:
        message = f"Expected a member of {quoted(value.type_ref)}, found {quoted(value.literal_text)}."
        raise AirError(Contract.AirEnumValueInvalid, f"{path}.literal_text", message)


# Record fields

_FIELD_CODES = {"constraints": Contract.AirFieldConstraintInvalid, "default": Contract.AirFieldDefaultInvalid}


def read_types(root: Root) -> list[TypeDefinition]:
    types = []
    for raw, path in each(root.definitions.get("types", []), "$.definitions.types"):
        types.append(shaped(TypeDefinition, raw, path, _FIELD_CODES))
        for field, at in each(types[-1].fields, f"{path}.fields"):
            if field.constraints:
                _check_constraints(field.constraints, field.type_ref, f"{at}.constraints")
            if "default" in field.model_fields_set and (rule := _rule_broken_by_default(field)):
                message = f"The default of {quoted(field.name)} must {rule}."
                raise AirError(Contract.AirFieldDefaultInvalid, f"{at}.default", message)
    return types


def _check_constraints(constraints: Constraints, type_ref: str, path: str) -> None:
    for key, value in constraints:
        if value is not None and (flaw := _constraint_flaw(key, value, type_ref)):
            raise AirError(Contract.AirFieldConstraintInvalid, f"{path}.{key}", f"`{key}` {flaw}.")
    for lower, upper in (("min", "max"), ("min_length", "max_length")):
        low, high = getattr(constraints, lower), getattr(constraints, upper)
        if low is not None and high is not None and low > high:
            message = f"`{lower}` is above `{upper}`, so no value can meet both."
            raise AirError(Contract.AirFieldConstraintInvalid, path, message)


def _constraint_flaw(key: str, value: str | float, type_ref: str) -> str | None:
    if isinstance(value, str):
        suits = type_ref == TEXT
        flaw = None if value == "digits" else "must be `digits`"
    elif key in ("min_length", "max_length"):
        suits = type_ref == TEXT or ref_kind(type_ref) == "list"
        flaw = None if 0 <= value <= SAFE_MAXIMUM else f"must be from 0 to {SAFE_MAXIMUM}"
    else:
        suits = type_ref in (INT, FLOAT)
        flaw = "must be a whole number on an Int" if type_ref == INT and value % 1 else None
    return flaw if suits else f"does not apply to {quoted(type_ref)}"


def _rule_broken_by_default(field: RecordField) -> str | None:
    default, limits = field.default, field.constraints or Constraints()
    if not _is_default_of(field.type_ref, default):
        return f"be a valid default for the type {quoted(field.type_ref)}"
    if isinstance(default, str) and limits.format and not (default.isascii() and default.isdigit()):
        return "be one or more digits"
    if isinstance(default, str | list):
        return _broken_bound("have a length of", len(default), limits.min_length, limits.max_length)
    if isinstance(default, int | float):
        return _broken_bound("be", default, limits.min, limits.max)
    return None


def _is_default_of(type_ref: str, default: object) -> bool:
    match default:
        case bool():
            return type_ref == BOOLEAN
        case int():
            return type_ref == FLOAT or (type_ref == INT and abs(default) <= SAFE_MAXIMUM)
        case float():
            return type_ref == FLOAT
        case str():
            return type_ref == TEXT or (type_ref == DATE and is_date(default))
        case []:
            return ref_kind(type_ref) == "list"
        case {"present": False, **others}:
            return ref_kind(type_ref) == "optional" and not others
    return False


def _broken_bound(verb: str, measure: float, low: float | None, high: float | None) -> str | None:
    if low is not None and measure < low:
        return f"{verb} at least {low}"
    if high is not None and measure > high:
        return f"{verb} at most {high}"
    return None


# Agents and trace points


def read_agents(root: Root) -> list[Agent]:
    return [_read_agent(*entry) for entry in each(root.definitions.get("agents", []), "$.definitions.agents")]


def _read_agent(raw: object, path: str) -> Agent:
    # The contract has no code for an error in these two keys.
    agent = shaped(Agent, raw, path, {"responsibility": None, "signature": None})
    if agent.signature and agent.signature.output_type is None:
        message = f"The agent {quoted(agent.name)} has a signature, so it must have an output type."
        raise AirError(None, f"{path}.signature.output_type", message)
    return agent


def read_trace_points(root: Root, graphs: list[FlatGraph]) -> list[TracePoint]:
    points = [shaped(TracePoint, raw, path) for raw, path in each(root.trace_points, "$.trace_points")]
    ids = unique_ids((point.id, path) for point, path in each(points, "$.trace_points"))
    for _, node, path in each_node(graphs):
        for id, at in each(node.trace_point_refs, f"{path}.trace_point_refs"):
            if id not in ids:
                raise AirError(Contract.AirReferenceUnresolved, at, f"There is no trace point {quoted(id)}.")
    return points
