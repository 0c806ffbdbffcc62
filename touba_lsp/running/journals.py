"""Picks a run up from its journal, which this server may not have written."""

from __future__ import annotations

import os
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.ide.running.compiled import Air, air_of
from touba_core.ide.running.entries import CannotRunError
from touba_core.project.disk import is_json
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.outcome import new_run_id
from touba_core.runtime.state.journal import Journal, JournalError
from touba_core.runtime.state.store import Listed, Store
from touba_lsp.documents import View
from touba_lsp.running.arguments import Arguments
from touba_lsp.running.marks import are_current, texts_of
from touba_lsp.running.plans import Options, Plan, changed_options, has_source, sources_of

if TYPE_CHECKING:
    from touba_lsp.running.runs import Runs


def ids_meant(run_id: str, *, is_rehearsed: bool) -> list[str]:
    """A client that chose a rehearsal's id may name it without the prefix."""
    played = new_run_id(rehearse=True, wanted=run_id)
    return [played] if is_rehearsed or played == run_id else [run_id, played]


def found_run(root: Path, run_ids: list[str]) -> Listed:
    store = Store(root)
    if found := list(filter(None, map(store.find, run_ids))):
        return min(found, key=lambda run: run.is_finished)
    is_damaged = os.path.exists(store.journal_path(run_ids[0]))
    state = "cannot be read" if is_damaged else "is not in this project. It may have ended"
    raise CannotRunError(f"The run `{run_ids[0]}` {state}.")


def origin_view(view: View, listed: Listed) -> View:
    """That of the source that was run. If it has gone, the one that the client named must do."""
    origin = listed.origin
    if origin is None or origin == view.path or is_json(origin) or not texts_of(view.snapshot, [origin]):
        return view
    return View(view.uri_of(origin), origin, view.snapshot, view.documents)


async def air_that_ran(runs: Runs, root: Path, run_id: str) -> Air:
    def read() -> Air:
        try:
            with closing(Journal.open(Store(root).journal_path(run_id))) as journal:
                return Air(journal.air)
        except (JournalError, ValueError) as error:
            raise CannotRunError(f"The journal of `{run_id}` cannot be read.") from error

    known = runs.beginnings.get((root, run_id))
    return known[0] if known else await runs.aside(read)


def _check_options(listed: Listed) -> None:
    # Imported here, and so in the other thread, because it brings pydantic.
    from touba_core.runtime.admission import saved_options

    try:
        saved_options(listed.run_id, listed.options)
    except AdmissionError as error:
        raise CannotRunError(error.message) from None


def insist_on_retryable(root: Path, run_id: str) -> None:
    """Nobody should be asked about a write for a retry that would be refused, or while its handler works."""
    # Imported here, and so in the other thread, because it brings the whole runtime.
    from touba_core.runtime.runs import retryable

    try:
        retryable(Store(root), run_id)
    except AdmissionError as error:
        raise CannotRunError(error.message) from None


async def resumed_plan(runs: Runs, root: Path, view: View, listed: Listed) -> Plan:
    await runs.aside(lambda: _check_options(listed))
    air, known = await air_that_ran(runs, root, listed.run_id), runs.beginnings.get((root, listed.run_id))
    sources = known[1] if known else None
    if known is None and has_source(view) and not (program := view.snapshot.program(view.path)).errors:
        # AIR holds the place of each statement, so equal AIR is the nearest that we have to equal text.
        is_same = (await runs.aside(lambda: air_of(program))).document == air.document
        sources = sources_of(view.snapshot, view.path) if is_same else None
    return Plan(view.snapshot, air, listed.entry_ref, listed.options, sources)


def has_source_changed(plan: Plan, listed: Listed) -> bool:
    """Whether the author could mistake today's source for the program with which the run goes on."""
    if listed.origin is None or is_json(listed.origin):
        return False
    return plan.sources is None or not are_current(plan.snapshot, plan.sources)


async def continued_plan(
    runs: Runs, root: Path, view: View, listed: Listed, asked: Arguments
) -> tuple[Plan, Options]:
    """The plan with which a run would be resumed or retried, and the options that this changes."""
    plan = await resumed_plan(runs, root, view, listed)
    changes = changed_options(runs, root, asked, plan, listed)
    return replace(plan, options=plan.options | changes), changes
