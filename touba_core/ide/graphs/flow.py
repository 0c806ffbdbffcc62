"""The execution graph of a strategy, skill or function. AIR gives its shape, and the source its words."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import takewhile

from touba_core.air import model as air
from touba_core.base.places import Ref, Span
from touba_core.ide.graphs.declarations import Declarations, approval_of_tool, ref_of
from touba_core.ide.graphs.drawing import Drawing, Edge, Node
from touba_core.ide.graphs.lines import CodeLines
from touba_core.project.byte_spans import ByteIndex

_WITH_CLAUSES = ("parallel_call", "user_interaction", "human_approval")
_OUTCOME = re.compile(r"on\s+(rejected|expired)\b")
_CASE = re.compile(r"case\s+(.+)")
_WITH = re.compile(r"with\s+\w+\s+as\b\s*(.+)")
_EACH = re.compile(r"each\s")
_EDGE_LABELS = {
    "true": "true",
    "false": "false",
    "loop_exit": "done",
    "rejected": "rejected",
    "expired": "expired",
}


def flow_of(declarations: Declarations, owner: Ref) -> Drawing:
    """The declaration itself comes first, with an edge `start` to its first statement."""
    graph = declarations.lowered(owner).graph
    assert graph is not None
    flow = _Flow(declarations, owner)
    statements = {node.id: flow.node(node) for node in graph.nodes}
    edges = [Edge(str(owner), graph.entry_node_id, "start"), *flow.edges(graph, statements)]
    return Drawing("flow", [declarations.node(owner), *statements.values()], edges)


class _Flow:
    def __init__(self, declarations: Declarations, owner: Ref) -> None:
        self._declarations, self._owner = declarations, owner
        self._item = declarations.item(owner)
        self._lines = CodeLines(self._item.chunk)
        self._bytes = ByteIndex(declarations.program.modules[owner.module].file)

    def node(self, node: air.Node) -> Node:
        assert node.source_ref is not None
        start, end = (
            self._bytes.offset(byte) - self._item.offset
            for byte in (node.source_ref.start_byte, node.source_ref.end_byte)
        )
        first, *rest = self._lines.within(start, end)
        head = Span(start, min(first.end, end))
        has_clauses = node.kind in _WITH_CLAUSES or node.kind.startswith("call_")
        texts = map(self._lines.text, rest if has_clauses else ())
        clauses = list(takewhile(lambda text: not _OUTCOME.match(text), texts))
        target = ref_of(node.target_ref) if node.target_ref else None
        policy = self._declarations.tool_approval(target)
        label = self._lines.text(head)
        if node.kind == "bind" and label == node.result_binding:
            # `if present x as name` binds the name in a node of its own.
            label = f"bind {label}"
        return Node(
            id=node.id,
            kind=node.kind,
            label=label,
            owner=self._owner,
            head=head,
            extent=self._lines.with_margins(first, rest[-1] if rest else first),
            note=_note(node, clauses),
            details=(*clauses, approval_of_tool(policy)) if policy else tuple(clauses),
            target=target,
            needs_approval=policy is not None or node.kind == "human_approval",
        )

    def edges(self, graph: air.Graph, nodes: dict[str, Node]) -> Iterator[Edge]:
        families = {path.target_node_id: path.failure_family for path in graph.failure_paths}
        for edge in graph.edges:
            # A `fallback` edge always doubles a `failure` edge.
            if edge.role == "fallback":
                continue
            source, target = nodes[edge.from_node_id], nodes[edge.to_node_id]
            label = _EDGE_LABELS.get(edge.role)
            if edge.role == "failure":
                label = f"{families[target.id]} failure"
            elif edge.role == "loop_next" and source.kind == "loop":
                label = "each"
            elif edge.role == "false" and _CASE.match(source.label) and not _CASE.match(target.label):
                # The last case is never tested, so no node would name it.
                label = self._lines.text(self._lines.before(target.head.start))
            yield Edge(source.id, target.id, edge.role, label)


def _note(node: air.Node, clauses: list[str]) -> str | None:
    if node.kind == "parallel_call":
        return next(filter(_EACH.match, clauses), None)
    if node.kind == "user_interaction":
        return next((found[1] for clause in clauses if (found := _WITH.match(clause))), None)
    if node.kind == "human_approval":
        role = node.approval_policy and node.approval_policy.role
        return f"by {role}" if role else None
    return f"into {node.result_binding}" if node.target_ref and node.result_binding else None
