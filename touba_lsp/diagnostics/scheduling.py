"""Decides when each file is checked.

The edited document is checked at once, other open ones between messages, and the rest once typing pauses.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from weakref import WeakKeyDictionary

from lsprotocol import types

from touba_core.base.cooperative import finished
from touba_core.ide.diagnostics import (
    diagnostics,
    draft_diagnostics,
    preparations,
)
from touba_core.ide.host.json_files import host_file
from touba_core.ide.semantic_tokens import enums_of
from touba_core.project.disk import is_json
from touba_core.project.program import Program, Report
from touba_lsp.connection import Connection
from touba_lsp.conversions import diagnostic_of
from touba_lsp.diagnostics.delivery import Delivery, RuntimeDiagnostics
from touba_lsp.diagnostics.sweep import Sweep
from touba_lsp.documents import Document, View

# After a check that took this long, keystrokes may be waiting, and only the last of them needs one.
_SLOW_SECONDS = 0.05
# A JSON file that needs more programs checked than this is left to the sweep, which yields between them.
_MAX_PROGRAMS_AT_ONCE = 20


class Refresh:
    """Asks the client for new inlay hints and semantic tokens when an import changes what names mean."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._last: WeakKeyDictionary[Document, Program] = WeakKeyDictionary()
        self._is_due = False

    def checked(self, document: Document, program: Program) -> None:
        last, self._last[document] = self._last.get(document), program
        # After an edit to the document itself, the client asks unprompted.
        if last and last.entry.file is program.entry.file and last.entry is not program.entry:
            self._is_due |= _meanings(last) != _meanings(program)

    def send_if_due(self) -> None:
        connection, is_due, self._is_due = self._connection, self._is_due, False
        if is_due and connection.client_supports("workspace.inlay_hint.refresh_support"):
            connection.workspace_inlay_hint_refresh(None)
        if is_due and connection.client_supports("workspace.semantic_tokens.refresh_support"):
            connection.workspace_semantic_tokens_refresh(None)


def _meanings(program: Program) -> object:
    """Returns a key for what names resolve to. Facts compare by identity, and change only with a lookup."""
    entry = program.entry
    return entry.declarations, entry.scope.names, enums_of(program)


def _is_fully_checked(view: View) -> bool:
    """Whether the file's imports are checked. Until they are, its last diagnostics beat a draft."""
    return is_json(view.path) or view.snapshot.is_settled(view.path)


