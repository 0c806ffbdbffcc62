"""Keeps the client's diagnostics current, by pushing them or by telling it when to pull."""

from __future__ import annotations

import asyncio
from typing import TYPE_CHECKING

from lsprotocol import types

from touba_core.base.codes import Error, Hint, Warn
from touba_core.ide.diagnostics import diagnostics
from touba_core.project.disk import is_json
from touba_core.project.program import Report
from touba_lsp.documents import Document, View

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

_SEVERITIES = {
    Error: types.DiagnosticSeverity.Error,
    Warn: types.DiagnosticSeverity.Warning,
    Hint: types.DiagnosticSeverity.Hint,
}


class Diagnostics:
    def __init__(self, server: ToubaServer) -> None:
        self._server = server
        self.are_pulled = False
        # What the client has, or has been told to fetch.
        self._known: dict[Document, list[types.Diagnostic]] = {}
        self._to_recheck: dict[Document, None] = {}
        self._is_refresh_due = False
        self._next_turn: asyncio.Handle | None = None

    def edited(self, document: Document) -> None:
        """The document being typed in is checked at once. The others take turns with the next messages."""
        self.recheck_all()
        del self._to_recheck[document]
        self._known[document] = self.of(document.uri)
        self._push(document)

    def closed(self, document: Document) -> None:
        self._known.pop(document, None)
        if not self.are_pulled:
            self._server.text_document_publish_diagnostics(types.PublishDiagnosticsParams(document.uri, []))
        self.recheck_all()

    def of(self, uri: str) -> list[types.Diagnostic]:
        view = self._server.view(uri)
        if view is None or is_json(view.path):
            return []
        self._server.previews.remember(view)
        return [_diagnostic(view, report) for report in diagnostics(view.snapshot, view.path)]

    def recheck_all(self) -> None:
        # Those that already wait keep their place, so that steady typing starves none.
        self._to_recheck |= dict.fromkeys(self._server.documents)
        self._schedule()

    def _schedule(self) -> None:
        if self._next_turn is None:
            self._next_turn = asyncio.get_running_loop().call_soon(self._take_turn)

    def _take_turn(self) -> None:
        self._next_turn = None
        if self._server.protocol.is_shut_down:
            return
        if self._to_recheck:
            document = next(iter(self._to_recheck))
            del self._to_recheck[document]
            self._schedule()
            if self._server.documents.find(document.uri) is document:
                self._recheck(document)
        elif self._is_refresh_due:
            self._is_refresh_due = False
            self._server.workspace_diagnostic_refresh(None)

    def _recheck(self, document: Document) -> None:
        found = self.of(document.uri)
        if found != self._known.get(document):
            self._known[document] = found
            self._is_refresh_due = self.are_pulled
            self._push(document)

    def _push(self, document: Document) -> None:
        if not self.are_pulled:
            params = types.PublishDiagnosticsParams(document.uri, self._known[document], document.version)
            self._server.text_document_publish_diagnostics(params)


def _diagnostic(view: View, report: Report) -> types.Diagnostic:
    is_removable = isinstance(report.code, Hint) or report.code is Error.UnreachableStatement
    related = [types.DiagnosticRelatedInformation(view.location(span), text) for span, text in report.related]
    return types.Diagnostic(
        range=view.range(report.span),
        message=f"{report.message}\n{report.help}" if report.help else report.message,
        severity=_SEVERITIES[type(report.code)],
        code=report.code.value,
        source="touba",
        tags=[types.DiagnosticTag.Unnecessary] if is_removable else None,
        related_information=related or None,
    )
