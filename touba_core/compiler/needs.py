"""What must be linked before a definition, in the order that fixes the bytes of the linked document."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from touba_core.air import model as air
from touba_core.compiler.declarations import Lowered


def needs_of(lowered: Lowered) -> Iterator[str]:
    match definition := lowered.definition:
        case air.TypeDefinition():
            yield from _types(field.type_ref for field in definition.fields)
        case air.Constant():
            yield from _types([definition.type_ref])
        case air.Function():
            yield from _signature(definition.signature)
        case air.Tool():
            yield from _signature(definition.signature)
            yield from (access.memory_ref for access in definition.memory_accesses)
        case air.Skill() | air.Strategy():
            yield from _signature(definition.signature)
            yield from _rights(definition)
        case air.Agent():
            yield from _rights(definition)
            yield from _signature(definition.signature)
    if lowered.graph:
        yield from graph_needs(lowered.graph)


def graph_needs(graph: air.Graph) -> Iterator[str]:
    for node in graph.nodes:
        if node.target_ref:
            yield node.target_ref
        timeout = node.approval_policy.timeout_ms_ref if node.approval_policy else None
        yield from constants([node.collection_ref, *node.arguments, timeout, node.condition_ref])
    for expression in graph.expressions:
        yield from _types([expression.type_ref])
        yield from constants([*expression.operands, *(field.value_ref for field in expression.record_fields)])


def constants(handles: Iterable[str | None]) -> Iterator[str]:
    return (handle for handle in handles if handle and handle.startswith("constant:"))


def _rights(owner: air.Skill | air.Strategy | air.Agent) -> list[str]:
    return [*owner.uses, *(scope.memory_ref for scope in owner.memory_scopes)]


def _signature(signature: air.Signature | None) -> Iterator[str]:
    if signature:
        yield from _types([signature.output_type, *(given.type_ref for given in signature.inputs)])


def _types(type_refs: Iterable[str | None]) -> Iterator[str]:
    for type_ref in filter(None, type_refs):
        *_, kind, name = type_ref.split(":")
        if kind == "type":
            yield f"type:{name}"
