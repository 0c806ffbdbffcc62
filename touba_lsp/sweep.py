"""Checks all that typing must not wait for, a little at a time between messages, once typing pauses.

That is what an open file imports if it is much, then the closed files, and then the open JSON files,
since one of them may speak of the whole project.
"""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from touba_core.base.cooperative import Steps
from touba_core.ide.diagnostics import Survey, preparations, surveyed_files, surveying
from touba_core.project.disk import is_json
from touba_lsp import collector
from touba_lsp.connection import Connection
from touba_lsp.delivery import Delivery
from touba_lsp.documents import Document
from touba_lsp.progress import Progress

_PAUSE_SECONDS = 0.25
# A message that arrives meanwhile waits this long, and for the step that has begun.
_TURN_SECONDS = 0.0005


class _Checked(NamedTuple):
    uri: str
    survey: Survey


class Sweep:
    def __init__(
        self, connection: Connection, delivery: Delivery, recheck: Callable[[Document], None]
    ) -> None:
        self._connection = connection
        self._delivery = delivery
        self._recheck = recheck
        self._checked: dict[Path, _Checked] = {}
        self._next_turn: asyncio.Handle | None = None
        self._progress = Progress(connection, "Checking the project")
        self.finished = asyncio.Event()

    def opened(self, document: Document) -> None:
        checked = self._checked.pop(document.path, None)
        if checked and checked.uri != document.uri:
            self._delivery.clear(checked.uri)

    def start_after_pause(self) -> None:
        """Any change starts a new sweep, so all the steps of one see the same files."""
        self.finished.clear()
        if self._next_turn:
            self._next_turn.cancel()
        steps = self._guarded(self._steps())
        self._next_turn = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._turn, steps)

    def _turn(self, steps: Steps[None]) -> None:
        if not self._connection.protocol.is_shut_down:
            deadline = time.perf_counter() + _TURN_SECONDS
            for _ in steps:
                if time.perf_counter() > deadline:
                    self._next_turn = asyncio.get_running_loop().call_soon(self._turn, steps)
                    return
            self._progress.end()
        self.finished.set()

    def _steps(self) -> Steps[None]:
        documents, started = self._connection.documents, time.monotonic()
        snapshot, open_paths = documents.snapshot, {document.path for document in documents}
        sources = surveyed_files(snapshot, documents.folders)
        for document in [document for document in documents if not is_json(document.path)]:
            for _ in self._guarded(self._settling(document)):
                self._progress.report(started, f"the imports of {document.path.name}")
                yield
        closed = [path for path in dict.fromkeys(sources) if path not in open_paths]
        for done, path in enumerate(closed):
            self._progress.report(started, f"{done:,} of {len(closed):,} files", done / len(closed))
            yield from self._guarded(self._checking(path))
            collector.set_aside()
            yield
        for document in [document for document in documents if is_json(document.path)]:
            yield from self._guarded(self._checking_json(document))
        for path in self._checked.keys() - closed:
            self._delivery.clear(self._checked.pop(path).uri)
        self._delivery.refresh_if_due()
        self._connection.files.keep_only({*closed})

    def _guarded(self, steps: Steps[None]) -> Steps[None]:
        """A fault in one file's check costs only that file."""
        try:
            yield from steps
        except Exception as error:
            self._connection.report_server_error(error, None)

    def _settling(self, document: Document) -> Steps[None]:
        snapshot = self._connection.documents.snapshot
        if not snapshot.is_settled(document.path):
            for _ in snapshot.settling(document.path):
                collector.set_aside()
                yield
        self._recheck(document)
        self._delivery.refresh_if_due()

    def _checking_json(self, document: Document) -> Steps[None]:
        yield from self._preparing(document.path)
        self._recheck(document)

    def _preparing(self, path: Path) -> Steps[None]:
        for preparation in preparations(self._connection.documents.snapshot, path):
            preparation()
            yield

    def _checking(self, path: Path) -> Steps[None]:
        view, last = self._connection.documents.view_of(path), self._checked.get(path)
        yield from self._preparing(path)
        found = yield from surveying(view.snapshot, path, last and last.survey)
        if last and (found is None or last.uri != view.uri):
            self._delivery.clear(self._checked.pop(path).uri)
        if found:
            self._checked[path] = _Checked(view.uri, found)
            self._delivery.update(view, found.reports)
