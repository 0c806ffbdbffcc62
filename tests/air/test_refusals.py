"""Each rule of the loader, broken by one change to a valid document."""

import pytest

from tests.air.documents import (
    DISPATCH,
    HEAVIER,
    LABEL,
    NIGHTLY,
    REMOVED,
    SEND,
    changed,
    loaded,
    refusal,
    valid,
)
from touba_core.air.loader import Contract

STEPS = "$.budgets.run.max_steps"
SIZE, PARCEL = "$.definitions.types[0]", "$.definitions.types[1]"
CODE, WEIGHT, NOTE, TAGS, SENT = (f"{PARCEL}.fields[{index}]" for index in range(5))
PATIENCE, OPENING, USUAL = (f"$.definitions.constants[{index}]" for index in range(3))
TOOL_POLICY = "$.definitions.tools[0].approval_policy"
CLERK = "$.definitions.agents[0]"
ACCESS, ADD, COPY = (f"{HEAVIER}.expressions[{index}]" for index in range(3))
LIST, CONCAT, SORT, SUM, GREATER, NOT, TO_TEXT, COMPREHENSION, NONE, TO_DATE = (
    f"{LABEL}.expressions[{index}]" for index in range(10)
)
RECORD, SOME, PRESENT, OPENED, MEMBER, JOIN = (
    f"{LABEL}.expressions[{index}]" for index in (11, 12, 14, 15, 16, 18)
)
APPROVAL, PARALLEL, GIVEN = f"{DISPATCH}.nodes[0]", f"{DISPATCH}.nodes[4]", f"{SEND}.nodes[2].arguments[0]"
EXPIRED, REJECTED = f"{DISPATCH}.edges[0]", f"{DISPATCH}.edges[2]"


def dispatch_node(number):
    return f"node:graph:strategy:app/Dispatch:{number}"


def literal(kind, value, type_ref):
    """Stands in for the first expression of `Heavier`."""
    return {"id": "expression:graph:function:app/Heavier:1", "kind": kind, kind: value, "type_ref": type_ref}


