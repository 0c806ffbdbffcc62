"""Renames the name at the cursor, and keeps module names in step with their files when either changes."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.base.refs import Ref, without_kind
from touba_core.base.spans import FileOffset, FileSpan, Member
from touba_core.ide.edits import Change, Edit, applied
from touba_core.ide.host.json_files import digest_edits, host_file, path_edits
from touba_core.ide.host.launch_file import input_edits, launch_edits
from touba_core.ide.navigation.occurrences import Target
from touba_core.ide.navigation.references import CursorTarget, ReferenceSearch, module_target, target_at
from touba_core.ide.rename import preconditions
from touba_core.ide.rename.behaviour import MemberTexts, RenameTrial
from touba_core.ide.rename.generated_code import generated_edits
from touba_core.ide.rename.preconditions import (
    RenameError,
    check_nothing_is_hidden,
    declaring_files,
    path_in_project,
    place,
)
from touba_core.project.discovery import files_under
from touba_core.project.disk import is_json
from touba_core.project.layout import nearest_src
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import ModuleName, Term
from touba_core.semantics.types import Type

_MODULE = re.compile(r"[a-z_]\w*(?:\.[a-z_]\w*)*", re.ASCII)
# Touba's project tools are stricter than the language.
_PROJECT_MODULE = re.compile(r"[a-z_][a-z0-9_]*(?:\.[a-z_][a-z0-9_]*)+")


class Renamable(NamedTuple):
    span: FileSpan
    name: str


def prepare_rename(snapshot: Snapshot, at: FileOffset, folders: Sequence[Path] = ()) -> Renamable:
    """The name at the cursor. Raises `RenameError` early if no new name could be accepted."""
    span, search = prepared(snapshot, at, folders)
    return Renamable(span, search.target.name)


def rename(snapshot: Snapshot, at: FileOffset, name: str, folders: Sequence[Path] = ()) -> Change:
    """The rename's change, or `RenameError` if behaviour would differ. `folders` are the workspace's."""
    _, search = prepared(snapshot, at, folders)
    if name == search.target.name:
        return Change()
    if isinstance(search.target.meaning, ModuleName):
        check_module_name(search, name)
        moved = move_for(search, name)
        scenarios = (file for file in search.all_host_files if file.kind == "scenario")
        change = Change([*edits_for(search, name), *path_edits(scenarios, moved)], moved=moved)
    else:
        preconditions.check_spelling(search.target, name)
        preconditions.check_not_taken(search, name)
        change = Change(edits_for(search, name))
    RenameTrial(search, change, name).check()
    if search.target.is_enum_member:
        MemberTexts(search, name).check()
    following = [*_derived_edits(search, change), *_launch_edits(search, change, name)]
    return replace(change, edits=[*change.edits, *following])


def _derived_edits(search: ReferenceSearch, change: Change) -> Iterator[Edit]:
    """The edits of what is computed from the edited files: generated code, and the digests in run plans."""
    yield from generated_edits(search, change)
    if any(is_json(edit.span.path) for edit in change.edits):
        yield from digest_edits(search.snapshot, applied(search.snapshot, change), search.all_host_files)


def _launch_edits(search: ReferenceSearch, change: Change, name: str) -> Iterable[Edit]:
    target = search.target
    if target.is_item_local or not target.home:
        return ()
    if isinstance(target.meaning, Member):
        return input_edits(search.snapshot, target.home, target.meaning, name, search.folders)
    return launch_edits(search.snapshot, change, _new_refs([(search, name)]), search.folders)


def _new_refs(renamed: Iterable[tuple[ReferenceSearch, str]]) -> dict[Path, dict[Ref, Ref]]:
    """For the file of each renamed declaration or module, the new refs by the old."""
    found: dict[Path, dict[Ref, Ref]] = {}
    for search, name in renamed:
        meaning, home = search.target.meaning, search.target.home
        if home and isinstance(meaning, Ref):
            found[home] = {meaning: meaning._replace(name=name)}
        elif home and (outline := search.snapshot.outline(home)):
            found[home] = {ref: ref._replace(module=name) for ref in outline.refs}
    return found


def edits_for(search: ReferenceSearch, name: str) -> list[Edit]:
    """Replaces each occurrence, except in strings, which are values, and in a package's comments."""
    return [
        Edit(span, name)
        for span, role in search.occurrences
        if role != "string"
        and not (
            role == "comment" and preconditions.installed_package(search.snapshot, search.origin, span.path)
        )
    ]


