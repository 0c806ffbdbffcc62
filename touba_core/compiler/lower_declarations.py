"""Lowers each declaration of a module to its AIR definition, and to a graph if it has a body."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, assert_never

from pydantic import JsonValue

from touba_core.air import model as air
from touba_core.base.refs import module_ref
from touba_core.base.spans import Spanned
from touba_core.compiler import lower_statements
from touba_core.compiler.checked_item import (
    CheckedItem,
    SourceLocator,
    literal_text_of,
    type_ref,
    values_by_name,
)
from touba_core.compiler.lower_expressions import json_value
from touba_core.compiler.lower_statements import GraphBuilder
from touba_core.project.module import Module
from touba_core.semantics.declarations.triggers import payload_map, payload_path
from touba_core.semantics.literals import Constraints, is_empty_list, literal, read_constraints
from touba_core.semantics.symbols import prose
from touba_core.semantics.types import BOOLEAN, FLOAT, INT
from touba_core.syntax import tree
from touba_core.syntax.lexer import trimmed


class ModuleLowering:
    """Lowers the parts of one module as they are asked for."""

    def __init__(self, module: Module, root: Path) -> None:
        self._module = module
        self._outline = module.scope.outline
        self._root = root

    @cached_property
    def _locator(self) -> SourceLocator:
        return SourceLocator(self._module, self._root)

    def _loc(self, ordinal: int, at: Spanned) -> air.SourceRef:
        _, start, end = self._module.item(ordinal).span(at)
        return self._locator.source_ref(start, end)

    def identity(self) -> air.ModuleIdentity:
        ((ordinal, line),) = self._outline.module_lines.items()
        name = self._module.name
        return air.ModuleIdentity(id=module_ref(name), name=name, source_ref=self._loc(ordinal, line))

    def imports(self) -> list[air.Import]:
        return [
            air.Import(
                kind=line.kind.text,
                name=name.text,
                from_module=line.module.text,
                target_ref=str(self._module.scope.resolve(name.text).ref),
                source_ref=self._loc(ordinal, line),
            )
            for ordinal, line in self._outline.imports.items()
            for name in line.names
        ]

    def limits(self) -> dict[str, air.Limit]:
        return {
            setting.name.text: air.Limit(
                value=int(literal_text_of(setting.value)), source_ref=self._loc(ordinal, setting)
            )
            for ordinal, limits in self._outline.limits.items()
            for setting in limits.settings
        }

    def declaration(self, name: str) -> Lowered:
        # The outline's own nodes may predate an edit to a body, so the node comes from the item.
        item = self._module.declaration(name)
        assert item is not None
        assert isinstance(item.node, tree.Declaration)
        return _declaration(CheckedItem(item, self._locator), item.node)

    def declarations(self) -> list[Lowered]:
        return [self.declaration(name) for name in self._outline.declarations]


class Lowered(NamedTuple):
    definition: air.Definition
    graph: air.Graph | None = None
    trace_points: Sequence[air.TracePoint] = ()


def _declaration(source: CheckedItem, declaration: tree.Declaration) -> Lowered:
    match declaration:
        case tree.Constant():
            return Lowered(_constant(source, declaration))
        case tree.Memory():
            return Lowered(air.Memory(**_identity(source, declaration)))
        case tree.Enum():
            return Lowered(_enum(source, declaration))
        case tree.RecordType():
            return Lowered(_record_type(source, declaration))
        case tree.Trigger():
            return Lowered(_trigger(source, declaration))
        case tree.Callable(kind="tool"):
            return Lowered(_tool(source, declaration))
        case tree.Callable(kind="agent"):
            return Lowered(_agent(source, declaration))
        case tree.Callable():
            return _with_body(source, declaration)
        case _:
            assert_never(declaration)


def _head(source: CheckedItem, declaration: tree.Callable) -> dict[str, Any]:
    """The keys that every callable has."""
    symbol, description = source.own_symbol, declaration.first(tree.Description)
    inputs = [
        air.Input(name=parameter.name, type_ref=type_ref(parameter.type), source_ref=source.loc(written))
        for written, parameter in zip(declaration.parameters, symbol.parameters, strict=True)
    ]
    output = type_ref(symbol.type) if symbol.type else None
    return {
        **_identity(source, declaration),
        "description": (description and prose(description.text)) or None,
        "signature": air.Signature(inputs=inputs, output_type=output) if inputs or output else None,
    }


def _permissions(source: CheckedItem, declaration: tree.Callable) -> dict[str, Any]:
    """The keys of a skill, a strategy or an agent that say what it may use."""
    uses = [
        air.Use(target_ref=str(source.ref(line.name)), source_ref=source.loc(line))
        for line in declaration.every(tree.Uses)
    ]
    return {
        "uses": [use.target_ref for use in uses],
        "use_refs": uses,
        "memory_scopes": _accesses(source, declaration),
    }


def _accesses(source: CheckedItem, declaration: tree.Callable) -> list[air.MemoryAccess]:
    return [
        air.MemoryAccess(
            memory_ref=str(source.ref(line.memory)), access=line.access.text, source_ref=source.loc(line)
        )
        for line in declaration.every(tree.MemoryLine)
    ]


def _tool(source: CheckedItem, tool: tree.Callable) -> air.Tool:
    approval = tool.first(tree.ToolApproval)
    return air.Tool(
        **_head(source, tool),
        approval_policy=lower_statements.policy(values_by_name(approval.approval)) if approval else None,
        required_capabilities=[label.text for line in tool.every(tree.Requires) for label in line.labels],
        required_secrets=[handle.text for line in tool.every(tree.Secrets) for handle in line.handles],
        memory_accesses=_accesses(source, tool),
    )


def _agent(source: CheckedItem, agent: tree.Callable) -> air.Agent:
    (responsibility,) = agent.every(tree.Responsibility)
    callers = [
        air.Caller(
            caller_ref=str(source.ref(line.caller if len(line.caller.parts) > 1 else line.caller.parts[0])),
            caller_kind=line.kind.text,
            source_ref=source.loc(line),
        )
        for line in agent.every(tree.CallableBy)
    ]
    return air.Agent(
        **_head(source, agent),
        **_permissions(source, agent),
        responsibility=trimmed(literal_text_of(responsibility.text)),
        callable_by=callers,
    )


def _with_body(source: CheckedItem, declaration: tree.Callable) -> Lowered:
    g = GraphBuilder(source)
    (body,) = declaration.every(tree.Do)
    lower_statements.block(g, body.body)
    for handler in declaration.every(tree.OnFailure):
        lower_statements.failure_handler(g, handler)
    graph, head = g.finished(source.loc(body)), _head(source, declaration)
    definition: air.Definition
    if declaration.kind == "function":
        definition = air.Function(**head, body_graph_ref=graph.id)
    elif declaration.kind == "skill":
        rights = _permissions(source, declaration)
        definition = air.Skill(
            **head, **rights, flow_graph_ref=graph.id, failure_path_refs=graph.failure_path_refs
        )
    else:
        definition = air.Strategy(**head, **_permissions(source, declaration), flow_graph_ref=graph.id)
    return Lowered(definition, graph, g.trace_points)


# Triggers

_MAX_PAYLOAD_BYTES = 65536


def _trigger(source: CheckedItem, declaration: tree.Trigger) -> air.Trigger:
    (event,), (runs,) = declaration.every(tree.Event), declaration.every(tree.Runs)
    (limits,) = declaration.every(tree.Limits)
    target = source.symbol(source.ref(runs.target))
    by_name = {line.name.text: line for line in declaration.every(tree.With)}
    lines = [by_name[parameter.name] for parameter in target.parameters]
    return air.Trigger(
        **_identity(source, declaration),
        event=_event(source, event),
        target_ref=str(target.ref),
        target_kind="strategy",
        arguments=[
            air.TriggerArgument(
                input=line.name.text, value_ref=source.handle(line.value), source_ref=source.loc(line)
            )
            for line in lines
            if isinstance(line.value, tree.Scalar | tree.Name)
        ],
        payload=_payload(source, lines),
        limits=air.TriggerLimits(
            **{setting.name.text: int(literal_text_of(setting.value)) for setting in limits.settings},
            source_ref=source.loc(limits),
        ),
    )


def _event(source: CheckedItem, event: tree.Event) -> air.TriggerEvent:
    text = literal_text_of(event.text)
    value = f"{event.method.text.upper()} {trimmed(text)}" if event.method else text
    return air.TriggerEvent(kind=event.kind.text, value=value, source_ref=source.loc(event))


def _payload(source: CheckedItem, lines: list[tree.With]) -> air.Payload | None:
    first = next((line for line in lines if payload_path(line.value)), None)
    if first is None:
        return None
    return air.Payload(
        format="json",
        content_types=["application/json"],
        max_bytes=_MAX_PAYLOAD_BYTES,
        map=payload_map(lines),
        source_ref=source.loc(first),
    )


# Constants, enums and record types


def _identity(source: CheckedItem, declaration: tree.Declaration) -> dict[str, Any]:
    """The keys that every definition has."""
    ref = source.own_symbol.ref
    return {"id": str(ref), "name": ref.name, "source_ref": source.loc(declaration)}


def _constant(source: CheckedItem, declaration: tree.Constant) -> air.Constant:
    value = source.own_symbol.value
    keys: dict[str, Any]
    if value is None:
        assert isinstance(declaration.value, tree.FieldAccess)
        keys = {"literal_text": declaration.value.name.text}
    elif value.type == BOOLEAN:
        keys = {"literal_boolean": json_value(value)}
    else:
        keys = {{INT: "literal_int", FLOAT: "literal_float"}.get(value.type, "literal_text"): value.text}
    declared = type_ref(source.written_type(declaration.type))
    return air.Constant(**_identity(source, declaration), type_ref=declared, **keys)


def _enum(source: CheckedItem, declaration: tree.Enum) -> air.TypeDefinition:
    variants = [air.Variant(name=name.text, source_ref=source.loc(name)) for name in declaration.members]
    return air.TypeDefinition(**_identity(source, declaration), variants=variants)


def _record_type(source: CheckedItem, declaration: tree.RecordType) -> air.TypeDefinition:
    fields = [_field(source, field) for field in declaration.fields]
    return air.TypeDefinition(**_identity(source, declaration), fields=fields)


def _field(source: CheckedItem, field: tree.Field) -> air.RecordField:
    field_type = source.written_type(field.type)
    constraints = read_constraints(field, field_type)
    assert isinstance(constraints, Constraints)
    return air.RecordField(
        name=field.name.text,
        type_ref=type_ref(field_type),
        constraints=_constraints(constraints) if field.constraints else None,
        default=_default(field.default) if field.default else None,
        source_ref=source.loc(field),
    )


def _constraints(constraints: Constraints) -> air.Constraints:
    shortest, longest = constraints.length or (None, None)
    return air.Constraints(
        format="digits" if constraints.digits_only else None,
        max=constraints.maximum,
        max_length=longest,
        min=constraints.minimum,
        min_length=shortest,
    )


def _default(default: tree.Expression) -> JsonValue:
    if value := literal(tree.without_parentheses(default)):
        return json_value(value)
    return [] if is_empty_list(default) else {"present": False}
