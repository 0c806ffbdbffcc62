"""The folder that holds a program's host files, such as its manifest, and where in it each one is."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from touba_core.project.discovery import SETTINGS_FILE, files_under, project_root
from touba_core.project.disk import is_json, is_searched
from touba_core.project.layout import PROJECT_FILE, is_home, nearest_src
from touba_core.project.snapshot import Snapshot

PLAN_FILE = "touba.run-plan.json"
RULES_FILE = "touba.rules.json"
DEFAULT_PROFILE = "dev"

_ROOT_FILES = (SETTINGS_FILE, RULES_FILE, "touba.manifest.json")


def host_root(snapshot: Snapshot, file: Path, *, is_air: bool = False) -> Path:
    """Finds the project whose host files go with a file, given by its real path.

    This is `project_root`, except that a package uses the files of the project around it. `is_air`
    is for a caller who knows that the file is AIR, whatever its name.
    """
    folders = file.parents or [Path(file.anchor)]
    if marked := next((folder for folder in folders if snapshot.files.exists(folder / PROJECT_FILE)), None):
        return marked
    if generated := next((folder for folder in folders if folder.name == ".touba"), None):
        return generated.parent
    # Compiled AIR may be copied anywhere, so the sources that happen to be near it say nothing about it.
    if is_air or file.name.endswith(".air.json") or not (file.suffix == ".tb" or is_json(file)):
        return src.parent if (src := nearest_src(folders[0])) else folders[0]
    return project_root(snapshot, file) or folders[0]


def project_around(snapshot: Snapshot, folder: Path) -> Path:
    """Finds the root of the project that a folder, given by its real path, lies in. Or else it is the folder.

    Every command that is given no path starts from here. With no project file, the root is the nearest
    folder that has one of the project's other files, or sources in `src`. A folder above that merely holds
    some source is not one.
    """
    files, folders = snapshot.files, (folder, *folder.parents)
    if snapshot.layout(folder / PROJECT_FILE).project_root or ".touba" in folder.parts:
        return host_root(snapshot, folder / PROJECT_FILE)
    for candidate in folders:
        # The `src` of a home folder holds many projects.
        if candidate != folder and is_home(candidate):
            break
        if any(files.exists(candidate / name) for name in _ROOT_FILES):
            return candidate
        if files_under(snapshot, [candidate / "src"]).paths:
            return candidate
        if not nearest_src(candidate) and (sources := files.sources_in(candidate)):
            root = host_root(snapshot, sources[0]) if candidate == folder else folder
            return root if root in folders else folder
        if files.exists(candidate / ".git"):
            break
    # A project that is kept in a folder such as `~/src` is the same from each of its folders.
    if (src := nearest_src(folder)) and src in (root := host_root(snapshot, folder / "any.tb")).parents:
        return root
    return folder


def build_folder(root: Path, profile: str = DEFAULT_PROFILE) -> Path:
    return root / ".touba/build" / profile


def find_host_file(
    root: Path, name: str, exists: Callable[[Path], bool] = os.path.isfile, profile: str = DEFAULT_PROFILE
) -> Path | None:
    """Finds a host file by its name: the one that was built for the profile, or else the one at the root."""
    return next(filter(exists, [build_folder(root, profile) / name, root / name]), None)


def may_create(snapshot: Snapshot, root: Path, path: Path) -> bool:
    """Whether a fix may create this file. The path comes from JSON, so it or a link may lead anywhere."""
    disk = snapshot.files.disk
    real = disk[path].real
    return (
        real.is_relative_to(root)
        and all(map(is_searched, real.relative_to(root).parts))
        and not any(disk[folder].is_file for folder in real.parents)
    )


def path_from(folder: Path, written: str) -> Path:
    return Path(os.path.normpath(folder / written))


def display_path(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
