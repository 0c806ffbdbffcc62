"""Polls a project's journals, so that lenses and views keep up with the runs of other processes."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.polling import PollingPace
from touba_core.base.run_ids import is_rehearsal

if TYPE_CHECKING:
    from touba_core.runtime.state.store import JournalSummary

# A project may have thousands of journals, and typing must not wait until all have been read once.
_NEW_JOURNALS_PER_TURN, _SECONDS_BETWEEN_TURNS = 50, 0.05

Stamp = tuple[int, int] | None


class OpenRun(NamedTuple):
    """A run that is unfinished, or that failed and can be retried."""

    listed: JournalSummary
    # Some process is running it now, perhaps a child of ours.
    is_held: bool
    # No run of its entry has begun since.
    is_latest: bool


class RunStart(NamedTuple):
    started_at: str
    run_id: str
    entry_ref: str
    origin: str | None

    @property
    def series(self) -> tuple[str | None, str, bool]:
        """What a run shares with the later runs that replace it."""
        return self.origin, self.entry_ref, is_rehearsal(self.run_id)


class _CachedJournal(NamedTuple):
    stamps: tuple[Stamp, Stamp]
    is_held: bool
    start: RunStart | None = None
    # None once the run has ended and cannot be retried.
    listed: JournalSummary | None = None


def stamp_of(path: Path | str) -> Stamp:
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_mtime_ns, found.st_size


class Listing:
    """The runs of one project. A journal is read again only when it has changed."""

    def __init__(self, root: Path, on_change: Callable[[list[OpenRun]], None]) -> None:
        self._root, self._on_change = root, on_change
        self._folder = root / ".touba/state/runs"
        self._folder_stamp: Stamp = None
        self._known: dict[str, _CachedJournal] = {}
        self._runs: list[OpenRun] = []
        # Of every run that has a journal, oldest first.
        self.starts: list[RunStart] = []
        self._latest: dict[tuple[str | None, str, bool], RunStart] = {}
        self._has_unread = False
        self._pace = PollingPace()
        self._scan(is_thorough=False)
        asyncio.get_running_loop().call_later(_SECONDS_BETWEEN_TURNS, self._poll)

    def runs(self) -> list[OpenRun]:
        """Lists the open runs, oldest first. Lenses ask at each keystroke, so it usually costs one `stat`."""
        # Whoever opens a journal adds files beside it.
        if stamp_of(self._folder) != self._folder_stamp:
            self.refresh()
        return self._runs

    def latest_from(self, source: Path) -> RunStart | None:
        """Returns a source's last run that has a journal, finished or not."""
        self.runs()
        return max((one for one in self._latest.values() if one.origin == str(source)), default=None)

    def refresh(self, *, is_thorough: bool = False) -> None:
        """Scans the folder now. Unless it `is_thorough`, it may leave new journals to the next polls."""
        earlier = self._runs, self.starts
        self._scan(is_thorough=is_thorough)
        # A run may begin and end between two polls, so that it is never seen open.
        if (self._runs, self.starts) != earlier:
            self._on_change(self._runs)

    async def catch_up(self) -> None:
        """Scans the folder, and returns once every journal has been read. Other work goes on meanwhile."""
        self.refresh()
        while self._has_unread:
            await asyncio.sleep(0)
            self.refresh()

    def stamps_of(self, run_id: str) -> tuple[Stamp, Stamp]:
        """What changes whenever a journal does."""
        path = f"{self._folder}/{run_id}.sqlite"
        return stamp_of(path), stamp_of(f"{path}-wal")

    def _poll(self) -> None:
        started = time.monotonic()
        try:
            if (
                self._has_unread
                or stamp_of(self._folder) != self._folder_stamp
                or self._has_open_run_changed()
            ):
                self.refresh()
        finally:
            pause = self._pace.pause_after(time.monotonic() - started)
            asyncio.get_running_loop().call_later(
                _SECONDS_BETWEEN_TURNS if self._has_unread else pause, self._poll
            )

    def _has_open_run_changed(self) -> bool:
        """Checks each open run, because a killed process frees its lock without changing the folder."""
        return any(
            self._current(run_id) is not known for run_id, known in self._known.items() if known.listed
        )

    def _scan(self, *, is_thorough: bool) -> None:
        self._folder_stamp, names = stamp_of(self._folder), []
        with suppress(OSError):
            names = os.listdir(self._folder)
        run_ids = {name.removesuffix(".sqlite") for name in names if name.endswith(".sqlite")}
        unread = [] if is_thorough else list(run_ids - self._known.keys())[_NEW_JOURNALS_PER_TURN:]
        self._has_unread = bool(unread)
        self._known = {run_id: self._current(run_id) for run_id in run_ids.difference(unread)}
        by_age = sorted((known.start, known) for known in self._known.values() if known.start)
        self.starts = [start for start, _ in by_age]
        self._latest = latest = {start.series: start for start, _ in by_age}
        self._runs = [
            OpenRun(known.listed, known.is_held, latest[start.series] is start)
            for start, known in by_age
            if known.listed
        ]

    def _current(self, run_id: str) -> _CachedJournal:
        path, known = f"{self._folder}/{run_id}.sqlite", self._known.get(run_id)
        stamps = self.stamps_of(run_id)
        if known and known.stamps == stamps and known.listed is None:
            return known
        # Imported here so that a project which has had no run never loads the runtime.
        from touba_core.runtime.errors import AdmissionError
        from touba_core.runtime.state.journal import JournalError, summary
        from touba_core.runtime.state.store import Store

        store = Store(self._root)
        try:
            is_held = store.is_held(run_id)
            # A running journal changes at every call, and matters again once its lock is released.
            if known and known.listed and known.is_held == is_held and (is_held or known.stamps == stamps):
                return known
            header, progress = summary(Path(path))
        except (AdmissionError, JournalError):
            return _CachedJournal(stamps, is_held=False)
        is_over = progress.ending is not None and not progress.ending.can_retry
        listed = None if is_over else store.find(run_id)
        if listed and listed.is_finished and not listed.can_retry:
            listed = None
        return _CachedJournal(
            stamps, is_held, RunStart(header.started_at, run_id, header.entry_ref, header.origin), listed
        )
