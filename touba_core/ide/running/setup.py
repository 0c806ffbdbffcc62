"""Where a source's runs are kept, and which of the host's files they use."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from touba_core.ide.running.entries import CannotRunError
from touba_core.manifest import plain
from touba_core.manifest.kinds import MANIFEST_FILE, profile_file
from touba_core.project.layout import PROJECT_FILE, nearest_src
from touba_core.project.snapshot import Snapshot

_BUILD = ".touba/build/dev"
_PLAN = f"{_BUILD}/touba.run-plan.json"
_NOT_OFFERED = ("supply_chain_lock", "hardened_profile", "trigger_manifest")

# A path, None to have the file found, or False to do without one.
Wanted = str | Literal[False] | None


@dataclass(frozen=True)
class Setup:
    manifest: Path | None = None
    secrets: Path | None = None
    resource_bindings: Path | None = None
    # The `run_limits` of the run plan.
    limits: dict[str, object] = field(default_factory=dict)
    # What the run plan demands and we cannot enforce.
    unmet: tuple[str, ...] = ()


def run_root(snapshot: Snapshot, source: Path) -> Path:
    around = (folder for folder in source.parents if snapshot.files.exists(folder / PROJECT_FILE))
    src = nearest_src(source.parent)
    return next(around, src.parent if src else source.parent)


def path_from(folder: Path, written: str) -> Path:
    return Path(os.path.normpath(folder / written))


def shown(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()


def find_setup(snapshot: Snapshot, root: Path, manifest: Wanted = None, secrets: Wanted = None) -> Setup:
    """The run plan speaks first, then the `dev` build, then the project's root."""
    planned = _planned(snapshot, root) if manifest is None or secrets is None else Setup()

    def chosen(wanted: Wanted, in_plan: Path | None, name: str) -> Path | None:
        if wanted is not None:
            return path_from(root, wanted) if wanted else None
        return in_plan or next(filter(snapshot.files.exists, [root / _BUILD / name, root / name]), None)

    files = (
        chosen(manifest, planned.manifest, MANIFEST_FILE),
        chosen(secrets, planned.secrets, profile_file("dev")),
    )
    # The rest of a plan goes with the plan's own manifest.
    if manifest is not None and files[0] != planned.manifest:
        return Setup(*files)
    return Setup(*files, planned.resource_bindings, planned.limits, planned.unmet)


def _planned(snapshot: Snapshot, root: Path) -> Setup:
    path = root / _PLAN
    if not snapshot.files.exists(path):
        return Setup()
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.manifest.project_model import RunPlan
    from touba_core.manifest.shapes import validated

    def unusable(reason: object) -> CannotRunError:
        return CannotRunError(f"The run plan `{_PLAN}` cannot be used: {reason}")

    if not isinstance(text := snapshot.files.text(path), str):
        raise unusable(text)
    try:
        written = plain.parse(text)
    except plain.NotJsonError as error:
        raise unusable(error) from None
    if isinstance(faults := validated(RunPlan, written), list):
        raise unusable(faults[0].message)

    def named(key: str) -> Path | None:
        value = plain.value_at(written, key)
        if value and not (isinstance(value, str) and value.isprintable()):
            raise unusable(f"its `{key}` must be a path.")
        return path_from(path.parent, str(value)) if value else None

    return Setup(
        named("manifest"),
        named("secrets_profile"),
        named("resource_bindings"),
        plain.members_at(written, "run_limits"),
        tuple(key for key in _NOT_OFFERED if plain.value_at(written, key)),
    )


def parsed_manifest(text: str | None) -> object:
    """None if it is no JSON. The run then refuses it, and says why."""
    try:
        return None if text is None else plain.parse(text)
    except plain.NotJsonError:
        return None


def external_writes(manifest: object, tools: list[str]) -> list[str]:
    return [
        tool
        for tool in tools
        if plain.string_at(manifest, "bindings", tool, "effect_contract", "kind") == "external_write"
    ]
