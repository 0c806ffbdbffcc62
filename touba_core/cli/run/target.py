"""What `touba run` starts: a file, a run plan or a project, with the options that come with it."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

from touba_core import api
from touba_core.base.paths import relative_path
from touba_core.base.terminal import is_terminal
from touba_core.cli.console import command_line, near_path, say
from touba_core.cli.run.flags import Flags, bad_usage, mode_complaint, options_from, refused_as
from touba_core.cli.run.report import show_warning
from touba_core.project.discovery import SETTINGS_FILE
from touba_core.project.disk import real_path
from touba_core.project.host_files import DEFAULT_PROFILE, PLAN_FILE, build_folder, project_around
from touba_core.project.layout import PROJECT_FILE, LookupOptions
from touba_core.project.snapshot import Snapshot
from touba_core.project.workspace import Workspace
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.history import JournalSummary
from touba_core.runner.plans import PlannedRun, entries_under_profile, planned_run
from touba_core.runner.programs import compile_file
from touba_core.runner.runs import Options
from touba_core.runner.settings import ProjectSettings, SettingsError, read_settings, undecided_warning
from touba_core.runner.setup import files_used, find_setup, lowest, state_root
from touba_core.runner.types import Admission, AdmissionError, Business
from touba_core.runner.waits import lacks_approval_host

_DECIDER_FLAGS = ("--model", "--agent-decision-provider")
_NEED_NO_DECIDER = ("--agent-decisions", "--agent-decisions-json", "--trigger-dry-run")


class Target(NamedTuple):
    program: api.Program
    entry: str | None
    # What its run plan or its project's host files say, by the keys of `Options`.
    planned: Mapping[str, Any]
    # The agents that may need a decider.
    agents: list[str]
    # The root of the project, unless the run loads only the files that are named.
    project: Path | None = None
    # Where handlers start by default, if not in the working directory.
    folder: Path | None = None


@contextmanager
def refusing_setup() -> Iterator[None]:
    """Refuses the run if its project, entry or settings cannot be used."""
    # Imported here and below because the run of a named file looks for no entry.
    from touba_core.runner.project_runs import NoSourcesError, SeveralEntriesError

    try:
        yield
    except NoSourcesError as error:
        remedy = (
            f"Start one with `{command_line('new', 'module', 'app.main')}`."
            if error.is_project
            else f"Name a .tb or .air.json file to run, or start a project with `{command_line('init')}`."
        )
        raise bad_usage(f"{error} {remedy}") from error
    except SeveralEntriesError as error:
        raise bad_usage(f"{error} Choose one with --entry, or as `entry` in {PROJECT_FILE}.") from error
    except SettingsError as error:
        raise AdmissionError(Admission.SettingsInvalid, "settings", str(error)) from error
    except CannotRunError as error:
        raise AdmissionError(Admission.RunPlanInvalid, "run_plan", str(error)) from error


def prepared_plan(flags: Flags, wanted: str | None) -> PlannedRun | None:
    """Reads the run plan of `--run-plan`, or that of `--project` if it has one, for the `wanted` entry."""
    profile, root = flags.get("--profile", DEFAULT_PROFILE), flags.get("--project")
    with refused_as(Admission.RunPlanInvalid, "run_plan"):
        if root and os.path.lexists(path := build_folder(root, profile) / PLAN_FILE):
            plan = planned_run(path, wanted, entries_under_profile(root / PROJECT_FILE, profile))
        elif "--run-plan" in flags:
            plan = planned_run(flags["--run-plan"], wanted)
        else:
            return None
        if "--output" not in flags and plan.output_mode and (complaint := mode_complaint(plan.output_mode)):
            raise InputError(f"The plan's `outputs.mode`: {complaint}")
    return plan


def find_target(flags: Flags, lookup: LookupOptions, plan: PlannedRun | None, wanted: str | None) -> Target:
    if plan is None and "FILE" not in flags:
        with refusing_setup():
            return _project_target(flags, Workspace(lookup).snapshot, wanted)
    if plan is None and "--profile" in flags:
        with refusing_setup():
            entries_under_profile(Path(PROJECT_FILE), flags["--profile"])
    program = api.compile(
        plan.air if plan else flags["FILE"],
        source_roots=lookup.source_roots,
        module_sources=lookup.module_sources,
        packages=lookup.packages,
    )
    if plan is None:
        return Target(program, wanted, {}, program.compiled.agents)
    root = real_path(flags["--project"]) if "--project" in flags else None
    return Target(program, plan.entry, plan.setup.options, program.compiled.agents, root)


def _project_target(flags: Flags, snapshot: Snapshot, wanted: str | None) -> Target:
    from touba_core.runner.project_runs import project_entry

    folder, profile = flags.get("--project", Path()), flags.get("--profile", DEFAULT_PROFILE)
    if not os.path.isdir(folder):
        raise bad_usage(f"The project {folder} is not a folder.")
    root, is_rehearsal = project_around(snapshot, real_path(folder)), "--rehearse" in flags
    has_project_file = snapshot.files.exists(root / PROJECT_FILE)
    if has_project_file or profile != DEFAULT_PROFILE:
        entries_under_profile(root / PROJECT_FILE, profile, is_rehearsal=is_rehearsal)
    entry, source, _ = project_entry(snapshot, root, wanted)
    named = [str(flags[name].absolute()) if name in flags else None for name in ("--manifest", "--secrets")]
    planned = find_setup(snapshot, root, named[0], named[1], profile).checked(is_rehearsal=is_rehearsal)
    compiled = compile_file(snapshot, Path(near_path(source)))
    # The source of a package may lie outside the project, whose runs stay together.
    journals = root if has_project_file else state_root(snapshot, source)
    program = api.Program(source, root, journals, compiled)
    return Target(program, entry, planned, compiled.reached(entry, "agent"), root, root)


def options_of(target: Target, flags: Flags, lookup: LookupOptions) -> dict[str, Any]:
    """Gathers a new run's options, and says which files a project gave it. A flag overrides those."""
    settings = ProjectSettings()
    if target.project:
        with refusing_setup():
            settings = read_settings(Workspace(lookup).snapshot, target.project, target.agents)
    agents = target.agents if flags.keys().isdisjoint(_DECIDER_FLAGS) else []
    defaults = settings.or_default_model().options(target.planned, agents, is_rehearsal="--rehearse" in flags)
    options = defaults | options_from(flags, defaults) | {"folder": target.folder or Path.cwd()}
    if target.project:
        options["project"] = target.project
        say(("Running ", "strong"), f"{target.entry} from {_shown(target.program.path)}")
        show_files(Options(**options), settings.path)
    elif is_terminal(sys.stderr) and os.path.lexists(unread := target.program.root / SETTINGS_FILE):
        reader = command_line("run")
        say((f"This run does not read {_shown(unread)}. `{reader}` with no file does.", "faint"))
    if target.folder and "--rehearse" not in flags:
        _warn_of_outdated_code(Workspace(lookup).snapshot, target.folder)
    if target.project or is_terminal(sys.stderr):
        _warn_of_undecided_agents(target, flags, Options(**options))
    return options


