"""Finds the files of a project, including those that nothing imports."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from itertools import accumulate, islice
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from touba_core.base.cooperative import checkpoint
from touba_core.project.disk import MAX_FOLDERS, VENV_MARKER, is_json, is_searched
from touba_core.project.layout import PROJECT_FILE, is_home, nearest_src
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.outline import Outline

SETTINGS_FILE = "touba.settings.json"

_HOST_FILE_DEPTH = 3
# As in `../tests/scenarios`.
_NEIGHBOURHOOD_DEPTH = 2
_SMALL_PROJECT_FILES = 100
_SMALL_PROJECT_CHARACTERS = 100_000


class FoundFiles(NamedTuple):
    paths: list[Path]
    # False if the search stopped at one of the limits in `disk`.
    is_complete: bool


def files_under(snapshot: Snapshot, folders: list[Path], suffix: str = ".tb") -> FoundFiles:
    """Finds the files and buffers with a suffix under these folders, by their real paths."""
    files = snapshot.files
    walks = [files.disk.walk(folder, suffix) for folder in folders]
    paths = {path for on_disk, _ in walks for path in on_disk} - files.removed
    paths |= {
        path for path in files.buffers if path.suffix == suffix and any(map(path.is_relative_to, folders))
    }
    return FoundFiles(sorted(paths, key=attrgetter("parts")), all(is_complete for _, is_complete in walks))


def walk_once(root: Path, depth: int = MAX_FOLDERS, suffix: str = "") -> Iterator[Path]:
    """The files in a folder and down to `depth` folders below it, nearest first.

    Unlike `files_under` it caches nothing, so the server does not go on watching these folders.
    """
    # Folders are strings here, since making a `Path` of each name would take most of the time.
    folders = [(str(root), 0)] if root.is_absolute() else []
    for folder, level in islice(folders, MAX_FOLDERS):
        _, subfolders, names = next(os.walk(folder), ("", [], []))
        if VENV_MARKER in names:
            continue
        yield from (
            Path(folder, name) for name in sorted(names) if name.endswith(suffix) and is_searched(name)
        )
        if level < depth and len(folders) < MAX_FOLDERS:
            below = (os.path.join(folder, name) for name in sorted(subfolders) if is_searched(name))
            folders += ((path, level + 1) for path in below if not os.path.islink(path))


def neighbourhood(snapshot: Snapshot, source: Path, suffix: str = "") -> Iterator[Path]:
    """The files near a source's folder, if no project file or `src` marks the project's boundary."""
    is_loose = not (snapshot.layout(source).project_root or nearest_src(source.parent))
    if is_loose and (root := project_root(snapshot, source)):
        yield from walk_once(root.parent, _NEIGHBOURHOOD_DEPTH, suffix)


def project_root(snapshot: Snapshot, path: Path) -> Path | None:
    """The folder of the project that a source or a JSON file belongs to. A scratch buffer may have none."""
    layout = snapshot.layout(path)
    if layout.project_root or not layout.roots:
        return layout.project_root
    folder = layout.roots[-1]
    if src := nearest_src(folder):
        return _root_under_src(snapshot, src, path)
    if path.name == SETTINGS_FILE:
        return folder
    if is_json(path):
        return _root_of_host_file(snapshot, folder)
    # The module `a.b` in `lib/a/b.tb` is imported from `lib`.
    outline = snapshot.outline(path)
    packages = tuple((outline.module or "").split(".")[:-1]) if outline else ()
    if packages and folder.parts[-len(packages) :] == packages:
        folder = folder.parents[len(packages) - 1]
    # Sources also lie in a folder such as `source`, beside the manifests.
    return next((place for place in (folder, folder.parent) if _has_manifests(snapshot, place)), folder)


def project_roots(snapshot: Snapshot, sources: Iterable[Path]) -> list[Path]:
    """The roots of the projects that these sources belong to."""
    one_in_each_folder = {source.parent: source for source in sources}.values()
    return list(dict.fromkeys(filter(None, (project_root(snapshot, one) for one in one_in_each_folder))))


def _root_under_src(snapshot: Snapshot, src: Path, path: Path) -> Path:
    """Finds the root for a file under `src` with no project file. It is usually the folder above `src`.

    But whole projects are also kept in folders such as `~/src` and `/usr/src`.
    """
    files, below = snapshot.files, [parent for parent in path.parents if src in parent.parents]
    for folder in below:
        if files.exists(folder / SETTINGS_FILE) or (is_json(path) and "src" in files.disk[folder].names):
            return folder
    # It may be a real project even if it is a home folder, as in a container.
    if _has_manifests(snapshot, src.parent) or os.path.isdir(src.parent / ".touba/build"):
        return src.parent
    if repository := next(filter(_is_repository, below), None):
        return repository
    if not is_home(src.parent):
        return src.parent
    return next((one for one in below if _has_manifests(snapshot, one)), below[-1] if below else src)


def _is_repository(folder: Path) -> bool:
    # Not through the snapshot, since that of a git revision has no `.git` and must find the same root.
    return os.path.lexists(folder / ".git")


def _has_manifests(snapshot: Snapshot, folder: Path) -> bool:
    return any(
        name in ("manifests", "touba.rules.json", SETTINGS_FILE) or name.startswith("touba.manifest.")
        for name in snapshot.files.disk[folder].names
    )


def _root_of_host_file(snapshot: Snapshot, folder: Path) -> Path:
    """Guesses the root for a JSON file with no project file. It is often in a folder such as `manifests`."""
    if generated := next((parent for parent in (folder, *folder.parents) if parent.name == ".touba"), None):
        return generated.parent
    if folder.name == "manifests":
        folder = folder.parent
    for parent in (folder, *folder.parents)[:_HOST_FILE_DEPTH]:
        if parent != folder and is_home(parent) and not _has_manifests(snapshot, parent):
            break
        if "src" in snapshot.files.disk[parent].names or snapshot.files.sources_in(parent):
            return parent
        # A source further up has nothing to do with a manifest that has its own, in a folder such as `lib`.
        if _has_manifests(snapshot, parent) and files_under(snapshot, [parent]).paths:
            return parent
        if _is_repository(parent):
            break
    return folder


def project_using(snapshot: Snapshot, source: Path) -> Path | None:
    """The enclosing project file that lists the package which holds this source, if any."""
    files = (parent / PROJECT_FILE for parent in source.parents if source.is_absolute())
    projects = filter(snapshot.files.exists, files)
    return next((project for project in projects if snapshot.layout(project).package_of(source)), None)


def source_folders(snapshot: Snapshot, path: Path) -> list[Path]:
    """The folders under which the sources of a file's project lie. None is inside another."""
    root = project_root(snapshot, path)
    folders = [root, *snapshot.layout(path).roots] if root else []
    # A package is used by the project around it.
    outer = (
        parent for parent in (root.parents if root else ()) if snapshot.files.exists(parent / PROJECT_FILE)
    )
    if root and not snapshot.files.exists(root / PROJECT_FILE) and (around := next(outer, None)):
        folders.append(around)
    return [f for f in dict.fromkeys(folders) if not any(other in f.parents for other in folders)]


