"""Finds the scenarios in a project or around a source."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from touba_core.ide.host.json_files import host_file
from touba_core.manifest.file_kinds import SCENARIO_SUFFIX
from touba_core.project.discovery import files_under, neighbourhood
from touba_core.project.disk import real_path
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile


def scenario_file(snapshot: Snapshot, path: Path) -> HostFile | None:
    file = host_file(snapshot, path) if path.name.endswith(SCENARIO_SUFFIX) else None
    return file if file and file.kind == "scenario" else None


def scenarios_under(snapshot: Snapshot, folders: list[Path]) -> list[HostFile]:
    paths = files_under(snapshot, folders, ".json").paths
    return [file for path in paths if (file := scenario_file(snapshot, path))]


def scenarios_around(snapshot: Snapshot, source: Path, folders: Sequence[Path]) -> list[HostFile]:
    """The scenarios outside a source's project that may name it: in the workspace, nearby, or open."""
    nearby = (
        real_path(path) for path in neighbourhood(snapshot, source) if path.name.endswith(SCENARIO_SUFFIX)
    )
    paths = [*files_under(snapshot, list(folders), ".json").paths, *nearby, *snapshot.files.buffers]
    return [file for path in dict.fromkeys(paths) if (file := scenario_file(snapshot, path))]
