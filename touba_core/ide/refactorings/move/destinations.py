"""The modules that a declaration can move to, and the file that a new one gets."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.base.diagnostic import shortened
from touba_core.ide.navigation.occurrences import Target
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.refactorings.refactoring import RefactoringError
from touba_core.ide.rename.preconditions import RenameError, installed_package, path_in_project
from touba_core.project.disk import is_searched
from touba_core.project.layout import nearest_src
from touba_core.semantics.facts import ModuleName
from touba_core.semantics.outline import Outline

if TYPE_CHECKING:
    from touba_core.ide.refactorings.move.plan import Origin

# Each is parsed for an offer, so a large folder is not read whole.
_MAX_SIBLINGS = 6
# File systems take names of up to 255 bytes.
_MAX_PART_LENGTH = 255 - len(".tb")
_WORD_START = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


@dataclass(frozen=True)
class Destination:
    module: str
    path: Path
    # None for a module that the move creates. One file may have several outlines that say the same.
    outline: Outline | None = field(default=None, compare=False)

    @property
    def is_new(self) -> bool:
        return self.outline is None


def nearby_destinations(origin: Origin) -> list[Destination]:
    """The open or neighbouring modules that use the declaration, those that it uses, and its siblings."""
    snapshot, path, ref = origin.snapshot, origin.module.path, origin.ref
    beside = (other for other in snapshot.files.sources_in(path.parent) if other != path)
    siblings = list(filter(None, map(snapshot.outline, islice(beside, _MAX_SIBLINGS))))
    opened = (snapshot.outline(other) for other in snapshot.files.buffers if other.suffix == ".tb")
    users = [
        outline
        for outline in filter(None, (*siblings, *opened))
        if ref.module in outline.imported_modules and (ref.module, ref.name) in imported_names(outline)
    ]
    named = dict.fromkeys(other.module for other in origin.mentions(ref.name))
    used = filter(None, map(origin.program.outline, named))
    return list(dict.fromkeys(filter(None, (_existing(origin, one) for one in (*users, *used, *siblings)))))


def imported_names(outline: Outline) -> list[tuple[str, str]]:
    """Each name that a file imports, after the name of its module."""
    return [(line.module.text, name.text) for line in outline.imports.values() for name in line.names]


def _existing(origin: Origin, outline: Outline) -> Destination | None:
    """A file as a destination, if it is the author's and is the one that its module's name means here."""
    snapshot, name = origin.snapshot, outline.module
    if name is None or name == origin.ref.module or not outline.path.is_absolute():
        return None
    found = snapshot.find_outline(origin.program, name)
    is_meant = found is not None and found.path == outline.path
    if not is_meant or installed_package(snapshot, origin.module.path, outline.path):
        return None
    return Destination(name, outline.path, outline)


def new_destination(origin: Origin) -> Destination:
    """A new module beside the declaration's, named after the declaration."""
    snapshot, root = origin.snapshot, _source_root(origin)
    folder = origin.module.path.parent
    lies_at_its_name = _path_of(root, origin.ref.module).parent == folder
    package = origin.ref.module.rpartition(".")[0] if lies_at_its_name or nearest_src(root) else ""
    stem = ".".join(filter(None, (package, _WORD_START.sub("_", origin.ref.name).lower())))
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    name = next(
        name
        for name in names
        if not (snapshot.files.exists(_path_of(root, name)) or snapshot.find_outline(origin.program, name))
    )
    return Destination(name, _path_of(root, name))


def destination_named(origin: Origin, name: str) -> Destination:
    """The module with a name that the author gave. Raises `RefactoringError` if it cannot be one."""
    # Imported here because it loads the generator of handler code, which an offer does not need.
    from touba_core.ide.rename.rename import check_module_name

    snapshot, home = origin.snapshot, origin.module.path
    if name == origin.ref.module:
        raise RefactoringError(f"`{origin.ref.name}` is already in `{name}`.")
    parts = name.split(".")
    if max(map(len, parts)) > _MAX_PART_LENGTH:
        raise RefactoringError(f"`{shortened(name)}` is too long for the name of a file.")
    is_dotted_name = all(part.isascii() and part.isidentifier() for part in parts)
    if is_dotted_name and (outline := snapshot.find_outline(origin.program, name)):
        if package := installed_package(snapshot, home, outline.path):
            raise RefactoringError(
                f"`{name}` is in the package `{package.name}`, which this project only uses."
            )
        return Destination(name, outline.path, outline)
    try:
        check_module_name(ReferenceSearch(snapshot, home, Target(ModuleName(origin.ref.module), home)), name)
    except RenameError as error:
        raise RefactoringError(str(error)) from None
    if skipped := next((part for part in parts[:-1] if not is_searched(part)), None):
        raise RefactoringError(f"A folder named `{skipped}` is not searched for a project's sources.")
    path = _path_of(_source_root(origin), name)
    if snapshot.files.exists(path):
        raise RefactoringError(
            f"The module's file would be {path_in_project(snapshot, path)}, which exists and has no "
            f"line `module {name}`."
        )
    return Destination(name, path)


def _source_root(origin: Origin) -> Path:
    """The folder under which the importers of the declaration's module look for modules."""
    path, layout = origin.module.path, origin.program.layout
    if src := nearest_src(path.parent):
        return src
    if layout.project_root:
        return layout.project_root / "src"
    return next(
        (folder for folder in path.parents if _path_of(folder, origin.ref.module) == path), path.parent
    )


def _path_of(root: Path, module: str) -> Path:
    return root / (module.replace(".", "/") + ".tb")
