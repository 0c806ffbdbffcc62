"""Gets diagnostics to the client, by pushing them or by telling it when to pull."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import count
from typing import NamedTuple

from lsprotocol import types
from pygls.lsp.server import LanguageServer

from touba_core.project.program import Report
from touba_lsp.documents import View
from touba_lsp.reports import diagnostic_of
from touba_lsp.running.marks import Marks

_NOTHING = "none"

WorkspaceReport = (
    types.WorkspaceFullDocumentDiagnosticReport | types.WorkspaceUnchangedDocumentDiagnosticReport
)


class _Shown(NamedTuple):
    items: list[types.Diagnostic]
    result_id: str
    version: int | None = None
    # The reports, and the texts that their positions count in.
    inputs: object = None


_EMPTY = _Shown([], _NOTHING)


class Delivery:
    def __init__(self, server: LanguageServer, marks: Marks) -> None:
        self._marks = marks
        self._server = server
        self.is_pulled = False
        # By URI: what the client has, or has been told to fetch.
        self._shown: dict[str, _Shown] = {}
        self._result_ids = map(str, count())
        self._is_refresh_due = False

    def update(self, view: View, reports: list[Report], version: int | None = None) -> None:
        """Tells the client, if there is anything new to tell."""
        if self.store(view, reports, version):
            self._is_refresh_due = self.is_pulled
            self.push(view.uri)

    def store(self, view: View, reports: list[Report], version: int | None) -> bool:
        """Returns whether the diagnostics have changed."""
        last = self._shown.get(view.uri, _EMPTY)
        paths = {related.span.path for report in reports for related in report.related}
        marked = self._marks.of(view.snapshot, view.path)
        inputs = reports, marked, [view.snapshot.source(path) for path in (view.path, *sorted(paths))]
        is_same = inputs == last.inputs
        items = last.items if is_same else [*marked, *(diagnostic_of(view, report) for report in reports)]
        has_changed = items != last.items
        result_id = (next(self._result_ids) if items else _NOTHING) if has_changed else last.result_id
        if items or version is not None or view.uri in self._shown:
            self._shown[view.uri] = _Shown(items, result_id, version, inputs if items else None)
        return has_changed

    def has(self, uri: str, version: int) -> bool:
        return self._shown.get(uri, _EMPTY).version == version

    def items(self, uri: str) -> list[types.Diagnostic]:
        return self._shown.get(uri, _EMPTY).items

    def push(self, uri: str) -> None:
        if not self.is_pulled:
            shown = self._shown.get(uri, _EMPTY)
            params = types.PublishDiagnosticsParams(uri, shown.items, shown.version)
            self._server.text_document_publish_diagnostics(params)

    def clear(self, uri: str, *, always_push: bool = False) -> None:
        had_some = bool(self._shown.pop(uri, _EMPTY).items)
        if had_some and self.is_pulled:
            # The next workspace report must name the file, or the client would keep what it has.
            self._shown[uri] = _EMPTY
            self._is_refresh_due = True
        if had_some or always_push:
            self.push(uri)

    def refresh_if_due(self) -> None:
        if self._is_refresh_due:
            self._is_refresh_due = False
            self._server.workspace_diagnostic_refresh(None)

    def workspace_reports(self, previous: Mapping[str, str]) -> Iterator[WorkspaceReport]:
        """`previous` holds the client's result ids, by URI."""
        for uri, (items, result_id, version, _) in (dict.fromkeys(previous, _EMPTY) | self._shown).items():
            if previous.get(uri) == result_id:
                yield types.WorkspaceUnchangedDocumentDiagnosticReport(uri, result_id, version)
            else:
                yield types.WorkspaceFullDocumentDiagnosticReport(uri, items, version, result_id=result_id)
