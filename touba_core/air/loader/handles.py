"""What the handles of one graph name, and what is known of their types."""

from __future__ import annotations

from collections import ChainMap
from collections.abc import Iterator, Mapping

from touba_core.air.loader.definitions import Interface
from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.literals import check_spelling
from touba_core.air.loader.shape import each
from touba_core.air.loader.type_refs import (
    APPROVAL,
    BOOLEAN,
    FLOAT,
    INT,
    INT_OR_FLOAT,
    LIST,
    TEXT,
    declare,
    element_of,
)
from touba_core.air.model import Expression, Graph, Node

_HAS_NEXT = "loop_has_next:"
_LITERAL_TYPES = {"string": TEXT, "bool": BOOLEAN, "int": INT, "float": FLOAT, "number": FLOAT}


class Handles:
    def __init__(
        self, graph: Graph, constants: Mapping[str, str], interfaces: Mapping[str, Interface]
    ) -> None:
        self._constants = constants
        self._interfaces = interfaces
        owner = interfaces.get(graph.owner_ref)
        self._types: ChainMap[str, str | None] = ChainMap(
            {f"expr:{expression.id}": expression.type_ref for expression in graph.expressions},
            owner.types_by_handle if owner else {},
        )
        for node in graph.nodes:
            self._declare_names_of(node)
        # An enclosing comprehension is numbered later, and its item may be what an inner one runs over.
        for expression in reversed(graph.expressions):
            if expression.kind == "list_comprehension" and expression.value_ref:
                self._declare_item(expression.value_ref, expression.operands[0])

    def type_of(self, handle: str) -> str | None:
        if literal := _literal(handle):
            return literal[0]
        return self._types.get(handle) or self._constants.get(handle)

    def check(self, handle: str, path: str) -> None:
        if literal := _literal(handle):
            check_spelling(*literal, path)
        elif handle not in self._types and handle not in self._constants:
            message = f"{quoted(handle)} names no value, constant or expression that this graph can see."
            raise AirError(
                Contract.AirReferenceUnresolved, path, message if handle else "The handle is empty."
            )

    def _declare_item(self, item: str, collection: str) -> None:
        if item.startswith("value:"):
            declare(self._types, item, element_of(self.type_of(collection)))

    def _declare_names_of(self, node: Node) -> None:
        if node.kind == "loop" and len(node.arguments) > 1:
            self._declare_item(node.arguments[1], node.arguments[0])
        if node.item_binding and node.collection_ref is not None:
            self._declare_item(node.item_binding, node.collection_ref)
        if node.result_binding:
            declare(self._types, f"value:{node.result_binding}", self._result_type(node))

    def _result_type(self, node: Node) -> str | None:
        if node.kind == "bind":
            found = self.type_of(node.arguments[0])
            return INT_OR_FLOAT if found == INT else found
        if node.kind == "user_interaction":
            return TEXT
        if node.kind == "human_approval":
            return APPROVAL
        target = self._interfaces.get(node.target_ref or "")
        if target is None or target.output_type is None:
            return None
        return LIST + target.output_type if node.kind == "parallel_call" else target.output_type


def _literal(handle: str) -> tuple[str, str] | None:
    """The type and the spelling."""
    match handle.split(":", 2):
        case ["literal", word, spelling] if word in _LITERAL_TYPES:
            return _LITERAL_TYPES[word], spelling
    return None


def handles_of_node(node: Node, path: str) -> Iterator[tuple[str, str]]:
    yield from each(node.context_refs, f"{path}.context_refs")
    if node.approval_policy and node.approval_policy.timeout_ms_ref is not None:
        yield node.approval_policy.timeout_ms_ref, f"{path}.approval_policy.timeout_ms_ref"
    if node.collection_ref is not None:
        yield node.collection_ref, f"{path}.collection_ref"
    yield from each(node.arguments, f"{path}.arguments")
    if (condition := node.condition_ref) is not None:
        yield condition.removeprefix(_HAS_NEXT) if node.kind == "loop" else condition, f"{path}.condition_ref"


def handles_of_expression(expression: Expression, path: str) -> Iterator[tuple[str, str]]:
    if expression.value_ref is not None:
        yield expression.value_ref, f"{path}.value_ref"
    yield from each(expression.operands, f"{path}.operands")
    for field, at in each(expression.record_fields, f"{path}.record_fields"):
        yield field.value_ref, f"{at}.value_ref"
