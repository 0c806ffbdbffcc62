"""A project's settings as the options of a run, so that the terminal and every editor run it alike.

The language server imports this at start-up, so it loads no pydantic, AIR or runtime module.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from touba_core.project.discovery import SETTINGS_FILE
from touba_core.project.host_files import path_from
from touba_core.project.layout import HOST_PREFIX, ConfigError, package_host
from touba_core.project.snapshot import Snapshot, UnreadableError
from touba_core.review.settings import settings_in
from touba_core.runner.errors import InputError


@dataclass(frozen=True)
class ProjectSettings:
    """What `touba.settings.json` says, with absolute paths. It is empty for a project with no such file."""

    path: Path | None = None
    provider: Path | None = None
    model: str | None = None
    agent_models: Mapping[str, str] = field(default_factory=dict)
    approval_host: Path | None = None
    limits: Mapping[str, int] = field(default_factory=dict)


def read_settings(snapshot: Snapshot, root: Path) -> ProjectSettings:
    """Reads the settings at a project's root. Raises `InputError` if there are some that cannot be used."""
    try:
        file = settings_in(snapshot, root)
    except UnreadableError as error:
        raise InputError(str(error)) from None
    if file is None:
        return ProjectSettings()
    path = root / SETTINGS_FILE

    def module(key: str, written: str | None) -> Path | None:
        try:
            return module_path(root, written) if written else None
        except ConfigError as error:
            raise InputError(f"{path}: `{key}` cannot be used: {error}.") from None

    return ProjectSettings(
        path,
        module("provider", file.provider),
        file.model,
        file.agent_models,
        module("approval_host", file.approval_host),
        file.limits.model_dump(exclude_none=True),
    )


def module_path(root: Path, written: str) -> Path:
    """Finds a provider or an approval host by its path or its `pkg:` name. Raises `ConfigError`."""
    return package_host(written, root) if written.startswith(HOST_PREFIX) else path_from(root, written)
