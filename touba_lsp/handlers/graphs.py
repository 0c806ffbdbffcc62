"""The commands that give a view something to draw. docs/graphs.md describes them."""

from __future__ import annotations

import asyncio
from typing import NamedTuple

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.base.spans import FileOffset, Ref
from touba_core.ide.graphs.drawing import KINDS_WITH_A_BODY, declaration_at
from touba_core.ide.graphs.program_map import drawable_refs, drawing_of, fingerprints, is_drawable
from touba_core.project.disk import is_json
from touba_lsp.documents import View
from touba_lsp.drawings import drawing_json, errors_json
from touba_lsp.previews import position_from
from touba_lsp.server import ToubaServer

_USAGE = "It takes one object: {uri, position?: {line, character}, positionUri?, ref?}."
_Answer = asyncio.Task[dict[str, object]]


class _Asked(NamedTuple):
    view: View
    cursor: FileOffset | None
    ref: Ref | None


def graph(ls: ToubaServer, *arguments: object) -> _Answer:
    view, cursor, ref = _parsed(ls, arguments)
    ref = ref or (cursor and declaration_at(view.snapshot.program(view.path), cursor))
    return _answer(ls, _Asked(view, cursor, ref if ref and is_drawable(ref) else None), is_map=False)


def program_map(ls: ToubaServer, *arguments: object) -> _Answer:
    return _answer(ls, _parsed(ls, arguments)._replace(ref=None), is_map=True)


def program_fingerprints(ls: ToubaServer, *arguments: object) -> dict[str, object]:
    view = _parsed(ls, arguments).view
    return {str(ref): one._asdict() for ref, one in fingerprints(view.snapshot.program(view.path)).items()}


def _answer(ls: ToubaServer, asked: _Asked, *, is_map: bool) -> _Answer:
    """It takes the program at once, and answers when the routes are known."""
    view, cursor, ref = asked
    good = ls.documents.last_good(view)
    has_routes = is_map or (ref is not None and ref.kind not in KINDS_WITH_A_BODY)
    subject = ls.reviews.subject(view, ref and str(ref)) if has_routes else None
    related = [one.program for one in subject.related] if subject else []

    async def drawn() -> dict[str, object]:
        drawing = drawing_of(good, ref) if good and (ref or is_map) else None
        if subject and drawing:
            drawing = await ls.reviews.routed(view, subject, ref, drawing)
        return {
            "ref": ref and str(ref),
            "module": view.snapshot.program(view.path).entry.name,
            "sources": [view.uri_of(module.path) for module in good.modules.values()] if good else [],
            "declared": list(map(str, drawable_refs(good))) if good else [],
            "errors": errors_json(view),
            "drawing": drawing_json(view, [good, *related], drawing, cursor) if good and drawing else None,
        }

    return asyncio.create_task(drawn())


def _parsed(ls: ToubaServer, arguments: tuple[object, ...]) -> _Asked:
    match arguments:
        case [{"uri": str(uri), **others}]:
            ls.watch.look_if_cheap()
            view, position, written = _source(ls, uri), others.get("position"), others.get("ref")
            ref = Ref.parse(written) if isinstance(written, str) else None
            if written is not None and ref is None:
                raise JsonRpcInvalidParams("A `ref` looks like `skill:shop.orders/Ship`.")
            match position_from(position, _USAGE), others.get("positionUri", uri):
                case None, _:
                    return _Asked(view, None, ref)
                case types.Position() as at, str(holder):
                    return _Asked(view, _source(ls, holder).at(at), ref)
    raise JsonRpcInvalidParams(_USAGE)


def _source(ls: ToubaServer, uri: str) -> View:
    view = ls.view(uri)
    if view is None or is_json(view.path):
        raise JsonRpcInvalidParams(f"{uri} is not open, and is no Touba source that can be read.")
    return view
