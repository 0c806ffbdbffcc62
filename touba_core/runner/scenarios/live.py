"""Chooses the models for a scenario's live attempts, and saves a failed attempt as an ordinary scenario."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

from touba_core.air.links import reached_from
from touba_core.base.diagnostic import listing, shortened
from touba_core.base.refs import name_of, ref_kind, without_kind
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.host_files import host_root
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import relative
from touba_core.runner.programs import compiled
from touba_core.runner.scenarios.preparation import PreparedScenario, free_path
from touba_core.runner.settings import ProjectSettings, read_settings
from touba_core.runtime.cancellation import Cancellation
from touba_core.scenarios.live.session import Deciders
from touba_core.scenarios.live.verdicts import Attempt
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


def deciders_for(
    snapshot: Snapshot,
    case: PreparedScenario,
    model: str | None,
    *,
    provider: Path | None = None,
    is_for_all: bool = False,
) -> Deciders:
    """Chooses who decides for each agent, or raises `SettingsError`. One that has nobody is left out.

    An agent in `agent_models` keeps its own model, unless `is_for_all`. The others get `provider`, or else
    `model`, or else what the project's settings name.
    """
    if not (agents := agents_of(case)):
        return Deciders({}, {})
    settings = settings_of(snapshot, case).or_default_model()
    if model or provider:
        own = {} if is_for_all else settings.agent_models
        settings = replace(settings, model=None if provider else model, provider=provider, agent_models=own)
    models = {ref: name for ref in agents if (name := settings.agent_models.get(ref, settings.model))}
    modules = {ref: str(settings.provider) for ref in agents if settings.provider and ref not in models}
    return Deciders(models, modules)


def who_decides(chosen: Iterable[Deciders], show_path: Callable[[Path], str] = str) -> list[str]:
    """Says for which agents each model or provider module decides, in a sentence for each."""
    agents: dict[str, dict[str, None]] = {}
    for models, modules in chosen:
        for ref, name in (models | {ref: show_path(Path(path)) for ref, path in modules.items()}).items():
            agents.setdefault(name, {})[ref] = None
    names = Counter(map(name_of, {ref for refs in agents.values() for ref in refs}))

    def shown(ref: str) -> str:
        return name_of(ref) if names[name_of(ref)] == 1 else without_kind(ref)

    return [f"`{name}` decides for {listing(map(shown, refs))}." for name, refs in agents.items()]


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
