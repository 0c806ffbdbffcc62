"""The structure of one graph: its shape, its ids, and the nodes that its edges join."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.air.loader.approvals import check_outcomes
from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.literals import LITERAL_CODES
from touba_core.air.loader.parallel import PARALLEL_CODES, check_parallel_keys
from touba_core.air.loader.policies import POLICY_CODES, check_node_policy
from touba_core.air.loader.shape import Raw, each, refuse_unknown_keys, shaped, unique_ids
from touba_core.air.model import Expression, FailurePath, Graph, Node
from touba_core.base.diagnostic import listing

_CODES = {**POLICY_CODES, **PARALLEL_CODES, **LITERAL_CODES}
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


def read_graph(raw: Raw, path: str) -> Graph:
    graph = shaped(Graph, raw, path, _CODES)
    nodes = list(each(graph.nodes, f"{path}.nodes"))
    node_ids = unique_ids((node.id, at) for node, at in nodes)
    for (node, at), raw_node in zip(nodes, raw["nodes"], strict=True):
        _check_required_keys(node, at)
        check_node_policy(node, at)
        check_parallel_keys(node, raw_node, at)
    unique_ids((expression.id, at) for expression, at in each(graph.expressions, f"{path}.expressions"))
    for expression, at in each(raw.get("expressions", []), f"{path}.expressions"):
        if expression["kind"] in _CLOSED_EXPRESSIONS:
            refuse_unknown_keys(expression, Expression.model_fields, at)
    for failure, at in each(graph.failure_paths, f"{path}.failure_paths"):
        _check_failure_words(failure, at)
    for node_id, at in _node_references(graph, path):
        if node_id not in node_ids:
            raise AirError(Contract.AirReferenceUnresolved, at, f"The graph has no node {quoted(node_id)}.")
    check_outcomes(graph, path)
    return graph


def _check_required_keys(node: Node, path: str) -> None:
    for key in _REQUIRED_KEYS.get(node.kind, ()):
        if getattr(node, key) in (None, []):
            message = f"A `{node.kind}` node must have `{key}`."
            raise AirError(Contract.MachineTypeMismatch, f"{path}.{key}", message)


def _check_failure_words(failure: FailurePath, path: str) -> None:
    for key, words in _FAILURE_WORDS.items():
        if (word := getattr(failure, key)) not in words:
            message = f"`{key}` is {quoted(word)}, but must be {listing(words, 'or')}."
            raise AirError(Contract.MachineEnumUnknown, f"{path}.{key}", message)


def _node_references(graph: Graph, path: str) -> Iterator[tuple[str, str]]:
    yield graph.entry_node_id, f"{path}.entry_node_id"
    for edge, at in each(graph.edges, f"{path}.edges"):
        yield edge.from_node_id, f"{at}.from_node_id"
        yield edge.to_node_id, f"{at}.to_node_id"
    for failure, at in each(graph.failure_paths, f"{path}.failure_paths"):
        yield failure.trigger_node_id, f"{at}.trigger_node_id"
        yield failure.target_node_id, f"{at}.target_node_id"
