"""The folder that holds a project's journals, and the locks that say which process owns each."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.file_changes import may_be_in_use
from touba_core.base.run_ids import MAX_LENGTH, is_device_name, is_rehearsal, is_run_id
from touba_core.runtime import retry
from touba_core.runtime.errors import Admission, AdmissionError
from touba_core.runtime.human.numbers import number_old_approvals
from touba_core.runtime.outcome import Failure, Wait, Write, pending_reason, wait_from_json
from touba_core.runtime.state.journal import Journal, JournalError, never_began, remove, summary
from touba_core.runtime.values import Object, Value

if TYPE_CHECKING:
    from filelock import FileLock

    from touba_core.runtime.options import Options

# Journals hold raw values, so of those with no write, approval or call to retry, only this many stay.
MAX_DISPOSABLE = 20

# `is_held` takes a run's lock for an instant, which must not turn away a process that wants to run it.
_LOCK_TIMEOUT_SECONDS = 0.25
# Empty files beside the journals: one that may be removed unasked, and the id of a removed run that wrote.
_DISPOSABLE, _TAKEN = ".disposable", ".taken"


class JournalSummary(NamedTuple):
    """A stored run, as its journal describes it."""

    run_id: str
    entry_ref: str
    origin: Path | None
    started_at: str
    is_finished: bool
    # Empty for a run that is still going, or that was interrupted.
    waits: list[Wait]
    options_json: Object
    unknown_writes: list[Write]
    # The entry's inputs, or the arguments of a trigger's event.
    inputs: Value
    # The texts of `show` so far.
    messages: list[str]
    # `waiting`; `running`, also if its process has died; or the status of its result. A journal of version 1
    # does not say how a run ended, so unless it ended at a failed call it is `finished`.
    status: str
    reason: str | None
    failure: Failure | None
    # None if the run has no result, or the journal does not keep it. Otherwise it holds that one value.
    result: tuple[Value] | None
    # These three are as in an `Outcome`.
    writes: list[Write]
    open_writes: list[Write]
    can_retry: bool
    # What earlier retries were told of its writes.
    stated_outcomes: list[retry.WriteOutcome]
    ended_at: datetime | None
    # It grows with each resume or retry that takes effect.
    generation: int

    @property
    def options(self) -> Options:
        """The options with which it last ran. Raises `AdmissionError` if they are damaged."""
        # The language server lists runs on its main thread, where pydantic's import would be felt.
        from touba_core.runtime.options import saved_options

        return saved_options(self.run_id, self.options_json)


class Pruned(NamedTuple):
    removed: list[JournalSummary]
    # Old enough, but with a write whose outcome is unknown.
    kept: list[JournalSummary]


class Store:
    """The journals of one project's runs."""

    def __init__(self, project_root: Path, folder: Path | None = None) -> None:
        self.project_root = project_root
        self.folder = folder or project_root / ".touba/state/runs"

    def journal_path(self, run_id: str) -> Path:
        if not is_run_id(run_id):
            message = f"A run's id is up to {MAX_LENGTH} letters, digits, `.`, `_` and `-`."
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message)
        if is_device_name(run_id):
            message = f"Windows keeps the name `{run_id}` for a device, so it cannot be a run's id."
            raise AdmissionError(Admission.ArgumentsInvalid, "arguments", message)
        return self.folder / f"{run_id}.sqlite"

    def _beside(self, run_id: str, suffix: str) -> Path:
        return self.journal_path(run_id).with_suffix(suffix)

    def trigger_state(self) -> Path:
        """Returns the path of the project's ledger of accepted events, and makes git ignore it."""
        ignore, pattern = self.project_root / ".touba/.gitignore", b"/triggers.sqlite*"
        ignore.parent.mkdir(parents=True, exist_ok=True)
        with ignore.open("a+b") as file:
            file.seek(0)
            if pattern not in (lines := file.read().splitlines()):
                file.write(b"%s\n%s\n" % (b"" if lines else b"/.gitignore", pattern))
        return ignore.with_name("triggers.sqlite")

    def is_taken(self, run_id: str) -> bool:
        path = self.journal_path(run_id)
        return self.was_pruned(run_id) or (os.path.exists(path) and not never_began(path))

    def was_pruned(self, run_id: str) -> bool:
        """Whether a run with this id made a write, and its journal has been removed since."""
        return os.path.exists(self._beside(run_id, _TAKEN))

    def lock(self, run_id: str) -> FileLock | None:
        """Takes a run's lock, which the system frees if its owner dies. None if another process has it."""
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # A full disk may have left it empty, and git would then take in the journals' raw values.
        if not (ignore := self.folder / ".gitignore").exists() or ignore.stat().st_size == 0:
            ignore.write_bytes(b"*\n")
        return self._acquired(run_id, _LOCK_TIMEOUT_SECONDS)

    def is_held(self, run_id: str) -> bool:
        """Whether some process, this one included, is running the run now."""
        with suppress(OSError):
            if self._beside(run_id, ".lock").exists():
                if (lock := self._acquired(run_id, 0)) is None:
                    return True
                lock.release()
        return False

    def _acquired(self, run_id: str, seconds: float) -> FileLock | None:
        # It is slow to import, and a run that leaves no journal takes no lock.
        from filelock import FileLock, Timeout

        lock = FileLock(self._beside(run_id, ".lock"), timeout=seconds, thread_local=False)
        try:
            lock.acquire()
        except Timeout:
            return None
        return lock

    def ids(self) -> list[str]:
        """Lists the ids of the stored runs, without opening their journals."""
        return [path.stem for path in self._paths()]

    def runs(self) -> list[JournalSummary]:
        """Lists the stored runs, oldest first."""
        return _oldest_first(self._paths())

    def unfinished(self) -> list[JournalSummary]:
        return [run for run in _oldest_first(filter(_is_unfinished, self._paths())) if not run.is_finished]

    def find(self, run_id: str) -> JournalSummary | None:
        return _listed(self.journal_path(run_id))

    def _paths(self) -> Iterator[Path]:
        return self.folder.glob("*.sqlite") if os.path.isdir(self.folder) else iter(())

    def tidy_after(self, finished: Journal) -> None:
        """Keeps down the number of finished journals that hold no write, approval or call to retry.

        Each gets a marker file as it ends, so that the journals which stay never need to be opened.
        """
        if not _is_disposable(finished):
            return
        self._beside(finished.header.run_id, _DISPOSABLE).touch()
        markers = list(self.folder.glob(f"*{_DISPOSABLE}"))
        if len(markers) <= 2 * MAX_DISPOSABLE:
            return
        markers.sort(key=lambda marker: marker.stat().st_mtime_ns)
        for marker in markers[:-MAX_DISPOSABLE]:
            marker.unlink(missing_ok=True)
            # The id may have gone to another run since, so the journal itself has the last word.
            with suppress(AdmissionError):
                self._remove(marker.stem, _is_disposable)

    def prune(self, ended_before: datetime) -> Pruned:
        """Removes the journals of finished runs, but none with a write whose outcome is unknown."""
        old = [run for run in self.runs() if run.ended_at and run.ended_at <= ended_before]
        settled = (run for run in old if not run.unknown_writes)
        removed = [run for run in settled if self._remove(run.run_id, partial(_is_as_listed, run))]
        return Pruned(removed, [run for run in old if run.unknown_writes])

    def _remove(self, run_id: str, may_go: Callable[[Journal], bool]) -> bool:
        """Removes a run's files, if nobody is running it and its journal, as it is now, may go."""
        if (lock := self._acquired(run_id, 0)) is None:
            return False
        try:
            if (run := _listed(self.journal_path(run_id), may_go)) is None:
                return False
            if run.writes:
                # A new run under this id would reuse its effect ids, and a service would drop those writes.
                self._beside(run_id, _TAKEN).touch()
            try:
                remove(self.journal_path(run_id))
            except OSError as error:
                if may_be_in_use(error):
                    return False
                raise
            self._beside(run_id, _DISPOSABLE).unlink(missing_ok=True)
            # Windows cannot delete an open file. There, releasing the lock deletes it.
            with suppress(PermissionError):
                self._beside(run_id, ".lock").unlink(missing_ok=True)
            return True
        finally:
            lock.release()


