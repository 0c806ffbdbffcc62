"""Checks the structure of graphs: their nodes, edges, approval outcomes and call targets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple, get_args

from touba_core.air import model as air
from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.definitions import POLICY_CODES, Interface, check_node_policy
from touba_core.air.loader.parsing import (
    AirError,
    Contract,
    FlatGraph,
    Raw,
    each,
    each_graph,
    each_node,
    quoted,
    refuse_unknown_keys,
    shaped,
    unique_ids,
)
from touba_core.air.loader.type_syntax import LITERAL_CODES
from touba_core.air.model import Definitions, Expression, FailurePath, FlatNode
from touba_core.base.diagnostic import listing
from touba_core.base.refs import ref_kind, without_kind

_PARALLEL_CODES = dict.fromkeys(
    ("item_binding", "max_concurrency", "max_items"), Contract.InvalidParallelContract
)
_CODES = {**POLICY_CODES, **_PARALLEL_CODES, **LITERAL_CODES}
_NODE_CLASSES: dict[str, type[air.Node]] = {
    kind: cls for cls in get_args(air.Node) for kind in get_args(cls.model_fields["kind"].annotation)
}
_REQUIRED_KEYS = {
    "bind": ("arguments", "result_binding"),
    "branch": ("condition_ref",),
    "loop": ("condition_ref",),
    "parallel_call": ("target_ref", "result_binding", "collection_ref"),
    **dict.fromkeys(("call_tool", "call_skill", "call_agent", "fallback"), ("target_ref",)),
}
_CLOSED_EXPRESSIONS = {
    "enum_value",
    "optional_some",
    "optional_none",
    "optional_present",
    "optional_value",
    "date_conversion",
    "construct_list",
    "list_comprehension",
    "list_concat",
    "text_join",
}
_FAILURE_WORDS = {
    "mode": ("fallback", "stop"),
    "failure_family": ("business", "authority", "provider", "handler"),
}


def read_graph(raw: Raw, path: str) -> FlatGraph:
    graph = shaped(FlatGraph, raw, path, _CODES)
    nodes = list(each(graph.nodes, f"{path}.nodes"))
    node_ids = unique_ids((node.id, at) for node, at in nodes)
    for (node, at), raw_node in zip(nodes, raw["nodes"], strict=True):
        _check_required_keys(node, at)
        check_node_policy(node, at)
        _check_parallel_keys(node, raw_node, at)
    unique_ids((expression.id, at) for expression, at in each(graph.expressions, f"{path}.expressions"))
    for expression, at in each(raw.get("expressions", []), f"{path}.expressions"):
        if expression["kind"] in _CLOSED_EXPRESSIONS:
            refuse_unknown_keys(expression, Expression.model_fields, at)
    for failure, at in each(graph.failure_paths, f"{path}.failure_paths"):
        _check_failure_words(failure, at)
    for node_id, at in _node_references(graph, path):
        if node_id not in node_ids:
            raise AirError(Contract.AirReferenceUnresolved, at, f"The graph has no node {quoted(node_id)}.")
    _check_outcomes(graph, path)
    return graph


def typed_graph(graph: FlatGraph) -> air.Graph:
    """Gives each node of a graph that has passed every check its own class, and drops the other keys."""
    nodes = [_NODE_CLASSES[node.kind].model_construct(**vars(node)) for node in graph.nodes]
    keys: Raw = vars(graph) | {"nodes": nodes}
    return air.Graph.model_construct(**keys)


def _check_required_keys(node: FlatNode, path: str) -> None:
    for key in _REQUIRED_KEYS.get(node.kind, ()):
        if getattr(node, key) in (None, []):
            message = f"A `{node.kind}` node must have `{key}`."
            raise AirError(Contract.MachineTypeMismatch, f"{path}.{key}", message)


def _check_failure_words(failure: FailurePath, path: str) -> None:
    for key, words in _FAILURE_WORDS.items():
        if (word := getattr(failure, key)) not in words:
            message = f"`{key}` is {quoted(word)}, but must be {listing(words, 'or')}."
            raise AirError(Contract.MachineEnumUnknown, f"{path}.{key}", message)


def _node_references(graph: FlatGraph, path: str) -> Iterator[tuple[str, str]]:
    yield graph.entry_node_id, f"{path}.entry_node_id"
    for edge, at in each(graph.edges, f"{path}.edges"):
        yield edge.from_node_id, f"{at}.from_node_id"
        yield edge.to_node_id, f"{at}.to_node_id"
    for failure, at in each(graph.failure_paths, f"{path}.failure_paths"):
        yield failure.trigger_node_id, f"{at}.trigger_node_id"
        yield failure.target_node_id, f"{at}.target_node_id"


# A rejected or expired approval must end the scope, and never lead to what it was guarding.

# A limit on approvals times (nodes + edges) if outcomes share nodes, as they never do in compiled AIR.
_MAX_SHARED_OUTCOME_STEPS = 5_000_000


class _Outcome(NamedTuple):
    role: str
    start: str
    path: str


class _OutcomeGraph:
    """A graph's edges by the node that they leave. Failure edges lead to a handler, so they are left out."""

    def __init__(self, graph: FlatGraph, path: str) -> None:
        self.kinds = {node.id: node.kind for node in graph.nodes}
        self.successors: dict[str, list[str]] = defaultdict(list)
        self.outcomes: dict[str, list[_Outcome]] = {}
        for edge, at in each(graph.edges, f"{path}.edges"):
            if edge.role in ("expired", "rejected"):
                self._add_outcome(edge.from_node_id, _Outcome(edge.role, edge.to_node_id, at))
            elif edge.role not in ("failure", "fallback"):
                self.successors[edge.from_node_id].append(edge.to_node_id)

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
                pending += self.successors[node] + self.starts(node)


