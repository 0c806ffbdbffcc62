"""The lock that gives one process the right to run a run and to write its journal."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

from touba_core.runtime.errors import Admission, AdmissionError, Authority, Business, RunError
from touba_core.runtime.state.journal import Journal, JournalError, never_began, remove
from touba_core.runtime.state.store import Store

if TYPE_CHECKING:
    from filelock import FileLock


def _refusal(code: Admission, message: str) -> AdmissionError:
    return AdmissionError(code, "checkpoint", message)


class JournalLock:
    """A journal with its lock. A new run takes the lock at its first commit, and a resume at once."""

    def __init__(self, store: Store, journal: Journal, lock: FileLock | None = None) -> None:
        self.store = store
        self.journal = journal
        self.is_resumed = lock is not None
        # The calls at which it failed have been reopened.
        self.is_retried = False
        # The caller named the pause that it resumes, as a checkpoint does, so a ref cannot mean a later one.
        self.is_pause_named = False
        self.has_committed = False
        # The inputs or the program hold a secret's value, so nothing of the run may be written.
        self.holds_secret = False
        self._lock = lock

    @classmethod
    def taken_over(cls, store: Store, run_id: str) -> JournalLock:
        """Locks and opens the journal of a stored run, or raises `AdmissionError`."""
        path, missing = store.journal_path(run_id), Admission.HumanApprovalCheckpointIntegrityMismatch
        if not os.path.exists(path):
            raise _refusal(missing, f"There is no run `{run_id}` in {store.folder}.")
        lock = None
        try:
            if (lock := store.lock(run_id)) is None:
                raise _refusal(Admission.HumanApprovalCheckpointBusy, "Another process is running this run.")
            return cls(store, Journal.open(path), lock)
        except (JournalError, OSError) as error:
            if lock:
                lock.release()
            if never_began(path):
                message = f"The run `{run_id}` was killed before it called anything. Start it again."
                raise _refusal(missing, message) from None
            raise _refusal(Admission.HumanCheckpointInvalid, f"{path} cannot be used: {error}.") from error

    def commit(self, *, is_write: bool, is_needed: bool) -> None:
        """Commits the journal. A run that holds a secret goes without one, except at a write or a pause."""
        journal = self.journal
        if self.holds_secret:
            if is_write or is_needed:
                code = (
                    Authority.SecretValueInEffectArtifact if is_write else Authority.SecretValueInCheckpoint
                )
                raise RunError(
                    code, "A secret's value is in the run's inputs or program, so it cannot be journalled."
                )
            return
        progress = journal.progress
        generation = progress.generation
        if not self.has_committed:
            progress.generation += 1
        try:
            if self._lock is None:
                self._lock = self.store.lock(journal.header.run_id)
            if self._lock is None or (not journal.is_on_disk and self.store.is_taken(journal.header.run_id)):
                raise JournalError("another run has this id")
            if not journal.is_on_disk:
                # A run with this id may have been killed during its first commit.
                remove(journal.path)
            journal.commit(must_survive_power_loss=is_write or is_needed)
        except (JournalError, OSError) as error:
            progress.generation = generation
            reason = getattr(error, "strerror", None) or error
            message = f"The journal in `.touba/state/runs` cannot be written: {reason}."
            raise RunError(Business.EffectJournalWriteFailed, message) from error
        self.has_committed = True

    def release(self) -> None:
        self.journal.close()
        if self._lock:
            self._lock.release()
        if self.has_committed:
            with suppress(OSError):
                self.store.tidy_after(self.journal)


class NoCommitLock(JournalLock):
    """The stand-in for a run that must never reach the disk: a scenario, or a copy with the original's id."""

    def commit(self, *, is_write: bool, is_needed: bool) -> None:
        pass
