"""Reads a project's `touba.settings.json`, for whatever runs the project or reasons about its runs.

The language server imports this at start-up, so the file's pydantic model is loaded only if there is a file.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.base.codes import HostError
from touba_core.base.printable import is_plain
from touba_core.base.refs import ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.json_places import problem_span
from touba_core.manifest.json_values import Problem, members_at, parse_or_none, string_at
from touba_core.project.discovery import SETTINGS_FILE
from touba_core.project.disk import Unreadable
from touba_core.project.host_files import path_from
from touba_core.project.layout import HOST_PREFIX, ConfigError, package_host
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.review.entries import ProjectEntries

if TYPE_CHECKING:
    from touba_core.manifest.settings_file import SettingsFile
    from touba_core.runtime.options import Options

MODULE_KEYS = ("provider", "approval_host")
_ASSUMED = ("max_agent_steps", "max_loop_iterations", "max_items", "max_branches")

AssumedLimits = tuple[tuple[str, int], ...]


def find_settings(snapshot: Snapshot, root: Path) -> Path | None:
    """The settings file at a project's root. A link to a missing file counts, and then cannot be read."""
    path = root / SETTINGS_FILE
    return path if snapshot.files.exists(path) or os.path.islink(path) else None


def load_settings(snapshot: Snapshot, path: Path) -> SettingsFile:
    """Reads and validates a settings file, or raises `UnreadableError`."""
    from touba_core.manifest.settings_file import SettingsFile
    from touba_core.manifest.validation import parsed_as

    if isinstance(text := snapshot.files.text(path), Unreadable):
        raise UnreadableError(f"{path} cannot be read: {text.reason}.")
    if isinstance(found := parsed_as(SettingsFile, text), list):
        raise UnreadableError(located(snapshot, path, found[0]))
    return found


def located(snapshot: Snapshot, path: Path, problem: Problem) -> str:
    """A problem of a readable settings file on one line, after the file's path and the line's number."""
    text = str(snapshot.files.text(path))
    line = text.count("\n", 0, problem_span(text, problem)[0]) + 1
    key = f" at `{'.'.join(map(str, problem.path))}`" if problem.is_on_key else ""
    return f"{path}:{line}{key}: {problem.message} {problem.help or ''}".strip()


def module_path(root: Path, written: str) -> Path:
    """Finds a provider or an approval host by its path or its `pkg:` name. Raises `ConfigError`."""
    return package_host(written, root) if written.startswith(HOST_PREFIX) else path_from(root, written)


def named_modules(root: Path, settings: object) -> dict[str, Path]:
    """The provider and the approval host in the settings' JSON, by key, as far as they can be told."""
    found = {}
    for key in MODULE_KEYS:
        if (written := string_at(settings, key)) and is_plain(written):
            with suppress(ConfigError):
                found[key] = module_path(root, written)
    return found


def written_settings(snapshot: Snapshot, root: Path) -> object:
    """The JSON of a project's settings, which may be invalid. None if there is none."""
    text = snapshot.files.text(root / SETTINGS_FILE)
    return parse_or_none(text) if isinstance(text, str) else None


def assumed_limits(snapshot: Snapshot, root: Path) -> AssumedLimits:
    """The limits in a project's settings on which worst cases and proofs rest. See `with_raised_limits`.

    A file that is not valid may have none, but then no run starts under it either.
    """
    limits = members_at(written_settings(snapshot, root), "limits")
    return tuple((key, value) for key in _ASSUMED if type(value := limits.get(key)) is int)


def with_raised_limits(limits: Iterable[tuple[str, int]], options: Options | None = None) -> Options:
    """The options that an analysis must assume: those that were given, or else the highest that a run has.

    A lower limit or a budget in the settings is not counted, since a run of a named file does not read them.
    """
    from touba_core.runtime.options import Options

    options = options or Options()
    raised = {
        key: value
        for key, value in sorted(limits)
        if key not in options.model_fields_set and value > getattr(options, key)
    }
    return options.model_copy(update=raised)


def unknown_agents(project: ProjectEntries, refs: Iterable[str]) -> Iterator[Problem]:
    """Finds the keys of `agent_models` that name no agent. With no sources, that cannot be told."""
    for ref in refs if project.sources and project.is_complete else ():
        if ref_kind(ref) == "agent" and ref not in project.declarations and not project.may_declare(ref):
            agents = [one for one in project.declarations if ref_kind(one) == "agent"]
            near = nearest(ref, agents)
            help = did_you_mean(near) or "Correct the ref, or remove this entry."
            message = "No source declares this agent, so the agent that was meant would not get this model."
            path = ("agent_models", ref)
            yield Problem(HostError.SettingsAgentUnknown, path, message, help, is_on_key=True, wanted=near)
