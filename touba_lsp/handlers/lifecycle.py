"""Handles initialisation, document synchronisation, file events and pull diagnostics."""

from __future__ import annotations

from contextlib import suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException

from touba_core.manifest.json_values import members_at
from touba_lsp.columns import Columns
from touba_lsp.documents import WATCHER_REGISTRATION
from touba_lsp.server import ToubaServer
from touba_lsp.settings import SECTION


def initialize(ls: ToubaServer, params: types.InitializeParams) -> None:
    ls.documents.columns = Columns(ls.workspace.position_encoding or "utf-16")
    ls.client_name = params.client_info.name if params.client_info else None
    _read_folders(ls)
    ls.settings.initialize(params.initialization_options)
    if _can_pull_diagnostics(ls):
        ls.diagnostics.delivery.is_pulled = True
        options = types.DiagnosticOptions(inter_file_dependencies=True, workspace_diagnostics=True)
        ls.feature(types.TEXT_DOCUMENT_DIAGNOSTIC, options)(pull_diagnostics)
        ls.feature(types.WORKSPACE_DIAGNOSTIC)(pull_workspace_diagnostics)
    ls.watch.poll()


def _can_pull_diagnostics(ls: ToubaServer) -> bool:
    """Whether the client pulls again on a refresh. If not, an import's change would leave it stale."""
    # Neovim 0.12 answers a refresh with a workspace pull alone, and ignores that for open buffers.
    return (
        ls.client_supports("text_document.diagnostic")
        and ls.client_supports("workspace.diagnostics.refresh_support")
        and ls.client_name != "Neovim"
    )


def initialized(ls: ToubaServer, params: types.InitializedParams) -> None:
    ls.diagnostics.recheck_all()
    if ls.client_supports("workspace.did_change_watched_files.dynamic_registration"):
        # The answer does not matter: polling finds the same changes a little later.
        ls.client_register_capability(types.RegistrationParams([WATCHER_REGISTRATION]))


def did_change_workspace_folders(ls: ToubaServer, params: types.DidChangeWorkspaceFoldersParams) -> None:
    _read_folders(ls)
    ls.diagnostics.recheck_all()


def _read_folders(ls: ToubaServer) -> None:
    uris = [folder.uri for folder in ls.workspace.folders.values()]
    ls.documents.set_folders(uris or ([ls.workspace.root_uri] if ls.workspace.root_uri else []))


def did_open(ls: ToubaServer, params: types.DidOpenTextDocumentParams) -> None:
    ls.watch.refresh()
    ls.diagnostics.opened(ls.documents.open(params.text_document))


def did_change(ls: ToubaServer, params: types.DidChangeTextDocumentParams) -> None:
    if document := ls.documents.find(params.text_document.uri):
        ls.watch.refresh_if_cheap()
        ls.documents.change(document, params)
        ls.diagnostics.edited(document)


def did_close(ls: ToubaServer, params: types.DidCloseTextDocumentParams) -> None:
    if document := ls.documents.find(params.text_document.uri):
        ls.documents.close(document)
        ls.diagnostics.closed(document)


def did_change_watched_files(ls: ToubaServer, params: types.DidChangeWatchedFilesParams) -> None:
    ls.watch.refresh(change.uri for change in params.changes)


def disk_may_have_changed(ls: ToubaServer, params: object) -> None:
    ls.watch.refresh()


def pull_diagnostics(
    ls: ToubaServer, params: types.DocumentDiagnosticParams
) -> types.RelatedFullDocumentDiagnosticReport:
    ls.watch.refresh_if_cheap()
    return types.RelatedFullDocumentDiagnosticReport(items=ls.diagnostics.pull(params.text_document.uri))


async def pull_workspace_diagnostics(
    ls: ToubaServer, params: types.WorkspaceDiagnosticParams
) -> types.WorkspaceDiagnosticReport:
    ls.watch.refresh_if_cheap()
    ls.diagnostics.delivery.workspace_pulled()
    await ls.diagnostics.sweep.finished.wait()
    previous = {known.uri: known.value for known in params.previous_result_ids}
    return types.WorkspaceDiagnosticReport(list(ls.diagnostics.delivery.workspace_reports(previous)))


async def did_change_configuration(ls: ToubaServer, params: types.DidChangeConfigurationParams) -> None:
    if SECTION in (settings := members_at(params.settings)):
        ls.settings.change(settings[SECTION])
    elif ls.client_supports("workspace.configuration"):
        # Such a client says only that something has changed.
        wanted = types.ConfigurationParams([types.ConfigurationItem(section=SECTION)])
        with suppress(JsonRpcException):
            ls.settings.change(next(iter(await ls.workspace_configuration_async(wanted) or ()), None))


def shutdown(ls: ToubaServer, params: None) -> None:
    ls.runs.leave()
