"""Renaming at the cursor, and following files that the author moves."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from touba_core.ide.edits import Change
from touba_core.ide.host.files import host_file
from touba_core.ide.rename import rename as core_rename
from touba_core.ide.rename.moves import follow_moves
from touba_core.ide.rename.refusal import RenameError, shown
from touba_core.ide.scenarios.files import scenarios_under
from touba_core.ide.scenarios.moves import path_edits
from touba_core.project.discovery import project_root
from touba_core.project.disk import is_json, real_path
from touba_lsp.documents import View, path_of
from touba_lsp.edits import workspace_edit
from touba_lsp.server import ToubaServer


class _RefusedError(JsonRpcException):
    CODE = types.LSPErrorCodes.RequestFailed.value


@contextmanager
def _refusals_as_errors() -> Iterator[None]:
    """An editor shows the message of a failed request beside the cursor."""
    try:
        yield
    except RenameError as refusal:
        raise _RefusedError(str(refusal)) from None


def _fresh_view(ls: ToubaServer, document: types.TextDocumentIdentifier) -> View | None:
    # An edit that was worked out from a stale copy of a closed file would garble it.
    ls.watch.look()
    view = ls.view(document.uri)
    return view if view and (not is_json(view.path) or host_file(view.snapshot, view.path)) else None


def prepare_rename(
    ls: ToubaServer, params: types.PrepareRenameParams
) -> types.PrepareRenamePlaceholder | None:
    view = _fresh_view(ls, params.text_document)
    if view is None:
        return None
    with _refusals_as_errors():
        span, name = core_rename.prepare_rename(view.snapshot, view.at(params.position))
    return types.PrepareRenamePlaceholder(view.range(span), name)


def rename(ls: ToubaServer, params: types.RenameParams) -> types.WorkspaceEdit | None:
    view = _fresh_view(ls, params.text_document)
    if view is None:
        return None
    with _refusals_as_errors():
        change = core_rename.rename(view.snapshot, view.at(params.position), params.new_name)
        edit = workspace_edit(ls, view, change)
        if edit is None:
            paths = ", ".join(shown(view.snapshot, path) for path in change.moved.values())
            raise RenameError(
                f"The module's file must move to {paths}, and this editor lets no server move files."
            )
    return edit


def will_rename_files(ls: ToubaServer, params: types.RenameFilesParams) -> types.WorkspaceEdit | None:
    ls.watch.look()
    pairs = ((path_of(file.old_uri), path_of(file.new_uri)) for file in params.files)
    moves = {_located(old): _located(new) for old, new in pairs if old.is_absolute() and new.is_absolute()}
    snapshot = ls.documents.snapshot
    roots = filter(None, (project_root(snapshot, old) for old in moves))
    edits = list(path_edits(scenarios_under(snapshot, [*ls.documents.folders, *roots]), moves))
    try:
        edits += follow_moves(snapshot, moves).edits
    except RenameError as refusal:
        # No editor shows an error from this request, and none stops the move for it.
        message = f"The module was not renamed with its file. {refusal}"
        ls.window_show_message(types.ShowMessageParams(types.MessageType.Warning, message))
    return workspace_edit(ls, ls.documents.view_of(edits[0].span.path), Change(edits)) if edits else None


def _located(path: Path) -> Path:
    """Moving a link does not move what it points to, so only the folders above are resolved."""
    return real_path(path.parent) / path.name
