"""A project's settings as the options of a run, so that the terminal and every editor run it alike.

The language server imports this at start-up, so it loads no pydantic, AIR or runtime module.
"""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Mapping
from dataclasses import field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touba_core.base.diagnostic import listing
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import name_of
from touba_core.project.host_files import host_root
from touba_core.project.layout import ConfigError
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.runner.errors import InputError
from touba_core.runner.programs import CompiledProgram
from touba_core.runner.setup import lowest

if TYPE_CHECKING:
    from touba_core.runtime.options import Options

FAILS_THERE = "The run fails if it gets that far, and what it has done by then stays done."


class SettingsError(InputError):
    """A settings file cannot be used. To run without it would lift its limits, so the run is refused."""


@light_dataclass(frozen=True)
class ProjectSettings:
    """What `touba.settings.json` says, with absolute paths. It is empty for a project with no such file."""

    path: Path | None = None
    provider: Path | None = None
    model: str | None = None
    agent_models: Mapping[str, str] = field(default_factory=dict)
    approval_host: Path | None = None
    # By the keys of `Options`, in which `limits` has the budgets.
    limits: Mapping[str, Any] = field(default_factory=dict)

    def options(
        self, planned: Mapping[str, Any], agents: Collection[str], *, is_rehearsal: bool
    ) -> dict[str, Any]:
        """Adds the settings to the options that a run has from its project's other files.

        `agents` are those that it must find a decider for. Where a run plan has the same budget, the lower
        one applies. A rehearsal starts no module or model.
        """
        options = {**self.limits, **planned}
        if budgets := lowest(self.limits.get("limits", {}), planned.get("limits", {})):
            options["limits"] = budgets
        if is_rehearsal:
            return options
        host = {"approval_host": self.approval_host} if self.approval_host else {}
        return options | host | self.deciders(agents)

    def deciders(self, agents: Collection[str]) -> dict[str, Any]:
        """The options that say who decides for these agents, or none at all.

        Only what they need is named, so that a run is not refused for the key of a model that it cannot use.
        """
        own = {ref: model for ref, model in self.agent_models.items() if ref in agents}
        has_others = len(own) < len(agents)
        provider, model = (self.provider, self.model) if has_others else (None, None)
        return {"provider": provider, "model": model, "agent_models": own} if provider or model or own else {}

    def or_default_model(self) -> ProjectSettings:
        """The settings, with `TOUBA_MODEL` as their model if they name neither a model nor a provider."""
        model = os.environ.get("TOUBA_MODEL", "").strip()
        return self if self.provider or self.model or not model else replace(self, model=model)


def read_settings(snapshot: Snapshot, root: Path, agents: Collection[str] = ()) -> ProjectSettings:
    """Reads the settings at a project's root, if it has any. See `read_settings_file`."""
    # Imported here and below because the run of a named file reads no settings.
    from touba_core.review.settings import find_settings

    path = find_settings(snapshot, root)
    return read_settings_file(snapshot, path, agents) if path else ProjectSettings()


def read_settings_file(snapshot: Snapshot, path: Path, agents: Collection[str] = ()) -> ProjectSettings:
    """Reads a settings file, or raises `SettingsError`. `agents` need not be looked for in the sources."""
    from touba_core.review.entries import ProjectEntries
    from touba_core.review.settings import load_settings, located, module_path, unknown_agents

    try:
        file = load_settings(snapshot, path)
    except UnreadableError as error:
        raise SettingsError(str(error)) from None
    if others := [ref for ref in file.agent_models if ref not in agents]:
        for problem in unknown_agents(ProjectEntries(snapshot, host_root(snapshot, path)), others):
            raise SettingsError(located(snapshot, path, problem))

    def module(key: str, written: str | None) -> Path | None:
        try:
            return module_path(path.parent, written) if written else None
        except ConfigError as error:
            raise SettingsError(f"{path}: `{key}` cannot be used: {error}.") from None

    return ProjectSettings(
        path,
        module("provider", file.provider),
        file.model,
        file.agent_models,
        module("approval_host", file.approval_host),
        file.limits.options,
    )


def undecided_agents(agents: Iterable[str], options: Options) -> list[str]:
    """Picks the agents for which a run has neither a model nor a provider."""
    has_default = options.provider or options.model
    return [] if has_default else [ref for ref in agents if ref not in options.agent_models]


def undecided_warning(program: CompiledProgram, agents: Iterable[str], options: Options) -> str | None:
    """Says what each of these agents will do, if the run has neither a model nor a provider for it."""
    declared = {agent.id: agent.uses for agent in program.loaded.document.definitions.agents}
    if not (uses := {name_of(ref): declared[ref] for ref in undecided_agents(agents, options)}):
        return None
    whom = f" for {listing(uses)}" if options.agent_models else ""
    sentences = [f"The run has no model or provider{whom}."]
    sentences += (
        f"`{agent}` will call `{name_of(refs[0])}`, its only capability, with no model deciding whether to."
        for agent, refs in uses.items()
        if len(refs) == 1
    )
    if others := [agent for agent, refs in uses.items() if len(refs) != 1]:
        sentences.append(f"Nothing can choose for {listing(others)}. {FAILS_THERE}")
    return " ".join(sentences)
