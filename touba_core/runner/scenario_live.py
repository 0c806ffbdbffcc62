"""Chooses the models for a scenario's live attempts, and saves a failed attempt as an ordinary scenario."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from touba_core.air.links import reached_from
from touba_core.base.diagnostic import shortened
from touba_core.base.refs import ref_kind
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.host_files import host_root
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import relative
from touba_core.runner.programs import compiled
from touba_core.runner.scenarios import PreparedScenario, free_path
from touba_core.runner.settings import ProjectSettings, read_settings
from touba_core.runtime.cancellation import Cancellation
from touba_core.scenarios.live import Deciders
from touba_core.scenarios.live_verdicts import Attempt
from touba_core.scenarios.recording import CannotSaveError, SavedScenario, scenario_of

_MAX_CAUSE_LENGTH = 300


def agents_of(case: PreparedScenario) -> list[str]:
    """Lists the agents that the scenario's entry can reach, but for those whose choice it fixes."""
    reached = reached_from(compiled(case.program).loaded.document, case.scenario["entry"])
    fixed = case.scenario.get("choices", {})
    return [ref for ref in reached if ref_kind(ref) == "agent" and ref not in fixed]


def settings_of(snapshot: Snapshot, case: PreparedScenario) -> ProjectSettings:
    """Reads the settings of the project of the scenario's program, or raises `SettingsError`."""
    return read_settings(snapshot, host_root(snapshot, case.program.entry.path), agents_of(case))


def deciders_for(snapshot: Snapshot, case: PreparedScenario, model: str | None) -> Deciders:
    """Chooses as a run does: `model` decides for every agent, and with None the project's settings say who.

    It raises `SettingsError`. An agent for which nobody is named is left out.
    """
    if not (agents := agents_of(case)):
        return Deciders({}, {})
    settings = settings_of(snapshot, case).or_default_model()
    if model:
        settings = replace(settings, model=model, provider=None, agent_models={})
    models = {ref: name for ref in agents if (name := settings.agent_models.get(ref, settings.model))}
    modules = {ref: str(settings.provider) for ref in agents if settings.provider and ref not in models}
    return Deciders(models, modules)


def path_for_attempt(case: PreparedScenario, folder: Path) -> Path:
    """Finds a name for a failed attempt's scenario that no file has."""
    return free_path(folder, f"{case.file.path.name.removesuffix(SCENARIO_SUFFIX)}-failed")


def files_of(case: PreparedScenario, target: Path) -> dict[str, str]:
    """Gives the `program` and `manifest` keys of a scenario at `target` for the same program."""
    paths = {"program": case.program.entry.path, "manifest": case.file.path_at("manifest")}
    return {key: relative(path, target) for key, path in paths.items() if path}


async def scenario_of_attempt(
    attempt: Attempt, name: str, files: dict[str, str], manifest: str | None
) -> SavedScenario:
    """Records a failed attempt at the scenario in the file `name`, or raises `CannotSaveError`.

    The new scenario scripts what the model decided and expects what then happened, so it passes. Its
    description says what the attempt did not meet.
    """
    if attempt.run is None:
        raise CannotSaveError("The attempt was stopped before its run had ended.")
    cause = shortened(attempt.verdict.mismatches[0].message, _MAX_CAUSE_LENGTH)
    head = {
        "description": f"What a live model did in a failed attempt at {name}: {cause}",
        "skip_live": "It replays a model's failed attempt.",
    }
    return await scenario_of(attempt.run, head | files, manifest, Cancellation())
