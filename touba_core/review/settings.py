"""Reads a project's `touba.settings.json`, for whatever runs the project or reasons about its runs.

The language server imports this at start-up, so the file's pydantic model is loaded only if there is a file.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from touba_core.base.codes import HostError
from touba_core.base.refs import ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.json_places import problem_span
from touba_core.manifest.json_values import Problem
from touba_core.project.discovery import SETTINGS_FILE
from touba_core.project.disk import Unreadable
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.review.entries import ProjectEntries

if TYPE_CHECKING:
    from touba_core.manifest.settings_file import SettingsFile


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
    return f"{path}:{line}: {problem.in_full}"


def limit_options(snapshot: Snapshot, root: Path) -> dict[str, Any]:
    """The limits in a project's settings, by the keys of `Options`. Raises `UnreadableError`."""
    path = find_settings(snapshot, root)
    return load_settings(snapshot, path).limits.options if path else {}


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
