"""Trace points, and the nodes' references to them."""

from __future__ import annotations

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.root import Root
from touba_core.air.loader.shape import each, shaped, unique_ids
from touba_core.air.loader.walk import each_node
from touba_core.air.model import Graph, TracePoint


def read_trace_points(root: Root, graphs: list[Graph]) -> list[TracePoint]:
    points = [shaped(TracePoint, raw, path) for raw, path in each(root.trace_points, "$.trace_points")]
    ids = unique_ids((point.id, path) for point, path in each(points, "$.trace_points"))
    for _, node, path in each_node(graphs):
        for id, at in each(node.trace_point_refs, f"{path}.trace_point_refs"):
            if id not in ids:
                raise AirError(Contract.AirReferenceUnresolved, at, f"There is no trace point {quoted(id)}.")
    return points
