"""Registers the handler of every LSP method and command."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable
from functools import cache, partial
from typing import Any, get_args

from lsprotocol import types

from touba_core.ide.edits import ActionKind
from touba_lsp import previews
from touba_lsp.conversions import LEGEND, REFACTORING_KINDS
from touba_lsp.documents import View
from touba_lsp.handlers import lifecycle, searches
from touba_lsp.running import command_table
from touba_lsp.server import ToubaServer

Handler = Callable[..., object]

_imported: Callable[[str], Handler] = cache(pkgutil.resolve_name)


def _lazy(name: str) -> Handler:
    """Returns a handler that imports its module at the first request, to keep start-up short."""

    def handler(ls: ToubaServer, *arguments: object) -> object:
        return _imported(f"touba_lsp.{name}")(ls, *arguments)

    return handler


def _in_file(name: str, view_of: Callable[..., View | None] = ToubaServer.current_view) -> Handler:
    """Returns a lazy handler that also gets a view of the request's document. With none, it answers null."""
    handle = _lazy(name)

    def handler(ls: ToubaServer, params: Any) -> object:
        view = view_of(ls, params.text_document)
        return view and handle(ls, view, params)

    return handler


_in_source = partial(_in_file, view_of=ToubaServer.source_view)


def _files(*patterns: tuple[str, types.FileOperationPatternKind | None]) -> object:
    return types.FileOperationRegistrationOptions(
        [types.FileOperationFilter(types.FileOperationPattern(*one), scheme="file") for one in patterns]
    )


_HANDLERS: dict[str, Handler] = {
    types.INITIALIZE: lifecycle.initialize,
    types.INITIALIZED: lifecycle.initialized,
    types.SHUTDOWN: lifecycle.shutdown,
    types.TEXT_DOCUMENT_DID_OPEN: lifecycle.did_open,
    types.TEXT_DOCUMENT_DID_CHANGE: lifecycle.did_change,
    types.TEXT_DOCUMENT_DID_CLOSE: lifecycle.did_close,
    types.TEXT_DOCUMENT_DID_SAVE: lifecycle.disk_may_have_changed,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION: lifecycle.did_change_configuration,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES: lifecycle.did_change_watched_files,
    types.WORKSPACE_DID_CHANGE_WORKSPACE_FOLDERS: lifecycle.did_change_workspace_folders,
    types.WORKSPACE_DID_CREATE_FILES: lifecycle.disk_may_have_changed,
    types.WORKSPACE_DID_DELETE_FILES: lifecycle.disk_may_have_changed,
    types.WORKSPACE_DID_RENAME_FILES: lifecycle.disk_may_have_changed,
    types.TEXT_DOCUMENT_CODE_ACTION: _lazy("handlers.actions:code_actions"),
    types.CODE_ACTION_RESOLVE: _lazy("handlers.actions:resolve"),
    types.TEXT_DOCUMENT_COMPLETION: _in_file("handlers.completion:complete"),
    types.COMPLETION_ITEM_RESOLVE: _lazy("handlers.completion:resolve"),
    types.TEXT_DOCUMENT_FORMATTING: _in_source("handlers.formatting:format_document"),
    types.TEXT_DOCUMENT_RANGE_FORMATTING: _in_source("handlers.formatting:format_range"),
    types.TEXT_DOCUMENT_RANGES_FORMATTING: _in_source("handlers.formatting:format_ranges"),
    types.TEXT_DOCUMENT_ON_TYPE_FORMATTING: _in_source("handlers.formatting:format_on_type"),
    types.TEXT_DOCUMENT_SIGNATURE_HELP: _in_source("handlers.hints:signature_help"),
    types.TEXT_DOCUMENT_INLAY_HINT: _lazy("handlers.hints:inlay_hints"),
    types.TEXT_DOCUMENT_INLINE_VALUE: _lazy("handlers.hints:inline_values"),
    types.TEXT_DOCUMENT_CODE_LENS: _lazy("handlers.lenses:code_lenses"),
    types.TEXT_DOCUMENT_HOVER: _in_file("handlers.hover:hover"),
    types.TEXT_DOCUMENT_DEFINITION: _in_file("handlers.hover:definition"),
    types.TEXT_DOCUMENT_IMPLEMENTATION: _in_file("handlers.hover:implementation"),
    types.TEXT_DOCUMENT_REFERENCES: searches.in_file("navigation:find_references"),
    types.TEXT_DOCUMENT_DOCUMENT_HIGHLIGHT: _in_file("handlers.navigation:highlight"),
    types.TEXT_DOCUMENT_TYPE_DEFINITION: _in_file("handlers.navigation:go_to_type"),
    types.WORKSPACE_SYMBOL: searches.in_workspace("navigation:find_symbols"),
    types.TEXT_DOCUMENT_PREPARE_CALL_HIERARCHY: searches.in_file("navigation:prepare_calls"),
    types.CALL_HIERARCHY_INCOMING_CALLS: searches.of_item("navigation:incoming_calls"),
    types.CALL_HIERARCHY_OUTGOING_CALLS: searches.of_item("navigation:outgoing_calls"),
    types.TEXT_DOCUMENT_PREPARE_RENAME: searches.for_edit("rename:prepare_rename"),
    types.TEXT_DOCUMENT_RENAME: searches.for_edit("rename:rename"),
    types.WORKSPACE_WILL_RENAME_FILES: _lazy("handlers.rename:will_rename_files"),
    types.TEXT_DOCUMENT_DOCUMENT_SYMBOL: _in_source("handlers.structure:document_symbols"),
    types.TEXT_DOCUMENT_FOLDING_RANGE: _in_source("handlers.structure:folding_ranges"),
    types.TEXT_DOCUMENT_SELECTION_RANGE: _in_source("handlers.structure:selection_ranges"),
    types.TEXT_DOCUMENT_DOCUMENT_LINK: _in_source("handlers.structure:document_links"),
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL: _in_source("handlers.semantic_tokens:full"),
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL_DELTA: _in_source("handlers.semantic_tokens:delta"),
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE: _in_source("handlers.semantic_tokens:in_range"),
}

