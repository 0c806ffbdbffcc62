"""Prepared run plans: the AIR, the entry and the host files that `--run-plan` or `--project` leads to."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from touba_core.base.diagnostic import listing
from touba_core.base.refs import name_of
from touba_core.project.host_files import DEFAULT_PROFILE
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.files import as_model, read_json
from touba_core.runner.setup import Setup, planned_file, setup_of_plan, unmet_in_profile
from touba_core.runtime.errors import Admission, AdmissionError

_DEFAULT_PROFILES = ("pure", "dev", "prod")


class PlannedRun(NamedTuple):
    air: Path
    entry: str
    setup: Setup
    output_mode: str | None
    trace_out: Path | None


def planned_run(path: Path, wanted: str | None, allowed: list[str] | None = None) -> PlannedRun:
    """Reads a run plan for the `wanted` entry. A project's list of `allowed` entries may be empty."""
    # Imported here, as below, because the run of a file has no plan and no project.
    from touba_core.manifest.project_files import Outputs, RunPlan

    plan = as_model(RunPlan, written := read_json(path), path)
    airs = {one.entry_ref: one.air for one in (*plan.entries, plan)}
    allowed = None if allowed is None else allowed or [plan.entry_ref]
    if allowed is None and plan.project:
        try:
            project_file = planned_file(path.absolute().parent, plan.project, "project")
        except CannotRunError as error:
            raise InputError(f"{path}: {error}") from error
        allowed = entries_under_profile(project_file, plan.profile or DEFAULT_PROFILE) or None
    entry, folder = _ref_among(wanted or plan.entry_ref, allowed or airs), path.absolute().parent
    try:
        setup = setup_of_plan(plan, written, folder)
        if setup.unmet:
            raise CannotRunError(setup.unmet)
        if allowed and entry not in allowed:
            message = f"The project does not allow the entry `{entry}`. It allows {listing(allowed)}."
            raise AdmissionError(Admission.ProjectEntrypointNotAllowed, "entry", message)
        air = planned_file(folder, airs.get(entry, plan.air), "air")
        outputs = plan.outputs or Outputs()
        trace = planned_file(folder, outputs.trace_out, "outputs.trace_out") if outputs.trace_out else None
    except CannotRunError as error:
        raise InputError(f"{path}: {error}") from error
    return PlannedRun(air, entry, setup, outputs.mode, trace)


def entries_under_profile(project_file: Path, profile: str, *, is_rehearsal: bool = False) -> list[str]:
    """Lists a project's declared entries. Raises `InputError` if the profile is unknown or cannot be met."""
    from touba_core.manifest.project_files import Project

    project = as_model(Project, written := read_json(project_file), project_file)
    if profile not in (known := project.run_profiles or _DEFAULT_PROFILES):
        message = f"The project's profiles are {listing(known)}, not `{profile}`."
        raise InputError(f"ProjectRunProfileUnknown: {message}")
    if (unmet := unmet_in_profile(written, profile)) and not is_rehearsal:
        raise InputError(unmet)
    return [*filter(None, [project.entry]), *project.entrypoints]


def _ref_among(wanted: str, refs: Iterable[str]) -> str:
    # The entry chooses the AIR, so here a name is looked up before there is a program to ask.
    named = {ref for ref in refs if name_of(ref) == wanted}
    return named.pop() if len(named) == 1 else wanted
