"""Works out everything that a run will be given, from a snapshot and the user's request.

Pydantic and the runtime are imported late, once compiling has loaded them in the host's background thread.
"""

from __future__ import annotations

import uuid
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touba_core.base.refs import ref_kind
from touba_core.manifest.json_values import parse_or_none, string_at
from touba_core.project.disk import is_json, real_path
from touba_core.project.host_files import display_path, host_root, path_from
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.errors import CannotRunError
from touba_core.runner.hosting.host import FileVersions, HostSettings, RunHost, are_current, file_versions
from touba_core.runner.hosting.journals import air_that_ran, unless_refused
from touba_core.runner.programs import CompiledProgram, compiled, refuse_errors
from touba_core.runner.settings import read_settings, undecided_agents
from touba_core.runner.setup import Wanted, external_writes, files_found_since, files_used, find_setup
from touba_core.runtime.errors import Authority, Provider
from touba_core.runtime.state.store import JournalSummary

if TYPE_CHECKING:
    from touba_core.runner.forms import Form
    from touba_core.runtime.options import Options

_HOST_FILES = ("manifest", "secrets", "resource_bindings")
# The limits other than budgets at which a run can be retried, with the reason for which it has then failed.
_OTHER_LIMITS = {
    "max_loop_iterations": Authority.LoopIterationLimitExceeded,
    "provider_timeout_ms": Provider.AgentDecisionProviderTimeout,
}


@dataclass(frozen=True)
class RunRequest:
    """What the user asks of a start, a resume or a retry. Paths count from the project's root."""

    entry: str | None = None
    inputs: dict[str, Any] | None = None
    event: dict[str, Any] | None = None
    manifest: Wanted = None
    secrets: Wanted = None
    provider: str | None = None
    model: str | None = None
    approval_host: str | None = None
    rehearse: bool = False
    interactive: bool = False
    # The `Plan.setup_id` that the user was shown.
    setup_id: str | None = None


@dataclass(frozen=True)
class Plan:
    """The program, the entry and the options with which a run starts or goes on."""

    snapshot: Snapshot
    # The folder of the project's host files, from which relative paths count.
    root: Path
    air: CompiledProgram
    entry: str
    options: Options
    # The sources as they were when the run began. None if they are not known, or have changed.
    sources: FileVersions | None
    # The options that a resume or a retry replaces are set on this. `options` includes them.
    changes: Options | None = None
    # The settings file from which a new run takes its defaults.
    settings: Path | None = None

    @property
    def is_trigger(self) -> bool:
        return ref_kind(self.entry) == "trigger"

    @property
    def description(self) -> str | None:
        return None if self.is_trigger else self.air.loaded.callables[self.entry].description

    @cached_property
    def tools(self) -> list[str]:
        return self.air.reached(self.entry, "tool")

    @cached_property
    def agents(self) -> list[str]:
        return self.air.reached(self.entry, "agent")

    @property
    def texts(self) -> dict[Path, str]:
        """The host files that are open, and always the manifest, so that the run gets the confirmed one."""
        files, found = self.snapshot.files, {}
        for key in _HOST_FILES:
            path = getattr(self.options, key)
            is_read = path and (key == "manifest" or real_path(path) in files.buffers)
            if is_read and isinstance(text := files.text(path), str):
                found[path] = text
        return found

    @property
    def watched_paths(self) -> list[Path]:
        """The host files that are read anyway. The path given for a profile could be a store of secrets."""
        return list(map(real_path, self.texts))

    @property
    def manifest(self) -> object:
        return parse_or_none(self.texts.get(self.options.manifest) if self.options.manifest else None)

    @property
    def secrets_profile(self) -> object:
        """The parsed secrets profile. It is never kept, in case its path is that of a store of secrets."""
        if not (path := self.options.secrets):
            return None
        try:
            return parse_or_none(self.texts.get(path) or path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError):
            return None

    @property
    def writes(self) -> list[str]:
        """The reachable tools that make external writes."""
        return external_writes(self.manifest, self.tools)

    @property
    def secrets_needed(self) -> dict[str, list[str]]:
        """The secrets that reachable tools require, by the tool's ref."""
        reached, tools = set(self.tools), self.air.loaded.document.definitions.tools
        return {
            tool.id: tool.required_secrets for tool in tools if tool.required_secrets and tool.id in reached
        }

    @property
    def uses(self) -> dict[str, str]:
        """The files and the model that the run uses, as labels and names for display."""
        used = files_used(self.options, self.settings)
        return {
            label: one if isinstance(one, str) else display_path(one, self.root)
            for label, one in used.items()
        }

    @property
    def setup_id(self) -> str:
        """A fingerprint of everything that a warning about external writes rests on."""
        # What the settings say is in the options. Only a new run names their file, so that is left out.
        used = replace(self, settings=None).uses
        return sha256(ascii((used, self.root, self.writes, self.manifest)).encode()).hexdigest()[:16]

    def require_setup(self, setup_id: str | None) -> None:
        if setup_id not in (None, self.setup_id):
            raise CannotRunError(
                "The manifest, a setting or the reachable external writes have changed, "
                "so nothing was started. Check them, and try again."
            )

    def inputs_and_event(self, given: dict[str, Any], *, is_new: bool) -> tuple[object, object]:
        """Splits what the user gave. Only a new event gets an id from us: a client's own may be a replay."""
        if not self.is_trigger:
            return given, None
        trigger = self.air.loaded.triggers.get(self.entry)
        known = {"trigger_ref": self.entry, "source_kind": trigger.event.kind} if trigger else {}
        return None, known | ({"event_id": f"editor-{uuid.uuid4()}"} if is_new else {}) | given

    def form(self) -> Form:
        from touba_core.runner.forms import entry_form

        return entry_form(self.air, self.entry, self.manifest)


