"""What `--run-plan` and `--project` ask for."""

from __future__ import annotations

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.cli.json_text import InputError, as_model, read_json
from touba_core.cli.messages import command_line
from touba_core.cli.run.flags import Flags, mode_complaint
from touba_core.cli.run.refusals import refused_as
from touba_core.cli.run.suggestions import host_file_flags
from touba_core.ide.running.demands import (
    planned_file,
    planned_files,
    planned_limits,
    unmet_in_plan,
    unmet_in_profile,
)
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import PLAN_FILE, build_folder
from touba_core.manifest.project_files import Project, RunPlan
from touba_core.manifest.requirements import name_of
from touba_core.project.layout import PROJECT_FILE
from touba_core.runtime.errors import Admission, AdmissionError

_DEFAULT_PROFILES = ("pure", "dev", "prod")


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
    project = as_model(Project, written := read_json(root / PROJECT_FILE), root / PROJECT_FILE)
    _check_profile(project, profile)
    if unmet := unmet_in_profile(written, profile):
        raise InputError(unmet)
    allowed = [*filter(None, [project.entry]), *project.entrypoints]
    path = build_folder(root, profile) / PLAN_FILE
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
    if unmet := unmet_in_plan(plan, written):
        raise InputError(f"{path}: {unmet}")
    return plan


def _from_plan(plan: RunPlan, path: Path, wanted: str | None) -> Planned:
    airs = {one.entry_ref: one.air for one in (*plan.entries, plan)}
    entry = _ref_among(wanted or plan.entry_ref, airs)
    folder = path.absolute().parent
    try:
        air, files = planned_file(folder, airs.get(entry, plan.air), "air"), planned_files(plan, folder)
    except CannotRunError as error:
        raise InputError(f"{path}: {error}") from error
    return Planned(air, entry, files | planned_limits(plan), plan.outputs.mode if plan.outputs else None)


def _ref_among(wanted: str, refs: Iterable[str]) -> str:
    named = {ref for ref in refs if name_of(ref) == wanted}
    return named.pop() if len(named) == 1 else wanted