def _is_disposable(journal: Journal) -> bool:
    progress = journal.progress
    if progress.status != "finished" or progress.ending is None:
        return False
    must_be_kept = progress.counts.get("effects") or progress.counts.get("approvals")
    return is_rehearsal(journal.header.run_id) or not (must_be_kept or progress.ending.can_retry)


def _is_as_listed(run: JournalSummary, journal: Journal) -> bool:
    """False if a retry has taken the run up since it was listed."""
    return described(journal) == run


def _is_unfinished(path: Path) -> bool:
    try:
        return summary(path)[1].status != "finished"
    except JournalError:
        return False


def _oldest_first(paths: Iterator[Path]) -> list[JournalSummary]:
    return sorted(filter(None, map(_listed, paths)), key=lambda run: run.started_at)


def _listed(path: Path, is_wanted: Callable[[Journal], bool] = lambda _: True) -> JournalSummary | None:
    try:
        with closing(Journal.open(path)) as journal:
            return described(journal) if is_wanted(journal) else None
    except (JournalError, OSError, KeyError, TypeError, ValueError, AttributeError):
        return None


def described(journal: Journal) -> JournalSummary:
    number_old_approvals(journal)
    header, progress, ending = journal.header, journal.progress, retry.ending_of(journal)
    event = journal.records.get(("", 1), {}) if header.event else {}
    waits = [wait_from_json(wait) for wait in progress.waits]
    status = "waiting" if waits else progress.status
    return JournalSummary(
        header.run_id,
        header.entry_ref,
        Path(header.origin) if header.origin else None,
        header.started_at,
        progress.status == "finished",
        waits,
        progress.options,
        list(progress.unknown_writes.values()),
        inputs=(event.get("value") or event.get("begun") or {}).get("arguments", header.inputs),
        messages=journal.messages,
        status=ending.status if ending else status,
        reason=ending.reason if ending else pending_reason(waits) if waits else None,
        failure=ending.failure if ending else None,
        result=ending.result if ending else None,
        writes=journal.writes(),
        open_writes=retry.open_writes(journal),
        can_retry=ending.can_retry if ending else False,
        stated_outcomes=[
            retry.WriteOutcome(one["is_applied"], one["value"]) for one in progress.stated_outcomes
        ],
        ended_at=datetime.fromisoformat(ending.at).astimezone(UTC) if ending else None,
        generation=progress.generation,
    )
