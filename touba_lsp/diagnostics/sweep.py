"""The background check of closed files and large imports, and its progress bar."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import Future
from itertools import count
from pathlib import Path
from typing import NamedTuple

from lsprotocol import types

from touba_core.base.cooperative import Steps, in_steps
from touba_core.ide.diagnostics import (
    ClosedFileCheck,
    checking_closed_file,
    preparations,
    workspace_files,
)
from touba_core.project.disk import is_json
from touba_core.project.program import Report
from touba_lsp import gc_tuning
from touba_lsp.connection import Connection
from touba_lsp.diagnostics.delivery import Delivery
from touba_lsp.documents import Document, View
from touba_lsp.helpers import is_large

_PAUSE_SECONDS = 0.25
# A message that arrives meanwhile waits this long, and for the step that has begun.
_TURN_SECONDS = 0.0005
_WHILE_BUSY_SECONDS = 0.02
_SHOWN_AFTER_SECONDS = 0.3
_BETWEEN_REPORTS_SECONDS = 0.1

_tokens = (f"touba-progress-{number}" for number in count())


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
        sources = yield from in_steps(lambda: list(workspace_files(snapshot, documents.folders)))
        if is_large(snapshot):
            gc_tuning.free_start_up_garbage()
        for document in [document for document in documents if not is_json(document.path)]:
            for _ in self._guarded(self._check_imports(document)):
                self._progress.report(started, f"the imports of {document.path.name}")
                yield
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
