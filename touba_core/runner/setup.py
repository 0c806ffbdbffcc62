"""Which host files a run uses, where its journal goes, and what its run plan or profile demands.

The language server imports this at start-up, so the pydantic models are loaded only when there is a plan.
"""

from __future__ import annotations

import hashlib
import os
from collections.abc import Mapping
from dataclasses import field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from touba_core.base.diagnostic import listing, shortened
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.printable import is_plain
from touba_core.base.refs import without_kind
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import MANIFEST_FILE, profile_file
from touba_core.project.host_files import (
    DEFAULT_PROFILE,
    PLAN_FILE,
    build_folder,
    display_path,
    find_host_file,
    host_root,
    path_from,
)
from touba_core.project.layout import PROJECT_FILE, nearest_src
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError

if TYPE_CHECKING:
    from touba_core.manifest.project_files import RunPlan
    from touba_core.runtime.options import Options

_NO_LOCKS = "touba-lsp does not check supply-chain locks. Run it with the reference toolchain."
_MAX_RESOURCE_FILES = 256
_MAX_RESOURCE_BYTES = 2 * 1024 * 1024

# A path, None to have the file found, or False to do without one.
Wanted = str | Literal[False] | None


@light_dataclass(frozen=True)
class Setup:
    """The host files and limits of a run."""

    manifest: Path | None = None
    secrets: Path | None = None
    resource_bindings: Path | None = None
    # The run plan's limits, and its resource bindings after the first, by the keys of `Options`.
    limits: dict[str, Any] = field(default_factory=dict)
    # Why only a rehearsal may run: the plan or the profile demands something that we cannot enforce.
    unmet: str | None = None

    @property
    def options(self) -> dict[str, Any]:
        """The files that it has and its limits, by the keys of `Options`."""
        files = {key: getattr(self, key) for key in ("manifest", "secrets", "resource_bindings")}
        return {key: path for key, path in files.items() if path} | self.limits

    def checked(self, *, is_rehearsal: bool = False) -> dict[str, Any]:
        """Its options. Raises `CannotRunError` for a real run that would not meet what is demanded."""
        if self.unmet and not is_rehearsal:
            raise CannotRunError(f"Only a rehearsal can run here. {self.unmet}")
        return self.options


def lowest(one: Mapping[str, int], other: Mapping[str, int]) -> dict[str, int]:
    """Merges two sets of budgets. Where both have one, the lower applies."""
    return {kind: min(value, one.get(kind, value)) for kind, value in {**one, **other}.items()}


def files_used(options: Options, settings: Path | None) -> dict[str, Path | str]:
    """The files and the models that a run uses, each by what it is to the run."""
    used = {
        "settings": settings,
        "manifest": options.manifest,
        "secrets profile": options.secrets,
        "resource bindings": options.resource_bindings,
        "provider": options.provider,
        "model": options.model,
        **{f"model of {without_kind(ref)}": model for ref, model in options.agent_models.items()},
        "approval host": options.approval_host,
    }
    return {label: one for label, one in used.items() if one}


def state_root(snapshot: Snapshot, file: Path, *, is_air: bool = False) -> Path:
    """Finds the folder whose `.touba` holds the journals of a file's runs. It is usually `host_root`.

    Without a project file, the root can move, as when a manifest is added above the sources. Runs then stay
    where the earlier ones are, so that those are still found and an accepted event cannot be replayed.
    """
    root = host_root(snapshot, file, is_air=is_air)
    if snapshot.files.exists(root / PROJECT_FILE):
        return root
    # The root of a project that is kept in a folder such as `~/src` may once have been the folder above that.
    top = src.parent if (src := nearest_src(file.parent)) and root.is_relative_to(src) else root
    below = (folder for folder in file.parents if folder.is_relative_to(top))
    return next((folder for folder in below if os.path.isdir(folder / ".touba/state/runs")), root)


