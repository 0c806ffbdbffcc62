"""A drawing as JSON, with places in the client's units and in the text as it is now."""

from __future__ import annotations

from touba_core.base.places import FileOffset, FileSpan
from touba_core.ide.graphs.drawing import Drawing, Node
from touba_core.ide.graphs.fingerprints import fingerprint
from touba_core.ide.graphs.places import Places
from touba_core.project.program import Program
from touba_lsp.documents import View
from touba_lsp.protocol import plain_location


def drawing_json(view: View, good: Program, drawing: Drawing, cursor: FileOffset | None) -> dict[str, object]:
    places = Places(good, view.snapshot.program(view.path))
    at_cursor = cursor and places.node_at(drawing, cursor)
    owners = {owner: good.declaration(owner) for owner in {node.owner for node in drawing.nodes}}
    return {
        "form": drawing.form,
        "nodes": [_node(view, node, places.span_of(node)) for node in drawing.nodes],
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
