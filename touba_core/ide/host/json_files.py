"""Finds and classifies Touba's JSON files in a project."""

from __future__ import annotations

from pathlib import Path
from weakref import WeakKeyDictionary

from touba_core.manifest.file_kinds import MANIFEST_FILE, SCENARIO_SUFFIX, JsonKind, json_kind
from touba_core.project.discovery import files_under, project_root
from touba_core.project.disk import is_json
from touba_core.project.host_files import PLAN_FILE, build_folder
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile
from touba_core.syntax.source_file import SourceFile

_BUILD_FILES = (MANIFEST_FILE, PLAN_FILE)
# In bytes. A larger file under another name is data, AIR or a trace, and is read only when it is opened.
_MAX_UNNAMED_SIZE = 256 * 1024

# Classifying a file searches the whole text, and a project may hold megabytes of other JSON.
_kinds: WeakKeyDictionary[SourceFile, JsonKind | None] = WeakKeyDictionary()


def host_file(snapshot: Snapshot, path: Path) -> HostFile | None:
    """The Touba JSON file at a path. None for a source, and for JSON that is not Touba's."""
    file = snapshot.files.source(path) if is_json(path) else None
    if not isinstance(file, SourceFile):
        return None
    if file not in _kinds:
        _kinds[file] = json_kind(path.name, file.text)
    kind = _kinds[file]
    return HostFile(path, kind, file.text) if kind else None


def host_files(snapshot: Snapshot, path: Path) -> list[HostFile]:
    """The Touba JSON files in the project of `path`. Nothing under `.touba/state` is ever read."""
    root = project_root(snapshot, path)
    if root is None:
        return []
    files, build = snapshot.files, build_folder(root).parent
    built = (
        files.find(build / profile / name) for profile in files.disk[build].names for name in _BUILD_FILES
    )
    paths = dict.fromkeys([*files_under(snapshot, [root], ".json").paths, *filter(None, built)])
    worth_reading = (other for other in paths if _is_worth_reading(snapshot, other))
    return [found for other in worth_reading if (found := host_file(snapshot, other))]


def own_files(snapshot: Snapshot, path: Path, kind: JsonKind) -> list[HostFile]:
    """The files of one kind in the project of `path`, without those of a project nested in it."""
    root = snapshot.layout(path).project_root
    found = (file for file in host_files(snapshot, path) if file.kind == kind)
    return [file for file in found if snapshot.layout(file.path).project_root == root]


def _is_worth_reading(snapshot: Snapshot, path: Path) -> bool:
    if (
        path in snapshot.files.buffers
        or path.name.startswith("touba.")
        or path.name.endswith(SCENARIO_SUFFIX)
    ):
        return True
    stamp = snapshot.files.disk[path].stamp
    return stamp is not None and stamp.size <= _MAX_UNNAMED_SIZE
