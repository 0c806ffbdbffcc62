"""The run commands as lenses and code actions offer them."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import TYPE_CHECKING, NamedTuple

from lsprotocol import types

from touba_core.base.spans import FileSpan, Ref
from touba_core.ide.air_preview import offer_at
from touba_core.ide.running.entries import can_start
from touba_core.ide.running.wording import noun, waits_for
from touba_core.ide.scenarios.scenario_files import scenario_file
from touba_core.manifest.requirements import name_of
from touba_core.project.disk import is_json
from touba_core.project.program import locate_in
from touba_lsp.documents import View

if TYPE_CHECKING:
    from touba_lsp.server import ToubaServer

RUN, RESUME, CANCEL, RUNS = "touba.run", "touba.resume", "touba.cancel", "touba.runs"
RETRY, STATE = "touba.retry", "touba.runState"
FORM, SUBMIT = "touba.runForm", "touba.submit"
ENTRIES, SETUP, CHECK = "touba.entries", "touba.runSetup", "touba.checkValue"
PLACES, EXPLAIN = "touba.runPlaces", "touba.explainFailure"
SCENARIOS, TEST, SAVE = "touba.scenarios", "touba.test", "touba.saveScenario"
KIND = "source.run"

_MOST_UNFINISHED, _MOST_FAILED = 5, 3


class Pending(NamedTuple):
    """Something that can be done with a scenario, or about a run that has begun."""

    span: FileSpan
    command: types.Command


def starting(uri: str, entry: Ref, *, is_named: bool = False) -> list[types.Command]:
    if not can_start(entry):
        return []
    asked, name = {"uri": uri, "entry": str(entry), "interactive": True}, f" {entry.name}" * is_named
    return [
        types.Command(f"Run{name}", RUN, arguments=[asked]),
        types.Command(f"Rehearse{name}", RUN, arguments=[asked | {"rehearse": True}]),
    ]


def actions(ls: ToubaServer, view: View, at: types.Position) -> list[types.Command]:
    """Those about a run that has begun are offered all over the file."""
    if not ls.runs.settings.is_trusted:
        return []
    offer = None if is_json(view.path) else offer_at(view.snapshot, *view.at(at))
    new = starting(view.uri, offer.declaration, is_named=True) if offer and offer.declaration else []
    return [*(found.command for found in pending(ls, view, lists_all=True)), *new, *_saving(ls, view)]


def _saving(ls: ToubaServer, view: View) -> list[types.Command]:
    """For the last run of this file, whether it began here, in the debugger or in a terminal."""
    starts = ls.runs.starts.items()
    found = [(one.started_at, run_id, one.entry) for (_, run_id), one in starts if one.source == view.path]
    root = None if is_json(view.path) else ls.runs.known_root(view)
    if latest := root and ls.runs.listing(root).latest_from(view.path):
        found.append((latest.started_at, latest.run_id, latest.entry_ref))
    if not found:
        return []
    _, run_id, entry = max(found)
    asked = {"uri": view.uri, "runId": run_id, "interactive": True}
    return [types.Command(f"Save {_called(run_id, entry)} as a scenario", SAVE, arguments=[asked])]


def pending(ls: ToubaServer, view: View, *, lists_all: bool = False) -> Iterator[Pending]:
    """A line of lenses has room only for the latest runs. A list of actions leaves none out."""
    if sheet := ls.runs.sheets.get(view.path):
        title = (
            f"{sheet.title} ({sheet.session.noun})"
            if sheet.title.startswith("Send")
            else f"{sheet.title} with this"
        )
        yield Pending(FileSpan(view.path, 0, 0), types.Command(title, SUBMIT, arguments=[{"uri": view.uri}]))
    if scenario_file(view.snapshot, view.path):
        asked = {"uri": view.uri, "interactive": True}
        yield Pending(FileSpan(view.path, 0, 0), types.Command("Run Scenario", TEST, arguments=[asked]))
    if is_json(view.path) or (root := ls.runs.known_root(view)) is None:
        return

    def offered(title: str, command: str, run_id: str, entry: str) -> Pending:
        asked = {"uri": view.uri, "runId": run_id, "interactive": True}
        return Pending(_place_of(view, entry), types.Command(title, command, arguments=[asked]))

    running = {one.run_id: one.plan for one in ls.runs.sessions if one.is_running and one.source == view.path}
    for run_id, plan in running.items():
        if plan:
            yield offered(f"Cancel {_called(run_id, plan.entry)}", CANCEL, run_id, plan.entry)
    # Nothing can be done from here with a run that another process holds.
    idle = [
        run
        for run in ls.runs.listing(root).runs()
        if run.listed.origin == view.path and not run.is_held and run.listed.run_id not in running
    ]
    paused = [run.listed for run in idle if not run.listed.is_finished]
    for run in reversed(paused if lists_all else paused[-_MOST_UNFINISHED:]):
        called = f"{_called(run.run_id, run.entry_ref)} from {_when(run.started_at)}"
        state = waits_for(run.waits[0].kind) if run.waits else "has not finished"
        yield offered(f"Resume {called}, which {state}", RESUME, run.run_id, run.entry_ref)
        yield offered(f"Cancel {called}", CANCEL, run.run_id, run.entry_ref)
    # A later run replaces one that failed before it wrote anything.
    failed = [run.listed for run in idle if run.listed.can_retry and (run.listed.writes or run.is_latest)]
    failed = [run for run in failed if not run.run_id.startswith("rehearsal-")]
    for run in reversed(failed if lists_all else failed[-_MOST_FAILED:]):
        called = f"{_called(run.run_id, run.entry_ref)} from {_when(run.started_at)}"
        how = f"failed with {run.reason}" if run.failure else "was cut off"
        yield offered(f"Retry {called}, which {how}", RETRY, run.run_id, run.entry_ref)
        yield offered(f"Give up {called}", CANCEL, run.run_id, run.entry_ref)


def _called(run_id: str, entry: str) -> str:
    return f"the {noun(is_rehearsal=run_id.startswith('rehearsal-'))} of {name_of(entry)}"


def _when(instant: str) -> str:
    try:
        moment = datetime.fromisoformat(instant).astimezone()
    except (ValueError, TypeError, OverflowError):
        return "an unknown time"
    return moment.strftime("%H:%M:%S" if moment.date() == datetime.now().date() else "%Y-%m-%d %H:%M")


def _place_of(view: View, entry: str) -> FileSpan:
    module, ref = view.snapshot.program(view.path).entry, Ref.parse(entry)
    item = ref and module.declaration(ref.name)
    return (locate_in(item, ref) if item and ref else None) or module.name_span
