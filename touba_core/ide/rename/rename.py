"""Rename at the cursor."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import FileOffset, FileSpan, Ref
from touba_core.ide.edits import Change, Edit
from touba_core.ide.host.files import host_file
from touba_core.ide.navigation.cursor import Pointed, module_target, pointed_at
from touba_core.ide.navigation.search import Search
from touba_core.ide.rename import modules, ownership, spelling
from touba_core.ide.rename.hidden_uses import check_nothing_is_hidden
from touba_core.ide.rename.member_texts import MemberTexts
from touba_core.ide.rename.refusal import RenameError
from touba_core.ide.rename.trial import Trial
from touba_core.ide.scenarios.moves import path_edits
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import ModuleName, Term
from touba_core.semantics.types import Type


class Renamable(NamedTuple):
    span: FileSpan
    name: str


def prepare_rename(snapshot: Snapshot, at: FileOffset, folders: Sequence[Path] = ()) -> Renamable:
    """Raises `RenameError` if no new name would do, so that the author need not think of one."""
    span, search = _prepared(snapshot, at, folders)
    return Renamable(span, search.target.name)


def rename(snapshot: Snapshot, at: FileOffset, name: str, folders: Sequence[Path] = ()) -> Change:
    """Raises `RenameError` unless the program would mean what it does now. `folders` are the workspace's."""
    _, search = _prepared(snapshot, at, folders)
    if name == search.target.name:
        return Change()
    if isinstance(search.target.meaning, ModuleName):
        modules.check_module_name(search, name)
        moved = modules.move_for(search, name)
        scenarios = (file for file in search.all_host_files if file.kind == "scenario")
        change = Change([*edits_for(search, name), *path_edits(scenarios, moved)], moved=moved)
    else:
        spelling.check_spelling(search.target, name)
        spelling.check_not_taken(search, name)
        change = Change(edits_for(search, name))
    Trial(search, change, name).check()
    if search.target.is_enum_member:
        MemberTexts(search, name).check()
    return change


def search_at(snapshot: Snapshot, at: FileOffset, folders: Sequence[Path] = ()) -> Search:
    """The search for what a rename at this place changes."""
    return _prepared(snapshot, at, folders)[1]


def edits_for(search: Search, name: str) -> list[Edit]:
    """A string is a value or a prompt, so a ref in one stays. So does a comment in another's package."""
    return [
        Edit(span, name)
        for span, role in search.occurrences
        if role != "string"
        and not (role == "comment" and ownership.installed_package(search.snapshot, search.origin, span.path))
    ]


def _prepared(snapshot: Snapshot, at: FileOffset, folders: Sequence[Path]) -> tuple[FileSpan, Search]:
    pointed = pointed_at(snapshot, at)
    if pointed is None:
        raise RenameError("There is no name here, or it names nothing that is declared.")
    if (file := host_file(snapshot, at.path)) and file.kind in ("air", "trace"):
        raise RenameError("This file is generated, and a rename never changes it. Rename in the source.")
    span, target = _part_at(snapshot, pointed, at.offset)
    match meaning := target.meaning:
        case Term(category="secret" | "payload"):
            raise RenameError(f"`{meaning.text}` is a name that comes from outside the program.")
        case Term() | Type():
            raise RenameError(f"`{target.name}` is built into the language.")
    search = Search(snapshot, at.path, target, folders)
    ownership.check_declared_here(search)
    if not (target.home and any(found.role == "declaration" for found in search.occurrences)):
        raise RenameError(f"The declaration of `{target.name}` is not in this project.")
    if (span, "string") in search.occurrences:
        raise RenameError("A rename leaves strings as they are. Rename in the code.")
    ownership.check_uses_are_ours(search)
    check_nothing_is_hidden(search)
    return span, search


def _part_at(snapshot: Snapshot, pointed: Pointed, offset: int) -> Pointed:
    """A qualified ref holds two names that can be renamed: a module's and a declaration's."""
    (path, start, end), target = pointed
    ref, written = target.meaning, snapshot.source(path).text[start:end]
    if isinstance(ref, ModuleName):
        return Pointed(FileSpan(path, start + written.find(":") + 1, end), target)
    if not isinstance(ref, Ref) or written == ref.name:
        return pointed
    module_start = start + written.find(":") + 1
    module = FileSpan(path, module_start, module_start + len(ref.module))
    if module.start <= offset <= module.end:
        return Pointed(module, module_target(snapshot, path, ref.module))
    return Pointed(FileSpan(path, end - len(ref.name), end), target)
