"""Functions, which must stay pure, and calls to functions and strategies."""

from __future__ import annotations

from collections.abc import Mapping

from touba_core.air.loader.definitions import Interface
from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.shape import each
from touba_core.air.loader.walk import each_graph, each_node
from touba_core.air.model import Definitions, Graph

_PURE_KINDS = ("call_function", "bind", "branch", "loop", "give", "stop")


def check_functions(definitions: Definitions, graphs: list[Graph]) -> None:
    owners = {graph.id: graph.owner_ref for graph in graphs}
    for function, path in each(definitions.functions, "$.definitions.functions"):
        if owners.get(function.body_graph_ref) != function.id:
            message = f"{quoted(function.id)} owns no graph {quoted(function.body_graph_ref)}."
            raise AirError(Contract.AirFunctionGraphInvalid, f"{path}.body_graph_ref", message)
    bodies = {function.id: function.body_graph_ref for function in definitions.functions}
    for graph, path in each_graph(graphs):
        if graph.owner_ref.startswith("function:") and bodies.get(graph.owner_ref) != graph.id:
            message = f"No function {quoted(graph.owner_ref)} has this graph as its body."
            raise AirError(Contract.AirFunctionGraphInvalid, f"{path}.owner_ref", message)
    for graph, node, path in each_node(graphs):
        if graph.owner_ref in bodies and node.kind not in _PURE_KINDS:
            message = f"{quoted(graph.owner_ref)} is a function, so it cannot hold a `{node.kind}` node."
            raise AirError(Contract.AirFunctionNotPure, f"{path}.kind", message)
        if node.kind == "call_function" and node.target_ref not in bodies:
            message = f"The call targets {quoted(node.target_ref)}, which is not a function of this document."
            raise AirError(Contract.AirFunctionTargetInvalid, f"{path}.target_ref", message)


def check_strategy_calls(
    definitions: Definitions, graphs: list[Graph], interfaces: Mapping[str, Interface]
) -> None:
    strategies = {strategy.id: interfaces[strategy.id] for strategy in definitions.strategies}
    for _, node, path in each_node(graphs):
        if node.kind != "call_strategy":
            continue
        target = strategies.get(node.target_ref or "")
        if target is None or target.output_type is None:
            message = (
                f"The call targets {quoted(node.target_ref)}, which is not a strategy with an output type."
            )
            raise AirError(Contract.AirStrategyTargetInvalid, f"{path}.target_ref", message)
        if not target.takes(len(node.arguments)):
            raise AirError(
                Contract.AirStrategyArgumentsInvalid, f"{path}.arguments", target.count_mismatch(node)
            )
