"""A drawing as JSON, with places in the client's units and in the text as it is now."""

from __future__ import annotations

from functools import cache

from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.graphs.drawing import Drawing, Node, Places, declared
from touba_core.ide.graphs.program_map import fingerprint
from touba_core.project.program import Program
from touba_core.project.snapshot import UnreadableError
from touba_lsp.documents import View
from touba_lsp.protocol import plain_location


def drawing_json(
    view: View, programs: list[Program], drawing: Drawing, cursor: FileOffset | None
) -> dict[str, object]:
    """The first of the `programs` is the one that is drawn. The others hold its callers in other files."""

    @cache
    def places(program: Program) -> Places:
        try:
            return Places(program, view.snapshot.program(program.entry.path))
        except UnreadableError:
            return Places(program, None)

    holders = {
        owner: next(program for program in programs if declared(program, owner))
        for owner in {node.owner for node in drawing.nodes}
    }
    at_cursor = cursor and places(programs[0]).node_at(drawing, cursor)
    owners = {owner: program.declaration(owner) for owner, program in holders.items()}
    return {
        "form": drawing.form,
        "nodes": [_node(view, node, places(holders[node.owner]).span_of(node)) for node in drawing.nodes],
        "edges": [
            {
                "from": edge.source,
                "to": edge.target,
                "role": edge.role,
                "label": edge.label,
                "route": edge.route,
            }
            for edge in drawing.edges
        ],
        "notices": [notice._asdict() for notice in drawing.notices],
        "atCursor": at_cursor and at_cursor.id,
        "fingerprints": {str(ref): fingerprint(item)._asdict() for ref, item in owners.items() if item},
    }


def errors_json(view: View) -> dict[str, object] | None:
    errors = view.snapshot.program(view.path).errors
    return {"count": len(errors), "first": plain_location(view.location(errors[0].span))} if errors else None


def _node(view: View, node: Node, span: FileSpan | None) -> dict[str, object]:
    return {
        "id": node.id,
        "kind": node.kind,
        "label": node.label,
        "note": node.note,
        "details": list(node.details),
        "target": node.target and str(node.target),
        "needsApproval": node.needs_approval,
        "location": span and plain_location(view.location(span)),
    }