_FILE, _FOLDER = types.FileOperationPatternKind.File, types.FileOperationPatternKind.Folder
# Folders count too, and they can have any name.
_ANY_FILE = _files(("**/*", None))

_OPTIONS: dict[str, object] = {
    types.WORKSPACE_DID_CREATE_FILES: _ANY_FILE,
    types.WORKSPACE_DID_DELETE_FILES: _ANY_FILE,
    types.WORKSPACE_DID_RENAME_FILES: _ANY_FILE,
    types.WORKSPACE_WILL_RENAME_FILES: _files(
        ("**/*.tb", _FILE), ("**/*.json", _FILE), ("**/*.{py,mjs,js,cjs}", _FILE), ("**/*", _FOLDER)
    ),
    types.TEXT_DOCUMENT_CODE_ACTION: types.CodeActionOptions(
        sorted({*get_args(ActionKind), *REFACTORING_KINDS, command_table.ACTION_KIND, previews.KIND}),
        resolve_provider=True,
    ),
    types.TEXT_DOCUMENT_COMPLETION: types.CompletionOptions([".", '"'], resolve_provider=True),
    types.TEXT_DOCUMENT_RANGE_FORMATTING: types.DocumentRangeFormattingOptions(ranges_support=True),
    # The line break, and the last characters of the words after which the formatter re-indents a new line.
    types.TEXT_DOCUMENT_ON_TYPE_FORMATTING: types.DocumentOnTypeFormattingOptions("\n", [" ", "e", "o", "d"]),
    types.TEXT_DOCUMENT_SIGNATURE_HELP: types.SignatureHelpOptions([" "], ["\n"]),
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL: LEGEND,
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_FULL_DELTA: LEGEND,
    types.TEXT_DOCUMENT_SEMANTIC_TOKENS_RANGE: LEGEND,
}

_COMMANDS: dict[str, Handler] = {
    "touba.applyAction": _lazy("handlers.actions:apply_action"),
    "touba.finishRefactoring": _lazy("handlers.refactorings:finish"),
    "touba.move": _lazy("handlers.move:move"),
    "touba.moveTargets": _lazy("handlers.move:move_targets"),
    "touba.bind": _lazy("handlers.binding:bind"),
    "touba.mcpTools": _lazy("handlers.mcp_import:list_tools"),
    "touba.importMcp": _lazy("handlers.mcp_import:import_tools"),
    previews.COMMAND: _lazy("handlers.air:preview_air"),
    "touba.linkedAir": _lazy("handlers.air:linked_air"),
    "touba.authority": _lazy("handlers.authority:authority"),
    "touba.graph": _lazy("handlers.graphs:graph"),
    "touba.map": _lazy("handlers.graphs:program_map"),
    "touba.fingerprints": _lazy("handlers.graphs:program_fingerprints"),
    "touba.verify": _lazy("handlers.verification_commands:verify"),
    "touba.showVerdict": _lazy("handlers.verification_commands:show_verdict"),
    "touba.showToSigner": _lazy("handlers.verification_commands:show_to_signer"),
    "touba.saveWitness": _lazy("handlers.verification_commands:save_witness"),
    "touba.debugWitness": _lazy("handlers.verification_commands:debug_witness"),
    **command_table.COMMANDS,
}


def create_server() -> ToubaServer:
    server = ToubaServer()
    for method, handler in _HANDLERS.items():
        server.feature(method, _OPTIONS.get(method))(handler)
    for name, command in _COMMANDS.items():
        server.command(name)(command)
    return server
