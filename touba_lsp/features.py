"""Everything that the server offers, in one table."""

from __future__ import annotations

from collections.abc import Callable

from lsprotocol import types

from touba_lsp import previews
from touba_lsp.handlers import air, lifecycle, names
from touba_lsp.server import ToubaServer

# Folders count too, and they can have any name.
_ANY_FILE = types.FileOperationRegistrationOptions(
    [types.FileOperationFilter(types.FileOperationPattern("**/*"), scheme="file")]
)

_FEATURES: list[tuple[str, Callable[..., object], object]] = [
    (types.INITIALIZE, lifecycle.initialize, None),
    (types.INITIALIZED, lifecycle.initialized, None),
    (types.TEXT_DOCUMENT_DID_OPEN, lifecycle.did_open, None),
    (types.TEXT_DOCUMENT_DID_CHANGE, lifecycle.did_change, None),
    (types.TEXT_DOCUMENT_DID_CLOSE, lifecycle.did_close, None),
    (types.TEXT_DOCUMENT_DID_SAVE, lifecycle.disk_may_have_changed, None),
    (types.WORKSPACE_DID_CHANGE_WATCHED_FILES, lifecycle.did_change_watched_files, None),
    (types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS, lifecycle.did_change_workspace_folders, None),
    (types.WORKSPACE_DID_CREATE_FILES, lifecycle.disk_may_have_changed, _ANY_FILE),
    (types.WORKSPACE_DID_DELETE_FILES, lifecycle.disk_may_have_changed, _ANY_FILE),
    (types.WORKSPACE_DID_RENAME_FILES, lifecycle.disk_may_have_changed, _ANY_FILE),
    (types.TEXT_DOCUMENT_HOVER, names.hover, None),
    (types.TEXT_DOCUMENT_DEFINITION, names.definition, None),
    (types.TEXT_DOCUMENT_CODE_LENS, air.code_lenses, None),
    (types.TEXT_DOCUMENT_CODE_ACTION, air.code_actions, types.CodeActionOptions([air.ACTION_KIND])),
]


def create_server() -> ToubaServer:
    server = ToubaServer()
    for method, handler, options in _FEATURES:
        server.feature(method, options)(handler)
    server.command(previews.COMMAND)(air.preview_air)
    return server
