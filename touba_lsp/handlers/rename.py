"""Handles rename, and updates references when the user moves files."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from lsprotocol import types

from touba_core.base.diagnostic import listing
from touba_core.base.paths import relative_path
from touba_core.ide.edits import Change
from touba_core.ide.host.json_files import host_file, path_edits, scenarios_around, settings_above
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.rename import rename as core_rename
from touba_core.ide.rename.leftovers import leftovers, renamed_triggers
from touba_core.ide.rename.preconditions import RenameError, path_in_project
from touba_core.ide.rename.rename import after_moves, follow_moves, renamed_modules
from touba_core.ide.rename.stored_runs import renamed_refs, stranded_runs_warning
from touba_core.project.discovery import project_root
from touba_core.project.disk import is_json, real_path
from touba_core.review.settings import named_modules, written_settings
from touba_lsp.connection import as_message
from touba_lsp.conversions import RequestFailedError, workspace_edit
from touba_lsp.documents import View, path_of
from touba_lsp.server import ToubaServer

_MAX_PLACES_SHOWN = 12


@contextmanager
def _refusals_as_errors() -> Iterator[None]:
    """Turns a refusal into a failed request. Editors may truncate its message, so the verdict comes first."""
    try:
        yield
    except RenameError as refusal:
        raise RequestFailedError(f"Cannot rename. {refusal}") from None


def _is_ours(view: View) -> bool:
    return not is_json(view.path) or host_file(view.snapshot, view.path) is not None


def prepare_rename(
    ls: ToubaServer, view: View, params: types.PrepareRenameParams
) -> types.PrepareRenamePlaceholder | None:
    if not _is_ours(view):
        return None
    with _refusals_as_errors():
        span, name = core_rename.prepare_rename(view.snapshot, view.at(params.position), ls.documents.folders)
    return types.PrepareRenamePlaceholder(view.range(span), name)


def rename(ls: ToubaServer, view: View, params: types.RenameParams) -> types.WorkspaceEdit | None:
    if not _is_ours(view):
        return None
    at, folders = view.at(params.position), ls.documents.folders
    with _refusals_as_errors():
        change = core_rename.rename(view.snapshot, at, params.new_name, folders)
        edit = workspace_edit(ls, view, change)
        if edit is None:
            paths = ", ".join(path_in_project(view.snapshot, path) for path in change.moved.values())
            raise RenameError(
                f"The module's file must move to {paths}, but this editor does not let a server move files."
            )
    if change.edits:
        _report_consequences(ls, [core_rename.prepared(view.snapshot, at, folders)[1]], change)
    return edit


def _report_consequences(ls: ToubaServer, searches: list[ReferenceSearch], change: Change) -> None:
    if searches:
        first, changed = searches[0], (ref for search in searches for ref in renamed_refs(search))
        if stranded := stranded_runs_warning(first.snapshot, first.origin, changed, "rename"):
            _warn(ls, stranded)
    _report_leftovers(ls, searches, change)
    if triggers := [name for search in searches for name in renamed_triggers(search)]:
        _warn(
            ls,
            f"The rename changes the ref of {listing(triggers)}. A trigger's accepted events are recorded by "
            "its ref, so an event that is sent again will run again, and today's count starts from zero.",
        )


def _warn(ls: ToubaServer, message: str) -> None:
    ls.show_message(types.MessageType.Warning, as_message(message))


def _report_leftovers(ls: ToubaServer, searches: Iterable[ReferenceSearch], change: Change) -> None:
    """Warns of the lines in the host's code that still have an old name. A long list goes to the log too."""
    settings = ls.settings
    written = list(filter(None, (settings.deciders().get("provider"), settings.approval_host)))
    names: list[str] = []
    places: dict[str, None] = {}
    for search in searches:
        root = project_root(search.snapshot, search.target.home or search.origin)
        plugins = [root / path for path in written] if root else []
        plugins += named_modules(root, written_settings(search.snapshot, root)).values() if root else ()
        found = leftovers(search, change, plugins)
        if found:
            names.append(search.target.name)
        for path, line in found:
            places[f"{relative_path(path, root) if root else path}:{line}"] = None
    if not places:
        return
    listed, hidden = ", ".join(islice(places, _MAX_PLACES_SHOWN)), len(places) - _MAX_PLACES_SHOWN
    if hidden > 0:
        listed += f", and {hidden} more that the server's log lists"
        everything = f"These lines still have {listing(names)}: {', '.join(places)}"
        ls.window_log_message(types.LogMessageParams(types.MessageType.Warning, as_message(everything)))
    message = (
        f"The rename leaves {listing(names)} at {listed}. "
        "Check each line and change it by hand, or runs may fail or take a different branch."
    )
    _warn(ls, message)


def will_rename_files(ls: ToubaServer, params: types.RenameFilesParams) -> types.WorkspaceEdit | None:
    ls.watch.refresh()
    pairs = ((path_of(file.old_uri), path_of(file.new_uri)) for file in params.files)
    moves = dict(_located(old, new) for old, new in pairs if old.is_absolute() and new.is_absolute())
    snapshot = ls.documents.snapshot
    roots = filter(None, (project_root(snapshot, old) for old in moves))
    folders = [*ls.documents.folders, *roots]
    scenarios = dict.fromkeys(file for old in moves for file in scenarios_around(snapshot, old, folders))
    settings = dict.fromkeys(file for old in moves for file in settings_above(snapshot, old))
    edits = list(path_edits([*scenarios, *settings], moves))
    try:
        change = follow_moves(snapshot, moves, ls.documents.folders)
        edits += change.edits
        searches = [search for search, _ in renamed_modules(snapshot, moves, ls.documents.folders)]
        _report_consequences(ls, searches, after_moves(change, searches, moves))
    except RenameError as refusal:
        # No editor shows an error from this request, and none stops the move for it.
        _warn(ls, f"The module was not renamed with its file. {refusal}")
    return workspace_edit(ls, ls.documents.view_of(edits[0].span.path), Change(edits)) if edits else None


def _located(old: Path, new: Path) -> tuple[Path, Path]:
    """Resolves only the parent folders, because moving a symlink does not move its target.

    The new name stays as it is written, since it may differ from the old one only in case.
    """
    source = real_path(old.parent) / old.name if os.path.islink(old) else real_path(old)
    return source, real_path(new.parent) / new.name