# By code: where to change, the new value, and where the fault is reported if that is elsewhere.
FAULTS = {
    "MachineVersionUnsupported": [
        ("$.air_schema_version", "touba-air-v2"),
        ("$.air_capability_profile", REMOVED),
        ("$.air_json_profile", 1),
    ],
    "MachineTypeMismatch": [
        ("$.module", []),
        ("$.definitions", REMOVED),
        ("$.execution_graphs", {}),
        ("$.budgets", None),
        ("$.definitions.tools[1].id", " "),
        ("$.definitions.skills[0].signature.inputs", REMOVED),
        (f"{SEND}.nodes[1]", "call"),
        (f"{SEND}.nodes[1].kind", REMOVED),
        (f"{SEND}.nodes[1].target_ref", REMOVED),
        (f"{LABEL}.nodes[0].arguments", []),
        (f"{LABEL}.nodes[3].condition_ref", REMOVED),
        ("$.trace_points[3].id", ""),
    ],
    "MachineExtensionUnknown": [
        (f"{holder}.extra", 1)
        for holder in (
            *("$", "$.definitions", "$.budgets", "$.budgets.run", STEPS, f"{SIZE}.variants[0]", PARALLEL),
            *(MEMBER, SOME, NONE, PRESENT, OPENED, TO_DATE, LIST, COMPREHENSION, CONCAT, JOIN),
        )
    ],
    "MachineEnumUnknown": [
        (f"{SEND}.nodes[1].kind", "call_shell"),
        (f"{SEND}.edges[0].role", "maybe"),
        (f"{ADD}.kind", "lambda"),
        (f"{SEND}.failure_paths[0].mode", "retry"),
        (f"{SEND}.failure_paths[0].failure_family", "network"),
    ],
    "AirFeatureUnsupported": [
        ("$.required_features[0]", "time_travel"),
        ("$.required_features", ["tool_operation_approval"] * 2, "$.required_features[1]"),
    ],
    "AirFeatureRequired": [("$.required_features", REMOVED, TOOL_POLICY)],
    "AirBudgetInvalid": [
        *((f"{STEPS}.value", value) for value in (0, 2**53, 1.5, "5", True, REMOVED)),
        ("$.budgets.run.max_tool_calls.value", -1),
        (f"{STEPS}.source_ref", REMOVED),
    ],
    "AirCollectionInvalid": [("$.definitions.tools", {}), ("$.definitions.triggers", None)],
    "DuplicateAirId": [
        ("$.definitions.tools[1].id", "tool:app/Ship"),
        (f"{SEND}.id", "memory:app/Ledger"),
        (f"{DISPATCH}.nodes[1].id", dispatch_node(1)),
        (f"{ADD}.id", "expression:graph:function:app/Heavier:1"),
        ("$.trace_points[1].id", "trace:graph:function:app/Heavier:1"),
    ],
    "AirModuleIdentityInvalid": [("$.module.id", "module:other")],
    "AirReferenceUnresolved": [
        (f"{SEND}.entry_node_id", dispatch_node(1)),
        (f"{SEND}.edges[0].from_node_id", "nowhere"),
        (f"{SEND}.edges[0].to_node_id", "nowhere"),
        (f"{SEND}.failure_paths[0].trigger_node_id", "nowhere"),
        (f"{SEND}.failure_paths[0].target_node_id", "nowhere"),
        (f"{SEND}.nodes[0].trace_point_refs[0]", "trace:lost"),
        *((GIVEN, handle) for handle in ("", "value:total", "constant:app/Lost", "expr:lost", "receipt")),
        (f"{APPROVAL}.context_refs[0]", "value:lost"),
        (f"{APPROVAL}.approval_policy.timeout_ms_ref", "value:lost"),
        (f"{PARALLEL}.collection_ref", "value:lost"),
        (f"{DISPATCH}.nodes[5].condition_ref", "loop_has_next:value:lost"),
        (f"{COPY}.record_fields[0].value_ref", "value:lost"),
        (f"{ACCESS}.field_name", "height"),
        (f"{DISPATCH}.expressions[0].field_name", "signer"),
    ],
    "AirLiteralInvalid": [
        *((GIVEN, f"literal:int:{digits}") for digits in (2**53, -(2**53), "1.0", "", "٣", "9" * 5000)),
        *((GIVEN, f"literal:float:{spelling}") for spelling in ("1e999", "nan", "1_0")),
        (GIVEN, "literal:bool:True"),
        (f"{PATIENCE}.literal_int", "soon"),
        (f"{PATIENCE}.literal_int", 5),
        (f"{PATIENCE}.literal_int", REMOVED, PATIENCE),
        (ACCESS, literal("literal_int", 5, "builtin:Int"), f"{ACCESS}.literal_int"),
    ],
    "AirExpressionInvalid": [
        (f"{ADD}.field_name", "weight"),
        (f"{ADD}.operands", ["literal:int:1"]),
        (f"{ADD}.operator", "not"),
        (f"{ADD}.operator", "power"),
        (f"{NOT}.operator", "add"),
        (f"{SUM}.operands", REMOVED),
        (f"{ACCESS}.field_name", REMOVED),
    ],
    "AirExpressionTypeInvalid": [
        (f"{LIST}.type_ref", "list:type:app/Lost"),
        (f"{ADD}.operands[1]", "literal:string:1"),
        (f"{ADD}.operands[1]", "value:parcel"),
        (f"{NOT}.operands[0]", "value:total"),
        (f"{NOT}.operands[0]", "value:weight"),
        (f"{SUM}.operands[0]", "value:words"),
        (f"{SORT}.operands[0]", "value:parcel"),
        (f"{ADD}.operator", "text_concat", f"{ADD}.operands[0]"),
        (f"{ADD}.operator", "divide", f"{ADD}.type_ref"),
        (f"{ADD}.operands[1]", "literal:float:1.0", f"{ADD}.type_ref"),
        *((f"{at}.type_ref", "builtin:Float") for at in (ACCESS, ADD, COPY, SUM, GREATER, TO_TEXT, OPENED)),
        (f"{RECORD}.type_ref", "builtin:Text"),
        (f"{SORT}.type_ref", "list:builtin:Float"),
        (f"{SOME}.type_ref", "optional:builtin:Text"),
        (ACCESS, literal("literal_boolean", True, "builtin:Int"), f"{ACCESS}.type_ref"),
        (ACCESS, literal("value_ref", "value:parcel", "builtin:Int"), f"{ACCESS}.type_ref"),
    ],
    "AirExpressionCycle": [
        (f"{ACCESS}.operands[0]", "expr:expression:graph:function:app/Heavier:3", ACCESS),
        (f"{ADD}.operands[0]", "expr:expression:graph:function:app/Heavier:2", ADD),
    ],
    "AirRecordFieldsNonCanonical": [
        (f"{COPY}.record_fields[1].name", "code"),
        (f"{RECORD}.record_fields[1].name", "Note"),
    ],
    "AirRecordCopyInvalid": [(f"{COPY}.operands", REMOVED)],
    "AirEnumInvalid": [
        (f"{SIZE}.variants", []),
        (f"{SIZE}.fields", [{"name": "x", "type_ref": "builtin:Int"}]),
        (f"{SIZE}.variants[1].name", "small"),
        (f"{SIZE}.variants[1].name", "Large"),
    ],
    "AirEnumValueInvalid": [
        (f"{USUAL}.literal_text", "huge"),
        (f"{MEMBER}.literal_text", "huge"),
        (f"{MEMBER}.type_ref", "type:app/Parcel"),
        (f"{MEMBER}.kind", "literal_text", f"{MEMBER}.type_ref"),
        (f"{RECORD}.type_ref", "type:app/Size"),
    ],
    "AirFieldConstraintInvalid": [
        (f"{CODE}.constraints.pattern", "a*"),
        (f"{CODE}.constraints.format", "email"),
        (f"{CODE}.constraints.min", 0),
        (f"{CODE}.constraints.min_length", -1),
        (f"{CODE}.constraints.min_length", 9, f"{CODE}.constraints"),
        (f"{WEIGHT}.constraints.format", "digits"),
        (f"{WEIGHT}.constraints.max_length", 3),
        (f"{WEIGHT}.constraints.min", 0.5),
        (f"{WEIGHT}.constraints.min", 31, f"{WEIGHT}.constraints"),
    ],
    "AirFieldDefaultInvalid": [
        *((f"{CODE}.default", value) for value in ("ab", "1", "123456789", 12, None)),
        *((f"{WEIGHT}.default", value) for value in (0, 31, 1.5, True)),
        (f"{NOTE}.default", {"present": True, "value": "x"}),
        (f"{NOTE}.default", {"present": 0}),
        (f"{TAGS}.default", ["x"]),
        (f"{TAGS}.constraints", {"min_length": 1}, f"{TAGS}.default"),
        (f"{SENT}.default", "2030-02-30"),
    ],
    "AirDateInvalid": [
        *((f"{OPENING}.literal_text", day) for day in ("2030-02-29", "0000-01-01", "20300131")),
        (f"{TO_DATE}.operands", []),
        (f"{TO_DATE}.type_ref", "builtin:Text"),
    ],
    "AirListInvalid": [
        (f"{LIST}.type_ref", "builtin:Int"),
        (f"{CONCAT}.operands", ["value:weights"]),
        (f"{JOIN}.type_ref", "list:builtin:Text"),
        (f"{COMPREHENSION}.operands", ["value:weights"]),
        (f"{COMPREHENSION}.value_ref", "weight"),
    ],
    "AirOptionalInvalid": [
        (f"{PATIENCE}.type_ref", "optional:builtin:Int"),
        (f"{RECORD}.type_ref", "optional:type:app/Parcel"),
        (ACCESS, literal("literal_int", "5", "optional:builtin:Int"), f"{ACCESS}.type_ref"),
        (f"{NONE}.operands", ["value:note"]),
        (f"{SOME}.type_ref", "type:app/Parcel"),
        (f"{PRESENT}.type_ref", "builtin:Text"),
        (f"{OPENED}.operands", []),
    ],
    "AirFunctionGraphInvalid": [
        ("$.definitions.functions[0].body_graph_ref", "graph:lost"),
        ("$.definitions.functions[0].body_graph_ref", "graph:function:app/Label"),
        (f"{NIGHTLY}.owner_ref", "function:app/Lost"),
    ],
    "AirFunctionNotPure": [(f"{HEAVIER}.nodes[0].kind", "user_interaction")],
    "AirFunctionTargetInvalid": [(f"{SEND}.nodes[0].target_ref", "tool:app/Ship")],
    "AirStrategyTargetInvalid": [
        (f"{NIGHTLY}.nodes[0].target_ref", "skill:app/Send"),
        (f"{NIGHTLY}.nodes[0].target_ref", "strategy:app/Nightly"),
    ],
    "AirStrategyArgumentsInvalid": [(f"{NIGHTLY}.nodes[0].arguments", REMOVED)],
    "InvalidParallelContract": [
        *((f"{PARALLEL}.max_concurrency", value) for value in (0, 11, 1.5, REMOVED)),
        (f"{PARALLEL}.max_items", 2**53),
        (f"{PARALLEL}.item_binding", "parcel"),
        (f"{SEND}.nodes[0].max_items", 3),
        (f"{PARALLEL}.target_ref", "strategy:app/Nightly"),
        (f"{PARALLEL}.arguments", []),
    ],
    "InvalidHumanApprovalPolicy": [
        *((f"{TOOL_POLICY}.role", role) for role in ("", " clerk", "a\tb", "é" * 65, None, 7)),
        (TOOL_POLICY, None),
        (f"{TOOL_POLICY}.quorum", 2),
        (f"{TOOL_POLICY}.distinct_from", "anyone"),
        (f"{TOOL_POLICY}.timeout_ms", 0),
        (f"{TOOL_POLICY}.timeout_ms", 2_592_000_001),
        (f"{TOOL_POLICY}.timeout_ms_ref", "constant:app/Patience"),
        (f"{APPROVAL}.approval_policy", {}),
        (f"{APPROVAL}.approval_policy.timeout_ms", 5, f"{APPROVAL}.approval_policy"),
        (f"{APPROVAL}.approval_policy.timeout_ms_ref", "constant:app/Opening"),
        (f"{SEND}.nodes[0].approval_policy", {"role": "clerk"}),
        (f"{SEND}.edges[0].role", "rejected", f"{SEND}.edges[0]"),
    ],
    "InvalidHumanApprovalOutcome": [
        (f"{REJECTED}.role", "expired", REJECTED),
        (f"{EXPIRED}.to_node_id", dispatch_node(1), EXPIRED),
        (f"{EXPIRED}.to_node_id", dispatch_node(8), EXPIRED),
        (f"{DISPATCH}.edges[1].to_node_id", dispatch_node(5), REJECTED),
        (f"{DISPATCH}.edges[1]", REMOVED, f"{DISPATCH}.edges[1]"),
    ],
    None: [
        (f"{CLERK}.responsibility", REMOVED),
        (f"{CLERK}.responsibility", " \n"),
        (f"{CLERK}.signature.inputs", REMOVED),
        (f"{CLERK}.signature.output_type", None),
        (f"{CLERK}.signature.inputs[0].name", REMOVED),
        (f"{CLERK}.signature.inputs[0].type_ref", ""),
    ],
}


