"""`parallel_call` nodes."""

from __future__ import annotations

from collections.abc import Mapping

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.definitions import Interface
from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.shape import Raw, refuse_unknown_keys
from touba_core.air.loader.walk import each_node
from touba_core.air.model import Definitions, Graph, Node

PARALLEL_CODES = dict.fromkeys(
    ("item_binding", "max_concurrency", "max_items"), Contract.InvalidParallelContract
)

_OWN_KEYS = ("collection_ref", *PARALLEL_CODES)
_KEYS = {
    "id",
    "kind",
    "target_ref",
    "arguments",
    "result_binding",
    "trace_point_refs",
    "source_ref",
    *_OWN_KEYS,
}


def _invalid(path: str, message: str) -> AirError:
    return AirError(Contract.InvalidParallelContract, path, message)


def check_parallel_keys(node: Node, raw: Raw, path: str) -> None:
    if node.kind != "parallel_call":
        if key := next((key for key in _OWN_KEYS if key in raw), None):
            raise _invalid(
                f"{path}.{key}", f"`{key}` is for a `parallel_call`, not for a `{node.kind}` node."
            )
        return
    refuse_unknown_keys(raw, _KEYS, path)
    if node.max_items is None or not 1 <= node.max_items <= SAFE_MAXIMUM:
        raise _invalid(f"{path}.max_items", f"`max_items` must be from 1 to {SAFE_MAXIMUM}.")
    if node.max_concurrency is None or not 1 <= node.max_concurrency <= node.max_items:
        message = f"`max_concurrency` must be from 1 to `max_items`, which is {node.max_items}."
        raise _invalid(f"{path}.max_concurrency", message)
    # The item may be named like the result. The reference's loader refuses that, but the language allows it.
    prefix, _, item = (node.item_binding or "").partition(":")
    if prefix != "value" or not item:
        raise _invalid(f"{path}.item_binding", "`item_binding` must be `value:` and a name.")


def check_parallel_targets(
    definitions: Definitions, graphs: list[Graph], interfaces: Mapping[str, Interface]
) -> None:
    owners = {owner.id for owner in (*definitions.skills, *definitions.strategies)}
    for graph, node, path in each_node(graphs):
        if node.kind != "parallel_call":
            continue
        if graph.owner_ref not in owners:
            message = f"Only a skill or a strategy may call in parallel, not {quoted(graph.owner_ref)}."
            raise _invalid(path, message)
        target, named = interfaces.get(node.target_ref or ""), quoted(node.target_ref)
        if target is None or target.output_type is None:
            raise _invalid(f"{path}.target_ref", f"{named} is not a definition with an output type.")
        if not target.takes(len(node.arguments)):
            raise _invalid(f"{path}.arguments", target.count_mismatch(node))