def prepared(snapshot: Snapshot, at: FileOffset, folders: Sequence[Path]) -> tuple[FileSpan, ReferenceSearch]:
    """The name at the cursor and the search for it, once the checks that need no new name have passed."""
    pointed = target_at(snapshot, at)
    if pointed is None:
        raise RenameError("There is no name here, or it names nothing that is declared.")
    if (file := host_file(snapshot, at.path)) and file.kind in ("air", "trace"):
        raise RenameError("This file is generated, and a rename never changes it. Start it from the source.")
    span, target = _part_at(snapshot, pointed, at.offset)
    match meaning := target.meaning:
        case Term(category="secret" | "payload"):
            raise RenameError(f"`{meaning.text}` is a name that comes from outside the program.")
        case Term() | Type():
            raise RenameError(f"`{target.name}` is built into the language.")
    search = ReferenceSearch(snapshot, at.path, target, folders)
    preconditions.check_declared_here(search)
    if not (target.home and any(found.role == "declaration" for found in search.occurrences)):
        raise RenameError(f"The declaration of `{target.name}` is not in this project.")
    if (span, "string") in search.occurrences:
        raise RenameError("A rename does not change strings. Start it from the name in the code.")
    preconditions.check_uses_are_ours(search)
    check_nothing_is_hidden(search)
    return span, search


def _part_at(snapshot: Snapshot, pointed: CursorTarget, offset: int) -> CursorTarget:
    """The part of a qualified ref under the cursor: the module's name or the declaration's."""
    (path, start, end), target = pointed
    ref, written = target.meaning, snapshot.source(path).text[start:end]
    module_start = end - len(without_kind(written) or written)
    if isinstance(ref, ModuleName):
        return CursorTarget(FileSpan(path, module_start, end), target)
    if not isinstance(ref, Ref) or written == ref.name:
        return pointed
    module = FileSpan(path, module_start, module_start + len(ref.module))
    if module.start <= offset <= module.end:
        return CursorTarget(module, module_target(snapshot, path, ref.module))
    return CursorTarget(FileSpan(path, end - len(ref.name), end), target)


def root_of(path: Path, module: str) -> Path | None:
    """The folder from which the module's name leads to this file. An entry file may have any name."""
    parts = Path(_relative_path(module)).parts
    if not path.is_absolute() or path.parts[-len(parts) :] != parts:
        return None
    return path.parents[len(parts) - 1]


def _relative_path(module: str) -> str:
    return module.replace(".", "/") + ".tb"


def check_module_name(search: ReferenceSearch, name: str) -> None:
    snapshot, target = search.snapshot, search.target
    if not _MODULE.fullmatch(name):
        raise RenameError(
            f"`{shortened(name)}` cannot name a module. Each part between dots must start with a lowercase "
            "letter or `_`, and have only ASCII letters, digits and `_`."
        )
    layout = snapshot.layout(target.home or search.origin)
    if layout.project_root and _PROJECT_MODULE.fullmatch(target.name) and not _PROJECT_MODULE.fullmatch(name):
        raise RenameError("In a project, a module's name must have at least two parts and no capital letter.")
    for path in declaring_files(search, name):
        if snapshot.layout(path).project_root == layout.project_root or layout.package_of(path):
            raise RenameError(f"{path_in_project(snapshot, path)} already declares the module `{name}`.")