def find_setup(
    snapshot: Snapshot,
    root: Path,
    manifest: Wanted = None,
    secrets: Wanted = None,
    profile: str = DEFAULT_PROFILE,
) -> Setup:
    """Finds a project's host files: by its run plan, then in the profile's build folder, then at its root."""
    try:
        planned = _stored_plan(snapshot, root, profile)
    except CannotRunError:
        if manifest is None or secrets is None:
            raise
        planned = Setup()

    def found(in_plan: Path | None, name: str) -> Path | None:
        return in_plan or find_host_file(root, name, snapshot.files.exists, profile)

    def chosen(wanted: Wanted, usual: Path | None) -> Path | None:
        if wanted is None:
            return usual
        return path_from(root, wanted) if wanted else None

    usual = found(planned.manifest, MANIFEST_FILE)
    files = chosen(manifest, usual), chosen(secrets, found(planned.secrets, profile_file(profile)))
    # The rest of the plan and of the profile applies only together with their own manifest.
    if files[0] != usual:
        return Setup(*files)
    unmet = planned.unmet or _unmet_in_project(snapshot, root, profile)
    return Setup(*files, planned.resource_bindings, planned.limits, unmet)


def files_found_since(
    snapshot: Snapshot,
    root: Path,
    saved: Options,
    wanted: tuple[Wanted, Wanted] = (None, None),
    *,
    is_retry: bool,
    needs_secrets: bool,
) -> dict[str, Any]:
    """Finds the project's secrets profile, and for a retry its manifest, if a run began without them."""
    manifest, secrets = (str(path or "") for path in (saved.manifest, saved.secrets))
    takes_manifest = not manifest and is_retry
    if not takes_manifest and (secrets or not manifest or not needs_secrets):
        return {}
    setup = find_setup(snapshot, root, manifest or wanted[0], secrets or wanted[1])
    if not takes_manifest:
        return {"secrets": setup.secrets} if setup.secrets else {}
    already_set = saved.model_dump(exclude_defaults=True)
    found = {key: value for key, value in setup.checked().items() if key not in already_set}
    if "limits" in setup.limits:
        found["limits"] = lowest(already_set.get("limits", {}), setup.limits["limits"])
    return found


def _stored_plan(snapshot: Snapshot, root: Path, profile: str) -> Setup:
    path = build_folder(root, profile) / PLAN_FILE
    if not snapshot.files.exists(path):
        return Setup()
    from touba_core.manifest.project_files import RunPlan
    from touba_core.manifest.validation import validated

    try:
        if not isinstance(text := snapshot.files.text(path), str):
            raise CannotRunError(str(text))
        if isinstance(plan := validated(RunPlan, written := json_values.parse(text)), list):
            raise CannotRunError(plan[0].message)
        setup = setup_of_plan(plan, written, path.parent)
    except (CannotRunError, json_values.NotJsonError) as error:
        raise CannotRunError(f"The run plan `{display_path(path, root)}` cannot be used: {error}") from None
    # An editor knows its buffers by paths with no `..` in them.
    files = (setup.manifest, setup.secrets, setup.resource_bindings)
    manifest, secrets, resources = (file and path_from(root, str(file)) for file in files)
    return Setup(manifest, secrets, resources, setup.limits, setup.unmet)


def setup_of_plan(plan: RunPlan, written: object, folder: Path) -> Setup:
    """Reads what a run plan in `folder` asks for. `written` is its JSON, unknown keys included."""
    resources = _resource_files(plan.resource_bindings, folder)
    names = {"manifest": plan.manifest, "secrets": plan.secrets_profile}
    files = {key: planned_file(folder, name, key) for key, name in names.items() if name}
    limits = plan.run_limits.model_dump(exclude_none=True) if plan.run_limits else {}
    timeout = {"run_timeout_ms": limits.pop("timeout_ms")} if "timeout_ms" in limits else {}
    paths = [path for path, _ in resources]
    others = {"more_resource_bindings": tuple(paths[1:])} if paths[1:] else {}
    return Setup(
        files.get("manifest"),
        files.get("secrets"),
        next(iter(paths), None),
        {"limits": limits, **timeout, **others},
        _unmet_in_plan(plan, written) or _stale_resources(resources),
    )