def project_folder(snapshot: Snapshot, state_root: Path, source: Path) -> Path:
    """Finds the folder of a source's host files. An untitled buffer has only the folder of its journals."""
    return host_root(snapshot, source) if source.is_absolute() and source.suffix == ".tb" else state_root


def has_source(snapshot: Snapshot, path: Path) -> bool:
    """Whether a source can be read. A buffer may be closed, or a file deleted, while its run goes on."""
    return not is_json(path) and bool(file_versions(snapshot, [path]))


async def plan_start(
    host: RunHost, snapshot: Snapshot, state_root: Path, source: Path, asked: RunRequest
) -> Plan:
    if not has_source(snapshot, source):
        raise CannotRunError(f"{source} is not open, and is not a file that can be read as UTF-8 text.")
    program = snapshot.program(source)
    refuse_errors(snapshot, program)
    air, root = await _loaded(host, program), project_folder(snapshot, state_root, source)
    entry = _entry(air, asked)
    setup = find_setup(snapshot, root, asked.manifest, asked.secrets)
    planned = setup.checked(is_rehearsal=asked.rehearse)
    settings, agents = read_settings(snapshot, root, air.agents), air.reached(entry, "agent")
    values = settings.or_default_model().options(planned, agents, is_rehearsal=asked.rehearse)
    values |= {"rehearse": asked.rehearse, "folder": root, "project": root}
    if not asked.rehearse:
        # A program without agents must not fail because the editor's model cannot be loaded.
        deciders = host.settings.deciders() if agents else {}
        values |= _plugins(root, **deciders, approval_host=host.settings.approval_host)
        values |= _plugins(root, asked.provider, asked.model, asked.approval_host)
    sources = _sources(snapshot, source)
    return Plan(snapshot, root, air, entry, _validated(values), sources, settings=settings.path)


async def stored_plan(
    host: RunHost, snapshot: Snapshot, state_root: Path, source: Path, listed: JournalSummary
) -> Plan:
    """Returns the plan with which a journalled run last ran."""
    options = await unless_refused(host, lambda: listed.options)
    air = await air_that_ran(host, state_root, listed.run_id)
    known = host.open_programs.get((state_root, listed.run_id))
    sources = known[1] if known else None
    if known is None and has_source(snapshot, source) and not (program := snapshot.program(source)).errors:
        # AIR holds the place of each statement, so equal AIR is the nearest that we have to equal text.
        is_same = (await _loaded(host, program)).loaded.digest == air.loaded.digest
        sources = _sources(snapshot, source) if is_same else None
    root = project_folder(snapshot, state_root, source)
    return Plan(snapshot, root, air, listed.entry_ref, options, sources)


