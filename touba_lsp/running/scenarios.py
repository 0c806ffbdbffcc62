"""The commands that list, run and generate scenarios, and that save a run or a live attempt as one."""

from __future__ import annotations

import os
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from touba_core.base.refs import name_of
from touba_core.ide.host.json_files import scenario_file, scenarios_under
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.discovery import project_root
from touba_core.project.disk import real_path
from touba_core.project.host_files import display_path, host_root, path_from
from touba_core.runner.errors import CannotRunError
from touba_core.runner.history import Store
from touba_core.runner.hosting.child import Child, WorkerError
from touba_core.runner.hosting.plans import project_folder
from touba_core.runner.json_files import HostFile
from touba_core.runner.programs import compiled
from touba_core.runner.types import Object
from touba_core.scenarios.past_run import WARNING, PastRun, unjournalled
from touba_lsp.connection import as_message
from touba_lsp.documents import View
from touba_lsp.protocol import location_json
from touba_lsp.run_arguments import RunArguments
from touba_lsp.running.commands import ids_of, view_for
from touba_lsp.running.live_suite import LiveSuite, failed_attempt
from touba_lsp.running.suite import JOBS, Suite, preload
from touba_lsp.server import ToubaServer

if TYPE_CHECKING:
    from touba_core.project.program import Program
    from touba_core.runner.scenarios.generation import Gap

# Where new scenarios go by default, in a project's root.
_FOLDER = "scenarios"
_MAX_GAPS_SHOWN = 3
_REPLAYS = "The scenario expects what happened in the attempt, so it passes until you change `expect`."

# The folders for which scenarios are being generated.
_generating: set[Path] = set()


def list_scenarios(ls: ToubaServer, asked: RunArguments) -> list[Object]:
    view = view_for(ls, asked)
    return [
        {
            "uri": view.uri_of(file.path),
            "name": file.path.name.removesuffix(SCENARIO_SUFFIX),
            "description": file.string_at("description"),
            "entry": file.string_at("entry"),
        }
        for file in _scenarios_at(view)
    ]


def _scenarios_at(view: View) -> list[HostFile]:
    """Lists the scenarios that a URI means: itself, those in that folder, or those of that file's project."""
    if view.path.name.endswith(SCENARIO_SUFFIX):
        return list(filter(None, [scenario_file(view.snapshot, view.path)]))
    folder = view.path if os.path.isdir(view.path) else project_root(view.snapshot, view.path)
    return scenarios_under(view.snapshot, [folder] if folder else [])


def test(ls: ToubaServer, asked: RunArguments) -> Any:
    view = view_for(ls, asked)
    views = [view] if asked.uris is None else filter(None, map(ls.documents.view, asked.uris))
    files = list(dict.fromkeys(file for one in views for file in _scenarios_at(one)))
    if not files:
        raise CannotRunError(f"There is no `*{SCENARIO_SUFFIX}` file to run.")
    if asked.live or asked.model:
        if asked.coverage:
            raise CannotRunError("Coverage is not measured with a live model.")
        return LiveSuite(ls, view, asked).run(files)
    if any(given is not None for given in (asked.repeat, asked.min_pass_rate, asked.jobs, asked.timeout)):
        raise CannotRunError("`repeat`, `minPassRate`, `jobs` and `timeout` go with `live` or `model`.")
    return Suite(ls, view, asked).run(files)


async def generate(ls: ToubaServer, asked: RunArguments) -> Object:
    """Writes scenarios for the branches that none covers: those of one entry, or of all that run a file."""
    view = view_for(ls, asked)
    if view.path.suffix != ".tb" or not view.path.is_absolute():
        raise CannotRunError("Scenarios are generated for a saved `.tb` file, since each names its program.")
    await ls.runs.in_thread(partial(import_module, "touba_core.runner.scenarios.generation"))
    from touba_core.review.entries import ProjectEntries
    from touba_core.runner.scenarios.generation import Generation, start_at, starts_in

    snapshot, root = view.snapshot, host_root(view.snapshot, view.path)
    project = ProjectEntries(snapshot, root, [view.path])
    starts = [start_at(project, view.path, [])] if asked.entry else starts_in(project, [view.path])
    if not starts:
        raise CannotRunError("No entry of the project runs this file.")
    for start in starts:
        await ls.runs.in_thread(partial(_loaded, start.program))
    if asked.entry:
        starts = [one._replace(entries=[compiled(one.program).entry(asked.entry)]) for one in starts]
    folder = real_path(path_from(root, asked.path or _FOLDER))
    # Two requests at once would both fill the same gaps.
    if folder in _generating:
        raise CannotRunError("Scenarios are already being generated for this folder.")
    _generating.add(folder)
    try:
        suite = Suite(ls, view, replace(asked, run_id=None))
        generation = Generation(snapshot, starts, await suite.play(scenarios_under(snapshot, [root, folder])))
        requests = generation.requests
        covers = await Child(f"{JOBS}:cover").run_for_request(requests) if requests else []
        written = [path for path, _ in generation.write(covers, folder)]
    except WorkerError as error:
        raise CannotRunError(f"No scenario was generated. {error}") from None
    finally:
        _generating.discard(folder)
    ls.watch.refresh()
    gaps = sorted([*generation.gaps(covers), *(() if asked.entry else generation.never_called())])
    if asked.interactive:
        _show_generated(ls, view, written, display_path(folder, root), gaps)

    def listed(*, is_undecided: bool) -> list[Object]:
        chosen = (gap for gap in gaps if gap.is_undecided == is_undecided)
        return [
            {"location": location_json(view.location(gap.span)), "message": gap.message} for gap in chosen
        ]

    return {
        "written": list(map(view.uri_of, written)),
        "impossible": listed(is_undecided=False),
        "undecided": listed(is_undecided=True),
    }


