"""Reads a stored run: its status, its trace and its program. Nothing here changes a journal."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress

from touba_core.base.run_ids import is_rehearsal
from touba_core.runner.errors import CannotRunError
from touba_core.runner.programs import CompiledProgram
from touba_core.runtime.state.journal import (
    Journal,
    JournalError,
    read_exchanges,
    summary,
    trace_events,
)
from touba_core.runtime.state.store import JournalSummary as JournalSummary
from touba_core.runtime.state.store import Store as Store
from touba_core.runtime.trace import Trace
from touba_core.runtime.values import Object

NO_TRACE = "This run has no trace: the release that ran it kept none in the journal."


@contextmanager
def opened(store: Store, run_id: str) -> Iterator[Journal]:
    """Opens a journal to be read, with no lock. What is wrong with it is raised as `CannotRunError`."""
    try:
        with closing(Journal.open(store.journal_path(run_id))) as journal:
            yield journal
    except JournalError as error:
        raise CannotRunError(f"The journal of `{run_id}` cannot be read: {error}.") from error
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise CannotRunError(f"The journal of `{run_id}` cannot be read: it is damaged.") from error


def has_exchanges(store: Store, run_id: str) -> bool:
    with suppress(JournalError):
        return bool(read_exchanges(store.journal_path(run_id), with_prompts=False))
    return False


def stored_trace(store: Store, run_id: str, program: CompiledProgram) -> Object | None:
    """The trace of all a run's segments. None if its journal has no events, as one of version 1."""
    with opened(store, run_id) as journal:
        if not (events := trace_events(journal.path)):
            return None
    detail = journal.progress.options.get("pure_function_detail", "full")
    return trace_of(run_id, program, journal.header.entry_ref, events, detail)


def trace_of(
    run_id: str, program: CompiledProgram, entry: str, events: list[Object], detail: str = "full"
) -> Object:
    trace, loaded = Trace(run_id, 0, None), program.loaded
    trace.events = events
    return trace.document(loaded.digest, loaded.document.module.id, entry, detail)


def status_of(store: Store, run: JournalSummary) -> str:
    """A stored run's status, which is `interrupted` if the process that was running it has died."""
    return "interrupted" if run.status == "running" and not store.is_held(run.run_id) else run.status


def open_runs_with(store: Store, refs: Collection[str]) -> list[str]:
    """The ids of the real runs that can be resumed or retried, and whose programs have one of these refs."""
    found = []
    for path in sorted(store.folder.glob("*.sqlite")):
        # A damaged journal can be neither resumed nor retried.
        with suppress(JournalError, KeyError, TypeError, ValueError, AttributeError):
            header, progress = summary(path)
            is_open = progress.status != "finished" or (progress.ending and progress.ending.can_retry)
            if is_open and not is_rehearsal(header.run_id):
                with closing(Journal.open(path)) as journal:
                    if any(f'"{ref}"' in journal.air for ref in refs):
                        found.append(header.run_id)
    return found


def program_that_ran(store: Store, run_id: str) -> CompiledProgram:
    try:
        with closing(Journal.open(store.journal_path(run_id))) as journal:
            return CompiledProgram(journal.air)
    except JournalError as error:
        raise CannotRunError(f"The journal of `{run_id}` cannot be read.") from error