def _warn_of_outdated_code(snapshot: Snapshot, root: Path) -> None:
    """Warns before the run, since a result of an old type is found out only after its write is made."""
    # Only a project has generated code, so the run of a file does not load the generators.
    from touba_core.runner.handler_code import outdated_files

    if outdated := next(iter(outdated_files(snapshot, root)), None):
        remedy = f"Run `{command_line('handler', 'generate')}`."
        say(("warning", "warning"), f": {near_path(outdated)} does not match the program's tools. {remedy}")


def _warn_of_undecided_agents(target: Target, flags: Flags, options: Options) -> None:
    if options.rehearse or not flags.keys().isdisjoint(_NEED_NO_DECIDER):
        return
    compiled = target.program.compiled
    # The run itself refuses an entry that the program lacks.
    with suppress(CannotRunError):
        if text := undecided_warning(
            compiled, compiled.reached(compiled.entry(target.entry), "agent"), options
        ):
            remedy = f"as `model` or `provider` in {SETTINGS_FILE}" if target.project else "with --model"
            show_warning(f"{text} Name one {remedy}.")


def planned_for_resume(target: Target, listed: JournalSummary | None) -> Mapping[str, Any]:
    """The target's options for a run that goes on. A plan cannot lift a budget that the settings gave it."""
    if listed is None or listed.options.project is None:
        return target.planned
    budgets = lowest(listed.options.limits.model_dump(exclude_none=True), target.planned.get("limits", {}))
    return {**target.planned, "limits": budgets}


def additions(listed: JournalSummary, changes: Mapping[str, Any]) -> dict[str, Any]:
    """Finds the approval host or decider that a project's run lacks, if its settings now name one.

    Whatever the run has, from its journal or from the `changes` of flags, it keeps.
    """
    options = listed.options.model_copy(update=changes)
    if options.project is None or options.rehearse:
        return {}
    snapshot, root = Workspace().snapshot, options.project
    with refusing_setup():
        found: dict[str, Any] = {}
        if any(lacks_approval_host(wait, has_host=bool(options.approval_host)) for wait in listed.waits):
            host = read_settings(snapshot, root).approval_host
            found |= {"approval_host": host} if host else {}
        if listed.reason == Business.AgentDecisionRequired and not (options.provider or options.model):
            settings = read_settings(snapshot, root).or_default_model()
            found |= {
                "provider": settings.provider,
                "model": settings.model,
                "agent_models": {**settings.agent_models, **options.agent_models},
            }
    if files_used(added := Options(**found), None):
        say(("The run now also uses:", "strong"))
        show_files(added, None)
    return found


def show_files(options: Options, settings: Path | None) -> None:
    for label, used in files_used(options, settings).items():
        say((f"  {label}: ", "faint"), used if isinstance(used, str) else _shown(used))


def _shown(path: Path) -> str:
    """Writes a path from the working directory, which is often a folder inside the project."""
    return min(relative_path(path), os.path.normpath(path), key=len)
