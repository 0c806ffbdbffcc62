"""Finds runs in a project's journals, which another process may have written."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.base.run_ids import REHEARSAL_PREFIX, candidate_ids, is_rehearsal, new_run_id, without_prefix
from touba_core.runner.errors import CannotRunError
from touba_core.runner.history import program_that_ran
from touba_core.runner.hosting.host import RunHost, T
from touba_core.runner.programs import CompiledProgram
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.state.exchanges import Exchange
from touba_core.runtime.state.journal import JournalError, read_exchanges
from touba_core.runtime.state.store import JournalSummary, Store

if TYPE_CHECKING:
    from touba_core.runner.runs import UnsettledWrite


def free_run_id(root: Path, wanted: str | None, is_in_use: Callable[[str], object], *, rehearse: bool) -> str:
    """Returns the id for a new run.

    An open run and a rehearsal may not share a name, or an approval meant for the rehearsal could be real.
    """
    run_id, store = new_run_id(rehearse=rehearse, wanted=wanted), Store(root)
    if is_rehearsal(run_id) != rehearse:
        raise CannotRunError(
            f"Only the id of a rehearsal starts with `{REHEARSAL_PREFIX}`. Pass `rehearse` for one."
        )
    if store.is_taken(run_id):
        raise CannotRunError(f"The id `{run_id}` is taken.")
    for twin in candidate_ids(without_prefix(run_id)):
        if is_in_use(twin) or ((listed := store.find(twin)) and not listed.is_finished):
            raise CannotRunError(f"The id `{twin}` is taken.")
    return run_id


def find_run(root: Path, run_ids: list[str]) -> JournalSummary:
    """Returns the run with one of these ids, and prefers an unfinished one."""
    store = Store(root)
    if found := list(filter(None, map(store.find, run_ids))):
        return min(found, key=lambda run: run.is_finished)
    is_damaged = os.path.exists(store.journal_path(run_ids[0]))
    state = "cannot be read" if is_damaged else "is not in this project. It may have ended"
    raise CannotRunError(f"The run `{run_ids[0]}` {state}.")


def stored_exchanges(root: Path, run_id: str, event_ids: list[str]) -> list[Exchange]:
    """Reads a run's exchanges with models, with the prompts of these events. A run may have no journal."""
    path = Store(root).journal_path(run_id)
    try:
        return read_exchanges(path, with_prompts=event_ids) if os.path.exists(path) else []
    except JournalError as error:
        raise CannotRunError(f"The journal of `{run_id}` cannot be read: {error}.") from error


async def air_that_ran(host: RunHost, root: Path, run_id: str) -> CompiledProgram:
    """Returns a stored run's AIR, which is loaded already."""

    def read() -> CompiledProgram:
        air = program_that_ran(Store(root), run_id)
        try:
            _ = air.loaded
        except AdmissionError as error:
            raise CannotRunError(f"The journal of `{run_id}` cannot be read.") from error
        return air

    known = host.open_programs.get((root, run_id))
    return known[0] if known else await host.in_thread(read)


async def require_retryable(host: RunHost, root: Path, run_id: str) -> None:
    """Raises if a retry would be refused, so that nobody is asked about its writes in vain."""

    def check() -> None:
        # Imported here, in the background thread, because it loads the whole runtime.
        from touba_core.runner.runs import retryable

        retryable(Store(root), run_id)

    await unless_refused(host, check)


async def unsettled_writes(host: RunHost, root: Path, listed: JournalSummary) -> list[UnsettledWrite]:
    """Lists the writes whose outcome a retry must be told, each with the form for its value."""

    def find() -> list[UnsettledWrite]:
        from touba_core.runner import runs

        return runs.unsettled_writes(listed, air.loaded)

    air = await air_that_ran(host, root, listed.run_id)
    return await host.in_thread(find)


async def unless_refused(host: RunHost, work: Callable[[], T]) -> T:
    """Does slow work in the background thread, and raises the runtime's refusal as a `CannotRunError`."""
    try:
        return await host.in_thread(work)
    except AdmissionError as error:
        raise CannotRunError(error.message) from None
