"""Lowers one declaration to its definition, and to its graph if it has a body."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from touba_core.air import model as air
from touba_core.compiler import data, flow, invocations, triggers
from touba_core.compiler.graph import GraphBuilder
from touba_core.compiler.source import Source, type_ref, values_by_name, written_out
from touba_core.semantics.signatures import prose
from touba_core.syntax import tree
from touba_core.syntax.strings import trimmed


class Lowered(NamedTuple):
    definition: air.Definition
    graph: air.Graph | None = None
    trace_points: Sequence[air.TracePoint] = ()


def lower_declaration(source: Source, declaration: tree.Declaration) -> Lowered:
    match declaration:
        case tree.Constant():
            return Lowered(data.constant(source, declaration))
        case tree.Memory():
            return Lowered(air.Memory(**data.identity(source, declaration)))
        case tree.Enum():
            return Lowered(data.enum(source, declaration))
        case tree.RecordType():
            return Lowered(data.record_type(source, declaration))
        case tree.Trigger():
            return Lowered(triggers.trigger(source, declaration))
        case tree.Callable(kind="tool"):
            return Lowered(_tool(source, declaration))
        case tree.Callable(kind="agent"):
            return Lowered(_agent(source, declaration))
    return _with_body(source, declaration)


def _head(source: Source, declaration: tree.Callable) -> dict[str, Any]:
    """The keys that every callable has."""
    symbol, description = source.own_symbol, declaration.first(tree.Description)
    inputs = [
        air.Input(name=parameter.name, type_ref=type_ref(parameter.type), source_ref=source.loc(written))
        for written, parameter in zip(declaration.parameters, symbol.parameters, strict=True)
    ]
    output = type_ref(symbol.type) if symbol.type else None
    return {
        **data.identity(source, declaration),
        "description": (description and prose(description.text)) or None,
        "signature": air.Signature(inputs=inputs, output_type=output) if inputs or output else None,
    }


def _rights(source: Source, declaration: tree.Callable) -> dict[str, Any]:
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


def _accesses(source: Source, declaration: tree.Callable) -> list[air.MemoryAccess]:
    return [
        air.MemoryAccess(
            memory_ref=str(source.ref(line.memory)), access=line.access.text, source_ref=source.loc(line)
        )
        for line in declaration.every(tree.MemoryLine)
    ]


def _tool(source: Source, tool: tree.Callable) -> air.Tool:
    approval = tool.first(tree.ToolApproval)
    return air.Tool(
        **_head(source, tool),
        approval_policy=invocations.policy(values_by_name(approval.approval)) if approval else None,
        required_capabilities=[label.text for line in tool.every(tree.Requires) for label in line.labels],
        required_secrets=[handle.text for line in tool.every(tree.Secrets) for handle in line.handles],
        memory_accesses=_accesses(source, tool),
    )


def _agent(source: Source, agent: tree.Callable) -> air.Agent:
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
        **_rights(source, agent),
        responsibility=trimmed(written_out(responsibility.text)),
        callable_by=callers,
    )


def _with_body(source: Source, declaration: tree.Callable) -> Lowered:
    g = GraphBuilder(source)
    (body,) = declaration.every(tree.Do)
    flow.block(g, body.body)
    for handler in declaration.every(tree.OnFailure):
        flow.failure_handler(g, handler)
    graph, head = g.finished(source.loc(body)), _head(source, declaration)
    definition: air.Definition
    if declaration.kind == "function":
        definition = air.Function(**head, body_graph_ref=graph.id)
    elif declaration.kind == "skill":
        rights = _rights(source, declaration)
        definition = air.Skill(
            **head, **rights, flow_graph_ref=graph.id, failure_path_refs=graph.failure_path_refs
        )
    else:
        definition = air.Strategy(**head, **_rights(source, declaration), flow_graph_ref=graph.id)
    return Lowered(definition, graph, g.trace_points)
