"""Works out, from the buffers as they are, all that a run will be given."""

from __future__ import annotations

import uuid
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touba_core.ide.running.compiled import Air, air_of, refuse_errors
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import path_from, shown
from touba_core.ide.running.setup import Setup, external_writes, find_setup
from touba_core.ide.running.unsaved import DiskFile, DiskReads, disk_reads
from touba_core.manifest.json_values import parse_or_none, string_at
from touba_core.project.disk import is_json, real_path
from touba_core.project.snapshot import Snapshot
from touba_lsp.documents import View, path_of
from touba_lsp.running.arguments import Arguments
from touba_lsp.running.marks import Texts, texts_of

if TYPE_CHECKING:
    from touba_core.ide.running.forms import Form
    from touba_core.runtime.state.store import Listed
    from touba_lsp.running.runs import Runs

# The runtime's `Options`, as JSON.
Options = dict[str, Any]

_HOST_FILES = ("manifest", "secrets", "resource_bindings")
_SHOWN_OPTIONS = {
    "manifest": "manifest",
    "secrets": "secrets profile",
    "provider": "provider",
    "model": "model",
    "approval_host": "approval host",
}


@dataclass(frozen=True)
class Plan:
    snapshot: Snapshot
    air: Air
    entry: str
    options: Options
    # The sources as they were when the run began. None if they are not known, or have changed.
    sources: Texts | None

    @property
    def is_trigger(self) -> bool:
        return self.entry.startswith("trigger:")

    @property
    def watched_paths(self) -> list[Path]:
        """Only those that are read anyway: the path given for a profile could be that of a store."""
        return [real_path(Path(path)) for path in self.texts]

    @property
    def texts(self) -> dict[str, str]:
        """The open buffers, and always the manifest, so that the run gets the one that was confirmed."""
        files, found = self.snapshot.files, {}
        for key in _HOST_FILES:
            path = self.options.get(key) or ""
            is_read = path and (key == "manifest" or real_path(Path(path)) in files.buffers)
            if is_read and isinstance(text := files.text(Path(path)), str):
                found[path] = text
        return found

    @property
    def manifest(self) -> object:
        return parse_or_none(self.texts.get(self.options.get("manifest") or ""))

    @property
    def writes(self) -> list[str]:
        """The tools within reach that write outside."""
        return external_writes(self.manifest, self.air.reached(self.entry, "tool"))

    @property
    def secrets_needed(self) -> dict[str, list[str]]:
        """By the ref of each tool within reach that needs any."""
        tools = map(self.air.definitions.__getitem__, self.air.reached(self.entry, "tool"))
        return {tool["id"]: tool["required_secrets"] for tool in tools if tool.get("required_secrets")}

    @property
    def profile(self) -> object:
        """The parsed secrets profile. It is never kept, in case its path is that of a store."""
        if not (path := self.options.get("secrets")):
            return None
        try:
            return parse_or_none(self.texts.get(path) or Path(path).read_text(encoding="utf-8-sig"))
        except (OSError, ValueError):
            return None

    @property
    def disk_reads(self) -> DiskReads:
        return disk_reads(self.options, self.manifest, self.profile, self.air.reached(self.entry, "tool"))

    def unsaved(self, uris: list[str]) -> list[DiskFile]:
        """The edited files that the run would read as they are saved: of `uris`, and of our own buffers."""
        reads, buffers = self.disk_reads, self.snapshot.files.buffers
        ours = [file.path for file in reads.among(buffers) if _differs(file.path, buffers[file.path].text)]
        theirs = [path for path in map(path_of, uris) if path.is_absolute()]
        return [file for file in reads.among([*ours, *theirs]) if file.path not in self.watched_paths]

    def uses(self, root: Path) -> dict[str, str]:
        named = {key: self.options[key] for key in _SHOWN_OPTIONS if self.options.get(key)}
        return {
            _SHOWN_OPTIONS[key]: one if key == "model" else shown(Path(one), root)
            for key, one in named.items()
        }

    @property
    def named_options(self) -> dict[str, str | None]:
        """By the keys of `touba.run`."""
        named = {key: self.options.get(key) for key in ("manifest", "secrets", "provider", "model")}
        return named | {"approvalHost": self.options.get("approval_host")}

    @property
    def setup_id(self) -> str:
        """It changes with whatever a warning of external writes rests on."""
        return sha256(ascii((self.named_options, self.writes, self.manifest)).encode()).hexdigest()[:16]

    def insist_on(self, setup_id: str | None) -> None:
        if setup_id not in (None, self.setup_id):
            raise CannotRunError(
                "The manifest, a setting or the writes within reach have changed, so nothing was started. "
                "Check them, and try again."
            )

    def entrance(self, given: dict[str, Any], *, is_new: bool) -> tuple[object, object]:
        """The inputs and the event. Only a new event gets an id from us: a client's own may be a replay."""
        if not self.is_trigger:
            return given, None
        kind = string_at(self.air.definitions, self.entry, "event", "kind")
        known = {"trigger_ref": self.entry, "source_kind": kind} if kind else {}
        return None, known | ({"event_id": f"editor-{uuid.uuid4()}"} if is_new else {}) | given