@pytest.mark.parametrize(
    ("code", "path", "value", "reported_at"),
    [
        pytest.param(code, path, value, elsewhere[0] if elsewhere else path, id=f"{code}-{path}")
        for code, faults in FAULTS.items()
        for path, value, *elsewhere in faults
    ],
)
def test_a_fault_has_its_code_and_path(code, path, value, reported_at):
    error = refusal(changed({path: value}))
    assert (error.code, error.path) == (code, reported_at), error.message
    is_version = code == "MachineVersionUnsupported"
    assert error.runtime_code == ("UnsupportedAirSchemaVersion" if is_version else "InvalidAirDocument")


def test_every_code_has_a_case():
    assert set(FAULTS) == {*Contract, None}


def test_the_earliest_stage_reports():
    in_order = [
        ("$.air_json_profile", "other"),
        ("$.extra", 1),
        (f"{TOOL_POLICY}.role", ""),
        (f"{STEPS}.value", "many"),
        ("$.definitions.tools[1].id", "tool:app/Ship"),
        (f"{NIGHTLY}.nodes[0].id", 3),
        (f"{USUAL}.literal_text", "huge"),
        (f"{CODE}.constraints.pattern", "a*"),
        (f"{LIST}.type_ref", "builtin:Int"),
        (f"{SEND}.nodes[0].target_ref", "tool:app/Ship"),
        (f"{NIGHTLY}.nodes[0].arguments", []),
        ("$.trace_points[3].id", ""),
        ("$.module.id", "module:other"),
        (GIVEN, "value:lost"),
        (f"{PARALLEL}.arguments", []),
        (f"{CLERK}.responsibility", REMOVED),
    ]
    for first, (path, _) in enumerate(in_order):
        assert refusal(changed(dict(in_order[first:]))).path == path


