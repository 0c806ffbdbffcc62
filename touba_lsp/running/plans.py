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
from touba_core.ide.running.setup import external_writes, find_setup
from touba_core.manifest.plain import parse_or_none, string_at
from touba_core.project.disk import is_json, real_path
from touba_core.project.snapshot import Snapshot
from touba_lsp.documents import View
from touba_lsp.running.arguments import Arguments
from touba_lsp.running.marks import Texts, texts_of

if TYPE_CHECKING:
    from touba_core.ide.running.forms import Form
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
    def lack(self) -> str | None:
        """What a real run would fail for."""
        if not self.options.get("manifest") and (self.is_trigger or self.air.reached(self.entry, "tool")):
            return (
                f"{'is a trigger' if self.is_trigger else 'can reach tools'}, and the project has no manifest"
            )
        has_decider = self.options.get("model") or self.options.get("provider")
        if not has_decider and self.air.reached(self.entry, "agent"):
            return "can reach an agent, and no model or provider is set"
        return None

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

    def setup(self, root: Path) -> dict[str, Any]:
        """What a client shows before a start or a resume."""
        told = {"externalWrites": self.writes, "uses": self.uses(root), "setupId": self.setup_id}
        return told | self.named_options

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
    options: Options = {
        "rehearse": asked.rehearse,
        "folder": str(root),
        **setup.limits,
        **{key: str(path) for key in _HOST_FILES if (path := getattr(setup, key))},
    }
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


def changed_options(runs: Runs, root: Path, asked: Arguments, saved: Options) -> Options:
    """What a resume replaces."""
    files = {"manifest": asked.manifest, "secrets": asked.secrets}
    named = {
        key: str(path_from(root, path)) if path else None for key, path in files.items() if path is not None
    }
    # A lens has no way to name a host, so a run that paused for want of one takes the setting.
    usual = None if saved.get("approval_host") or saved.get("rehearse") else runs.settings.approval_host
    return named | _modules(root, asked.provider, asked.model, asked.approval_host or usual)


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


async def form_for(runs: Runs, plan: Plan) -> Form:
    manifest = plan.manifest

    def made() -> Form:
        # Imported here, and so in the other thread, because it brings much of the runtime.
        from touba_core.ide.running.forms import form_of

        return form_of(plan.air.text, plan.entry, manifest)

    return await runs.aside(made)
