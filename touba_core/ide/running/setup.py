"""Which of the host's files a run in the editor uses."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import PLAN_FILE, build_folder, host_file, path_from, shown
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import MANIFEST_FILE, profile_file
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot

_PROFILE = "dev"

# A path, None to have the file found, or False to do without one.
Wanted = str | Literal[False] | None


@dataclass(frozen=True)
class Setup:
    manifest: Path | None = None
    secrets: Path | None = None
    resource_bindings: Path | None = None
    # Those of the run plan, by the keys of `Options`.
    limits: dict[str, object] = field(default_factory=dict)
    # Why only a rehearsal may run: the plan or the profile demands what we cannot enforce.
    unmet: str | None = None


def find_setup(snapshot: Snapshot, root: Path, manifest: Wanted = None, secrets: Wanted = None) -> Setup:
    """The run plan speaks first, then the `dev` build, then the project's root."""
    try:
        planned = _planned(snapshot, root)
    except CannotRunError:
        if manifest is None or secrets is None:
            raise
        planned = Setup()

    def found(in_plan: Path | None, name: str) -> Path | None:
        return in_plan or host_file(root, _PROFILE, name, snapshot.files.exists)

    def chosen(wanted: Wanted, usual: Path | None) -> Path | None:
        if wanted is None:
            return usual
        return path_from(root, wanted) if wanted else None

    usual = found(planned.manifest, MANIFEST_FILE)
    files = chosen(manifest, usual), chosen(secrets, found(planned.secrets, profile_file(_PROFILE)))
    # The rest of the plan and of the profile goes with their own manifest.
    if files[0] != usual:
        return Setup(*files)
    unmet = planned.unmet or _unmet_in_project(snapshot, root)
    return Setup(*files, planned.resource_bindings, planned.limits, unmet)


def _unmet_in_project(snapshot: Snapshot, root: Path) -> str | None:
    if not isinstance(text := snapshot.files.text(root / PROJECT_FILE), str):
        return None
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.ide.running.demands import unmet_in_profile

    try:
        return unmet_in_profile(json_values.parse(text), _PROFILE)
    except json_values.NotJsonError as error:
        # It may demand what we cannot enforce, so to ignore it could start a run that must not start.
        return f"`{PROJECT_FILE}` cannot be used: {error}"


def _planned(snapshot: Snapshot, root: Path) -> Setup:
    path = build_folder(root, _PROFILE) / PLAN_FILE
    if not snapshot.files.exists(path):
        return Setup()
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.ide.running.demands import planned_files, planned_limits, unmet_in_plan
    from touba_core.manifest.project_files import RunPlan
    from touba_core.manifest.validation import validated

    try:
        if not isinstance(text := snapshot.files.text(path), str):
            raise CannotRunError(str(text))
        if isinstance(plan := validated(RunPlan, written := json_values.parse(text)), list):
            raise CannotRunError(plan[0].message)
        files = {key: path_from(root, str(file)) for key, file in planned_files(plan, path.parent).items()}
    except (CannotRunError, json_values.NotJsonError) as error:
        raise CannotRunError(f"The run plan `{shown(path, root)}` cannot be used: {error}") from None
    return Setup(**files, limits=planned_limits(plan), unmet=unmet_in_plan(plan, written))


def external_writes(manifest: object, tools: list[str]) -> list[str]:
    return [
        tool
        for tool in tools
        if json_values.string_at(manifest, "bindings", tool, "effect_contract", "kind") == "external_write"
    ]
