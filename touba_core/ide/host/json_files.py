"""Finds Touba's JSON files and the sources that they name, and keeps their paths and digests right."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from weakref import WeakKeyDictionary

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.ide.edits import Edit
from touba_core.manifest.file_kinds import MANIFEST_FILE, SCENARIO_SUFFIX, JsonKind, has_touba_name, json_kind
from touba_core.project.discovery import (
    SETTINGS_FILE,
    files_under,
    neighbourhood,
    project_root,
    project_sources,
)
from touba_core.project.disk import is_json, real_path
from touba_core.project.host_files import PLAN_FILE, build_folder, path_from
from touba_core.project.layout import HOST_PREFIX
from touba_core.project.module import Item, Module
from touba_core.project.snapshot import Snapshot
from touba_core.review.settings import MODULE_KEYS
from touba_core.runner.json_files import HostFile, program_of, relative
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
    return host_files_under(snapshot, root) if root else []


def host_files_under(snapshot: Snapshot, root: Path) -> list[HostFile]:
    """The Touba JSON files under a folder, and those that were built for it if it is a project's root."""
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
    if path in snapshot.files.buffers or has_touba_name(path.name):
        return True
    stamp = snapshot.files.disk[path].stamp
    return stamp is not None and stamp.size <= _MAX_UNNAMED_SIZE


def scenario_file(snapshot: Snapshot, path: Path) -> HostFile | None:
    file = host_file(snapshot, path) if path.name.endswith(SCENARIO_SUFFIX) else None
    return file if file and file.kind == "scenario" else None


def scenarios_under(snapshot: Snapshot, folders: list[Path]) -> list[HostFile]:
    paths = files_under(snapshot, folders, ".json").paths
    return [file for path in paths if (file := scenario_file(snapshot, path))]


def scenarios_around(snapshot: Snapshot, source: Path, folders: Sequence[Path]) -> list[HostFile]:
    """The scenarios outside a source's project that may name it: in the workspace, nearby, or open."""
    nearby = map(real_path, neighbourhood(snapshot, source, SCENARIO_SUFFIX))
    paths = [*files_under(snapshot, list(folders), ".json").paths, *nearby, *snapshot.files.buffers]
    return [file for path in dict.fromkeys(paths) if (file := scenario_file(snapshot, path))]


def settings_above(snapshot: Snapshot, path: Path) -> list[HostFile]:
    """The settings files in the folders that hold a path, any of which may name it."""
    return [file for folder in path.parents if (file := host_file(snapshot, folder / SETTINGS_FILE))]


def sources_of(snapshot: Snapshot, json_path: Path) -> list[Path]:
    """The sources that a JSON file may refer to, the nearest first."""
    paths = project_sources(snapshot, json_path).paths
    one_in_each_folder = {path.parent: path for path in paths}
    by_folder = {folder: nearness(snapshot, json_path, path) for folder, path in one_in_each_folder.items()}
    return sorted(paths, key=lambda path: by_folder[path.parent], reverse=True)


def nearness(snapshot: Snapshot, json_path: Path, source: Path) -> tuple[bool, int]:
    """A sort key for how near a source is to a JSON file: the same project first, then shared folders."""
    is_same = snapshot.layout(source).project_root == snapshot.layout(json_path).project_root
    return is_same, len(set(json_path.parents).intersection(source.parents))


def modules_named(snapshot: Snapshot, json_path: Path, name: str) -> Iterator[Module]:
    """The modules of this name. Two entry files may share one, but a scenario says which it means."""
    scenario = scenario_file(snapshot, json_path)
    if scenario and (program := program_of(snapshot, scenario)) and name in program.modules:
        yield snapshot.program(program.modules[name].path).entry
        return
    files = snapshot.files
    for path in sources_of(snapshot, json_path):
        if path in files.buffers or files.disk[path].module_name == name:
            outline = snapshot.outline(path)
            if outline and outline.module == name:
                yield snapshot.program(path).entry


def declaration_of(snapshot: Snapshot, json_path: Path, ref: Ref) -> Item | None:
    items = (module.declared(ref) for module in modules_named(snapshot, json_path, ref.module))
    return next(filter(None, items), None)


def path_edits(files: Iterable[HostFile], moves: Mapping[Path, Path]) -> Iterator[Edit]:
    """The edits that keep the paths in scenarios and settings right, to be made before a move."""

    def moved(path: Path) -> Path:
        return next(
            (new / path.relative_to(old) for old, new in moves.items() if path.is_relative_to(old)), path
        )

    for file in files:
        for key in MODULE_KEYS if file.kind == "settings" else ("program", "manifest"):
            node, named = file.root and file.root.get(key), file.path_at(key)
            if not (node and named) or (node.string or "").startswith(HOST_PREFIX):
                continue
            if (path := relative(moved(named), moved(file.path))) != relative(named, file.path):
                yield Edit(FileSpan(file.path, node.start, node.end), json.dumps(path, ensure_ascii=False))


def digest_edits(before: Snapshot, after: Snapshot, files: Iterable[HostFile]) -> Iterator[Edit]:
    """Edits the run plans among `files` to have the new digest of each resource bindings file that changes.

    A digest that was stale stays stale.
    """
    for file in (file for file in files if file.kind == "run_plan"):
        listed = file.root and file.root.get("resource_bindings")
        for entry in (listed.elements or [listed]) if listed else ():
            named, digest = entry.get("path"), entry.get("digest_sha256")
            if not (named and named.string and digest):
                continue
            path = before.files.find(path_from(file.path.parent, named.string))
            old, new = (path and host_file(side, path) for side in (before, after))
            if old and new and old.text != new.text and digest.string == _digest(old.text):
                yield Edit(FileSpan(file.path, digest.start, digest.end), json.dumps(_digest(new.text)))


def _digest(text: str) -> str:
    return f"sha256:{hashlib.sha256(text.encode(errors='surrogatepass')).hexdigest()}"
