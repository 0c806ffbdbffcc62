"""Lowers the parts of one module as they are asked for."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, assert_never

from touba_core.air import model as air
from touba_core.base.spans import Spanned
from touba_core.compiler import lower_expressions, lower_statements
from touba_core.compiler.checked_item import Locator, Source, type_ref, values_by_name, written_out
from touba_core.compiler.lower_expressions import identity
from touba_core.compiler.lower_statements import GraphBuilder
from touba_core.project.module import Module
from touba_core.semantics.declarations.triggers import payload_map, payload_path
from touba_core.semantics.symbols import prose
from touba_core.syntax import tree
from touba_core.syntax.lexer import trimmed

# MERGED: Lowers a trigger.


_MOST_PAYLOAD_BYTES = 65536


def trigger(source: Source, declaration: tree.Trigger) -> air.Trigger:
    (event,), (runs,) = declaration.every(tree.Event), declaration.every(tree.Runs)
    (limits,) = declaration.every(tree.Limits)
    target = source.symbol(source.ref(runs.target))
    by_name = {line.name.text: line for line in declaration.every(tree.With)}
    lines = [by_name[parameter.name] for parameter in target.parameters]
    return air.Trigger(
        **identity(source, declaration),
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
            **{setting.name.text: int(written_out(setting.value)) for setting in limits.settings},
            source_ref=source.loc(limits),
        ),
    )


def _event(source: Source, event: tree.Event) -> air.TriggerEvent:
    text = written_out(event.text)
    value = f"{event.method.text.upper()} {trimmed(text)}" if event.method else text
    return air.TriggerEvent(kind=event.kind.text, value=value, source_ref=source.loc(event))


def _payload(source: Source, lines: list[tree.With]) -> air.Payload | None:
    first = next((line for line in lines if payload_path(line.value)), None)
    if first is None:
        return None
    return air.Payload(
        format="json",
        content_types=["application/json"],
        max_bytes=_MOST_PAYLOAD_BYTES,
        map=payload_map(lines),
        source_ref=source.loc(first),
    )


# MERGED: Lowers one declaration to its definition, and to its graph if it has a body.


class Lowered(NamedTuple):
    definition: air.Definition
    graph: air.Graph | None = None
    trace_points: Sequence[air.TracePoint] = ()


def lower_declaration(source: Source, declaration: tree.Declaration) -> Lowered:
    match declaration:
        case tree.Constant():
            return Lowered(lower_expressions.constant(source, declaration))
        case tree.Memory():
            return Lowered(air.Memory(**lower_expressions.identity(source, declaration)))
        case tree.Enum():
            return Lowered(lower_expressions.enum(source, declaration))
        case tree.RecordType():
            return Lowered(lower_expressions.record_type(source, declaration))
        case tree.Trigger():
            return Lowered(trigger(source, declaration))
        case tree.Callable(kind="tool"):
            return Lowered(_tool(source, declaration))
        case tree.Callable(kind="agent"):
            return Lowered(_agent(source, declaration))
        case tree.Callable():
            return _with_body(source, declaration)
        case _:
            assert_never(declaration)


def _head(source: Source, declaration: tree.Callable) -> dict[str, Any]:
    """The keys that every callable has."""
    symbol, description = source.own_symbol, declaration.first(tree.Description)
    inputs = [
        air.Input(name=parameter.name, type_ref=type_ref(parameter.type), source_ref=source.loc(written))
        for written, parameter in zip(declaration.parameters, symbol.parameters, strict=True)
    ]
    output = type_ref(symbol.type) if symbol.type else None
    return {
        **lower_expressions.identity(source, declaration),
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
        approval_policy=lower_statements.policy(values_by_name(approval.approval)) if approval else None,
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
    lower_statements.block(g, body.body)
    for handler in declaration.every(tree.OnFailure):
        lower_statements.failure_handler(g, handler)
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


# MERGED: Lowers the parts of one module as they are asked for.


class ModuleLowering:
    def __init__(self, module: Module, root: Path) -> None:
        self._module = module
        self._outline = module.scope.outline
        self._root = root

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self._module, self._root)

    def _loc(self, ordinal: int, at: Spanned) -> air.SourceRef:
        _, start, end = self._module.item(ordinal).span(at)
        return self._locator.source_ref(start, end)

    def identity(self) -> air.ModuleIdentity:
        ((ordinal, line),) = self._outline.module_lines.items()
        name = self._module.name
        return air.ModuleIdentity(id=f"module:{name}", name=name, source_ref=self._loc(ordinal, line))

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
                value=int(written_out(setting.value)), source_ref=self._loc(ordinal, setting)
            )
            for ordinal, limits in self._outline.limits.items()
            for setting in limits.settings
        }

    def declaration(self, name: str) -> Lowered:
        # The outline's own nodes may predate an edit to a body, so the node comes from the item.
        item = self._module.declaration(name)
        assert item is not None
        assert isinstance(item.node, tree.Declaration)
        return lower_declaration(Source(item, self._locator), item.node)

    def declarations(self) -> list[Lowered]:
        return [self.declaration(name) for name in self._outline.declarations]