def _check_outcomes(graph: FlatGraph, path: str) -> None:
    flow = _OutcomeGraph(graph, path)
    if not flow.outcomes:
        return
    if _outcomes_share_nodes(flow, graph):
        if len(flow.outcomes) * (len(graph.nodes) + len(graph.edges)) > _MAX_SHARED_OUTCOME_STEPS:
            message = "An approval's outcome shares nodes with another path in a graph too large to check."
            raise AirError(Contract.InvalidHumanApprovalOutcome, f"{path}.edges", message)
        for approval in flow.outcomes:
            _check_never_rejoins(flow, approval)
    seen: set[str] = set()
    for outcomes in flow.outcomes.values():
        for outcome in outcomes:
            for node in flow.reach([outcome.start], seen):
                if not flow.successors[node] and flow.kinds[node] not in ("give", "stop"):
                    raise _invalid_outcome(
                        outcome, f"can end at {quoted(node)}, which is neither `give` nor `stop`"
                    )


def _outcomes_share_nodes(flow: _OutcomeGraph, graph: FlatGraph) -> bool:
    """Whether an outcome's nodes are also on another path. If not, no approval needs its own search.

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
                    pending += flow.successors[node]
                    regions.append((node, flow.starts(node)))
                elif claimant not in (None, claims[node]):
                    return True
    return False


def _check_never_rejoins(flow: _OutcomeGraph, approval: str) -> None:
    approved = set(flow.reach(flow.successors[approval], {approval}))
    for outcome in flow.outcomes[approval]:
        for node in flow.reach([outcome.start], set()):
            if node == approval:
                raise _invalid_outcome(outcome, "can come back to the approval")
            if node in approved:
                raise _invalid_outcome(outcome, f"can reach {quoted(node)}, which is on the approved path")


def _invalid_outcome(outcome: _Outcome, flaw: str) -> AirError:
    return AirError(Contract.InvalidHumanApprovalOutcome, outcome.path, f"The `{outcome.role}` path {flaw}.")


# `parallel_call` nodes

_PARALLEL_ONLY_KEYS = ("collection_ref", *_PARALLEL_CODES)
_PARALLEL_KEYS = {
    "id",
    "kind",
    "target_ref",
    "arguments",
    "result_binding",
    "trace_point_refs",
    "source_ref",
    *_PARALLEL_ONLY_KEYS,
}


def _invalid_parallel(path: str, message: str) -> AirError:
    return AirError(Contract.InvalidParallelContract, path, message)


def _check_parallel_keys(node: FlatNode, raw: Raw, path: str) -> None:
    if node.kind != "parallel_call":
        if key := next((key for key in _PARALLEL_ONLY_KEYS if key in raw), None):
            raise _invalid_parallel(
                f"{path}.{key}", f"`{key}` is for a `parallel_call`, not for a `{node.kind}` node."
            )
        return
    refuse_unknown_keys(raw, _PARALLEL_KEYS, path)
    if node.max_items is None or not 1 <= node.max_items <= SAFE_MAXIMUM:
        raise _invalid_parallel(f"{path}.max_items", f"`max_items` must be from 1 to {SAFE_MAXIMUM}.")
    if node.max_concurrency is None or not 1 <= node.max_concurrency <= node.max_items:
        message = f"`max_concurrency` must be from 1 to `max_items`, which is {node.max_items}."
        raise _invalid_parallel(f"{path}.max_concurrency", message)
    # The item may be named like the result. The reference's loader refuses that, but the language allows it.
    item = node.item_binding or ""
    if ref_kind(item) != "value" or not without_kind(item):
        raise _invalid_parallel(f"{path}.item_binding", "`item_binding` must be `value:` and a name.")


def check_parallel_targets(
    definitions: Definitions, graphs: list[FlatGraph], interfaces: Mapping[str, Interface]
) -> None:
    owners = {owner.id for owner in (*definitions.skills, *definitions.strategies)}
    for graph, node, path in each_node(graphs):
        if node.kind != "parallel_call":
            continue
        if graph.owner_ref not in owners:
            message = f"Only a skill or a strategy may call in parallel, not {quoted(graph.owner_ref)}."
            raise _invalid_parallel(path, message)
        target, named = interfaces.get(node.target_ref or ""), quoted(node.target_ref)
        if target is None or target.output_type is None:
            raise _invalid_parallel(f"{path}.target_ref", f"{named} is not a definition with an output type.")
        if not target.takes(len(node.arguments)):
            raise _invalid_parallel(f"{path}.arguments", target.count_mismatch(node))


# Functions, which must stay pure, and calls to functions and strategies

_PURE_KINDS = ("call_function", "bind", "branch", "loop", "give", "stop")


def check_functions(definitions: Definitions, graphs: list[FlatGraph]) -> None:
    owners = {graph.id: graph.owner_ref for graph in graphs}
    for function, path in each(definitions.functions, "$.definitions.functions"):
        if owners.get(function.body_graph_ref) != function.id:
            message = f"{quoted(function.id)} owns no graph {quoted(function.body_graph_ref)}."
            raise AirError(Contract.AirFunctionGraphInvalid, f"{path}.body_graph_ref", message)
    bodies = {function.id: function.body_graph_ref for function in definitions.functions}
    for graph, path in each_graph(graphs):
        if ref_kind(graph.owner_ref) == "function" and bodies.get(graph.owner_ref) != graph.id:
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
    definitions: Definitions, graphs: list[FlatGraph], interfaces: Mapping[str, Interface]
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
