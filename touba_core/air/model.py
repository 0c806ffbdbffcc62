"""The model of a `touba-air-v1` document. Keys are written in the order in which they are declared here."""

# Annotations are not postponed here, since pydantic would have to compile and evaluate each one again.
from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, Literal, assert_never

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetJsonSchemaHandler,
    GetPydanticSchema,
    JsonValue,
    ValidationError,
    ValidatorFunctionWrapHandler,
)
from pydantic_core import CoreSchema, core_schema

SCHEMA_VERSION: Literal["touba-air-v1"] = "touba-air-v1"
CAPABILITY_PROFILE: Literal["touba-air-capabilities-v1"] = "touba-air-capabilities-v1"
JSON_PROFILE: Literal["touba-air-json-canonical-v1"] = "touba-air-json-canonical-v1"
TOOL_APPROVAL_FEATURE = "tool_operation_approval"

NonBlank = Annotated[str, Field(pattern=r"\S")]

CallKind = Literal["call_function", "call_tool", "call_skill", "call_strategy", "call_agent"]
NodeKind = Literal[
    "bind",
    CallKind,
    "parallel_call",
    "give",
    "stop",
    "user_interaction",
    "human_approval",
    "branch",
    "loop",
    "fallback",
]
EdgeRole = Literal[
    "next", "true", "false", "loop_next", "loop_exit", "failure", "fallback", "expired", "rejected"
]
ExpressionKind = Literal[
    "value_ref",
    "literal_text",
    "literal_boolean",
    "literal_int",
    "literal_float",
    "field_access",
    "enum_value",
    "unary_op",
    "binary_op",
    "text_conversion",
    "date_conversion",
    "optional_some",
    "optional_none",
    "optional_present",
    "optional_value",
    "construct_record",
    "copy_record",
    "construct_list",
    "list_comprehension",
    "list_concat",
    "text_join",
    "list_sum",
    "list_sort",
]


# Pydantic copies what `Field` returns, so all fields of a kind can share one.
@cache
def unless_absent() -> Any:
    """A key that is left out when it has no value."""
    return Field(default=None, exclude_if=lambda value: value is None)


def _new_list() -> list[Any]:
    # Pydantic reads the signature of each field's factory. For `list` itself, that means parsing text.
    return []


@cache
def empty_by_default() -> Any:
    """An array that a file may leave out, and that is always written."""
    return Field(default_factory=_new_list)


@cache
def unless_empty(container: Callable[[], object] = _new_list) -> Any:
    """A key that is left out when its array or map is empty."""
    return Field(default_factory=container, exclude_if=lambda value: not value)


class Part(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, defer_build=True, protected_namespaces=())


class ClosedPart(Part):
    """A part in which an unknown key is an error. Other parts ignore such keys."""

    model_config = ConfigDict(extra="forbid")


class SourceRef(Part):
    """A range in a source file, counted from 0 in bytes of UTF-8. Only LF ends a line."""

    source_id: str
    start_byte: int
    end_byte: int
    start_line: int
    start_column: int
    end_line: int
    end_column: int


def _none_if_malformed(value: object, validate: ValidatorFunctionWrapHandler) -> object:
    try:
        return validate(value)
    except ValidationError:
        return None


def _location_schema(source: object, generate: GetCoreSchemaHandler) -> CoreSchema:
    # Nearly every part has a location. Pydantic reuses the schema of a model only once that model is built,
    # and `WrapValidator` would read its function's signature for each part.
    SourceRef.model_rebuild()
    return core_schema.no_info_wrap_validator_function(_none_if_malformed, generate(source))


# A run does not depend on locations, so a bad one is never a reason to refuse a document.
Location = Annotated[SourceRef | None, GetPydanticSchema(_location_schema)]


class ModuleIdentity(Part):
    id: NonBlank
    name: NonBlank
    source_ref: Location = unless_absent()


class Import(Part):
    kind: str
    name: str
    from_module: str
    target_ref: str
    source_ref: Location = unless_absent()


class Limit(ClosedPart):
    value: int
    source_ref: Location = unless_absent()


