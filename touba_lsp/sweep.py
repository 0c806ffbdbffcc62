"""Checks the files that are not open, one at a time between messages, once typing pauses.

Open JSON files wait for it too, since one of them may speak of the whole project.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.ide.host.checks import preparations
from touba_core.ide.survey import survey, surveyed_files
from touba_core.project.disk import is_json
from touba_lsp.delivery import Delivery
from touba_lsp.documents import Document

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

_PAUSE_SECONDS = 0.25


class _Checked(NamedTuple):
    uri: str
    reads: frozenset[Path] | None


class Sweep:
    def __init__(self, server: ToubaServer, delivery: Delivery, recheck: Callable[[Document], None]) -> None:
        self._server = server
        self._delivery = delivery
        self._recheck = recheck
        self._checked: dict[Path, _Checked] = {}
        self._current: set[Path] = set()
        self._edited: set[Path] = set()
        self._next_turn: asyncio.Handle | None = None
        self.finished = asyncio.Event()

    def opened(self, document: Document) -> None:
        checked = self._checked.pop(document.path, None)
        if checked and checked.uri != document.uri:
            self._delivery.clear(checked.uri)

    def edited(self, path: Path) -> None:
        self._edited.add(path)
        self._start_after_pause()

    def all_may_differ(self) -> None:
        self._current.clear()
        self._start_after_pause()

    def _start_after_pause(self) -> None:
        self.finished.clear()
        if self._next_turn:
            self._next_turn.cancel()
        self._next_turn = asyncio.get_running_loop().call_later(_PAUSE_SECONDS, self._turn, self._steps())

    def _turn(self, steps: Iterator[Callable[[], object]]) -> None:
        step = None
        try:
            step = None if self._server.protocol.is_shut_down else next(steps, None)
        finally:
            if step is None:
                self.finished.set()
        if step:
            # Scheduled first, so that a fault in one file's check costs only that file.
            self._next_turn = asyncio.get_running_loop().call_soon(self._turn, steps)
            step()

    def _steps(self) -> Iterator[Callable[[], object]]:
        """Any change starts a new sweep, so all the steps of one see the same files."""
        documents = self._server.documents
        self._forget_results_that_edits_touch()
        open_paths = {document.path for document in documents}
        wanted: set[Path] = set()
        for path in surveyed_files(documents.snapshot, documents.folders):
            if path not in wanted and path not in open_paths and path not in self._current:
                yield from preparations(documents.snapshot, path)
                yield partial(self._check, path)
            wanted.add(path)
        for document in [document for document in documents if is_json(document.path)]:
            yield from preparations(documents.snapshot, document.path)
            yield partial(self._recheck, document)
        for path in self._checked.keys() - wanted:
            self._delivery.clear(self._checked.pop(path).uri)
        self._delivery.refresh_if_due()
        self._server.files.keep_only(wanted)

    def _forget_results_that_edits_touch(self) -> None:
        edited, self._edited = self._edited, set()
        self._current = {
            path
            for path, (_, reads) in self._checked.items()
            if path in self._current and reads is not None and reads.isdisjoint(edited)
        }

    def _check(self, path: Path) -> None:
        view = self._server.documents.view_of(path)
        found, last = survey(view.snapshot, path), self._checked.pop(path, None)
        if last and (found is None or last.uri != view.uri):
            self._delivery.clear(last.uri)
        if found:
            self._checked[path] = _Checked(view.uri, found.reads)
            self._current.add(path)
            self._delivery.update(view, found.reports)