def continued_plan(settings: HostSettings, stored: Plan, listed: JournalSummary, asked: RunRequest) -> Plan:
    """Returns the plan for a resume or a retry.

    A lens cannot name a file or a model, so a run that lacks one takes what a new run would get. It may have
    gone without on purpose, so a resume takes a model or a profile only if the user is shown its setup.
    """
    root, saved, changes = stored.root, stored.options, dict[str, Any]()
    if not saved.rehearse:
        changes = (
            {} if saved.approval_host or asked.approval_host else _approval_host(settings, stored, listed)
        )
        if listed.can_retry or asked.interactive or asked.setup_id is not None:
            has_failed = listed.failure and listed.failure.code.startswith("AgentDecisionProvider")
            if (stored.agents and has_failed) or undecided_agents(stored.agents, saved):
                changes |= _deciders(settings, stored)
            changes |= files_found_since(
                stored.snapshot,
                root,
                saved,
                (asked.manifest, asked.secrets),
                is_retry=listed.can_retry,
                needs_secrets=bool(stored.secrets_needed),
            )
    if listed.can_retry:
        changes |= _raised_limit(stored, listed.reason)
    for key, path in (("manifest", asked.manifest), ("secrets", asked.secrets)):
        if path is not None:
            changes[key] = path_from(root, path) if path else None
    changes |= _plugins(root, asked.provider, asked.model, asked.approval_host)
    changed = _validated(changes)
    return replace(stored, options=saved.updated(changed), changes=changed)


def has_source_changed(plan: Plan, listed: JournalSummary) -> bool:
    """Whether the user could mistake today's source for the program with which the run goes on."""
    if listed.origin is None or is_json(listed.origin):
        return False
    return plan.sources is None or not are_current(plan.snapshot, plan.sources)


def _sources(snapshot: Snapshot, source: Path) -> FileVersions:
    return file_versions(snapshot, [module.path for module in snapshot.program(source).modules.values()])


async def _loaded(host: RunHost, program: Program) -> CompiledProgram:
    air = await host.in_thread(lambda: compiled(program))
    await unless_refused(host, lambda: air.loaded)
    return air


def _validated(values: Mapping[str, object]) -> Options:
    from touba_core.runtime.options import Options

    return Options.model_validate(values)


def _approval_host(editor: HostSettings, stored: Plan, listed: JournalSummary) -> dict[str, Any]:
    """Finds an approval host for a run that has none: the editor's, or the project's if a wait needs one."""
    from touba_core.runner.waits import lacks_approval_host

    if editor.approval_host or not any(lacks_approval_host(wait, has_host=False) for wait in listed.waits):
        return _plugins(stored.root, approval_host=editor.approval_host)
    found = read_settings(stored.snapshot, stored.root, stored.air.agents).approval_host
    return {"approval_host": found} if found else {}


def _deciders(editor: HostSettings, stored: Plan) -> dict[str, Any]:
    """Finds who would decide for the agents of a new run."""
    if named := editor.deciders():
        return _plugins(stored.root, **named)
    settings = read_settings(stored.snapshot, stored.root, stored.air.agents)
    found = settings.or_default_model().deciders(stored.agents)
    # To name the same model again would let the run move to another server.
    return found if any(getattr(stored.options, key) != value for key, value in found.items()) else {}


def _raised_limit(stored: Plan, reason: str | None) -> dict[str, Any]:
    """Finds the limit at which a run failed, if a new run would now have a higher one."""
    from touba_core.runtime.budgets import CODES

    kind = next((kind for kind, code in {**CODES, **_OTHER_LIMITS}.items() if code == reason), None)
    if kind is None:
        return {}
    planned = find_setup(stored.snapshot, stored.root).limits
    settings = read_settings(stored.snapshot, stored.root, stored.air.agents)
    new = _validated(settings.options(planned, [], is_rehearsal=True))
    was, now = (getattr(side.limits if kind in CODES else side, kind) for side in (stored.options, new))
    if settings.path is None or was is None or now is None or now <= was:
        return {}
    return {"limits": {kind: now}} if kind in CODES else {kind: now}


def _plugins(
    root: Path, provider: str | None = None, model: str | None = None, approval_host: str | None = None
) -> dict[str, Any]:
    """Returns options for those that are given. A provider or a model replaces all other deciders."""
    options: dict[str, Any] = {"approval_host": path_from(root, approval_host)} if approval_host else {}
    if provider or model:
        path = path_from(root, provider) if provider else None
        options |= {"provider": path, "model": model, "agent_models": {}}
    return options


def _entry(air: CompiledProgram, asked: RunRequest) -> str:
    stated = string_at(asked.event, "trigger_ref")
    if asked.event is not None and asked.entry is None:
        # The run itself refuses an event for a trigger that the program lacks.
        return stated if stated and ref_kind(stated) == "trigger" else "trigger:unknown"
    entry = air.entry(asked.entry)
    if ref_kind(entry) == "trigger" and asked.inputs:
        raise CannotRunError("A trigger takes an `event`, and no `inputs`.")
    if asked.event is not None and not (ref_kind(entry) == "trigger" and stated in (None, entry)):
        raise CannotRunError("With an `event`, the `entry` must be its trigger, or be left out.")
    return entry
