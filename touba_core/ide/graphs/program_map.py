"""The map of which declarations call and use which, and the cache of a program's drawings."""

from __future__ import annotations

import hashlib
from collections.abc import Iterable, Iterator
from typing import NamedTuple
from weakref import WeakKeyDictionary

from touba_core.air import model as air
from touba_core.air.links import LinkKind, links_of
from touba_core.air.traversal import reachable
from touba_core.base.cooperative import checkpoint
from touba_core.base.refs import Ref
from touba_core.ide.graphs.drawing import (
    KINDS_WITH_A_BODY,
    MAPPED_KINDS,
    Drawing,
    DrawnEdge,
    DrawnNode,
    is_drawable,
)
from touba_core.ide.graphs.execution_graph import Declarations, flow_of, ref_of
from touba_core.project.module import Item
from touba_core.project.program import Program

_drawings: WeakKeyDictionary[Program, dict[Ref | None, Drawing]] = WeakKeyDictionary()


def drawable_refs(program: Program) -> list[Ref]:
    """The declarations that can be drawn, in the order of their modules and lines."""
    items = (item for module in program.modules.values() for item in module.items())
    return [item.symbol.ref for item in items if item.symbol and is_drawable(item.symbol.ref)]


def drawing_of(program: Program, ref: Ref | None) -> Drawing | None:
    """A declaration's drawing, or the map if there is no ref. None for a type, constant or unknown ref."""
    if ref and not (is_drawable(ref) and program.declared(ref)):
        return None
    made = _drawings.setdefault(program, {})
    if ref not in made:
        declarations = Declarations(program)
        draw = flow_of if ref and ref.kind in KINDS_WITH_A_BODY else neighbourhood_of
        made[ref] = draw(declarations, ref) if ref else map_of(declarations)
    return made[ref]


def map_of(declarations: Declarations) -> Drawing:
    """Draws the declarations in the entry's AIR and the calls between them."""
    program = declarations.program
    linked = {ref for ref in program.linked_refs if ref.kind != "trigger"}
    refs = [ref for ref in _mapped(program) if ref.module == program.entry.name or ref in linked]
    return Drawing("map", [_node(declarations, ref) for ref in refs], _edges(declarations, refs))


def neighbourhood_of(declarations: Declarations, centre: Ref) -> Drawing:
    """Draws all that leads to a declaration, and all that it leads to, in any loaded module."""
    refs = _mapped(declarations.program)
    edges = _edges(declarations, refs)
    after = _reached(str(centre), [(edge.source, edge.target) for edge in edges])
    before = _reached(str(centre), [(edge.target, edge.source) for edge in edges])
    return Drawing(
        "neighbourhood",
        [_node(declarations, ref) for ref in refs if str(ref) in after or str(ref) in before],
        [edge for edge in edges if edge.source in after or edge.target in before],
    )


def leading_to(drawing: Drawing, centre: Ref) -> Drawing:
    """The part of a drawing from which a declaration is reached."""
    before = _reached(str(centre), [(edge.target, edge.source) for edge in drawing.edges])
    return drawing._replace(
        nodes=[node for node in drawing.nodes if node.id in before],
        edges=[edge for edge in drawing.edges if edge.target in before],
    )


def _mapped(program: Program) -> list[Ref]:
    """The declarations that a map can show. Entries come first, since that is where a reader starts."""
    refs = (ref for ref in drawable_refs(program) if ref.kind in MAPPED_KINDS)
    return sorted(refs, key=lambda ref: MAPPED_KINDS.index(ref.kind))


def _node(declarations: Declarations, ref: Ref) -> DrawnNode:
    node, graph = declarations.node(ref), declarations.lowered(ref).graph
    if functions := _functions(declarations, ref):
        node = node._replace(details=(*node.details, f"Functions: {', '.join(functions)}"))
    if graph and any(step.kind == "human_approval" for step in graph.nodes):
        node = node._replace(details=(*node.details, "It has a human approval."), needs_approval=True)
    return node


def _functions(declarations: Declarations, ref: Ref) -> list[str]:
    """The functions that a declaration uses. They call only functions, so the map can leave them out."""

    def called(caller: Ref) -> Iterator[Ref]:
        return (target for _, target in _links(declarations, caller) if target.kind == "function")

    return [function.name for function in reachable(called(ref), called)]


def _edges(declarations: Declarations, refs: list[Ref]) -> list[DrawnEdge]:
    drawn = set(refs)
    links = ((ref, role, target) for ref in refs for role, target in _links(declarations, ref))
    return list(dict.fromkeys(DrawnEdge(str(ref), str(to), role) for ref, role, to in links if to in drawn))


def _links(declarations: Declarations, ref: Ref) -> Iterator[tuple[str, Ref]]:
    definition, graph, _ = declarations.lowered(ref)
    for link in links_of(definition, [graph] if graph else []):
        yield edge_role(link.kind), ref_of(link.target)
    if isinstance(definition, air.Tool):
        yield from ((f"{access.access}s", ref_of(access.memory_ref)) for access in definition.memory_accesses)


def edge_role(kind: LinkKind) -> str:
    return "calls" if kind == "parallel" else kind


def _reached(start: str, steps: list[tuple[str, str]]) -> set[str]:
    following: dict[str, list[str]] = {}
    for source, target in steps:
        following.setdefault(source, []).append(target)
    return set(reachable([start], lambda one: following.get(one, ())))


class Fingerprint(NamedTuple):
    """Digests that tell whether a run's refs and node ids still mean what a drawing shows.

    Another project may have the same refs, and after an edit a node id may name another statement.
    """

    file: str
    # Comments and blank lines do not count.
    code: str


def fingerprints(program: Program) -> dict[Ref, Fingerprint]:
    items = (item for module in program.modules.values() for item in module.items())
    return {item.symbol.ref: fingerprint(item) for item in items if item.symbol}


def fingerprint(item: Item) -> Fingerprint:
    checkpoint()
    words = (leaf.text.strip() or leaf.kind for leaf in item.chunk.leaves)
    return Fingerprint(_digest([str(item.path)]), _digest(words))


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(words).encode(errors="surrogatepass")).hexdigest()[:16]