class Budgets(ClosedPart):
    run: dict[str, Limit] = Field(default_factory=dict)


# Definitions


class Definition(Part):
    id: NonBlank
    name: NonBlank


class Constraints(ClosedPart):
    format: str | None = unless_absent()
    max: float | None = unless_absent()
    max_length: int | None = unless_absent()
    min: float | None = unless_absent()
    min_length: int | None = unless_absent()


class RecordField(Part):
    name: NonBlank
    type_ref: NonBlank
    constraints: Constraints | None = unless_absent()
    default: JsonValue = unless_absent()
    source_ref: Location = unless_absent()


class Variant(ClosedPart):
    name: str
    source_ref: Location = unless_absent()


class TypeDefinition(Definition):
    fields: list[RecordField] = empty_by_default()
    variants: list[Variant] = unless_empty()
    source_ref: Location = unless_absent()


class Memory(Definition):
    source_ref: Location = unless_absent()


class Constant(Definition):
    type_ref: NonBlank
    literal_text: str | None = unless_absent()
    literal_boolean: bool | None = unless_absent()
    literal_int: str | None = unless_absent()
    literal_float: str | None = unless_absent()
    source_ref: Location = unless_absent()


class Input(Part):
    name: NonBlank
    type_ref: NonBlank
    source_ref: Location = unless_absent()


class Signature(Part):
    inputs: list[Input]
    output_type: NonBlank | None


class ApprovalPolicy(ClosedPart):
    role: str | None = unless_absent()
    timeout_ms: int | None = unless_absent()
    timeout_ms_ref: str | None = unless_absent()
    distinct_from: str | None = unless_absent()
    exclude_signers: str | None = unless_absent()


class Use(Part):
    target_ref: str
    source_ref: Location = unless_absent()


class MemoryAccess(Part):
    memory_ref: str
    access: str
    source_ref: Location = unless_absent()


class Caller(Part):
    caller_ref: str
    caller_kind: str
    source_ref: Location = unless_absent()


class Function(Definition):
    description: str | None = unless_absent()
    signature: Signature
    body_graph_ref: NonBlank
    source_ref: Location = unless_absent()


class Tool(Definition):
    description: str | None = unless_absent()
    signature: Signature
    approval_policy: ApprovalPolicy | None = unless_absent()
    required_capabilities: list[str] = unless_empty()
    required_secrets: list[str] = unless_empty()
    memory_accesses: list[MemoryAccess] = unless_empty()
    source_ref: Location = unless_absent()


class Skill(Definition):
    description: str | None = unless_absent()
    signature: Signature
    uses: list[str] = empty_by_default()
    use_refs: list[Use] = unless_empty()
    memory_scopes: list[MemoryAccess] = unless_empty()
    flow_graph_ref: NonBlank
    failure_path_refs: list[str] = unless_empty()
    source_ref: Location = unless_absent()


class Agent(Definition):
    description: str | None = unless_absent()
    responsibility: NonBlank
    signature: Signature | None = unless_absent()
    uses: list[str] = empty_by_default()
    use_refs: list[Use] = unless_empty()
    callable_by: list[Caller] = unless_empty()
    memory_scopes: list[MemoryAccess] = unless_empty()
    source_ref: Location = unless_absent()


class Strategy(Definition):
    description: str | None = unless_absent()
    uses: list[str] = empty_by_default()
    use_refs: list[Use] = unless_empty()
    memory_scopes: list[MemoryAccess] = unless_empty()
    flow_graph_ref: NonBlank
    signature: Signature | None = unless_absent()
    source_ref: Location = unless_absent()


class TriggerEvent(Part):
    kind: str
    value: str
    source_ref: Location = unless_absent()


class TriggerArgument(Part):
    input: str
    value_ref: str
    source_ref: Location = unless_absent()


class Payload(Part):
    format: str
    content_types: list[str]
    max_bytes: int
    map: dict[str, str]
    source_ref: Location = unless_absent()


class TriggerLimits(Part):
    max_runs_per_day: int
    timeout_ms: int
    source_ref: Location = unless_absent()


