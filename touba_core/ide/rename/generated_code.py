"""Keeps the generated modules current in a rename, and finds the names in them that handlers will lose."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from touba_core.ide.edits import Change, Edit, applied, rewritten
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.manifest.handler_code.interface import GeneratedModule
from touba_core.project.discovery import project_root
from touba_core.runner.handler_code import ModulePlace, generated_modules, is_generated


class _Update(NamedTuple):
    place: ModulePlace
    before: GeneratedModule
    after: GeneratedModule


def _updates(search: ReferenceSearch, change: Change) -> Iterator[_Update]:
    """The generated modules that a change to the sources alters."""
    if search.target.is_item_local:
        return
    snapshot = search.snapshot
    manifests = [file.path for file in search.all_host_files if file.kind in ("manifest", "fragment")]
    roots = dict.fromkeys(
        filter(None, (project_root(snapshot, path) for path in (*search.starts, *manifests)))
    )
    places = {place: root for root in roots for place in generated_modules(snapshot, root, manifests)}
    if not places:
        return
    changed = applied(snapshot, change)
    for place, root in places.items():
        update = _Update(place, place.module(snapshot, root), place.module(changed, root))
        if update.before != update.after:
            yield update


def generated_edits(search: ReferenceSearch, change: Change) -> list[Edit]:
    """The edits that give the generated modules the new name.

    A file is rewritten even if the disk has that text already, since the editor may hold an earlier rename.
    """
    snapshot = search.snapshot
    return [
        rewritten(snapshot, path, text)
        for place, _, module in _updates(search, change)
        for path, text in place.files(module).items()
        if is_generated(snapshot, path)
    ]


def lost_names(search: ReferenceSearch, change: Change) -> set[str]:
    """The names that a generated module will no longer have. They may be another declaration's.

    Two types of one name both carry their module's, so renaming one of them renames the other there too.
    """
    names: set[str] = set()
    for _, before, after in _updates(search, change):
        names |= {*before.interface.names.values()} - {*after.interface.names.values()}
    return names