def _resource_files(stated: object, folder: Path) -> list[tuple[Path, object]]:
    """Lists a plan's resource bindings, each with the digest that it had when the plan was written."""
    entries = stated if isinstance(stated, list) else [stated] if stated else []
    if len(entries) > _MAX_RESOURCE_FILES:
        raise CannotRunError(f"`resource_bindings` may name at most {_MAX_RESOURCE_FILES} files.")
    records = (one if isinstance(one, dict) else {"path": one} for one in entries)
    return [
        (planned_file(folder, one.get("path"), "resource_bindings"), one.get("digest_sha256"))
        for one in records
    ]


def _stale_resources(resources: list[tuple[Path, object]]) -> str | None:
    room = _MAX_RESOURCE_BYTES
    for path, digest in resources:
        if digest is None:
            continue
        stale = f"ResourceBindingsPreparationStale: {os.path.normpath(path)}"
        if not os.path.isfile(path):
            return f"{stale} is missing. Restore it, or prepare the project again."
        try:
            with path.open("rb") as file:
                content = file.read(room + 1)
        except OSError as error:
            return f"{stale} cannot be read: {error.strerror}."
        if (room := room - len(content)) < 0:
            return "The files of `resource_bindings` may hold at most 2 MiB."
        if digest != f"sha256:{hashlib.sha256(content).hexdigest()}":
            return f"{stale} has changed since the plan was written. Prepare the project again."
    return None


def planned_file(folder: Path, name: object, key: str) -> Path:
    if not isinstance(name, str) or not is_plain(name):
        raise CannotRunError(f"`{key}` must be the path of one file.")
    return folder / name


def _unmet_in_plan(plan: RunPlan, written: object) -> str | None:
    unknown = [key for key in json_values.members_at(written) if key not in type(plan).model_fields]
    outputs = json_values.members_at(written, "outputs")
    unknown += (f"outputs.{key}" for key in outputs if key not in ("mode", "trace_out"))
    if plan.hardened_profile:
        unknown.append("hardened_profile")
    # Activations are read from the manifest, so this key can only repeat that one.
    if plan.trigger_manifest not in (None, plan.manifest):
        unknown.append("trigger_manifest")
    if unknown:
        return f"touba-lsp does not offer {listing(map(shortened, unknown))} in a plan."
    if plan.supply_chain_lock:
        return f"The plan has a `supply_chain_lock`, and {_NO_LOCKS}"
    return unmet_in_profile(None, "prod") if plan.profile == "prod" else None


def _unmet_in_project(snapshot: Snapshot, root: Path, profile: str) -> str | None:
    if not isinstance(text := snapshot.files.text(root / PROJECT_FILE), str):
        return None
    try:
        return unmet_in_profile(json_values.parse(text), profile)
    except json_values.NotJsonError as error:
        # It may demand what we cannot enforce, so ignoring it could start a run that must not start.
        return f"`{PROJECT_FILE}` cannot be used: {error}"


def unmet_in_profile(project: object, name: str) -> str | None:
    """Says what a profile in the project file's JSON demands that we cannot enforce, if anything."""
    profile = json_values.members_at(project, "run_profiles", name)
    if name == "prod" or profile.get("require_supply_chain_lock") or profile.get("supply_chain_lock"):
        return f"The profile `{name}` demands a lock, and {_NO_LOCKS}"
    if profile.get("hardened_profile"):
        return f"The profile `{name}` has a `hardened_profile`, which touba-lsp does not offer."
    return None


def external_writes(manifest: object, tools: list[str]) -> list[str]:
    """Picks the tools that a manifest's JSON binds as external writes."""
    return [
        tool
        for tool in tools
        if json_values.string_at(manifest, "bindings", tool, "effect_contract", "kind") == "external_write"
    ]
