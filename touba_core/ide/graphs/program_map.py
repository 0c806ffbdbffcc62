"""Which declarations start, call and may use which, and which tools touch which memories."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.air import model as air
from touba_core.base.places import Ref
from touba_core.ide.graphs.declarations import Declarations, ref_of
from touba_core.ide.graphs.drawing import MAPPED_KINDS, Drawing, Edge, Node
from touba_core.project.program import Program


def map_of(declarations: Declarations) -> Drawing:
    """Of what the entry's AIR holds."""
    program = declarations.program
    refs = [ref for ref in _mapped(program) if _is_linked(program, ref)]
    return Drawing("map", [_node(declarations, ref) for ref in refs], _edges(declarations, refs))


def neighbourhood_of(declarations: Declarations, centre: Ref) -> Drawing:
    """All that leads to a declaration, and all that it leads to, in any module that is loaded."""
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
    """Entries first, since that is where a reader starts."""
    items = (item for module in program.modules.values() for item in module.items())
    refs = (item.symbol.ref for item in items if item.symbol and item.symbol.ref.kind in MAPPED_KINDS)
    return sorted(refs, key=lambda ref: MAPPED_KINDS.index(ref.kind))


def _is_linked(program: Program, ref: Ref) -> bool:
    return ref.module == program.entry.name or (ref in program.linked_refs and ref.kind != "trigger")


def _node(declarations: Declarations, ref: Ref) -> Node:
    node, graph = declarations.node(ref), declarations.lowered(ref).graph
    if functions := _functions(declarations, ref):
        node = node._replace(details=(*node.details, f"Functions: {', '.join(functions)}"))
    if graph and any(step.kind == "human_approval" for step in graph.nodes):
        node = node._replace(details=(*node.details, "It has a human approval."), needs_approval=True)
    return node


def _functions(declarations: Declarations, ref: Ref) -> list[str]:
    """A function calls only functions, so leaving them off the map hides no route."""
    found: dict[Ref, None] = {}
    pending = [ref]
    while pending:
        for _, target in _links(declarations, pending.pop()):
            if target.kind == "function" and target not in found:
                found[target] = None
                pending.append(target)
    return [function.name for function in found]


def _edges(declarations: Declarations, refs: list[Ref]) -> list[Edge]:
    drawn = set(refs)
    links = ((ref, role, target) for ref in refs for role, target in _links(declarations, ref))
    return list(dict.fromkeys(Edge(str(ref), str(to), role) for ref, role, to in links if to in drawn))


def _links(declarations: Declarations, ref: Ref) -> Iterator[tuple[str, Ref]]:
    definition, graph, _ = declarations.lowered(ref)
    if isinstance(definition, air.Trigger):
        yield "runs", ref_of(definition.target_ref)
    elif isinstance(definition, air.Agent):
        yield from (("uses", ref_of(used)) for used in definition.uses)
    elif isinstance(definition, air.Tool):
        for access in definition.memory_accesses:
            yield f"{access.access}s", ref_of(access.memory_ref)
    for node in graph.nodes if graph else ():
        if node.target_ref:
            yield "fallback" if node.kind == "fallback" else "calls", ref_of(node.target_ref)


def _reached(start: str, steps: list[tuple[str, str]]) -> set[str]:
    following: dict[str, list[str]] = {}
    for source, target in steps:
        following.setdefault(source, []).append(target)
    found, pending = {start}, [start]
    while pending:
        fresh = set(following.get(pending.pop(), ())) - found
        found |= fresh
        pending += fresh
    return found
