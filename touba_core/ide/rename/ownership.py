"""Whether the places that a rename would edit are this project's to change."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.places import Ref
from touba_core.ide.navigation.host_names import homes
from touba_core.ide.navigation.search import Search, loads, text_of, whole_word
from touba_core.ide.rename.refusal import RenameError, place, shown
from touba_core.project.layout import PROJECT_FILE, Package
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import ModuleName


def installed_package(snapshot: Snapshot, origin: Path, path: Path) -> Package | None:
    """The package that holds a file, if a project uses it. A package that stands alone is its author's."""
    around = (
        folder / PROJECT_FILE for folder in path.parents if snapshot.files.exists(folder / PROJECT_FILE)
    )
    packages = (package for user in (origin, *around) for package in snapshot.layout(user).packages)
    return next((package for package in packages if path.is_relative_to(package.source_root.parent)), None)


def check_declared_here(search: Search) -> None:
    target = search.target
    if target.home and (package := installed_package(search.snapshot, search.origin, target.home)):
        raise RenameError(
            f"`{target.name}` is declared in the package `{package.name}`, which this project only uses."
        )


def check_uses_are_ours(search: Search) -> None:
    snapshot, name = search.snapshot, search.target.name
    if not search.sources.is_complete:
        raise RenameError(
            f"This project has too many folders or sources to search, so a use of `{name}` could be missed."
        )
    firsts = {found.span.path: found for found in reversed(search.occurrences) if not found.is_prose}
    for path, (span, _) in firsts.items():
        if package := installed_package(snapshot, search.origin, path):
            raise RenameError(
                f"The package `{package.name}` names `{name}`, at {place(snapshot, span)}, "
                "and this project only uses that package."
            )
    _check_no_ref_is_shared(search)


def _check_no_ref_is_shared(search: Search) -> None:
    """Two entry files may declare the same module. A qualified ref then stands for both."""
    snapshot, target, meaning = search.snapshot, search.target, search.target.meaning
    qualified = {span.path: (span, role) for span, role in search.occurrences if role in ("caller", "json")}
    if not (qualified and isinstance(meaning, Ref | ModuleName)):
        return
    for twin in _twins(search):
        for path, (span, role) in qualified.items():
            if role == "json":
                is_shared = any(module.path == twin for module in homes(snapshot, path, meaning))
            else:
                is_shared = loads(snapshot.program(twin), path)
            if is_shared:
                raise RenameError(
                    f"{shown(snapshot, twin)} declares `{target.name}` too, "
                    f"and the ref at {place(snapshot, span)} stands for both."
                )


def _twins(search: Search) -> list[Path]:
    snapshot, target = search.snapshot, search.target
    return [
        path
        for path in declaring_files(search, target.module or "")
        if path != target.home
        and (outline := snapshot.outline(path))
        and (target.owner is None or target.name in outline.declarations)
    ]


def declaring_files(search: Search, module: str) -> list[Path]:
    snapshot, word = search.snapshot, whole_word(module)
    paths = (path for path in search.sources.paths if word.search(text_of(snapshot, path)))
    return [path for path in paths if (outline := snapshot.outline(path)) and outline.module == module]
