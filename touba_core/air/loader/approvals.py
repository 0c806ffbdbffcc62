"""A refused or expired approval must end the scope, and never lead to what it was guarding."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.shape import each
from touba_core.air.model import Graph

# Approvals times nodes and edges, in a graph whose outcomes share nodes. No compiled graph does.
_MAX_SHARED_OUTCOME_STEPS = 5_000_000


class _Outcome(NamedTuple):
    role: str
    start: str
    path: str


class _Flow:
    """A graph's edges by the node that they leave. Failure edges lead to a handler, so they are left out."""

    def __init__(self, graph: Graph, path: str) -> None:
        self.kinds = {node.id: node.kind for node in graph.nodes}
        self.onward: dict[str, list[str]] = defaultdict(list)
        self.outcomes: dict[str, list[_Outcome]] = {}
        for edge, at in each(graph.edges, f"{path}.edges"):
            if edge.role in ("expired", "rejected"):
                self._add_outcome(edge.from_node_id, _Outcome(edge.role, edge.to_node_id, at))
            elif edge.role not in ("failure", "fallback"):
                self.onward[edge.from_node_id].append(edge.to_node_id)

    def _add_outcome(self, approval: str, outcome: _Outcome) -> None:
        if (kind := self.kinds[approval]) != "human_approval":
            message = f"Only an approval can be {outcome.role}, and this edge leaves a `{kind}` node."
            raise AirError(Contract.InvalidHumanApprovalPolicy, outcome.path, message)
        siblings = self.outcomes.setdefault(approval, [])
        if any(sibling.role == outcome.role for sibling in siblings):
            message = f"{quoted(approval)} has two `{outcome.role}` edges."
            raise AirError(Contract.InvalidHumanApprovalOutcome, outcome.path, message)
        siblings.append(outcome)

    def starts(self, approval: str) -> list[str]:
        return [outcome.start for outcome in self.outcomes.get(approval, ())]

    def reach(self, starts: Iterable[str], seen: set[str]) -> Iterator[str]:
        """The nodes that can follow without passing through `seen`, to which they are added."""
        pending = list(starts)
        while pending:
            if (node := pending.pop()) not in seen:
                seen.add(node)
                yield node
                pending += self.onward[node] + self.starts(node)


def check_outcomes(graph: Graph, path: str) -> None:
    flow = _Flow(graph, path)
    if not flow.outcomes:
        return
    if _outcomes_share_nodes(flow, graph):
        if len(flow.outcomes) * (len(graph.nodes) + len(graph.edges)) > _MAX_SHARED_OUTCOME_STEPS:
            message = (
                "An approval's outcome shares nodes with another path, which so large a graph may not do."
            )
            raise AirError(Contract.InvalidHumanApprovalOutcome, f"{path}.edges", message)
        for approval in flow.outcomes:
            _check_never_rejoins(flow, approval)
    seen: set[str] = set()
    for outcomes in flow.outcomes.values():
        for outcome in outcomes:
            for node in flow.reach([outcome.start], seen):
                if not flow.onward[node] and flow.kinds[node] not in ("give", "stop"):
                    raise _invalid(outcome, f"can end at {quoted(node)}, which is neither `give` nor `stop`")


def _outcomes_share_nodes(flow: _Flow, graph: Graph) -> bool:
    """One pass that clears the usual graph, sparing it a search from each approval.

    Each node is claimed by the approval whose outcome reaches it first, or by None for the main path.
    """
    claims: dict[str, str | None] = {}
    # Approvals that the entry never reaches are checked too.
    for origin in (graph.entry_node_id, *(node.id for node in graph.nodes if node.id in flow.outcomes)):
        regions: list[tuple[str | None, list[str]]] = [(None, [origin])]
        while regions:
            claimant, pending = regions.pop()
            while pending:
                if (node := pending.pop()) not in claims:
                    claims[node] = claimant
                    pending += flow.onward[node]
                    regions.append((node, flow.starts(node)))
                elif claimant not in (None, claims[node]):
                    return True
    return False


def _check_never_rejoins(flow: _Flow, approval: str) -> None:
    approved = set(flow.reach(flow.onward[approval], {approval}))
    for outcome in flow.outcomes[approval]:
        for node in flow.reach([outcome.start], set()):
            if node == approval:
                raise _invalid(outcome, "can come back to the approval")
            if node in approved:
                raise _invalid(outcome, f"can reach {quoted(node)}, which is on the approved path")


def _invalid(outcome: _Outcome, flaw: str) -> AirError:
    return AirError(Contract.InvalidHumanApprovalOutcome, outcome.path, f"The `{outcome.role}` path {flaw}.")