def is_tied_to_its_path(search: ReferenceSearch, root: Path, name: str) -> bool:
    """Whether the file must move with its name. Outside `src`, an entry imports from its own folder."""
    is_imported = any(found.role == "use" for found in search.occurrences)
    return is_imported or root == nearest_src(root) or name.count(".") == search.target.name.count(".")


def move_for(search: ReferenceSearch, name: str) -> dict[Path, Path]:
    snapshot, home = search.snapshot, search.target.home
    root = home and root_of(home, search.target.name)
    if not (home and root and is_tied_to_its_path(search, root, name)):
        return {}
    path = root / _relative_path(name)
    if snapshot.files.exists(path) and not snapshot.files.is_respelling(home, path):
        raise RenameError(
            f"The module's file would be {path_in_project(snapshot, path)}, which already exists."
        )
    return {home: path}


def follow_moves(snapshot: Snapshot, moves: Mapping[Path, Path], folders: Sequence[Path] = ()) -> Change:
    """The edits to make before files move, or `RenameError` if a new path makes no usable module name.

    The files move whatever we say, so a line with an error is no reason to leave the other lines behind.
    """
    edits: list[Edit] = []
    renamed = list(renamed_modules(snapshot, moves, folders))
    for search, name in renamed:
        preconditions.check_declared_here(search)
        preconditions.check_uses_are_ours(search)
        check_module_name(search, name)
        _check_no_rights_inherited(search, name)
        edits += edits_for(search, name)
    # A file may be listed by itself and through its folder.
    edits = list(dict.fromkeys(edits))
    change = after_moves(Change(edits), [search for search, _ in renamed], moves)
    derived = dict.fromkeys(one for search, _ in renamed for one in _derived_edits(search, change))
    return Change([*edits, *derived, *launch_edits(snapshot, change, _new_refs(renamed), folders)])


def after_moves(change: Change, searches: Iterable[ReferenceSearch], moves: Mapping[Path, Path]) -> Change:
    """The change together with the moves of the renamed modules' files, which the editor makes itself."""
    homes = filter(None, (search.target.home for search in searches))
    moved = {
        home: new / home.relative_to(old)
        for home in homes
        for old, new in moves.items()
        if home.is_relative_to(old)
    }
    return replace(change, moved=moved)


def renamed_modules(
    snapshot: Snapshot, moves: Mapping[Path, Path], folders: Sequence[Path]
) -> Iterator[tuple[ReferenceSearch, str]]:
    """The search for each module whose name the moves change, with its new name."""
    for old, new in moves.items():
        for path in [old] if old.suffix == ".tb" else files_under(snapshot, [old]).paths:
            outline = snapshot.outline(path)
            # After a rename at the cursor, the `module` line already has the new name, so there is no root.
            root = root_of(path, outline.module) if outline and outline.module else None
            if not (outline and outline.module and root and path.is_relative_to(old)):
                continue
            moved = new / path.relative_to(old)
            if root.is_relative_to(old) or moved.suffix != ".tb" or not moved.is_relative_to(root):
                continue
            # A dot in a folder's name must not read as a separator, so such a name is made invalid.
            parts = moved.relative_to(root).with_suffix("").parts
            name = "/".join(parts) if any("." in part for part in parts) else ".".join(parts)
            search = ReferenceSearch(snapshot, path, Target(ModuleName(outline.module), path), folders)
            if name != outline.module and is_tied_to_its_path(search, root, name):
                yield search, name


def _check_no_rights_inherited(search: ReferenceSearch, name: str) -> None:
    for span, role in ReferenceSearch(search.snapshot, search.origin, Target(ModuleName(name))).occurrences:
        if role in ("caller", "json"):
            raise RenameError(
                f"The `{name}` at {place(search.snapshot, span)} would start to refer to this module, "
                "and give it the rights granted there."
            )
