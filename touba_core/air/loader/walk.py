"""The parts of a document, each with its path."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.air.loader.shape import each
from touba_core.air.model import Constant, Definitions, Expression, Graph, Node


def each_constant(definitions: Definitions) -> Iterator[tuple[Constant, str]]:
    return each(definitions.constants, "$.definitions.constants")


def each_graph(graphs: list[Graph]) -> Iterator[tuple[Graph, str]]:
    return each(graphs, "$.execution_graphs")


def each_node(graphs: list[Graph]) -> Iterator[tuple[Graph, Node, str]]:
    for graph, path in each_graph(graphs):
        for node, at in each(graph.nodes, f"{path}.nodes"):
            yield graph, node, at


def each_expression(graphs: list[Graph]) -> Iterator[tuple[Expression, str]]:
    for graph, path in each_graph(graphs):
        yield from each(graph.expressions, f"{path}.expressions")
