"""Collects the nodes, edges and trace points of one graph, and numbers them."""

from __future__ import annotations

from typing import Any

from touba_core.air import model as air
from touba_core.compiler.expressions import Expressions
from touba_core.compiler.source import Source

_ANCHOR_KINDS: dict[air.NodeKind, str] = {
    "bind": "binding",
    "give": "completion",
    "stop": "completion",
    "user_interaction": "user_interaction",
    "human_approval": "human_approval",
    "branch": "branch",
    "loop": "loop",
    "fallback": "fallback",
}


class GraphBuilder:
    def __init__(self, source: Source) -> None:
        self.source = source
        self.owner = str(source.own_symbol.ref)
        self.id = f"graph:{self.owner}"
        self.nodes: list[air.Node] = []
        self.edges: list[air.Edge] = []
        self.expressions = Expressions(source, self.id)
        self.failure_paths: list[air.FailurePath] = []
        self.trace_points: list[air.TracePoint] = []
        self.first_call: air.Node | None = None
        self.trace_point("scope_entry")
        self.trace_point("scope_exit")

    @property
    def next_node_id(self) -> str:
        return f"node:{self.id}:{len(self.nodes) + 1}"

    def node(self, kind: air.NodeKind, loc: air.SourceRef, **keys: Any) -> str:
        node_id, anchor_kind = self.next_node_id, _ANCHOR_KINDS.get(kind, "call")
        points = [self.trace_point(anchor_kind, node_id, loc)]
        self.nodes.append(air.Node(id=node_id, kind=kind, trace_point_refs=points, source_ref=loc, **keys))
        if anchor_kind == "call" and self.first_call is None:
            self.first_call = self.nodes[-1]
        return node_id

    def edge(self, start: str, end: str, role: air.EdgeRole, loc: air.SourceRef) -> None:
        self.edges.append(air.Edge(from_node_id=start, to_node_id=end, role=role, source_ref=loc))

    def trace_point(self, kind: str, node_id: str | None = None, loc: air.SourceRef | None = None) -> str:
        point_id = f"trace:{self.id}:{len(self.trace_points) + 1}"
        self.trace_points.append(
            air.TracePoint(id=point_id, owner_ref=self.id, anchor_kind=kind, node_id=node_id, source_ref=loc)
        )
        return point_id

    def finished(self, loc: air.SourceRef) -> air.Graph:
        return air.Graph(
            id=self.id,
            owner_ref=self.owner,
            entry_node_id=self.nodes[0].id,
            nodes=self.nodes,
            edges=self.edges,
            expressions=self.expressions.entries,
            failure_paths=self.failure_paths,
            failure_path_refs=[path.id for path in self.failure_paths],
            source_ref=loc,
        )
