"""The folder that holds a project's journals, and the locks that say who owns each."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from touba_core.runtime.codes import Admission
from touba_core.runtime.endings import AdmissionError
from touba_core.runtime.outcome import Wait
from touba_core.runtime.state.journal import JournalError, remove, summary
from touba_core.runtime.values import Object

# Journals hold raw values, so those of finished runs are not kept for ever.
MOST_FINISHED = 20

_RUN_ID = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,127}")


class Listed(NamedTuple):
    run_id: str
    entry_ref: str
    origin: Path | None
    started_at: str
    is_finished: bool
    # Empty for a run that is still going, or that was interrupted.
    waits: list[Wait]
    options: Object
    unknown_writes: list[Object]


class Store:
    def __init__(self, project_root: Path, folder: Path | None = None) -> None:
        self.project_root = project_root
        self.folder = folder or project_root / ".touba/state/runs"

    def journal_path(self, run_id: str) -> Path:
        if not _RUN_ID.fullmatch(run_id):
            message = "A run's id is up to 128 letters, digits, `.`, `_` and `-`."
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message)
        return self.folder / f"{run_id}.sqlite"

    def lock(self, run_id: str) -> FileLock | None:
        """None if another process has it. The system frees it when its owner dies."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A full disk may have left it empty, and git would then take in the journals' raw values.
        if not (ignore := self.folder / ".gitignore").exists() or ignore.stat().st_size == 0:
            ignore.write_text("*\n")
        lock = FileLock(self.journal_path(run_id).with_suffix(".lock"), blocking=False, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        return lock

    def runs(self) -> list[Listed]:
        """The oldest comes first."""
        return sorted(self._listed(), key=lambda run: run.started_at)

    def unfinished(self) -> list[Listed]:
        return [run for run in self.runs() if not run.is_finished]

    def find(self, run_id: str) -> Listed | None:
        return _listed(self.journal_path(run_id))

    def prune(self) -> None:
        """A write whose outcome is unknown stays on record."""
        if len(list(self.folder.glob("*.sqlite"))) <= 2 * MOST_FINISHED:
            return
        settled = [run for run in self.runs() if run.is_finished and not run.unknown_writes]
        for run in settled[:-MOST_FINISHED]:
            remove(self.folder / f"{run.run_id}.sqlite")
            with suppress(OSError):
                (self.folder / f"{run.run_id}.lock").unlink()

    def _listed(self) -> Iterator[Listed]:
        paths = self.folder.glob("*.sqlite") if os.path.isdir(self.folder) else ()
        return filter(None, map(_listed, paths))


def _listed(path: Path) -> Listed | None:
    try:
        header, progress = summary(path)
    except JournalError:
        return None
    return Listed(
        header.run_id,
        header.entry_ref,
        Path(header.origin) if header.origin else None,
        header.started_at,
        progress.status == "finished",
        [Wait(**wait) for wait in progress.waits],
        progress.options,
        list(progress.unknown_writes.values()),
    )
