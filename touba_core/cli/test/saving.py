"""`touba test --save-run`."""

from __future__ import annotations

import asyncio
import sys
from pathlib import Path

import click

from touba_core.cli.messages import is_terminal, near_path, note, say
from touba_core.cli.run.stores import stores_around
from touba_core.cli.streams import Refusal
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.scenarios.saving import check_target, files_for, staleness, write_scenario
from touba_core.project.disk import real_path
from touba_core.project.snapshot import Snapshot
from touba_core.runtime.cancellation import Cancellation
from touba_core.runtime.errors import AdmissionError
from touba_core.runtime.state.journal import JournalError
from touba_core.runtime.state.store import Listed, Store
from touba_core.scenarios.past_run import WARNING, journalled
from touba_core.scenarios.recording import CannotSaveError, scenario_of

_LATEST = "last"


def save_run(snapshot: Snapshot, run_id: str, path: Path, *, is_agreed: bool) -> None:
    target = real_path(path.parent) / path.name
    try:
        check_target(target)
        store, listed = _found(run_id, target.parent)
        run = journalled(store.journal_path(listed.run_id))
        files, manifest = files_for(snapshot, run, target)
        say(f"{listed.run_id}: {listed.entry_ref}, started {listed.started_at}")
        _warn(is_agreed=is_agreed)
        saved = asyncio.run(scenario_of(run, files, manifest, Cancellation()))
        write_scenario(target, saved.scenario)
    except (CannotRunError, CannotSaveError, AdmissionError) as error:
        raise Refusal(str(error)) from error
    except JournalError as error:
        raise Refusal(f"The run's journal cannot be read: {error}.") from error
    say(("Saved", "good"), f" {near_path(target)}.")
    for text in (*saved.notes, *staleness(snapshot, run)):
        note("note", text)


def _warn(*, is_agreed: bool) -> None:
    say(("warning", "warning"), f": {WARNING}")
    if not (is_agreed or is_terminal(sys.stdin)):
        raise Refusal("Nothing was saved. Pass --yes to save these values.")
    if not is_agreed:
        click.confirm("Save it?", abort=True, err=True)


def _found(run_id: str, folder: Path) -> tuple[Store, Listed]:
    """The project that is to hold the scenario is looked at first, and then those around the shell."""
    for stores in (*stores_around(folder), *stores_around(Path.cwd())):
        runs = [(store, run) for store in stores for run in store.runs()]
        named = [pair for pair in runs if pair[1].run_id in (run_id, f"rehearsal-{run_id}")]
        if found := named or (runs if run_id == _LATEST else []):
            return max(found, key=lambda pair: pair[1].started_at)
    which = "no run" if run_id == _LATEST else f"no run `{run_id}`"
    raise Refusal(
        f"There is {which} here. One that called no tool or model, and asked nobody, leaves no journal."
    )
