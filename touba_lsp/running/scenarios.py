"""The commands that list, run and generate scenarios, and that save a run as one."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lsprotocol import types

from touba_core.base.diagnostic import shortened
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
from touba_lsp.protocol import location_json, range_json
from touba_lsp.run_arguments import RunArguments
from touba_lsp.running.commands import ids_of, view_for
from touba_lsp.server import ToubaServer

if TYPE_CHECKING:
    from touba_core.project.program import Program
    from touba_core.runner.scenario_generation import Gap
    from touba_core.runner.scenarios import PreparedScenario, ScenarioMessage
    from touba_core.scenarios.verdicts import Coverage, Verdict

_JOBS = "touba_core.runner.hosting.scenario_jobs"
# Where new scenarios go by default, in a project's root.
_FOLDER = "scenarios"
_MAX_VALUE = 100_000
_MAX_GAPS_SHOWN = 3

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
    return _Suite(ls, view, asked).run(files)


class _Suite:
    """Plays scenarios in a child process, and reports each result as it comes."""

    def __init__(self, ls: ToubaServer, view: View, asked: RunArguments) -> None:
        self._ls, self._view, self._asked = ls, view, asked
        self._results: list[Object] = []
        self._is_wanted = True

    async def run(self, files: list[HostFile]) -> Object:
        coverage = await self.play(files)
        if self._asked.interactive:
            self._show_summary()
        return {
            "results": self._results,
            "coverage": list(self._covered(coverage)) if self._asked.coverage else None,
        }

    async def play(self, files: list[HostFile]) -> Coverage:
        await _preload(self._ls)
        from touba_core.runner.scenarios import prepare_scenario, statements_of
        from touba_core.scenarios.verdicts import Coverage

        cases: list[PreparedScenario] = []
        for file in files:
            if isinstance(case := prepare_scenario(self._view.snapshot, file), list):
                self._report(file, case, None)
            else:
                cases.append(case)
            await asyncio.sleep(0)
        programs = list(dict.fromkeys(case.program for case in cases))
        airs = [(await self._ls.runs.in_thread(partial(compiled, program))).text for program in programs]
        coverage, waiting = Coverage(), iter(cases)

        def on_verdict(_: str, verdict: Verdict) -> None:
            if self._is_wanted:
                case = next(waiting)
                coverage.add(statements_of(case.program), verdict)
                self._report(case.file, case.findings(verdict), verdict.seconds)

        job = [(programs.index(case.program), case.manifest, case.scenario) for case in cases]
        try:
            if cases:
                await Child(f"{_JOBS}:play", on_verdict).run_for_request(airs, job)
        except WorkerError as error:
            if unplayed := next(waiting, None):
                raise CannotRunError(f"{error} It was playing {unplayed.file.path.name}.") from None
        finally:
            self._is_wanted = False
        return coverage

    def _report(self, file: HostFile, findings: list[ScenarioMessage], seconds: float | None) -> None:
        result = {
            "uri": self._view.uri_of(file.path),
            "state": "errored" if seconds is None else "failed" if findings else "passed",
            "milliseconds": round((seconds or 0) * 1000),
            "failures": list(map(self._failure, findings)),
        }
        self._results.append(result)
        if self._asked.run_id:
            self._ls.protocol.notify("touba/scenarioResult", {"runId": self._asked.run_id, "result": result})

    def _failure(self, finding: ScenarioMessage) -> Object:
        view = self._view
        texts = [json.dumps(one, indent=2, ensure_ascii=False)[:_MAX_VALUE] for one in finding.values or ()]
        return {
            "message": finding.message,
            "location": location_json(view.location(finding.span)),
            "statement": finding.statement and location_json(view.location(finding.statement)),
            **dict(zip(("expected", "actual"), texts, strict=False)),
        }

    def _covered(self, coverage: Coverage) -> Iterator[Object]:
        for path, statements in coverage.by_file().items():
            rows = [
                {
                    "range": range_json(self._view.range(span)),
                    "count": covered.count,
                    "branches": [
                        {"label": label, "count": count} for label, count in covered.branches.items()
                    ],
                }
                for span, covered in statements.items()
            ]
            yield {"uri": self._view.uri_of(path), "statements": rows}

    def _show_summary(self) -> None:
        failures = [result["failures"][0] for result in self._results if result["failures"]]
        text = f"{len(self._results) - len(failures)} passed, {len(failures)} failed."
        for first in failures[:1]:
            text += f" Line {first['location']['range']['start']['line'] + 1}: {first['message']}"
            if "expected" in first:
                expected, actual = (
                    shortened(" ".join(first[key].split()), 200) for key in ("expected", "actual")
                )
                text += f" Expected {expected}, and got {actual}."
        kind = types.MessageType.Error if failures else types.MessageType.Info
        self._ls.show_message(kind, as_message(text))


async def _preload(ls: ToubaServer) -> None:
    """Imports the runner's scenario code in the background thread, since it loads pydantic."""
    await ls.runs.in_thread(partial(import_module, "touba_core.runner.scenarios"))


async def generate(ls: ToubaServer, asked: RunArguments) -> Object:
    """Writes scenarios for the branches that none covers: those of one entry, or of all that run a file."""
    view = view_for(ls, asked)
    if view.path.suffix != ".tb" or not view.path.is_absolute():
        raise CannotRunError("Scenarios are generated for a saved `.tb` file, since each names its program.")
    await ls.runs.in_thread(partial(import_module, "touba_core.runner.scenario_generation"))
    from touba_core.review.entries import ProjectEntries
    from touba_core.runner.scenario_generation import Generation, start_at, starts_in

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
        suite = _Suite(ls, view, replace(asked, run_id=None))
        generation = Generation(snapshot, starts, await suite.play(scenarios_under(snapshot, [root, folder])))
        requests = generation.requests
        covers = await Child(f"{_JOBS}:cover").run_for_request(requests) if requests else []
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
    await _preload(ls)
    from touba_core.runner.scenarios import check_target, files_for, free_path, staleness, write_scenario
    from touba_core.scenarios.naming import slug

    state_root = ls.runs.root(view)
    run, root = await _past_run(ls, state_root, asked), project_folder(view.snapshot, state_root, view.path)
    target = (
        path_from(root, asked.path) if asked.path else free_path(root / _FOLDER, slug(name_of(run.entry)))
    )
    target = real_path(target.parent) / target.name
    check_target(target)
    files, manifest = files_for(view.snapshot, run, target)
    reply = {"uri": view.uri_of(target), "path": display_path(target, root), "warning": WARNING}
    if not (asked.confirmed or (asked.interactive and await _agrees(ls, reply["path"]))):
        return reply | {"saved": False, "notes": []}
    try:
        recorded = await Child(f"{_JOBS}:record").run_for_request(run, files, manifest)
    except WorkerError as error:
        recorded = str(error)
    if isinstance(recorded, str):
        raise CannotRunError(recorded)
    scenario, notes = recorded
    notes += staleness(view.snapshot, run)
    write_scenario(target, scenario)
    ls.watch.refresh()
    if asked.interactive:
        text = " ".join([f"Saved {reply['path']}.", *notes])
        ls.show_message(types.MessageType.Info, as_message(text))
        if ls.client_supports("window.show_document.support"):
            ls.window_show_document(types.ShowDocumentParams(reply["uri"], take_focus=True))
    return reply | {"saved": True, "notes": notes}


async def _past_run(ls: ToubaServer, root: Path, asked: RunArguments) -> PastRun:
    from touba_core.runner.scenarios import past_run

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
