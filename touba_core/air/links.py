"""Which declarations lead to which: the links that a run can follow, and all that an entry can reach."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

from touba_core.air import model as air
from touba_core.air.traversal import reachable

LinkKind = Literal["calls", "parallel", "fallback", "uses", "runs"]

_NODE_LINKS: dict[str, LinkKind] = {"parallel_call": "parallel", "fallback": "fallback"}


class Link(NamedTuple):
    kind: LinkKind
    target: str
    where: air.SourceRef | None


def link_of(node: air.Node) -> Link | None:
    target = air.target_of(node)
    return Link(_NODE_LINKS.get(node.kind, "calls"), target, node.source_ref) if target else None


def links_of(definition: air.Definition, graphs: Iterable[air.Graph] = ()) -> Iterator[Link]:
    """The links out of one declaration. Only an agent's `uses` count: a body needs a statement to call."""
    if isinstance(definition, air.Trigger):
        yield Link("runs", definition.target_ref, definition.source_ref)
    elif isinstance(definition, air.Agent):
        places = {use.target_ref: use.source_ref for use in reversed(definition.use_refs)}
        yield from (Link("uses", target, places.get(target)) for target in definition.uses)
    for graph in graphs:
        yield from filter(None, map(link_of, graph.nodes))


def reached_from(document: air.Document, entry: str) -> list[str]:
    """The refs of the entry and of all that a run of it can call, nearest first.

    It ignores conditions and `callable_by`, so it may name too many, but never too few.
    """
    declared = document.definitions
    # A `uses` line or a fallback may name a trigger, but nothing can call one.
    definitions: dict[str, air.Definition] = {one.id: one for one in declared.triggers if one.id == entry}
    for array in (declared.strategies, declared.skills, declared.functions, declared.tools, declared.agents):
        definitions |= {one.id: one for one in array}
    graphs: dict[str, list[air.Graph]] = {}
    for graph in document.execution_graphs:
        graphs.setdefault(graph.owner_ref, []).append(graph)

    def targets(ref: str) -> Iterator[str]:
        links = links_of(definitions[ref], graphs.get(ref, ()))
        return (link.target for link in links if link.target in definitions)

    return reachable([entry], targets) if entry in definitions else []