def _loaded(program: Program) -> object:
    return compiled(program).loaded


def _show_generated(ls: ToubaServer, view: View, written: list[Path], folder: str, gaps: list[Gap]) -> None:
    if written:
        sentences = [f"Wrote {len(written)} new scenario{'s' if len(written) > 1 else ''} in {folder}."]
    else:
        sentences = ["Wrote no new scenario." if gaps else "The scenarios already cover every branch."]
    for gap in sorted(gaps, key=lambda gap: not gap.is_undecided)[:_MAX_GAPS_SHOWN]:
        line = view.snapshot.source(gap.span.path).line_at(gap.span.start)[0] + 1
        sentences.append(f"{gap.span.path.name}:{line}: {gap.message}")
    if len(gaps) > _MAX_GAPS_SHOWN:
        sentences.append(
            f"It leaves {len(gaps) - _MAX_GAPS_SHOWN} more uncovered, which a run with coverage shows."
        )
    kind = types.MessageType.Warning if gaps else types.MessageType.Info
    ls.show_message(kind, as_message(" ".join(sentences)))
    if written and ls.client_supports("window.show_document.support"):
        ls.window_show_document(types.ShowDocumentParams(view.uri_of(written[0]), take_focus=True))


async def save(ls: ToubaServer, asked: RunArguments) -> Object:
    view = view_for(ls, asked)
    await preload(ls)
    from touba_core.runner.scenarios.preparation import files_for, free_path, staleness
    from touba_core.scenarios.naming import slug

    state_root = ls.runs.root(view)
    run, root = await _past_run(ls, state_root, asked), project_folder(view.snapshot, state_root, view.path)
    target = _target(root, asked, free_path(root / _FOLDER, slug(name_of(run.entry))))
    files, manifest = files_for(view.snapshot, run, target)
    record = partial(Child(f"{JOBS}:record").run_for_request, run, files, manifest)
    return await _save(ls, view, asked, root, target, record, partial(staleness, view.snapshot, run))


async def save_attempt(ls: ToubaServer, asked: RunArguments) -> Object:
    """Saves a failed attempt of a live test, by default beside the scenario that it played."""
    view, (case, attempt) = view_for(ls, asked), failed_attempt(asked.attempt_id)
    from touba_core.runner.scenarios.live import files_of, path_for_attempt
    from touba_core.runner.scenarios.preparation import staleness

    assert attempt.run is not None
    source = case.program.entry.path
    root, run = host_root(view.snapshot, source), attempt.run._replace(origin=str(source))
    target = _target(root, asked, path_for_attempt(case, case.file.path.parent))
    job = attempt, case.file.path.name, files_of(case, target), case.manifest
    record = partial(Child(f"{JOBS}:record_attempt").run_for_request, *job)
    return await _save(
        ls, view, asked, root, target, record, lambda: [_REPLAYS, *staleness(view.snapshot, run)]
    )


def _target(root: Path, asked: RunArguments, default: Path) -> Path:
    """Chooses and checks the path of a new scenario."""
    from touba_core.runner.scenarios.preparation import check_target

    target = path_from(root, asked.path) if asked.path else default
    target = real_path(target.parent) / target.name
    check_target(target)
    return target


async def _save(
    ls: ToubaServer,
    view: View,
    asked: RunArguments,
    root: Path,
    target: Path,
    record: Callable[[], Awaitable[tuple[Object, list[str]] | str]],
    more_notes: Callable[[], list[str]],
) -> Object:
    """Writes the scenario that `record` makes, once the user has agreed to the warning."""
    from touba_core.runner.scenarios.preparation import write_scenario

    reply = {"uri": view.uri_of(target), "path": display_path(target, root), "warning": WARNING}
    if not (asked.confirmed or (asked.interactive and await _agrees(ls, reply["path"]))):
        return reply | {"saved": False, "notes": []}
    try:
        recorded = await record()
    except WorkerError as error:
        recorded = str(error)
    if isinstance(recorded, str):
        raise CannotRunError(recorded)
    scenario, notes = recorded
    notes += more_notes()
    write_scenario(target, scenario)
    ls.watch.refresh()
    if asked.interactive:
        text = " ".join([f"Saved {reply['path']}.", *notes])
        ls.show_message(types.MessageType.Info, as_message(text))
        if ls.client_supports("window.show_document.support"):
            ls.window_show_document(types.ShowDocumentParams(reply["uri"], take_focus=True))
    return reply | {"saved": True, "notes": notes}


async def _past_run(ls: ToubaServer, root: Path, asked: RunArguments) -> PastRun:
    from touba_core.runner.scenarios.preparation import past_run

    for run_id in ids_of(asked):
        if ls.runs.is_running_here(root, run_id):
            raise CannotRunError("The run is under way. Save it when it waits or has ended.")
        if os.path.exists(Store(root).journal_path(run_id)):
            return await ls.runs.in_thread(partial(past_run, Store(root), run_id))
        if start := ls.runs.recent_starts.get((root, run_id)):
            options = start.options.model_dump(mode="json", exclude_defaults=True)
            run = unjournalled(start.air.text, str(start.source), start.entry, start.given, options)
            return run._replace(failure=start.failure)
    raise CannotRunError(
        "No record of this run is kept. It was refused before it began, its inputs hold a secret's value, "
        "or it is too old."
    )


async def _agrees(ls: ToubaServer, path: str) -> bool:
    choice = types.MessageActionItem(f"Save as {path}")
    question = types.ShowMessageRequestParams(types.MessageType.Warning, WARNING, [choice])
    answer = await ls.window_show_message_request_async(question)
    return answer is not None and answer.title == choice.title