class Trigger(Definition):
    event: TriggerEvent
    target_ref: str
    target_kind: str
    arguments: list[TriggerArgument] = unless_empty()
    payload: Payload | None = unless_absent()
    limits: TriggerLimits
    source_ref: Location = unless_absent()


class Definitions(Part):
    types: list[TypeDefinition] = empty_by_default()
    memories: list[Memory] = unless_empty()
    constants: list[Constant] = unless_empty()
    functions: list[Function] = empty_by_default()
    tools: list[Tool] = empty_by_default()
    skills: list[Skill] = empty_by_default()
    agents: list[Agent] = empty_by_default()
    strategies: list[Strategy] = empty_by_default()
    triggers: list[Trigger] = unless_empty()


# Graphs. The nodes share no base class, because their common keys are written both first and last.


class BindNode(Part):
    id: NonBlank
    kind: Literal["bind"] = "bind"
    arguments: list[str]
    result_binding: NonBlank
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class CallNode(Part):
    id: NonBlank
    kind: CallKind
    target_ref: NonBlank
    arguments: list[str] = unless_empty()
    result_binding: NonBlank | None = unless_absent()
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class ParallelNode(Part):
    id: NonBlank
    kind: Literal["parallel_call"] = "parallel_call"
    target_ref: NonBlank
    arguments: list[str] = unless_empty()
    result_binding: NonBlank
    collection_ref: str
    item_binding: str
    max_concurrency: int
    max_items: int
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class FallbackNode(Part):
    id: NonBlank
    kind: Literal["fallback"] = "fallback"
    target_ref: NonBlank
    result_binding: NonBlank | None = unless_absent()
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class GiveNode(Part):
    id: NonBlank
    kind: Literal["give"] = "give"
    arguments: list[str] = unless_empty()
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class StopNode(Part):
    id: NonBlank
    kind: Literal["stop"] = "stop"
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class InteractionNode(Part):
    """A `show` or an `ask`. One that lacks a key still loads, and fails when a run reaches it."""

    id: NonBlank
    kind: Literal["user_interaction"] = "user_interaction"
    interaction_ref: str | None = unless_absent()
    interaction_mode: str | None = unless_absent()
    arguments: list[str] = unless_empty()
    result_binding: NonBlank | None = unless_absent()
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class ApprovalNode(Part):
    """An approval or a review. One that lacks a key still loads, and fails when a run reaches it."""

    id: NonBlank
    kind: Literal["human_approval"] = "human_approval"
    approval_ref: str | None = unless_absent()
    approval_mode: str | None = unless_absent()
    approval_policy: ApprovalPolicy | None = unless_absent()
    context_refs: list[str] = unless_empty()
    result_binding: NonBlank | None = unless_absent()
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class BranchNode(Part):
    id: NonBlank
    kind: Literal["branch"] = "branch"
    condition_ref: str
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


class LoopNode(Part):
    """A `for`, whose arguments are its collection and its item, or a `while`, which has none."""

    id: NonBlank
    kind: Literal["loop"] = "loop"
    arguments: list[str] = unless_empty()
    condition_ref: str
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


CallingNode = CallNode | ParallelNode | FallbackNode
Node = CallingNode | BindNode | GiveNode | StopNode | InteractionNode | ApprovalNode | BranchNode | LoopNode


class FlatNode(Part):
    """A node as a file may write it, with the keys of every kind. The loader and the JSON Schema use it.

    The contract judges a key even on a kind that has no use for it, so a node is narrowed only after loading.
    """

    id: NonBlank
    kind: NodeKind
    approval_ref: str | None = unless_absent()
    approval_mode: str | None = unless_absent()
    approval_policy: ApprovalPolicy | None = unless_absent()
    context_refs: list[str] = unless_empty()
    interaction_ref: str | None = unless_absent()
    interaction_mode: str | None = unless_absent()
    target_ref: NonBlank | None = unless_absent()
    arguments: list[str] = unless_empty()
    result_binding: NonBlank | None = unless_absent()
    condition_ref: str | None = unless_absent()
    collection_ref: str | None = unless_absent()
    item_binding: str | None = unless_absent()
    max_concurrency: int | None = unless_absent()
    max_items: int | None = unless_absent()
    trace_point_refs: list[str] = empty_by_default()
    source_ref: Location = unless_absent()


