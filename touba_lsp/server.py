"""The language server: a connection, and the parts that keep state between requests."""

from __future__ import annotations

from typing import TYPE_CHECKING

from touba_core.project.snapshot import Snapshot
from touba_lsp.connection import Connection
from touba_lsp.diagnostics.scheduling import Diagnostics
from touba_lsp.helpers import Helpers
from touba_lsp.previews import Previews
from touba_lsp.reviews import Reviews
from touba_lsp.running.state import ServerRuns
from touba_lsp.settings import EditorSettings
from touba_lsp.verifications import Verifications

if TYPE_CHECKING:
    from touba_core.ide.completion.items import Completions


class ToubaServer(Connection):
    """Creates the parts and wires them together. Only request handlers import it."""

    def __init__(self) -> None:
        super().__init__()
        self.diagnostics = Diagnostics(self)
        self.previews = Previews(self)
        self.settings = EditorSettings()
        self.runs = ServerRuns(self, self.diagnostics, self.settings)
        helpers = Helpers(lambda: self.documents.snapshot)
        self.reviews = Reviews(self, self.diagnostics, self.settings, helpers)
        self.verifications = Verifications(self, self.diagnostics, self.settings, helpers)

        self.watch.on_change = self.diagnostics.recheck_all
        self.diagnostics.on_change = self.settings.on_change = self._renew_after_pause
        self.diagnostics.authority_warnings = self.reviews.warnings
        self.diagnostics.verification_reports = self.verifications.reports
        # The number, snapshot and items of the last completion list, for `completionItem/resolve`.
        self.last_completions: tuple[int, Snapshot, Completions] | None = None

    def _renew_after_pause(self) -> None:
        self.reviews.renew_after_pause()
        self.verifications.renew_after_pause()
