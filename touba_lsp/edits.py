"""The core's changes as LSP edits, in a form that the client supports."""

from __future__ import annotations

from collections.abc import Iterable

from lsprotocol import types

from touba_core.ide.edits import Change, Edit, by_file
from touba_lsp.connection import Connection
from touba_lsp.documents import View

FILE_START = types.Range(types.Position(0, 0), types.Position(0, 0))

_DocumentChange = types.TextDocumentEdit | types.CreateFile | types.RenameFile


def text_edits(view: View, edits: Iterable[Edit]) -> list[types.TextEdit]:
    return [types.TextEdit(view.range(span), text) for span, text in edits]


def workspace_edit(ls: Connection, view: View, change: Change) -> types.WorkspaceEdit | None:
    """None if the change creates or moves a file and the client cannot."""
    operations = ls.capability("workspace.workspace_edit.resource_operations") or ()
    if (change.created and "create" not in operations) or (change.moved and "rename" not in operations):
        return None
    edits = {view.uri_of(path): text_edits(view, found) for path, found in by_file(change.edits).items()}
    if not (change.created or change.moved or ls.client_offers("workspace.workspace_edit.document_changes")):
        return types.WorkspaceEdit(changes=edits)
    changes: list[_DocumentChange] = [_document_edit(ls, uri, found) for uri, found in edits.items()]
    for path, text in change.created.items():
        uri = view.uri_of(path)
        changes += [types.CreateFile(uri), _document_edit(ls, uri, [types.TextEdit(FILE_START, text)])]
    changes += (types.RenameFile(view.uri_of(old), view.uri_of(new)) for old, new in change.moved.items())
    return types.WorkspaceEdit(document_changes=changes)


def _document_edit(ls: Connection, uri: str, edits: list[types.TextEdit]) -> types.TextDocumentEdit:
    document = ls.documents.find(uri)
    version = document.version if document else None
    return types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(uri, version), edits)
