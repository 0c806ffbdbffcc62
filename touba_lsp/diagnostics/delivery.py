"""Gets diagnostics to the client, whether it pulls them or not: the checker's, and those of runs."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Set
from itertools import count
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot
from touba_core.runner.hosting.host import FileVersions, RunKey, are_current
from touba_lsp.connection import Connection
from touba_lsp.conversions import diagnostic_of
from touba_lsp.documents import Document, View, path_of

RUN_SOURCE = "touba run"
_EMPTY_RESULT_ID = "none"

WorkspaceReport = (
    types.WorkspaceFullDocumentDiagnosticReport | types.WorkspaceUnchangedDocumentDiagnosticReport
)


class _Published(NamedTuple):
    items: list[types.Diagnostic]
    result_id: str
    version: int | None = None
    # The reports, and the texts that their positions refer to.
    inputs: object = None


_EMPTY = _Published([], _EMPTY_RESULT_ID)


class RuntimeDiagnostic(NamedTuple):
    """A diagnostic that comes from a run and not from the checker. It lasts until the next edit."""

    path: Path
    diagnostic: types.Diagnostic
    # The files that it rests on, as they were.
    versions: FileVersions
    # The failed run, if a retry in any process could undo the failure.
    retryable_run: RunKey | None = None
    # Its quick fixes.
    commands: tuple[types.Command, ...] = ()


class RuntimeDiagnostics:
    """At most one diagnostic for each source that was run, and for each form file."""

    def __init__(self) -> None:
        self._by_owner: dict[Path, RuntimeDiagnostic] = {}

    def put(self, owner: Path, found: RuntimeDiagnostic | None) -> bool:
        """Sets or clears a file's diagnostic. Like the `drop_` methods, it returns whether any changed."""
        earlier = self._by_owner.pop(owner, None)
        if found:
            self._by_owner[owner] = found
        return bool(earlier or found)

    def drop_outdated(self, snapshot: Snapshot) -> bool:
        """Drops those whose files have been edited. An undo does not bring them back."""
        return self._keep(lambda one: are_current(snapshot, one.versions))

    def drop_retried(self, root: Path, still_failed: Set[str]) -> bool:
        """Drops those of a project's failed runs that have since been retried or given up."""
        return self._keep(
            lambda one: not (run := one.retryable_run) or run[0] != root or run[1] in still_failed
        )

    def of(self, snapshot: Snapshot, path: Path) -> list[types.Diagnostic]:
        return [one.diagnostic for one in self.current(snapshot, path)]

    def current(self, snapshot: Snapshot, path: Path) -> list[RuntimeDiagnostic]:
        here = (one for one in self._by_owner.values() if one.path == path)
        return [one for one in here if are_current(snapshot, one.versions)]

    def _keep(self, is_kept: Callable[[RuntimeDiagnostic], bool]) -> bool:
        count = len(self._by_owner)
        self._by_owner = {owner: one for owner, one in self._by_owner.items() if is_kept(one)}
        return len(self._by_owner) < count


class Delivery:
    """Keeps the diagnostics that the client has, and pushes changes or tells it to pull them."""

    def __init__(self, connection: Connection, runtime: RuntimeDiagnostics) -> None:
        self._runtime = runtime
        self._connection = connection
        self.is_pulled = False
        # No capability says whether a client that pulls does so for closed files too. Sublime Text's does
        # not. So they are pushed until the client's first workspace pull.
        self._pulls_workspace = False
        self._pushed_while_closed: set[str] = set()
        # By URI: what the client has, or has been told to fetch.
        self._published: dict[str, _Published] = {}
        self._result_ids = map(str, count())
        self._is_refresh_due = False

    def update(self, view: View, reports: list[Report], version: int | None = None) -> None:
        """Stores a file's diagnostics, and notifies the client if they have changed."""
        if self.store(view, reports, version):
            self._is_refresh_due = self.is_pulled
            self.push(view.uri)

    def store(self, view: View, reports: list[Report], version: int | None) -> bool:
        """Stores a file's diagnostics, and returns whether they have changed."""
        last = self._published.get(view.uri, _EMPTY)
        paths = {related.span.path for report in reports for related in report.related}
        of_runs = self._runtime.of(view.snapshot, view.path)
        inputs = reports, of_runs, [view.snapshot.source(path) for path in (view.path, *sorted(paths))]
        is_same = inputs == last.inputs
        items = last.items if is_same else [*of_runs, *(diagnostic_of(view, report) for report in reports)]
        has_changed = items != last.items
        result_id = (next(self._result_ids) if items else _EMPTY_RESULT_ID) if has_changed else last.result_id
        if items or version is not None or view.uri in self._published:
            self._published[view.uri] = _Published(items, result_id, version, inputs if items else None)
        return has_changed

    def has(self, uri: str, version: int) -> bool:
        return self._published.get(uri, _EMPTY).version == version

    def items(self, uri: str) -> list[types.Diagnostic]:
        return self._published.get(uri, _EMPTY).items

    def push(self, uri: str) -> None:
        shown = self._published.get(uri, _EMPTY)
        if not self.is_pulled:
            self._send(uri, shown)
        elif not (self._pulls_workspace or self._connection.documents.find(uri)):
            self._pushed_while_closed.add(uri)
            self._send(uri, shown)

    def opened(self, document: Document) -> None:
        """Withdraws what was pushed for a file that the client will now pull, or it would show both."""
        for uri in [uri for uri in self._pushed_while_closed if path_of(uri) == path_of(document.uri)]:
            self._withdraw(uri)

    def workspace_pulled(self) -> None:
        self._pulls_workspace = True
        for uri in list(self._pushed_while_closed):
            self._withdraw(uri)

    def _withdraw(self, uri: str) -> None:
        self._pushed_while_closed.remove(uri)
        self._send(uri, _EMPTY)

    def _send(self, uri: str, shown: _Published) -> None:
        params = types.PublishDiagnosticsParams(uri, shown.items, shown.version)
        self._connection.text_document_publish_diagnostics(params)

    def clear(self, uri: str, *, always_push: bool = False) -> None:
        had_some = bool(self._published.pop(uri, _EMPTY).items)
        if had_some and self.is_pulled:
            # The next workspace report must name the file, or the client would keep what it has.
            self._published[uri] = _EMPTY
            self._is_refresh_due = True
        if had_some or (always_push and not self.is_pulled):
            self.push(uri)

    def refresh_if_due(self) -> None:
        if self._is_refresh_due:
            self._is_refresh_due = False
            self._connection.workspace_diagnostic_refresh(None)

    def workspace_reports(self, previous: Mapping[str, str]) -> Iterator[WorkspaceReport]:
        """Yields a report for each file. `previous` holds the client's result ids, by URI."""
        for uri, (items, result_id, version, _) in (
            dict.fromkeys(previous, _EMPTY) | self._published
        ).items():
            if previous.get(uri) == result_id:
                yield types.WorkspaceUnchangedDocumentDiagnosticReport(uri, result_id, version)
            else:
                yield types.WorkspaceFullDocumentDiagnosticReport(uri, items, version, result_id=result_id)
