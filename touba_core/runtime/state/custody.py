"""One process's hold on a run's journal."""

from __future__ import annotations

import os
from contextlib import suppress

from filelock import FileLock

from touba_core.runtime.codes import Admission, Authority, Business
from touba_core.runtime.endings import AdmissionError, RunError
from touba_core.runtime.state.journal import Journal, JournalError
from touba_core.runtime.state.store import Store


def _refusal(code: Admission, message: str) -> AdmissionError:
    return AdmissionError(code, "checkpoint", message)


class Custody:
    def __init__(self, store: Store, journal: Journal, lock: FileLock | None = None) -> None:
        self.store = store
        self.journal = journal
        self.is_resumed = lock is not None
        self.has_committed = False
        # The inputs or the program hold a secret's value, so nothing of the run may be written.
        self.holds_secret = False
        self._lock = lock

    @classmethod
    def taken_over(cls, store: Store, run_id: str, generation: int | None) -> Custody:
        """`generation` is what the caller last saw of the run, if it must not have moved on since."""
        path = store.journal_path(run_id)
        if not os.path.exists(path):
            message = f"There is no run `{run_id}` in {store.folder}."
            raise _refusal(Admission.HumanApprovalCheckpointIntegrityMismatch, message)
        lock = None
        try:
            if (lock := store.lock(run_id)) is None:
                raise _refusal(Admission.HumanApprovalCheckpointBusy, "Another process is running this run.")
            custody = cls(store, Journal.open(path), lock)
        except (JournalError, OSError) as error:
            if lock:
                lock.release()
            raise _refusal(Admission.HumanCheckpointInvalid, f"{path} cannot be used: {error}.") from error
        progress = custody.journal.progress
        if progress.status == "finished" or generation not in (None, progress.generation):
            custody.release()
            state = "has ended" if progress.status == "finished" else "has been resumed since that pause"
            raise _refusal(Admission.HumanApprovalCheckpointAlreadyConsumed, f"The run {state}.")
        return custody

    def commit(self, *, is_write: bool, is_needed: bool) -> None:
        """A read can do without a journal. A write and a pause cannot."""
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
        progress.generation += not self.has_committed
        try:
            if self._lock is None:
                self._lock = self.store.lock(journal.header.run_id)
            if self._lock is None or (not journal.is_on_disk and journal.path.exists()):
                raise JournalError("another run has this id")
            journal.commit(must_survive_power_loss=is_write or is_needed)
        except (JournalError, OSError) as error:
            progress.generation -= not self.has_committed
            reason = getattr(error, "strerror", None) or error
            message = f"The journal in `.touba/state/runs` cannot be written: {reason}."
            raise RunError(Business.EffectJournalWriteFailed, message) from error
        self.has_committed = True

    def release(self) -> None:
        self.journal.close()
        if self._lock:
            self._lock.release()
        if self.has_committed and self.journal.progress.status == "finished":
            with suppress(OSError):
                self.store.prune()


class Unwritten(Custody):
    """For a copy of a run. It has the id of the original, so it must never reach the disk."""

    def commit(self, *, is_write: bool, is_needed: bool) -> None:
        pass
