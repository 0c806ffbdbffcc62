"""Marks on a map which routes to tools are open, and which pass an approval."""

from __future__ import annotations

from touba_core.authority.analysis import Analysis
from touba_core.authority.calls import Call
from touba_core.base.diagnostic import listing
from touba_core.ide.graphs.drawing import Drawing, Edge, Node

_ROLES = {"parallel": "calls"}


def with_routes(drawing: Drawing, analysis: Analysis) -> Drawing:
    reach, before = analysis.reach, analysis.coverage.before
    exposed = _reached(analysis, _starts(analysis), openly=True)
    is_open: dict[tuple[str, str, str], bool] = {}
    for call in before:
        if tools := _tools_after(analysis, call):
            key = call.caller, call.target, _ROLES.get(call.how, call.how)
            opens = call.caller in exposed and any(reach.is_open(call, tool) for tool in tools)
            is_open[key] = is_open.get(key, False) or opens

    def marked(edge: Edge) -> Edge:
        verdict = is_open.get(edge[:3])
        return edge if verdict is None else edge._replace(route="open" if verdict else "guarded")

    nodes = [_described(analysis, node) if node.id in analysis.tools else node for node in drawing.nodes]
    return drawing._replace(nodes=nodes, edges=list(map(marked, drawing.edges)))


def _tools_after(analysis: Analysis, call: Call) -> list[str]:
    return [ref for ref in (call.target, *analysis.reach.targets_of(call.target)) if ref in analysis.tools]


def _starts(analysis: Analysis) -> set[str]:
    """What nothing calls, and the cycles that none of that leads to."""
    everything = set(analysis.calls.kinds)
    uncalled = everything - {call.target for call in analysis.coverage.before}
    return uncalled | (everything - _reached(analysis, uncalled, openly=False))


def _reached(analysis: Analysis, starts: set[str], *, openly: bool) -> set[str]:
    found, pending = set(starts), list(starts)
    while pending:
        for call in analysis.calls.made_by[pending.pop()]:
            guard = analysis.coverage.before.get(call)
            if guard and not (openly and guard.approvals) and call.target not in found:
                found.add(call.target)
                pending.append(call.target)
    return found


def _described(analysis: Analysis, tool: Node) -> Node:
    reach, details = analysis.reach, list(tool.details)
    for is_guarded, title in ((False, "With no approval from"), (True, "Behind an approval from")):
        callers = (ref for ref in reach.sources_of(tool.id) if reach.is_guarded(ref, tool.id) is is_guarded)
        if names := listing(ref.rpartition("/")[2] for ref in callers):
            details.append(f"{title} {names.replace('`', '')}.")
    # The manifest may ask for an approval that the source does not.
    return tool._replace(
        details=tuple(details), needs_approval=bool(analysis.coverage.of_tool[tool.id].approvals)
    )
