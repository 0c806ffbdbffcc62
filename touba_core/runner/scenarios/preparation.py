"""Prepares a scenario to be played and places its verdict in the files, and saves a run as a scenario."""

from __future__ import annotations

import json
import os
from functools import lru_cache
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.base.codes import HostError
from touba_core.base.spans import FileSpan
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.manifest.json_values import JsonPath, Problem, members_at, string_at
from touba_core.project.disk import Unreadable
from touba_core.project.program import Program, in_file_order
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError
from touba_core.runner.history import Store
from touba_core.runner.json_files import HostFile, file_report, program_of, relative, span_of
from touba_core.runner.programs import compiled
from touba_core.runner.scenarios.checks import read_scenario, scenario_problems
from touba_core.runtime.state.journal import JournalError
from touba_core.scenarios.json_layout import laid_out
from touba_core.scenarios.past_run import PastRun, journalled
from touba_core.scenarios.playing import ScenarioSetup
from touba_core.scenarios.verdicts import StatementMap, Verdict
from touba_core.syntax.limits import MAX_CHARACTERS

# How many of a program's errors are shown. The first is often only the effect of a later one.
_MAX_ERRORS = 3


class ScenarioMessage(NamedTuple):
    """Why a scenario fails or cannot be played, or a warning about it."""

    # In the scenario.
    span: FileSpan
    message: str
    # In a source.
    statement: FileSpan | None = None
    # What was expected and what was found.
    values: tuple[Any, Any] | None = None


class PreparedScenario(NamedTuple):
    """A scenario that is ready to be played."""

    file: HostFile
    scenario: dict[str, Any]
    program: Program
    manifest: str | None
    # They often tell why it fails, or that it passes for another reason than was meant.
    warnings: list[ScenarioMessage]

    def stage(self, seconds: int) -> ScenarioSetup:
        return ScenarioSetup(compiled(self.program).text, self.manifest, seconds)

    def findings(self, verdict: Verdict) -> list[ScenarioMessage]:
        spans = statements_of(self.program).spans
        found = [
            ScenarioMessage(_span(self.file, path), message, spans.get(node_id or ""), values)
            for path, message, node_id, values in verdict.mismatches
        ]
        return found and [*found, *self.warnings]


@lru_cache(maxsize=8)
def statements_of(program: Program) -> StatementMap:
    return StatementMap(program, compiled(program).loaded.document)


def prepare_scenario(snapshot: Snapshot, file: HostFile) -> PreparedScenario | list[ScenarioMessage]:
    """Makes a scenario ready to be played, or says why it cannot be."""
    reports = in_file_order(file_report(file, problem) for problem in scenario_problems(snapshot, file))
    findings = [ScenarioMessage(report.span, report.sentences) for report in reports]
    if any(isinstance(report.code, HostError) for report in reports):
        return findings
    program, at = program_of(snapshot, file), _span(file, ("program",))
    if program is None:
        return [ScenarioMessage(at, "Save this file first, since its paths are relative to its folder.")]
    if errors := in_file_order(program.errors):
        number = "an error" if len(errors) == 1 else f"{len(errors)} errors"
        first, *others = errors[:_MAX_ERRORS]
        return [
            ScenarioMessage(at, f"The program has {number}. {first.sentences}", first.span),
            *(ScenarioMessage(at, error.sentences, error.span) for error in others),
        ]
    path = file.path_at("manifest")
    manifest = path and snapshot.files.text(path)
    scenario = members_at(read_scenario(file.text)[0])
    return PreparedScenario(
        file, scenario, program, manifest if isinstance(manifest, str) else None, findings
    )


def _span(file: HostFile, path: JsonPath) -> FileSpan:
    # What the file lacks altogether is marked where it says what it expects.
    is_there = file.root and file.root.get(str(path[0]))
    return span_of(file, Problem(HostError.ScenarioInvalid, path if is_there else ("expect", "status"), ""))


def past_run(store: Store, run_id: str) -> PastRun:
    try:
        return journalled(store.journal_path(run_id))
    except JournalError as error:
        raise CannotRunError(f"The run's journal cannot be read: {error}.") from error


def check_target(target: Path) -> None:
    if not target.name.endswith(SCENARIO_SUFFIX):
        raise CannotRunError(f"The name of a scenario ends in `{SCENARIO_SUFFIX}`.")
    if os.path.lexists(target):
        raise CannotRunError(f"{target} exists already. Choose another name, or delete it first.")


def free_path(folder: Path, stem: str) -> Path:
    """Finds a name for a new scenario that no file has."""
    names = (stem if n == 1 else f"{stem}-{n}" for n in count(1))
    paths = (folder / f"{name}{SCENARIO_SUFFIX}" for name in names)
    return next(path for path in paths if not os.path.lexists(path))


def _source_of(snapshot: Snapshot, run: PastRun) -> Path:
    origin = Path(run.origin or "")
    # AIR names its source from some folder above both.
    named = string_at(json.loads(run.air), "module", "source_ref", "source_id") or ""
    places = [origin] if origin.suffix == ".tb" else [folder / named for folder in origin.parents]
    found = (snapshot.files.find(path) for path in places if path.is_absolute() and path.suffix == ".tb")
    if source := next((path for path in found if path and snapshot.outline(path)), None):
        return source
    raise CannotRunError(
        "A scenario names its program's `.tb` file, but this run's source file was not found."
    )


def files_for(snapshot: Snapshot, run: PastRun, target: Path) -> tuple[dict[str, str], str | None]:
    """Gives the `program` and `manifest` keys of a scenario saved at `target`, and the manifest's text."""
    files = {"program": relative(_source_of(snapshot, run), target)}
    if not (manifest := run.options.get("manifest")):
        return files, None
    if isinstance(text := snapshot.files.text(Path(manifest)), Unreadable):
        raise CannotRunError(f"The run's manifest cannot be read. {text}.")
    return files | {"manifest": relative(snapshot.files.disk[Path(manifest)].real, target)}, text


def staleness(snapshot: Snapshot, run: PastRun) -> list[str]:
    program = snapshot.program(_source_of(snapshot, run))
    is_same = not program.errors and json.loads(compiled(program).text) == json.loads(run.air)
    return [] if is_same else ["The program has changed since the run, so the scenario may not pass on it."]


def write_scenario(target: Path, scenario: object) -> str:
    """Writes a new scenario, and returns its text. It never replaces a file."""
    text = f"{laid_out(scenario)}\n"
    if len(text) > MAX_CHARACTERS:
        raise CannotRunError(
            f"The run's values are too large: a scenario has at most {MAX_CHARACTERS:,} characters."
        )
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with open(target, "xb") as file:
            file.write(text.encode())
    except OSError as error:
        raise CannotRunError(f"{target} cannot be written: {error.strerror}.") from error
    return text
