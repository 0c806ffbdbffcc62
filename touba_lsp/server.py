"""The state of one connection."""

from __future__ import annotations

import logging
from functools import reduce
from typing import TYPE_CHECKING, Any

from lsprotocol import types
from pygls.exceptions import FeatureRequestError
from pygls.lsp.server import LanguageServer

from touba_core import __version__
from touba_core.project.disk import is_json
from touba_core.project.snapshot import Snapshot
from touba_core.project.workspace import Workspace
from touba_core.syntax.source_file import SourceFile
from touba_lsp.authority.reviews import Reviews
from touba_lsp.diagnostics import Diagnostics
from touba_lsp.documents import Documents, View
from touba_lsp.previews import Previews
from touba_lsp.protocol import StrictProtocol, tolerant_converter
from touba_lsp.running.runs import Runs
from touba_lsp.watching import DiskWatch

if TYPE_CHECKING:
    from touba_core.ide.completion.items import Completions

_log = logging.getLogger(__name__)


class ToubaServer(LanguageServer):
    protocol: StrictProtocol

    def __init__(self) -> None:
        super().__init__(
            "touba-lsp", __version__, protocol_cls=StrictProtocol, converter_factory=tolerant_converter
        )
        self.files = Workspace(defers=True)
        self.documents = Documents(self.files)
        self.diagnostics = Diagnostics(self)
        self.previews = Previews(self)
        self.runs = Runs(self)
        self.reviews = Reviews(self)
        self.runs.settings.on_change = self.reviews.renew_after_pause
        self.client_name: str | None = None
        # The number, snapshot and items of the last list, for the editor to ask about one of them.
        self.last_completions: tuple[int, Snapshot, Completions] | None = None
        self.watch = DiskWatch(self.files, self.diagnostics.recheck_all)

    def view(self, uri: str) -> View | None:
        """None if there is no text at that URI."""
        view = self.documents.view(uri)
        return view if view and isinstance(view.snapshot.files.source(view.path), SourceFile) else None

    def current_view(self, document: types.TextDocumentIdentifier) -> View | None:
        """Of a source or a JSON file."""
        self.watch.look_if_cheap()
        return self.view(document.uri)

    def source_view(self, document: types.TextDocumentIdentifier) -> View | None:
        view = self.current_view(document)
        return view if view and not is_json(view.path) else None

    def capability(self, path: str) -> Any:
        """What the client says at a dotted path, or None."""
        return reduce(
            lambda parent, name: parent and getattr(parent, name), path.split("."), self.client_capabilities
        )

    def client_offers(self, path: str) -> bool:
        return bool(self.capability(path))

    def report_server_error(self, error: Exception, source: object) -> None:
        """Logs in place of pygls's pop-up, which would come back with every keystroke."""
        # A failed request is already logged, and its reply carries the error.
        if source is not FeatureRequestError:
            _log.error("Internal error", exc_info=error.__context__ or True)
            self.window_log_message(
                types.LogMessageParams(types.MessageType.Error, f"Internal error: {error}")
            )
