"""The connection to one client: what the server's parts may use without knowing of each other."""

from __future__ import annotations

import logging
from functools import reduce
from typing import Any

from lsprotocol import types
from pygls.exceptions import FeatureRequestError
from pygls.lsp.server import LanguageServer

from touba_core import __version__
from touba_core.base.printable import visible
from touba_core.project.disk import is_json
from touba_core.project.tree_cache import TreeCache
from touba_core.project.workspace import Workspace
from touba_core.syntax.source_file import SourceFile
from touba_lsp.documents import DiskWatch, Document, Documents, View
from touba_lsp.long_requests import LongRequests
from touba_lsp.protocol import StrictProtocol, tolerant_converter

_log = logging.getLogger(__name__)


class Connection(LanguageServer):
    """Sends messages to the client, and holds its capabilities and its open documents."""

    protocol: StrictProtocol

    def __init__(self) -> None:
        super().__init__(
            "touba-lsp", __version__, protocol_cls=StrictProtocol, converter_factory=tolerant_converter
        )
        self.files = Workspace(defers=True, trees=TreeCache())
        self.documents = Documents(self.files)
        self.watch = DiskWatch(self.files, self.documents)
        self.long_requests = LongRequests()
        self.client_name: str | None = None
        self.has_shown_lenses = False

    def view(self, uri: str) -> View | None:
        """Returns a view of the text at a URI, or None if there is no text there."""
        view = self.documents.view(uri)
        return view if view and isinstance(view.snapshot.files.source(view.path), SourceFile) else None

    def view_if_open(self, document: Document) -> View | None:
        """Returns a view for deferred work, or None if the document or the server has closed since."""
        is_open = self.documents.find(document.uri) is document and not self.protocol.is_shut_down
        return self.view(document.uri) if is_open else None

    def current_view(self, document: types.TextDocumentIdentifier) -> View | None:
        """Returns a view of a source or JSON file, after a quick check for changes on disk."""
        self.watch.refresh_if_cheap()
        return self.view(document.uri)

    def source_view(self, document: types.TextDocumentIdentifier) -> View | None:
        view = self.current_view(document)
        return view if view and not is_json(view.path) else None

    def capability(self, path: str) -> Any:
        """Returns the client's capability at a dotted path, or None."""
        return reduce(
            lambda parent, name: parent and getattr(parent, name), path.split("."), self.client_capabilities
        )

    def client_supports(self, path: str) -> bool:
        return bool(self.capability(path))

    def show_message(self, kind: types.MessageType, text: str) -> None:
        self.window_show_message(types.ShowMessageParams(kind, text))

    def refresh_lenses(self) -> None:
        is_wanted = self.has_shown_lenses and not self.protocol.is_shut_down
        if is_wanted and self.client_supports("workspace.code_lens.refresh_support"):
            self.workspace_code_lens_refresh(None)

    def report_server_error(self, error: Exception, source: object) -> None:
        """Logs an error in place of pygls's pop-up, which would come back with every keystroke."""
        # A failed request is already logged, and its reply carries the error.
        if source is not FeatureRequestError:
            _log.error("Internal error", exc_info=error.__context__ or True)
            self.window_log_message(
                types.LogMessageParams(types.MessageType.Error, f"Internal error: {error}")
            )


def as_message(text: str) -> str:
    """Makes text safe for a pop-up, where VS Code would turn `[label](command:…)` into a live link."""
    return visible(text.replace("\n", " ")).replace("](", "] (")