def _flat_schema(_: object, describe: GetJsonSchemaHandler) -> dict[str, Any]:
    """The JSON Schema of a node. It must accept every file that loads, so it describes the flat form."""
    FlatNode.model_rebuild()
    return describe(FlatNode.__pydantic_core_schema__)


def target_of(node: Node) -> str | None:
    """The ref of the declaration that a node calls, if it calls one."""
    return node.target_ref if isinstance(node, CallingNode) else None


def handles_of(node: Node) -> list[str]:
    """The handles of a node, apart from an approval's context. The linker relies on their order."""
    match node:
        case BindNode() | CallNode() | GiveNode() | InteractionNode():
            return node.arguments
        case ParallelNode():
            return [node.collection_ref, *node.arguments]
        case ApprovalNode(approval_policy=policy):
            return [policy.timeout_ms_ref] if policy and policy.timeout_ms_ref else []
        case BranchNode():
            return [node.condition_ref]
        case LoopNode():
            return [*node.arguments, node.condition_ref]
        case FallbackNode() | StopNode():
            return []
        case _:
            assert_never(node)


def exits_of(node: Node) -> tuple[EdgeRole, ...]:
    """The roles of the edges by which a run leaves a node, unless it fails or its approval is refused."""
    match node:
        case BranchNode():
            return ("true", "false")
        case LoopNode():
            return ("loop_next", "loop_exit")
        case GiveNode() | StopNode():
            return ()
        case BindNode() | CallNode() | ParallelNode() | FallbackNode() | InteractionNode() | ApprovalNode():
            return ("next",)
        case _:
            assert_never(node)


class Edge(Part):
    from_node_id: NonBlank
    to_node_id: NonBlank
    role: EdgeRole
    source_ref: Location = unless_absent()


class FieldValue(Part):
    name: NonBlank
    value_ref: str


class Expression(Part):
    id: NonBlank
    kind: ExpressionKind
    value_ref: str | None = unless_absent()
    literal_text: str | None = unless_absent()
    literal_boolean: bool | None = unless_absent()
    literal_int: str | None = unless_absent()
    literal_float: str | None = unless_absent()
    operator: str | None = unless_absent()
    operands: list[str] = unless_empty()
    field_name: str | None = unless_absent()
    record_fields: list[FieldValue] = unless_empty()
    type_ref: NonBlank
    source_ref: Location = unless_absent()


class FailurePath(Part):
    id: NonBlank
    scope_ref: NonBlank
    trigger_node_id: NonBlank
    mode: NonBlank
    failure_family: NonBlank
    target_node_id: NonBlank
    source_ref: Location = unless_absent()


class Graph(Part):
    id: NonBlank
    owner_ref: NonBlank
    entry_node_id: NonBlank
    nodes: list[Annotated[Node, Field(discriminator="kind"), GetPydanticSchema(None, _flat_schema)]]
    edges: list[Edge]
    expressions: list[Expression] = unless_empty()
    failure_paths: list[FailurePath] = unless_empty()
    failure_path_refs: list[str] = unless_empty()
    source_ref: Location = unless_absent()


class TracePoint(Part):
    id: NonBlank
    owner_ref: NonBlank
    anchor_kind: NonBlank
    node_id: str | None = unless_absent()
    source_ref: Location = unless_absent()


class Document(Part):
    air_schema_version: Literal["touba-air-v1"] = SCHEMA_VERSION
    air_capability_profile: Literal["touba-air-capabilities-v1"] = CAPABILITY_PROFILE
    air_json_profile: Literal["touba-air-json-canonical-v1"] = JSON_PROFILE
    required_features: list[str] = unless_empty()
    module: ModuleIdentity
    imports: list[Import] = unless_empty()
    budgets: Budgets | None = unless_absent()
    definitions: Definitions
    execution_graphs: list[Graph]
    trace_points: list[TracePoint]