async def plan_of(runs: Runs, view: View, asked: Arguments) -> Plan:
    snapshot, root = view.snapshot, runs.root(view)
    if not has_source(view):
        raise CannotRunError(f"{view.uri} is not open, and is no file that can be read as UTF-8 text.")
    program = snapshot.program(view.path)
    refuse_errors(snapshot, program)
    air = await runs.aside(lambda: air_of(program))
    entry = _entry(air, asked)
    setup = find_setup(snapshot, root, asked.manifest, asked.secrets)
    if setup.unmet and not asked.rehearse:
        raise CannotRunError(f"Only a rehearsal can run here. {setup.unmet}")
    options: Options = {"rehearse": asked.rehearse, "folder": str(root), **_host_options(setup)}
    if not asked.rehearse:
        # A setting is for the programs that need it. Others must not fail for a model that cannot be loaded.
        usual = runs.settings.deciders() if air.reached(entry, "agent") else {}
        options |= _modules(root, usual.get("provider"), usual.get("model"), runs.settings.approval_host)
        options |= _modules(root, asked.provider, asked.model, asked.approval_host)
    return Plan(snapshot, air, entry, options, sources_of(snapshot, view.path))


def has_source(view: View) -> bool:
    """A buffer may be closed, or a file deleted, while its run goes on."""
    return not is_json(view.path) and bool(texts_of(view.snapshot, [view.path]))


def sources_of(snapshot: Snapshot, source: Path) -> Texts:
    return texts_of(snapshot, [module.path for module in snapshot.program(source).modules.values()])


def changed_options(runs: Runs, root: Path, asked: Arguments, plan: Plan, listed: Listed) -> Options:
    """What a resume or a retry replaces.

    A lens cannot name a file or a model, so a run that lacks one takes what a new run would get. It may have
    gone without on purpose, so a resume takes a model or a profile only where the author is shown its setup.
    """
    saved, usual = plan.options, Options()
    if not saved.get("rehearse"):
        usual = _modules(
            root, None, None, None if saved.get("approval_host") else runs.settings.approval_host
        )
        if listed.can_retry or asked.interactive or asked.setup_id is not None:
            usual |= _decider_found_since(runs, plan, root, listed)
            usual |= _files_found_since(plan, root, asked, listed)
    files = {"manifest": asked.manifest, "secrets": asked.secrets}
    named = {
        key: str(path_from(root, path)) if path else None for key, path in files.items() if path is not None
    }
    return usual | named | _modules(root, asked.provider, asked.model, asked.approval_host)


def _decider_found_since(runs: Runs, plan: Plan, root: Path, listed: Listed) -> Options:
    """The model or provider of the settings, for a run that has none, or whose own has failed."""
    has_one = plan.options.get("provider") or plan.options.get("model")
    has_failed = listed.failure and listed.failure.code.startswith("AgentDecisionProvider")
    if (has_one and not has_failed) or not plan.air.reached(plan.entry, "agent"):
        return {}
    deciders = runs.settings.deciders()
    return _modules(root, deciders.get("provider"), deciders.get("model"), None)


def _files_found_since(plan: Plan, root: Path, asked: Arguments, listed: Listed) -> Options:
    """The project's secrets profile, and for a retry its manifest, if the run began without them."""
    manifest, secrets = plan.options.get("manifest"), plan.options.get("secrets")
    takes_manifest = not manifest and listed.can_retry
    if not takes_manifest and (secrets or not manifest or not plan.secrets_needed):
        return {}
    setup = find_setup(plan.snapshot, root, manifest or asked.manifest, secrets or asked.secrets)
    if not takes_manifest:
        return {"secrets": str(setup.secrets)} if setup.secrets else {}
    if setup.unmet:
        raise CannotRunError(f"Only a rehearsal can run here. {setup.unmet}")
    return {key: value for key, value in _host_options(setup).items() if not plan.options.get(key)}


def _host_options(setup: Setup) -> Options:
    return {**setup.limits, **{key: str(path) for key in _HOST_FILES if (path := getattr(setup, key))}}


def _differs(path: Path, text: str) -> bool:
    try:
        return path.read_text(encoding="utf-8-sig").splitlines() != text.removeprefix("\ufeff").splitlines()
    except (OSError, ValueError):
        return True


def _modules(root: Path, provider: str | None, model: str | None, approval_host: str | None) -> Options:
    options: Options = {"approval_host": str(path_from(root, approval_host))} if approval_host else {}
    if provider or model:
        options |= {"provider": provider and str(path_from(root, provider)), "model": model}
    return options


def _entry(air: Air, asked: Arguments) -> str:
    stated = string_at(asked.event, "trigger_ref")
    if asked.event is not None and asked.entry is None:
        # The run itself refuses an event for a trigger that the program lacks.
        return stated if stated and stated.startswith("trigger:") else "trigger:unknown"
    entry = air.entry(asked.entry)
    if entry.startswith("trigger:") and asked.inputs:
        raise CannotRunError("A trigger takes an `event`, and no `inputs`.")
    if asked.event is not None and not (entry.startswith("trigger:") and stated in (None, entry)):
        raise CannotRunError("With an `event`, the `entry` must be its trigger, or be left out.")
    return entry


async def unsettled_writes(runs: Runs, plan: Plan, listed: Listed) -> list[dict[str, Any]]:
    """The writes whose outcome a retry must be told, each with the `schema` and `sample` of its value."""

    def made() -> list[dict[str, Any]]:
        # Imported here, and so in the other thread, because they bring much of the runtime.
        from touba_core.ide.running.forms import result_form
        from touba_core.runtime.retry import needs_outcome

        unsettled = filter(needs_outcome, listed.open_writes)
        return [write | result_form(plan.air.text, write["tool_ref"])._asdict() for write in unsettled]

    return await runs.aside(made)


async def form_for(runs: Runs, plan: Plan) -> Form:
    manifest = plan.manifest

    def made() -> Form:
        # Imported here, and so in the other thread, because it brings much of the runtime.
        from touba_core.ide.running.forms import form_of

        return form_of(plan.air.text, plan.entry, manifest)

    return await runs.aside(made)
