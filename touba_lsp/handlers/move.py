"""Handles `touba.move`, and `touba.moveTargets`, which lists the modules that a client can offer for it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from lsprotocol import types
from pygls.exceptions import JsonRpcInvalidParams

from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.edits import may_edit
from touba_core.ide.refactorings.move import move_declaration, move_obstacles
from touba_core.ide.refactorings.offers import refactorings_at
from touba_core.manifest.json_values import members_at
from touba_core.project.discovery import importable_modules
from touba_core.project.disk import is_json
from touba_lsp.documents import View
from touba_lsp.handlers.deferred_actions import out_of_date
from touba_lsp.handlers.refactorings import MOVE, built_or_refused, show_notes
from touba_lsp.protocol import position_of
from touba_lsp.server import ToubaServer

_PLACE = "uri, position: {line, character}, version?: number"
_MOVE_USAGE = f"{MOVE} takes one object: {{{_PLACE}, module: string}}."
_TARGETS_USAGE = f"touba.moveTargets takes one object: {{{_PLACE}}}."


def move(ls: ToubaServer, *arguments: object) -> types.WorkspaceEdit:
    view, at = _place(ls, arguments, _MOVE_USAGE)
    module = members_at(arguments[0]).get("module")
    if not isinstance(module, str):
        raise JsonRpcInvalidParams(_MOVE_USAGE)
    built = built_or_refused(
        ls, view, partial(move_declaration, view.snapshot, at, module, ls.documents.folders)
    )
    show_notes(ls, built.notes)
    return built.edit


def move_targets(ls: ToubaServer, *arguments: object) -> list[dict[str, object]]:
    """The likely modules, then the project's others by name."""
    view, at = _place(ls, arguments, _TARGETS_USAGE)
    snapshot, cursor = view.snapshot, FileSpan(at.path, at.offset, at.offset)
    offers = refactorings_at(
        snapshot, cursor, lambda kind: kind == "refactor.move", ls.documents.folders, searches=True
    )
    likely: list[dict[str, object]] = [
        {"module": one.module, "isLikely": True, "isNew": one.creates_file, "disabled": one.disabled}
        for one in offers
        if one.module
    ]
    program = snapshot.program(at.path)
    others = {
        outline.module
        for outline in importable_modules(snapshot, program)
        if outline.module and may_edit(program, outline.path)
    }
    names = sorted(others - {one.module for one in offers})
    obstacles = move_obstacles(snapshot, at, names)
    return likely + [
        {"module": name, "disabled": obstacles[name]} if name in obstacles else {"module": name}
        for name in names
    ]


def _place(ls: ToubaServer, arguments: Sequence[object], usage: str) -> tuple[View, FileOffset]:
    given = members_at(arguments[0]) if len(arguments) == 1 else {}
    uri, position, version = given.get("uri"), position_of(given.get("position")), given.get("version")
    if not (isinstance(uri, str) and position and isinstance(version, int | None)):
        raise JsonRpcInvalidParams(usage)
    # An edit that was worked out from a stale copy of a closed file would garble it.
    ls.watch.refresh()
    view, document = ls.view(uri), ls.documents.find(uri)
    if view is None or is_json(view.path):
        raise JsonRpcInvalidParams(f"{uri} is not a Touba source.")
    if version is not None and (document is None or document.version != version):
        raise out_of_date(ls)
    return view, view.at(position)
