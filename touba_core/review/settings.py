"""Reads a project's `touba.settings.json`, for whatever runs the project or reasons about its runs.

The language server imports this at start-up, so the file's pydantic model is loaded only if there is a file.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.manifest.json_places import problem_span
from touba_core.project.discovery import SETTINGS_FILE
from touba_core.project.disk import Unreadable
from touba_core.project.snapshot import Snapshot, UnreadableError

if TYPE_CHECKING:
    from touba_core.manifest.settings_file import SettingsFile


def settings_in(snapshot: Snapshot, root: Path) -> SettingsFile | None:
    """The validated settings at a project's root, or None if it has none.

    Raises `UnreadableError` if they cannot be used. To go on without them would lift their limits.
    """
    path = root / SETTINGS_FILE
    # A link to a missing file is not the absence of settings.
    if not (snapshot.files.exists(path) or os.path.islink(path)):
        return None
    from touba_core.manifest.settings_file import SettingsFile
    from touba_core.manifest.validation import parsed_as

    if isinstance(text := snapshot.files.text(path), Unreadable):
        raise UnreadableError(f"{path} cannot be read: {text.reason}.")
    if isinstance(found := parsed_as(SettingsFile, text), list):
        line = text.count("\n", 0, problem_span(text, found[0])[0]) + 1
        raise UnreadableError(f"{path}:{line}: {found[0].in_full}")
    return found
