"""Collects the refactorings that apply at a selection."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from touba_core.base.codes import Error
from touba_core.base.spans import FileSpan
from touba_core.ide.quick_fixes.site import item_at
from touba_core.ide.refactorings.refactoring import Refactoring, RefactoringError, RefactoringKind
from touba_core.ide.rename.preconditions import installed_package
from touba_core.project.discovery import is_small_project
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local
from touba_core.semantics.types import UNKNOWN
from touba_core.syntax import tree

_Finder = Callable[[Snapshot, FileSpan, Sequence[Path]], Iterable[Refactoring]]

# Each kind's module in this package, in the order of the menu. It is imported when that kind is asked for.
_MODULES: dict[RefactoringKind, str] = {
    "refactor.extract": "extract",
    "refactor.inline": "inline.actions",
    "refactor.move": "move",
}


def refactorings_at(
    snapshot: Snapshot,
    selection: FileSpan,
    wants: Callable[[str], bool],
    folders: Sequence[Path] = (),
    *,
    searches: bool = False,
) -> list[Refactoring]:
    """The refactorings of the wanted kinds, disabled ones included. None has its edit worked out.

    With `searches`, an obstacle in another file disables one too, if the project is small enough to look.
    """
    kinds = list(filter(wants, _MODULES))
    if not (kinds and _is_own(snapshot, selection.path)):
        return []
    # An expression can go to a `bind` while its declaration is unfinished, so extract decides for itself.
    is_sound = may_refactor(snapshot, selection)
    modules = [_MODULES[kind] for kind in kinds if is_sound or kind == "refactor.extract"]
    finders: list[_Finder] = [pkgutil.resolve_name(f"{__package__}.{name}:refactorings") for name in modules]
    offers = [found for find in finders for found in find(snapshot, selection, folders)]
    if searches and any(one.search for one in offers) and is_small_project(snapshot, selection.path):
        return list(map(_searched, offers))
    return offers


def _searched(offer: Refactoring) -> Refactoring:
    try:
        if offer.search:
            offer.search()
    except RefactoringError as obstacle:
        return replace(offer, disabled=str(obstacle))
    return offer


def may_refactor(snapshot: Snapshot, selection: FileSpan) -> bool:
    """Whether the selection starts in the author's own code, in an item that has no errors."""
    path = selection.path
    return _is_own(snapshot, path) and not has_errors(item_at(snapshot.program(path), selection.start))


def _is_own(snapshot: Snapshot, path: Path) -> bool:
    return not (snapshot.source(path).is_refused or installed_package(snapshot, path, path))


def has_errors(item: Item) -> bool:
    """Whether the item has an error, or a call or a local that an error elsewhere leaves unknown."""
    if any(isinstance(found.code, Error) for found in item.diagnostics):
        return True
    if item.facts is None:
        return False
    meanings = item.facts.meanings
    calls = (node for node in tree.descendants(item.node) if isinstance(node, tree.Call | tree.Parallel))
    callees = (call.keyword if isinstance(call, tree.Call) else call.target for call in calls)
    parameters = item.symbol.parameters if item.symbol else ()
    types = [one.type for one in meanings.values() if isinstance(one, Local)]
    return any(name not in meanings for name in callees) or UNKNOWN in (*types, *dict(parameters).values())
