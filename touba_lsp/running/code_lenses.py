"""The code lenses and code actions that offer the run commands."""

from __future__ import annotations

from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from lsprotocol import types

from touba_core.base.refs import Ref, name_of
from touba_core.base.run_ids import is_rehearsal
from touba_core.base.spans import FileSpan
from touba_core.ide.air_preview import preview_target_at
from touba_core.ide.host.json_files import scenario_file
from touba_core.project.disk import is_json
from touba_core.project.program import locate_in
from touba_core.runner.imported_tools import record_file
from touba_core.runner.programs import can_start
from touba_core.runner.waits import noun, waits_for
from touba_lsp.documents import View
from touba_lsp.running.command_table import (
    CANCEL,
    GENERATE_SCENARIOS,
    RESUME,
    RETRY,
    RUN,
    SAVE_SCENARIO,
    SUBMIT,
    TEST,
)
from touba_lsp.server import ToubaServer

_MAX_UNFINISHED, _MAX_FAILED = 5, 3


class PlacedCommand(NamedTuple):
    """A command and the place of its lens."""

    span: FileSpan
    command: types.Command


def start_commands(uri: str, entry: Ref, *, is_named: bool = False) -> list[types.Command]:
    if not can_start(entry):
        return []
    asked, name = {"uri": uri, "entry": str(entry), "interactive": True}, f" {entry.name}" if is_named else ""
    commands = [
        types.Command(f"Run{name}", RUN, arguments=[asked]),
        types.Command(f"Rehearse{name}", RUN, arguments=[asked | {"rehearse": True}]),
    ]
    if entry.kind in ("strategy", "trigger"):
        title = f"Generate scenarios for {entry.name}" if is_named else "Generate Scenarios"
        commands.append(types.Command(title, GENERATE_SCENARIOS, arguments=[asked]))
    return commands


def code_actions(ls: ToubaServer, view: View, at: types.Position) -> list[types.Command]:
    """Lists the code actions at a position. Those for runs that have begun are offered all over the file."""
    if not ls.settings.is_trusted:
        return []
    target = None if is_json(view.path) else preview_target_at(view.snapshot, *view.at(at))
    new = start_commands(view.uri, target.declaration, is_named=True) if target and target.declaration else []
    return [
        *(found.command for found in follow_up_commands(ls, view, lists_all=True)),
        *new,
        *_save_commands(ls, view),
    ]


def _save_commands(ls: ToubaServer, view: View) -> list[types.Command]:
    """Offers to save the file's last run, whether it began here, in the debugger or in a terminal."""
    starts = ls.runs.recent_starts.items()
    found = [(one.started_at, run_id, one.entry) for (_, run_id), one in starts if one.source == view.path]
    root = None if is_json(view.path) else ls.runs.known_root(view)
    if latest := root and ls.runs.listing(root).latest_from(view.path):
        found.append((latest.started_at, latest.run_id, latest.entry_ref))
    if not found:
        return []
    _, run_id, entry = max(found)
    asked = {"uri": view.uri, "runId": run_id, "interactive": True}
    return [
        types.Command(f"Save {_run_label(run_id, entry)} as a scenario", SAVE_SCENARIO, arguments=[asked])
    ]


def follow_up_commands(ls: ToubaServer, view: View, *, lists_all: bool = False) -> Iterator[PlacedCommand]:
    """Lists the commands for a form, a scenario, an imported module or open runs. Lenses get the latest."""
    if (session := ls.runs.waiting_for(view.path)) and session.form_file:
        verb = session.form_file.title
        title = f"{verb} ({session.noun})" if verb.startswith("Send") else f"{verb} with this"
        yield PlacedCommand(
            FileSpan(view.path, 0, 0), types.Command(title, SUBMIT, arguments=[{"uri": view.uri}])
        )
    if scenario_file(view.snapshot, view.path):
        asked = {"uri": view.uri, "interactive": True}
        yield PlacedCommand(FileSpan(view.path, 0, 0), types.Command("Run Scenario", TEST, arguments=[asked]))
    if is_json(view.path) or (root := ls.runs.known_root(view)) is None:
        return
    yield from _import_commands(view)

    def offered(title: str, command: str, run_id: str, entry: str) -> PlacedCommand:
        asked = {"uri": view.uri, "runId": run_id, "interactive": True}
        return PlacedCommand(_place_of(view, entry), types.Command(title, command, arguments=[asked]))

    running = {one.run_id: one.plan for one in ls.runs.sessions if one.is_running and one.source == view.path}
    for run_id, plan in running.items():
        if plan:
            yield offered(f"Cancel {_run_label(run_id, plan.entry)}", CANCEL, run_id, plan.entry)
    # Nothing can be done from here with a run that another process holds.
    idle = [
        run
        for run in ls.runs.listing(root).runs()
        if run.listed.origin == view.path and not run.is_held and run.listed.run_id not in running
    ]
    paused = [run.listed for run in idle if not run.listed.is_finished]
    for run in reversed(paused if lists_all else paused[-_MAX_UNFINISHED:]):
        label = f"{_run_label(run.run_id, run.entry_ref)} from {_when(run.started_at)}"
        state = waits_for(run.waits[0].kind) if run.waits else "has not finished"
        yield offered(f"Resume {label}, which {state}", RESUME, run.run_id, run.entry_ref)
        yield offered(f"Cancel {label}", CANCEL, run.run_id, run.entry_ref)
    # A later run replaces one that failed before it wrote anything.
    failed = [run.listed for run in idle if run.listed.can_retry and (run.listed.writes or run.is_latest)]
    failed = [run for run in failed if not is_rehearsal(run.run_id)]
    for run in reversed(failed if lists_all else failed[-_MAX_FAILED:]):
        label = f"{_run_label(run.run_id, run.entry_ref)} from {_when(run.started_at)}"
        how = f"failed with {run.reason}" if run.failure else "was cut off"
        yield offered(f"Retry {label}, which {how}", RETRY, run.run_id, run.entry_ref)
        yield offered(f"Give up {label}", CANCEL, run.run_id, run.entry_ref)


def _import_commands(view: View) -> Iterator[PlacedCommand]:
    module = view.snapshot.program(view.path).entry
    if record_file(view.snapshot, view.path, name := module.scope.outline.module):
        asked = {"uri": view.uri, "module": name, "interactive": True}
        command = types.Command("Import from the MCP server again", "touba.importMcp", arguments=[asked])
        yield PlacedCommand(module.name_span, command)


def _run_label(run_id: str, entry: str) -> str:
    return f"the {noun(is_rehearsal=is_rehearsal(run_id))} of {name_of(entry)}"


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
