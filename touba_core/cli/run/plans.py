"""What `--run-plan` and `--project` ask for."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.base.diagnostic import listing, shortened
from touba_core.cli.json_text import InputError, as_model, read_json
from touba_core.cli.messages import command_line
from touba_core.cli.run.flags import Flags, mode_complaint
from touba_core.cli.run.refusals import refused_as
from touba_core.cli.run.suggestions import host_file_flags
from touba_core.manifest.needs import name_of
from touba_core.manifest.plain import members_at
from touba_core.manifest.project_model import Project, RunPlan
from touba_core.project.layout import PROJECT_FILE
from touba_core.runtime.codes import Admission
from touba_core.runtime.endings import AdmissionError

_DEFAULT_PROFILES = ("pure", "dev", "prod")
_NO_LOCKS = "touba-lsp does not check supply-chain locks. Run it with the reference toolchain."


class Planned(NamedTuple):
    """Flags override all of it."""

    air: Path
    entry: str
    # Keys of `Options`.
    options: dict[str, Any]
    mode: str | None


def planned(flags: Flags, wanted: str | None) -> Planned | None:
    """`wanted` is the entry or trigger that the command line names."""
    with refused_as(Admission.RunPlanInvalid, "run_plan"):
        if "--project" in flags:
            found = _from_project(flags["--project"], flags.get("--profile", "dev"), wanted)
        elif path := flags.get("--run-plan"):
            found = _from_plan(_read_plan(path), path, wanted)
        else:
            return None
        if "--output" not in flags and found.mode and (complaint := mode_complaint(found.mode)):
            raise InputError(f"The plan's `outputs.mode`: {complaint}")
    return found


def _from_project(root: Path, profile: str, wanted: str | None) -> Planned:
    project = as_model(Project, read_json(root / PROJECT_FILE), root / PROJECT_FILE)
    _check_profile(project, profile)
    allowed = [*filter(None, [project.entry]), *project.entrypoints]
    path = root / ".touba/build" / profile / "touba.run-plan.json"
    if not os.path.exists(path):
        raise InputError(f"RunPlanMissing: There is no {path}. {_without_a_plan(root, profile, allowed)}")
    plan = _read_plan(path)
    allowed = allowed or [plan.entry_ref]
    if (entry := _ref_among(wanted or plan.entry_ref, allowed)) not in allowed:
        message = f"The project does not allow the entry `{entry}`. It allows {listing(allowed)}."
        raise AdmissionError(Admission.ProjectEntrypointNotAllowed, "entry", message)
    return _from_plan(plan, path, entry)


def _check_profile(project: Project, name: str) -> None:
    known = project.run_profiles or _DEFAULT_PROFILES
    if name not in known:
        raise InputError(
            f"ProjectRunProfileUnknown: The project's profiles are {listing(known)}, not `{name}`."
        )
    profile = (project.run_profiles or {}).get(name)
    if name == "prod" or (profile and (profile.require_supply_chain_lock or profile.supply_chain_lock)):
        raise InputError(f"The profile `{name}` demands a lock, and {_NO_LOCKS}")
    if profile and profile.hardened_profile:
        raise InputError(f"The profile `{name}` has a `hardened_profile`, which touba-lsp does not offer.")


def _without_a_plan(root: Path, profile: str, entries: list[str]) -> str:
    module = entries[0].partition(":")[2].partition("/")[0] if entries else "MODULE"
    source = root / "src" / f"{module.replace('.', '/')}.tb"
    entry = ["--entry", entries[0]] if entries and not entries[0].startswith("trigger:") else []
    files = [word for pair in host_file_flags(root, profile).items() for word in pair]
    command = command_line("run", str(source), *entry, *files)
    return (
        f"The reference toolchain's `touba prepare --mode write` writes it. The source needs none: {command}"
    )


def _read_plan(path: Path) -> RunPlan:
    written = read_json(path)
    plan = as_model(RunPlan, written, path)
    unknown = [key for key in members_at(written) if key not in RunPlan.model_fields]
    unknown += (f"outputs.{key}" for key in members_at(written, "outputs") if key != "mode")
    unknown += ["hardened_profile"] * bool(plan.hardened_profile)
    # Activations are read from the manifest, so this key can only repeat that one.
    unknown += ["trigger_manifest"] * (plan.trigger_manifest not in (None, plan.manifest))
    if unknown:
        raise InputError(f"{path}: touba-lsp does not offer {listing(map(shortened, unknown))} in a plan.")
    if plan.supply_chain_lock or plan.profile == "prod":
        what = (
            "It has a `supply_chain_lock`" if plan.supply_chain_lock else "The profile `prod` demands a lock"
        )
        raise InputError(f"{path}: {what}, and {_NO_LOCKS}")
    return plan


def _from_plan(plan: RunPlan, path: Path, wanted: str | None) -> Planned:
    def placed(name: object, key: str) -> Path:
        if not isinstance(name, str) or not name.isprintable():
            raise InputError(f"{path}: `{key}` must be the path of one file.")
        return path.absolute().parent / name

    airs = {one.entry_ref: one.air for one in (*plan.entries, plan)}
    entry = _ref_among(wanted or plan.entry_ref, airs)
    resources = plan.resource_bindings
    files = {
        "manifest": plan.manifest,
        "secrets": plan.secrets_profile,
        "resource_bindings": resources[0]
        if isinstance(resources, list) and len(resources) == 1
        else resources,
    }
    options: dict[str, Any] = {key: placed(name, key) for key, name in files.items() if name}
    options["limits"] = limits = plan.run_limits.model_dump(exclude_none=True) if plan.run_limits else {}
    if "timeout_ms" in limits:
        options["run_timeout_ms"] = limits.pop("timeout_ms")
    mode = plan.outputs.mode if plan.outputs else None
    return Planned(placed(airs.get(entry, plan.air), "air"), entry, options, mode)


def _ref_among(wanted: str, refs: Iterable[str]) -> str:
    named = {ref for ref in refs if name_of(ref) == wanted}
    return named.pop() if len(named) == 1 else wanted
