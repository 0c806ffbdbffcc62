"""Marks on a map which routes to tools are open, and which pass an approval.

It counts the same programs as the lenses do, so a caller in another file is never overlooked.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence

from touba_core.air.traversal import reachable
from touba_core.authority.analysis import Analysis
from touba_core.authority.call_graph import CallSite
from touba_core.base.diagnostic import counted, listing
from touba_core.base.refs import Ref, name_of
from touba_core.ide.authority.review import Review, ToolRoute
from touba_core.ide.graphs.drawing import Drawing, DrawnEdge, DrawnNode, Notice
from touba_core.ide.graphs.program_map import drawing_of, edge_role, leading_to

_MAX_NAMED_TOOLS = 3


def with_routes(drawing: Drawing, review: Review, centre: Ref | None) -> Drawing:
    """Adds approval coverage to the neighbourhood of `centre`, or to the map if that is None."""
    if centre:
        drawing = _with_outside_callers(drawing, review, centre)
    routes = {node.id: review.routes_to(node.id) for node in drawing.nodes if node.kind == "tool"}
    nodes = [
        _described(review, node, routes[node.id]) if node.id in routes else node for node in drawing.nodes
    ]
    edges = _marked(drawing.edges, review)
    reached = [node.id for node in nodes if node.kind in ("tool", "memory") or node.target == centre]
    notices = [*_undrawn_open_routes(edges, routes), *_incomplete_notices(review, reached)]
    return drawing._replace(nodes=nodes, edges=edges, notices=tuple(notices))


def _with_outside_callers(drawing: Drawing, review: Review, centre: Ref) -> Drawing:
    nodes = {node.id: node for node in drawing.nodes}
    edges = dict.fromkeys(drawing.edges)
    for other in review.related:
        if theirs := drawing_of(other.input.program, centre):
            callers = leading_to(theirs, centre)
            nodes = {node.id: node for node in callers.nodes if node.id not in nodes} | nodes
            edges |= dict.fromkeys(callers.edges)
    return drawing._replace(nodes=list(nodes.values()), edges=list(edges))


def _marked(edges: list[DrawnEdge], review: Review) -> list[DrawnEdge]:
    analyses = [one.analysis for one in (review, *review.related)]
    # What only other files call is still a start of this program.
    exposed = _reached(analyses, _starts(analyses[:1]) | _starts(analyses), openly=True)
    opened, uncertain, known = set(), set(), set()
    for analysis in analyses:
        for call in analysis.coverage.before:
            if not (tools := _tools_after(analysis, call)):
                continue
            known.add(key := (call.caller, call.target, edge_role(call.how)))
            unguarded = [tool for tool in tools if analysis.reach.is_open(call, tool)]
            if unguarded and call.caller in exposed:
                opened.add(key)
            elif any(map(review.input.gaps.concern, unguarded)):
                # Only its callers guard it, and some of them may not have been found.
                uncertain.add(key)

    def marked(edge: DrawnEdge) -> DrawnEdge:
        if edge[:3] in opened:
            return edge._replace(route="open")
        return edge._replace(route="guarded") if edge[:3] in known and edge[:3] not in uncertain else edge

    return list(map(marked, edges))


def _tools_after(analysis: Analysis, call: CallSite) -> list[str]:
    return [ref for ref in (call.target, *analysis.reach.targets_of(call.target)) if ref in analysis.tools]


def _starts(analyses: Sequence[Analysis]) -> set[str]:
    """The declarations that nothing calls, and the cycles that none of those leads to."""
    everything = {ref for one in analyses for ref in one.calls.kinds}
    uncalled = everything - {call.target for one in analyses for call in one.coverage.before}
    return uncalled | (everything - _reached(analyses, uncalled, openly=False))


def _reached(analyses: Sequence[Analysis], starts: set[str], *, openly: bool) -> set[str]:
    def callees(caller: str) -> Iterator[str]:
        for analysis in analyses:
            for call in analysis.calls.calls_from.get(caller, ()):
                guard = analysis.coverage.before.get(call)
                if guard and not (openly and guard.approvals):
                    yield call.target

    return set(reachable(starts, callees))


def _described(review: Review, tool: DrawnNode, routes: list[ToolRoute]) -> DrawnNode:
    details = list(tool.details)
    for is_guarded, title in ((False, "With no approval from"), (True, "Behind an approval from")):
        if names := _names(route.ref for route in routes if route.is_guarded is is_guarded):
            details.append(f"{title} {names}.")
    if missing := review.gaps_note([tool.id]):
        details.append(missing.replace("`", ""))
    # The manifest may ask for an approval that the source does not.
    guards = (one.analysis.coverage.of_tool.get(tool.id) for one in (review, *review.related))
    guard = next((one for one in guards if one is not None), None)
    needs_approval = tool.needs_approval if guard is None else bool(guard.approvals)
    return tool._replace(details=tuple(details), needs_approval=needs_approval)


def _undrawn_open_routes(edges: list[DrawnEdge], routes: dict[str, list[ToolRoute]]) -> Iterator[Notice]:
    """Reports each tool that is reached with no approval, though no edge into it shows that."""
    shown_open = {edge.target for edge in edges if edge.route == "open"}
    sentences = [
        f"{_names([tool])} is also reached with no approval from {names}."
        for tool, its_routes in routes.items()
        if tool not in shown_open
        and (names := _names(route.ref for route in its_routes if not route.is_guarded))
    ]
    if (others := len(sentences) - _MAX_NAMED_TOOLS) > 0:
        sentences[_MAX_NAMED_TOOLS:] = [f"The same holds for {counted(others, 'more tool')}."]
    if sentences:
        yield Notice("open", " ".join(sentences))


def _incomplete_notices(review: Review, reached: list[str]) -> Iterator[Notice]:
    for reason in filter(None, [review.gaps_note(reached), review.manifest_warning]):
        yield Notice("incomplete", reason.replace("`", ""))


def _names(refs: Iterable[str]) -> str:
    return listing(map(name_of, refs)).replace("`", "")