class Diagnostics:
    """Schedules the checks that follow each change to a document or to the disk."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.on_change: Callable[[], None] = lambda: None
        self.authority_warnings: Callable[[View], list[Report]] = lambda view: []
        self.verification_reports: Callable[[View], list[Report]] = lambda view: []
        self.runtime = RuntimeDiagnostics()
        self.delivery = Delivery(connection, self.runtime)
        self.sweep = Sweep(
            connection, self.delivery, self._recheck, lambda view: self.verification_reports(view)
        )
        self._refresh = Refresh(connection)
        self._to_recheck: dict[Document, None] = {}
        self._next_turn: asyncio.Handle | None = None
        self._postponed: set[Document] = set()
        self._was_slow = False

    def opened(self, document: Document) -> None:
        self.delivery.opened(document)
        self.sweep.opened(document)
        self.recheck_all()
        self._check_edited(document)
        # A first check also loads libraries and imports, so it says nothing about the next.
        self._was_slow = False

    def edited(self, document: Document) -> None:
        """Checks the edited document at once, and the other open ones between the next messages."""
        self.runtime.drop_outdated(self._connection.documents.snapshot)
        try:
            if not self._was_slow:
                self._check_edited(document)
            elif document not in self._postponed:
                self._postponed.add(document)
                asyncio.get_running_loop().call_soon(self._check_edited, document)
        finally:
            # An exception in this document's check must not leave the others stale.
            self.sweep.start_after_pause()
            self.on_change()
            self._recheck_sources(but=document)

    def closed(self, document: Document) -> None:
        """Clears a buffer's diagnostics. If it is in a project, the sweep checks the saved text."""
        self.delivery.clear(document.uri, always_push=not is_json(document.path))
        self.recheck_all()

    def runtime_changed(self, path: Path) -> None:
        """Publishes a file's changed runtime diagnostics. An open file gets them before the run's reply."""
        for document in self._connection.documents:
            if document.path == path:
                if not is_json(path):
                    finished(self._connection.documents.snapshot.settling(path))
                self._recheck(document)
        self.recheck_all()

    def recheck_all(self) -> None:
        self.runtime.drop_outdated(self._connection.documents.snapshot)
        self.sweep.start_after_pause()
        self.on_change()
        self._recheck_sources()

    def reviewed(self, document: Document) -> None:
        """Schedules a recheck of a document whose authority warnings have changed."""
        self._to_recheck[document] = None
        self._schedule()

    def verified(self, paths: set[Path]) -> None:
        """Publishes the files whose verification has changed, open or closed."""
        if paths:
            self._to_recheck |= {one: None for one in self._connection.documents if one.path in paths}
            for path in paths:
                self.sweep.publish_again(path)
            self._schedule()

    def pull(self, uri: str) -> list[types.Diagnostic]:
        view, document = self._connection.view(uri), self._connection.documents.find(uri)
        if view is None:
            return []
        if document is None:
            checked = (diagnostic_of(view, report) for report in self._reports(view))
            return [*self.runtime.of(view.snapshot, view.path), *checked]
        if _is_fully_checked(view) or not self.delivery.has(view.uri, document.version):
            self.delivery.store(view, self._reports(view), document.version)
        return self.delivery.items(view.uri)

    def _reports(self, view: View) -> list[Report]:
        return [*self._own_reports(view), *self.verification_reports(view)]

    def _own_reports(self, view: View) -> list[Report]:
        if is_json(view.path):
            return diagnostics(view.snapshot, view.path)
        if document := self._connection.documents.find(view.uri):
            self._refresh.checked(document, view.snapshot.program(view.path))
        if not view.snapshot.is_settled(view.path):
            return draft_diagnostics(view.snapshot, view.path)
        self._connection.documents.remember_if_valid(view)
        return [*diagnostics(view.snapshot, view.path), *self.authority_warnings(view)]

    def _check_edited(self, document: Document) -> None:
        self._postponed.discard(document)
        self._to_recheck.pop(document, None)
        if view := self._connection.view_if_open(document):
            started = time.process_time()
            if len(list(preparations(view.snapshot, view.path))) > _MAX_PROGRAMS_AT_ONCE:
                return
            has_changed = self.delivery.store(view, self._reports(view), document.version)
            # Other servers look after the JSON that is not Touba's.
            if has_changed or not is_json(view.path) or host_file(view.snapshot, view.path):
                self.delivery.push(view.uri)
            self._was_slow = time.process_time() - started > _SLOW_SECONDS

    def _recheck_sources(self, but: Document | None = None) -> None:
        # Those that already wait keep their place, so that steady typing starves none.
        sources = (other for other in self._connection.documents if not is_json(other.path))
        self._to_recheck |= dict.fromkeys(other for other in sources if other is not but)
        self._schedule()

    def _schedule(self) -> None:
        if self._next_turn is None:
            self._next_turn = asyncio.get_running_loop().call_soon(self._take_turn)

    def _take_turn(self) -> None:
        self._next_turn = None
        if self._to_recheck:
            document = next(iter(self._to_recheck))
            del self._to_recheck[document]
            self._schedule()
            self._recheck(document)
        elif not self._connection.protocol.is_shut_down:
            self.delivery.refresh_if_due()
            self._refresh.send_if_due()

    def _recheck(self, document: Document) -> None:
        view = self._connection.view_if_open(document)
        if view and _is_fully_checked(view):
            self.delivery.update(view, self._reports(view), document.version)
