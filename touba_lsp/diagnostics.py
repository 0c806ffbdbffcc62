"""Decides when each open document is checked."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from pathlib import Path

from lsprotocol import types

from touba_core.base.cooperative import finished
from touba_core.ide.diagnostics import diagnostics, draft_diagnostics, preparations
from touba_core.ide.host.json_files import host_file
from touba_core.project.disk import is_json
from touba_core.project.program import Report
from touba_lsp.connection import Connection
from touba_lsp.delivery import Delivery
from touba_lsp.documents import Document, View
from touba_lsp.refresh import Refresh
from touba_lsp.reports import diagnostic_of
from touba_lsp.running.marks import Marks
from touba_lsp.sweep import Sweep

# After a check that took this long, keystrokes may be waiting, and only the last of them needs one.
_SLOW_SECONDS = 0.05
# A JSON file that needs more programs checked than this is left to the sweep, which yields between them.
_MOST_PROGRAMS_AT_ONCE = 20


def _is_whole(view: View) -> bool:
    """If not, what the file already shows is better than a draft, until the sweep has been."""
    return is_json(view.path) or view.snapshot.is_settled(view.path)


class Diagnostics:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self.on_change: Callable[[], None] = lambda: None
        self.authority_warnings: Callable[[View], list[Report]] = lambda view: []
        self.marks = Marks()
        self.delivery = Delivery(connection, self.marks)
        self.sweep = Sweep(connection, self.delivery, self._recheck)
        self._refresh = Refresh(connection)
        self._to_recheck: dict[Document, None] = {}
        self._next_turn: asyncio.Handle | None = None
        self._postponed: set[Document] = set()
        self._was_slow = False

    def opened(self, document: Document) -> None:
        self.sweep.opened(document)
        self.recheck_all()
        self._check_edited(document)
        # A first check also loads libraries and imports, so it says nothing about the next.
        self._was_slow = False

    def edited(self, document: Document) -> None:
        """The document being typed in is checked at once. The others take turns with the next messages."""
        self.marks.drop_outdated(self._connection.documents.snapshot)
        try:
            if not self._was_slow:
                self._check_edited(document)
            elif document not in self._postponed:
                self._postponed.add(document)
                asyncio.get_running_loop().call_soon(self._check_edited, document)
        finally:
            # A fault in this document's check must not leave the others stale.
            self.sweep.start_after_pause()
            self.on_change()
            self._recheck_sources(but=document)

    def closed(self, document: Document) -> None:
        """The buffer's diagnostics go. If the file is part of a project, the sweep brings the disk's."""
        self.delivery.clear(document.uri, always_push=not is_json(document.path))
        self.recheck_all()

    def marked(self, path: Path) -> None:
        """A run has changed this file's marks. An open file gets them before the run's reply."""
        for document in self._connection.documents:
            if document.path == path:
                if not is_json(path):
                    finished(self._connection.documents.snapshot.settling(path))
                self._recheck(document)
        self.recheck_all()

    def recheck_all(self) -> None:
        self.marks.drop_outdated(self._connection.documents.snapshot)
        self.sweep.start_after_pause()
        self.on_change()
        self._recheck_sources()

    def reviewed(self, document: Document) -> None:
        """What is drawn from its AIR has caught up with it."""
        self._to_recheck[document] = None
        self._schedule()

    def pull(self, uri: str) -> list[types.Diagnostic]:
        view, document = self._connection.view(uri), self._connection.documents.find(uri)
        if view is None:
            return []
        if document is None:
            checked = (diagnostic_of(view, report) for report in self._reports(view))
            return [*self.marks.of(view.snapshot, view.path), *checked]
        if _is_whole(view) or not self.delivery.has(view.uri, document.version):
            self.delivery.store(view, self._reports(view), document.version)
        return self.delivery.items(view.uri)

    def _reports(self, view: View) -> list[Report]:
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
            if len(list(preparations(view.snapshot, view.path))) > _MOST_PROGRAMS_AT_ONCE:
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
        if view and _is_whole(view):
            self.delivery.update(view, self._reports(view), document.version)
