"""A module's name and its file's path, which must stay in step."""

from __future__ import annotations

import re
from pathlib import Path

from touba_core.base.diagnostic import shortened
from touba_core.ide.navigation.search import Search
from touba_core.ide.rename.ownership import declaring_files
from touba_core.ide.rename.refusal import RenameError, shown
from touba_core.project.layout import nearest_src

_MODULE = re.compile(r"[a-z_]\w*(?:\.[a-z_]\w*)*", re.ASCII)
# Touba's project tools are stricter than the language.
_PROJECT_MODULE = re.compile(r"[a-z_][a-z0-9_]*(?:\.[a-z_][a-z0-9_]*)+")


def root_of(path: Path, module: str) -> Path | None:
    """The folder from which the module's name leads to this file. An entry file may have any name."""
    parts = Path(_relative_path(module)).parts
    if not path.is_absolute() or path.parts[-len(parts) :] != parts:
        return None
    return path.parents[len(parts) - 1]


def _relative_path(module: str) -> str:
    return module.replace(".", "/") + ".tb"


def check_module_name(search: Search, name: str) -> None:
    snapshot, target = search.snapshot, search.target
    if not _MODULE.fullmatch(name):
        raise RenameError(
            f"`{shortened(name)}` cannot name a module. Each part between dots starts with a small letter "
            "or `_`, and has only ASCII letters, digits and `_`."
        )
    layout = snapshot.layout(target.home or search.origin)
    if layout.project_root and _PROJECT_MODULE.fullmatch(target.name) and not _PROJECT_MODULE.fullmatch(name):
        raise RenameError("In a project, a module's name has two parts at least, and no capital letter.")
    for path in declaring_files(search, name):
        if snapshot.layout(path).project_root == layout.project_root or layout.package_of(path):
            raise RenameError(f"{shown(snapshot, path)} already declares the module `{name}`.")


def is_tied_to_its_path(search: Search, root: Path, name: str) -> bool:
    """Outside `src`, an entry finds its imports from its own folder, whatever its name says."""
    is_imported = any(found.role == "use" for found in search.occurrences)
    return is_imported or root == nearest_src(root) or name.count(".") == search.target.name.count(".")


def move_for(search: Search, name: str) -> dict[Path, Path]:
    snapshot, home = search.snapshot, search.target.home
    root = home and root_of(home, search.target.name)
    if not (home and root and is_tied_to_its_path(search, root, name)):
        return {}
    path = root / _relative_path(name)
    if snapshot.files.exists(path):
        raise RenameError(f"The module's file would be {shown(snapshot, path)}, which already exists.")
    return {home: path}
