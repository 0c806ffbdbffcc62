"""Decides when each file is checked, and gets its diagnostics to the client.

The edited document is checked at once, other open ones between messages, and the rest once typing pauses.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterator, Mapping, Set
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from lsprotocol import types

from touba_core.base.cooperative import Steps, finished, in_steps
from touba_core.ide.diagnostics import (
    ClosedFileCheck,
    checking_closed_file,
    diagnostics,
    draft_diagnostics,
    preparations,
    workspace_files,
)
from touba_core.ide.host.json_files import host_file
from touba_core.ide.semantic_tokens import enums_of
from touba_core.project.disk import is_json
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.runner.hosting.host import FileVersions, RunKey, are_current
from touba_lsp import gc_tuning
from touba_lsp.connection import Connection
from touba_lsp.conversions import diagnostic_of
from touba_lsp.documents import Document, View, path_of

RUN_SOURCE = "touba run"
_EMPTY_RESULT_ID = "none"
_PAUSE_SECONDS = 0.25
# A message that arrives meanwhile waits this long, and for the step that has begun.
_TURN_SECONDS = 0.0005
# After a check that took this long, keystrokes may be waiting, and only the last of them needs one.
_SLOW_SECONDS = 0.05
# A JSON file that needs more programs checked than this is left to the sweep, which yields between them.
_MAX_PROGRAMS_AT_ONCE = 20
_WHILE_BUSY_SECONDS = 0.02
_SHOWN_AFTER_SECONDS = 0.3
_BETWEEN_REPORTS_SECONDS = 0.1

_tokens = (f"touba-progress-{number}" for number in count())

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


class WorkProgress:
    """Reports the progress of long work to the client. Short work shows nothing."""

    def __init__(self, connection: Connection, title: str) -> None:
        self._connection = connection
        self._title = title
        # The token, and the client's answer, which must come before the token is used.
        self._token_request: tuple[str, Future[None]] | None = None
        self._has_begun = False
        self._reported_at = 0.0
        self._percentage = 0

    def report(self, started: float, message: str, share: float = 0) -> None:
        now, connection = time.monotonic(), self._connection
        if now < max(started + _SHOWN_AFTER_SECONDS, self._reported_at + _BETWEEN_REPORTS_SECONDS):
            return
        # Work that starts again must not send the bar back.
        self._percentage = percentage = max(self._percentage, int(share * 100))
        self._reported_at = now
        if self._token_request is None:
            if connection.client_supports("window.work_done_progress"):
                token = next(_tokens)
                params = types.WorkDoneProgressCreateParams(token)
                self._token_request = token, connection.window_work_done_progress_create(params)
        elif self._has_begun:
            self._send(types.WorkDoneProgressReport(message=message, percentage=percentage))
        elif (answer := self._token_request[1]).done() and not answer.cancelled() and not answer.exception():
            self._has_begun = True
            self._send(types.WorkDoneProgressBegin(self._title, message=message, percentage=percentage))

    def end(self) -> None:
        """Ends the progress bar. A token that was never used is kept for the next one."""
        self._percentage = 0
        if self._has_begun:
            self._send(types.WorkDoneProgressEnd())
            self._token_request, self._has_begun = None, False

    def _send(self, value: object) -> None:
        assert self._token_request is not None
        self._connection.progress(types.ProgressParams(self._token_request[0], value))


class _Checked(NamedTuple):
    uri: str
    check: ClosedFileCheck


class Sweep:
    """The background check, which runs in short steps between messages once typing pauses.

    It checks the large imports of open files, then closed files, and last the open JSON files, which may
    refer to the whole project.
    """

    def __init__(
        self,
        connection: Connection,
        delivery: Delivery,
        recheck: Callable[[Document], None],
        verification_reports: Callable[[View], list[Report]],
    ) -> None:
        self._verification_reports = verification_reports
        self._connection = connection
        self._delivery = delivery
        self._recheck = recheck
        self._checked: dict[Path, _Checked] = {}
        self._to_publish: set[Path] = set()
        self._next_turn: asyncio.Handle | None = None
        self._progress = WorkProgress(connection, "Checking the project")
        self.finished = asyncio.Event()

    def opened(self, document: Document) -> None:
        checked = self._checked.pop(document.path, None)
        if checked and checked.uri != document.uri:
            self._delivery.clear(checked.uri)

    def publish_again(self, path: Path) -> None:
        """Publishes a closed file's last check with its new verification, or has the sweep do so."""
        if not self.finished.is_set():
            self._to_publish.add(path)
        elif checked := self._checked.get(path):
            view = self._connection.documents.view_of(path)
            self._delivery.update(view, [*checked.check.reports, *self._verification_reports(view)])

    def start_after_pause(self) -> None:
        """Restarts the sweep. Every change does this, so all the steps of one sweep see the same files."""
        self.finished.clear()
        if self._next_turn:
            self._next_turn.cancel()
        steps = self._guarded(self._steps())
        self._next_turn = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._turn, steps)

    def _turn(self, steps: Steps[None]) -> None:
        if self._connection.long_requests.is_busy:
            self._next_turn = asyncio.get_running_loop().call_later(_WHILE_BUSY_SECONDS, self._turn, steps)
            return
        if not self._connection.protocol.is_shut_down:
            deadline = time.perf_counter() + _TURN_SECONDS
            for _ in steps:
                if time.perf_counter() > deadline:
                    self._next_turn = asyncio.get_running_loop().call_soon(self._turn, steps)
                    return
            self._progress.end()
        self.finished.set()
        while self._to_publish and not self._connection.protocol.is_shut_down:
            self.publish_again(self._to_publish.pop())
            self._delivery.refresh_if_due()

    def _steps(self) -> Steps[None]:
        documents, started = self._connection.documents, time.monotonic()
        snapshot, open_paths = documents.snapshot, {document.path for document in documents}
        for document in [document for document in documents if not is_json(document.path)]:
            for _ in self._guarded(self._check_imports(document)):
                self._progress.report(started, f"the imports of {document.path.name}")
                yield
        sources = yield from in_steps(lambda: list(workspace_files(snapshot, documents.folders)))
        closed = [path for path in dict.fromkeys(sources) if path not in open_paths]
        for done, path in enumerate(closed):
            self._progress.report(started, f"{done:,} of {len(closed):,} files", done / len(closed))
            yield from self._guarded(self._check_closed(path))
            gc_tuning.freeze_survivors()
            yield
        for document in [document for document in documents if is_json(document.path)]:
            yield from self._guarded(self._check_json(document))
        for path in self._checked.keys() - closed:
            self._delivery.clear(self._checked.pop(path).uri)
        self._delivery.refresh_if_due()
        self._connection.files.keep_only({*closed})

    def _guarded(self, steps: Steps[None]) -> Steps[None]:
        """Logs an exception in these steps, so that the other files are still checked."""
        try:
            yield from steps
        except Exception as error:
            self._connection.report_server_error(error, None)

    def _check_imports(self, document: Document) -> Steps[None]:
        snapshot = self._connection.documents.snapshot
        if not snapshot.is_settled(document.path):
            for _ in snapshot.settling(document.path):
                gc_tuning.freeze_survivors()
                yield
        self._recheck(document)
        self._delivery.refresh_if_due()

    def _check_json(self, document: Document) -> Steps[None]:
        yield from self._prepare(document.path)
        self._recheck(document)

    def _prepare(self, path: Path) -> Steps[None]:
        for preparation in preparations(self._connection.documents.snapshot, path):
            preparation()
            yield

    def _check_closed(self, path: Path) -> Steps[None]:
        view, last = self._connection.documents.view_of(path), self._checked.get(path)
        yield from self._prepare(path)
        found = yield from checking_closed_file(view.snapshot, path, last and last.check)
        if last and (found is None or last.uri != view.uri):
            self._delivery.clear(self._checked.pop(path).uri)
        if found:
            self._checked[path] = _Checked(view.uri, found)
            self._delivery.update(view, [*found.reports, *self._verification_reports(view)])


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