def project_sources(snapshot: Snapshot, path: Path) -> FoundFiles:
    """Every source that may refer to this file, or that it may refer to, and the file itself if it is one.

    Two of them may declare the same module, so a ref alone does not tell which declaration is meant.
    """
    found = files_under(snapshot, source_folders(snapshot, path))
    scratch = (other for other in snapshot.files.buffers if not other.is_absolute())
    others = [other for other in (path, *scratch) if not is_json(other)]
    paths = dict.fromkeys([*found.paths, *others])
    # The files are read but not parsed, since a search parses only those that contain its word.
    files = snapshot.files
    readable = []
    for one in paths:
        checkpoint()
        if one not in files.removed and (one in files.buffers or isinstance(files.disk[one].text, str)):
            readable.append(one)
    return FoundFiles(readable, found.is_complete)


def is_small_project(snapshot: Snapshot, path: Path) -> bool:
    """Whether all of a file's project can be checked while a menu opens. No file is parsed to tell."""
    found = files_under(snapshot, source_folders(snapshot, path))
    if not found.is_complete or len(found.paths) > _SMALL_PROJECT_FILES:
        return False
    texts = (snapshot.files.text(one) for one in dict.fromkeys([path, *found.paths]))
    sizes = accumulate(len(text) for text in texts if isinstance(text, str))
    return all(size <= _SMALL_PROJECT_CHARACTERS for size in sizes)


def importable_modules(snapshot: Snapshot, program: Program) -> Iterator[Outline]:
    """The other modules that an `import` line of the entry would find."""
    for path in files_under(snapshot, program.layout.roots).paths:
        outline = snapshot.outline(path)
        name = outline.module if outline and outline.module != program.entry.name else None
        if outline and name and (found := program.outline(name)) and found.path == path:
            yield outline
