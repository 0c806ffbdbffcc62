"""Every value that a graph computes or names."""

from __future__ import annotations

from collections.abc import Mapping

from touba_core.air.loader.definitions import Interface
from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.expressions import check_expression, check_no_cycle
from touba_core.air.loader.handles import Handles, handles_of_expression, handles_of_node
from touba_core.air.loader.literals import check_literal
from touba_core.air.loader.shape import each
from touba_core.air.loader.type_refs import INT, may_be
from touba_core.air.loader.types import Types
from touba_core.air.loader.walk import each_constant, each_graph
from touba_core.air.model import Definitions, Graph, Node


def check_values(definitions: Definitions, graphs: list[Graph], interfaces: Mapping[str, Interface]) -> None:
    for constant, path in each_constant(definitions):
        check_literal(constant, path)
    constants = {constant.id: constant.type_ref for constant in definitions.constants}
    types = Types(definitions.types)
    for graph, path in each_graph(graphs):
        _check_graph(graph, Handles(graph, constants, interfaces), types, path)


def _check_graph(graph: Graph, handles: Handles, types: Types, path: str) -> None:
    expressions = list(each(graph.expressions, f"{path}.expressions"))
    for expression, at in expressions:
        check_expression(expression, at)
        for handle, place in handles_of_expression(expression, at):
            handles.check(handle, place)
    check_no_cycle(graph, path)
    for expression, at in expressions:
        types.check(expression, handles, at)
    for node, at in each(graph.nodes, f"{path}.nodes"):
        for handle, place in handles_of_node(node, at):
            handles.check(handle, place)
        _check_computed_timeout(node, handles, at)


def _check_computed_timeout(node: Node, handles: Handles, path: str) -> None:
    timeout = node.approval_policy.timeout_ms_ref if node.approval_policy else None
    if timeout and not may_be(found := handles.type_of(timeout), INT):
        message = f"A timeout is an Int, not {quoted(found)}."
        raise AirError(Contract.InvalidHumanApprovalPolicy, f"{path}.approval_policy.timeout_ms_ref", message)