def test_only_a_skill_or_a_strategy_owns_a_parallel_call():
    inputs = valid()["definitions"]["strategies"][0]["signature"]["inputs"]
    error = refusal(
        changed({f"{DISPATCH}.owner_ref": "agent:app/Clerk", f"{CLERK}.signature.inputs": inputs})
    )
    assert (error.code, error.path) == ("InvalidParallelContract", PARALLEL)


def test_an_approval_that_is_never_reached_is_checked_too():
    error = refusal(
        changed({f"{DISPATCH}.entry_node_id": dispatch_node(2), f"{REJECTED}.to_node_id": dispatch_node(5)})
    )
    assert (error.code, error.path) == ("InvalidHumanApprovalOutcome", REJECTED)


def test_an_outcome_may_share_a_node_with_a_path_that_the_approval_does_not_guard():
    document = changed({f"{DISPATCH}.entry_node_id": "fork"})
    graph = document["execution_graphs"][3]
    graph["nodes"].append({"id": "fork", "kind": "branch", "condition_ref": "literal:bool:true"})
    graph["edges"] += [
        {"from_node_id": "fork", "to_node_id": dispatch_node(number), "role": role}
        for number, role in ((1, "true"), (2, "false"))
    ]
    assert loaded(document).document.execution_graphs[3].entry_node_id == "fork"


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("$.air_schema_version", "v2", "`air_schema_version` is `v2`, but must be `touba-air-v1`."),
        (f"{SEND}.nodes", 3, "`nodes` must be an array."),
        (f"{SEND}.entry_node_id", "a\nb", "The graph has no node `a\\u000ab`."),
        (f"{ACCESS}.field_name", "height", "`type:app/Parcel` has no field `height`."),
    ],
)
def test_the_message_names_the_cause(path, value, message):
    assert str(refusal(changed({path: value}))) == message
