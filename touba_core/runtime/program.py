"""A loaded AIR document, indexed for running."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from touba_core.air import model as air
from touba_core.air.loader import Loaded
from touba_core.base.refs import LiteralHandle, approval_ref, interaction_ref
from touba_core.runtime.errors import Business, RunError
from touba_core.runtime.value_types import Types

CallableDefinition = air.Function | air.Tool | air.Skill | air.Strategy | air.Agent


class IndexedGraph:
    """An execution graph, indexed for walking from node to node."""

    def __init__(self, graph: air.Graph) -> None:
        self.id = graph.id
        self.owner_ref = graph.owner_ref
        self.nodes = {node.id: node for node in graph.nodes}
        self.entry = self.nodes[graph.entry_node_id]
        self.expressions = {expression.id: expression for expression in graph.expressions}
        # Of two edges with one role, or two failure paths of one node, the first counts.
        self._edges = {(edge.from_node_id, edge.role): edge.to_node_id for edge in reversed(graph.edges)}
        self.failure_paths = {path.trigger_node_id: path for path in reversed(graph.failure_paths)}

    def after(self, node: air.Node, role: air.EdgeRole) -> air.Node | None:
        target = self._edges.get((node.id, role))
        # The last statement of a loop's body leads back to the loop.
        if target is None and role == "next":
            target = self._edges.get((node.id, "loop_next"))
        return None if target is None else self.nodes[target]

    def approval_ref(self, node: air.ApprovalNode) -> str:
        return node.approval_ref or approval_ref(self.id, node.id)

    def interaction_ref(self, node: air.InteractionNode) -> str:
        return node.interaction_ref or interaction_ref(self.id, node.id)


class LoadedProgram:
    def __init__(self, loaded: Loaded) -> None:
        self.document, self.digest = loaded
        declared = self.document.definitions
        self.types = Types(declared.types)
        run_limits = self.document.budgets.run if self.document.budgets else {}
        self.budgets = {kind: limit.value for kind, limit in run_limits.items()}
        self.constants = {constant.id: constant for constant in declared.constants}
        self.triggers = {trigger.id: trigger for trigger in declared.triggers}
        # In the order in which the default entry is chosen.
        ordered: list[CallableDefinition] = [*declared.strategies, *declared.skills, *declared.functions]
        self.default_entry = ordered[0].id if ordered else None
        ordered += [*declared.tools, *declared.agents]
        self.callables = {definition.id: definition for definition in ordered}
        self.graphs = {graph.id: IndexedGraph(graph) for graph in self.document.execution_graphs}

    def kind_of(self, ref: str | None) -> str:
        """A callable's kind, or the empty string. It goes by the definition, since a ref may be edited."""
        return type(self.callables[ref]).__name__.lower() if ref in self.callables else ""

    def target(self, ref: str) -> CallableDefinition:
        if ref not in self.callables:
            raise RunError(Business.RuntimeFailure, f"The AIR does not define `{ref}`.")
        return self.callables[ref]

    def nodes(self) -> Iterator[tuple[IndexedGraph, air.Node]]:
        return ((graph, node) for graph in self.graphs.values() for node in graph.nodes.values())

    def approvals(self) -> Iterator[tuple[str, str, air.ApprovalNode | air.Tool]]:
        """Each place that may ask for approval, with its ref and its owner's. A manifest may add any tool."""
        for graph, node in self.nodes():
            if node.kind == "human_approval":
                yield graph.approval_ref(node), graph.owner_ref, node
        yield from ((approval_ref(tool.id), tool.id, tool) for tool in self.document.definitions.tools)

    def quoted_texts(self) -> Iterator[object]:
        """The texts that the author wrote, to scan for secrets. A short secret could match AIR's keywords."""
        literals = (LiteralHandle.parse(handle) for handle in self._handles() if handle)
        yield from (literal.text for literal in literals if literal and literal.kind == "string")
        for graph in self.graphs.values():
            yield from (expression.literal_text for expression in graph.expressions.values())
        yield from (constant.literal_text for constant in self.constants.values())
        yield from (field.default for declared in self.types.values() for field in declared.fields)
        for definition in self.callables.values():
            yield [definition.description, getattr(definition, "responsibility", None)]

    def _handles(self) -> Iterator[str | None]:
        for _, node in self.nodes():
            yield from node.context_refs if node.kind == "human_approval" else air.handles_of(node)
        for graph in self.graphs.values():
            for expression in graph.expressions.values():
                yield from (expression.value_ref, *expression.operands)
                yield from (field.value_ref for field in expression.record_fields)
        for trigger in self.triggers.values():
            yield from (argument.value_ref for argument in trigger.arguments)

    @cached_property
    def remembers_signers(self) -> bool:
        """Whether some approval needs another signer than the earlier ones, so that all must be attested."""
        policies = (place.approval_policy for _, _, place in self.approvals())
        return any(policy and "previous" in (policy.distinct_from or "") for policy in policies)


def inputs_of(definition: CallableDefinition) -> list[air.Input]:
    return definition.signature.inputs if definition.signature else []


def output_of(definition: CallableDefinition) -> str | None:
    return definition.signature.output_type if definition.signature else None
