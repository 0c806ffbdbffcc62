"""Handles the commands that return a graph or the program map as JSON. See docs/reference/protocol.md."""

from __future__ import annotations

import asyncio
from functools import cache
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.graphs.drawing import (
    KINDS_WITH_A_BODY,
    Drawing,
    DrawingLocator,
    DrawnNode,
    declaration_at,
    is_drawable,
)
from touba_core.project.disk import is_json
from touba_core.project.program import Program
from touba_core.project.snapshot import UnreadableError
from touba_lsp.documents import View
from touba_lsp.long_requests import load
from touba_lsp.previews import position_from
from touba_lsp.protocol import Serialised, location_json
from touba_lsp.server import ToubaServer

_USAGE = "This command takes one object: {uri, position?: {line, character}, positionUri?, ref?}."
_Answer = asyncio.Task[Serialised]
# It loads AIR, which takes long. So it is not imported with this module, but by `load`.
_DRAWING_MODULE = "touba_core.ide.graphs.program_map"


class _Request(NamedTuple):
    view: View
    cursor: FileOffset | None
    ref: Ref | None


def graph(ls: ToubaServer, *arguments: object) -> _Answer:
    view, cursor, ref = _parsed(ls, arguments)
    ref = ref or (cursor and declaration_at(view.snapshot.program(view.path), cursor))
    return _answer(ls, _Request(view, cursor, ref if ref and is_drawable(ref) else None), is_map=False)


def program_map(ls: ToubaServer, *arguments: object) -> _Answer:
    return _answer(ls, _parsed(ls, arguments)._replace(ref=None), is_map=True)


def program_fingerprints(ls: ToubaServer, *arguments: object) -> dict[str, object]:
    from touba_core.ide.graphs.program_map import fingerprints

    view = _parsed(ls, arguments).view
    return {str(ref): one._asdict() for ref, one in fingerprints(view.snapshot.program(view.path)).items()}


def _answer(ls: ToubaServer, request: _Request, *, is_map: bool) -> _Answer:
    """Captures the program at once, and replies when its routes have been analysed."""
    view, cursor, ref = request
    good = ls.documents.last_good(view)
    has_routes = is_map or (ref is not None and ref.kind not in KINDS_WITH_A_BODY)
    subject = ls.reviews.input_for(view, ref and str(ref)) if has_routes else None
    related = [one.program for one in subject.related] if subject else []

    def draw() -> Drawing | None:
        from touba_core.ide.graphs.program_map import drawing_of

        return drawing_of(good, ref) if good and (ref or is_map) else None

    def reply(drawing: Drawing | None) -> dict[str, object]:
        from touba_core.ide.graphs.program_map import drawable_refs

        return {
            "ref": ref and str(ref),
            "module": view.snapshot.program(view.path).entry.name,
            "sources": [view.uri_of(module.path) for module in good.modules.values()] if good else [],
            "declared": list(map(str, drawable_refs(good))) if good else [],
            "errors": errors_json(view),
            "drawing": drawing_json(view, [good, *related], drawing, cursor) if good and drawing else None,
        }

    async def drawn() -> Serialised:
        await load(_DRAWING_MODULE)
        drawing = await ls.long_requests.run(draw)
        if subject and drawing:
            drawing = await ls.reviews.routed(view, subject, ref, drawing)
        return await ls.long_requests.run(lambda: ls.protocol.serialised_in_steps(reply(drawing)))

    return asyncio.create_task(drawn())


def _parsed(ls: ToubaServer, arguments: tuple[object, ...]) -> _Request:
    match arguments:
        case [{"uri": str(uri), **others}]:
            ls.watch.refresh_if_cheap()
            view, position, written = _source(ls, uri), others.get("position"), others.get("ref")
            ref = Ref.parse(written) if isinstance(written, str) else None
            if written is not None and ref is None:
                raise JsonRpcInvalidParams("A `ref` looks like `skill:shop.orders/Ship`.")
            match position_from(position, _USAGE), others.get("positionUri", uri):
                case None, _:
                    return _Request(view, None, ref)
                case types.Position() as at, str(holder):
                    return _Request(view, _source(ls, holder).at(at), ref)
    raise JsonRpcInvalidParams(_USAGE)


def _source(ls: ToubaServer, uri: str) -> View:
    view = ls.view(uri)
    if view is None or is_json(view.path):
        raise JsonRpcInvalidParams(f"{uri} is not open, and cannot be read as a Touba source.")
    return view


def drawing_json(
    view: View, programs: list[Program], drawing: Drawing, cursor: FileOffset | None
) -> dict[str, object]:
    """Converts a drawing of the first of `programs` to JSON. The others hold its callers in other files."""
    from touba_core.ide.graphs.program_map import fingerprint

    @cache
    def places(program: Program) -> DrawingLocator:
        try:
            return DrawingLocator(program, view.snapshot.program(program.entry.path))
        except UnreadableError:
            return DrawingLocator(program, None)

    holders = {
        owner: next(program for program in programs if program.declared(owner))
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
    return {"count": len(errors), "first": location_json(view.location(errors[0].span))} if errors else None


def _node(view: View, node: DrawnNode, span: FileSpan | None) -> dict[str, object]:
    return {
        "id": node.id,
        "kind": node.kind,
        "label": node.label,
        "note": node.note,
        "details": list(node.details),
        "target": node.target and str(node.target),
        "needsApproval": node.needs_approval,
        "location": span and location_json(view.location(span)),
    }
