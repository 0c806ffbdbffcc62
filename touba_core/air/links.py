"""Which declarations lead to which: the links that a run can follow, and all that an entry can reach."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, assert_never

from touba_core.air import model as air
from touba_core.air.traversal import reachable

LinkKind = Literal["calls", "parallel", "fallback", "uses", "runs"]


class CallLink(NamedTuple):
    kind: LinkKind
    target: str
    where: air.SourceRef | None


def link_of(node: air.Node) -> CallLink | None:
    match node.kind:
        case "call_function" | "call_tool" | "call_skill" | "call_strategy" | "call_agent":
            return CallLink("calls", node.target_ref, node.source_ref)
        case "parallel_call":
            return CallLink("parallel", node.target_ref, node.source_ref)
        case "fallback":
            return CallLink("fallback", node.target_ref, node.source_ref)
        case "bind" | "give" | "stop" | "user_interaction" | "human_approval" | "branch" | "loop":
            return None
        case _:
            assert_never(node)


def links_of(definition: air.Definition, graphs: Iterable[air.Graph] = ()) -> Iterator[CallLink]:
    """The links out of one declaration. Only an agent's `uses` count: a body needs a statement to call."""
    if isinstance(definition, air.Trigger):
        yield CallLink("runs", definition.target_ref, definition.source_ref)
    elif isinstance(definition, air.Agent):
        # `use_refs` only adds the places, and hand-edited AIR may let it disagree with `uses`.
        places = [use.source_ref for use in definition.use_refs]
        for index, target in enumerate(definition.uses):
            yield CallLink("uses", target, places[index] if index < len(places) else None)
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
