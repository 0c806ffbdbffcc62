"""The edits that keep modules in step when the author moves files or folders."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from touba_core.ide.edits import Change, Edit
from touba_core.ide.navigation.search import Search
from touba_core.ide.navigation.target import Target
from touba_core.ide.rename import modules, ownership
from touba_core.ide.rename.refusal import RenameError, place
from touba_core.ide.rename.rename import edits_for
from touba_core.project.discovery import files_under
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import ModuleName


def follow_moves(snapshot: Snapshot, moves: Mapping[Path, Path], folders: Sequence[Path] = ()) -> Change:
    """Edits to make before the moves. Raises `RenameError` if a module cannot take the name of its new path.

    The files move whatever we say, so a line with an error is no reason to leave the other lines behind.
    """
    edits: list[Edit] = []
    for search, name in renamed_modules(snapshot, moves, folders):
        ownership.check_declared_here(search)
        ownership.check_uses_are_ours(search)
        modules.check_module_name(search, name)
        _check_no_rights_await(search, name)
        edits += edits_for(search, name)
    # A file may be listed by itself and through its folder.
    return Change(list(dict.fromkeys(edits)))


def renamed_modules(
    snapshot: Snapshot, moves: Mapping[Path, Path], folders: Sequence[Path]
) -> Iterator[tuple[Search, str]]:
    """The search for each module whose name the moves change, with its new name."""
    for old, new in moves.items():
        for path in [old] if old.suffix == ".tb" else files_under(snapshot, [old]).paths:
            outline = snapshot.outline(path)
            # After a rename at the cursor, the `module` line already has the new name, so there is no root.
            root = modules.root_of(path, outline.module) if outline and outline.module else None
            if not (outline and outline.module and root and path.is_relative_to(old)) or root.is_relative_to(
                old
            ):
                continue
            moved = new / path.relative_to(old)
            if moved.suffix != ".tb" or not moved.is_relative_to(root):
                continue
            # A dot in a folder's name must not pass for a step down, so it is made to fail the spelling.
            parts = moved.relative_to(root).with_suffix("").parts
            name = "/".join(parts) if any("." in part for part in parts) else ".".join(parts)
            search = Search(snapshot, path, Target(ModuleName(outline.module), path), folders)
            if name != outline.module and modules.is_tied_to_its_path(search, root, name):
                yield search, name


def _check_no_rights_await(search: Search, name: str) -> None:
    for span, role in Search(search.snapshot, search.origin, Target(ModuleName(name))).occurrences:
        if role in ("caller", "json"):
            raise RenameError(
                f"The `{name}` at {place(search.snapshot, span)} would come to mean this module, "
                "and give it the rights written there."
            )
