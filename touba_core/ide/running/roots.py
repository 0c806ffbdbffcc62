"""Where a program's runs and its host's files lie. The command line and the editor must agree on it."""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path

from touba_core.project.layout import PROJECT_FILE, nearest_src

PLAN_FILE = "touba.run-plan.json"

Exists = Callable[[Path], bool]


def root_above(file: Path, exists: Exists = os.path.exists, otherwise: Path | None = None) -> Path:
    """`file` is a real path. One that lies in no project counts from `otherwise`, or else from its folder."""
    folders = file.parents or [Path(file.anchor)]
    if marked := next((folder for folder in folders if exists(folder / PROJECT_FILE)), None):
        return marked
    inner = next((folder for folder in folders if folder.name == ".touba"), None) or nearest_src(folders[0])
    return inner.parent if inner else otherwise or folders[0]


def build_folder(root: Path, profile: str) -> Path:
    return root / ".touba/build" / profile


def host_file(root: Path, profile: str, name: str, exists: Exists = os.path.isfile) -> Path | None:
    return next(filter(exists, [build_folder(root, profile) / name, root / name]), None)


def path_from(folder: Path, written: str) -> Path:
    return Path(os.path.normpath(folder / written))


def shown(path: Path, root: Path) -> str:
    return (path.relative_to(root) if path.is_relative_to(root) else path).as_posix()
