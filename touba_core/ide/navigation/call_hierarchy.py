"""The call hierarchy: the callers and callees of a declaration."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.navigation.occurrences import Target, callee_of, items_with
from touba_core.ide.navigation.references import ReferenceSearch, checked, target_at
from touba_core.project.module import Item
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.vocabulary import CALLABLE_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


class HierarchyItem(NamedTuple):
    """A node of the call hierarchy: a callable or a trigger."""

    ref: Ref
    span: FileSpan
    name_span: FileSpan


class CallSites(NamedTuple):
    other: HierarchyItem
    # These lie in the caller, whichever of the two `other` is.
    sites: list[FileSpan]


def hierarchy_item_at(snapshot: Snapshot, at: FileOffset) -> HierarchyItem | None:
    pointed = target_at(snapshot, at)
    return (
        _hierarchy_item(pointed.target.item) if pointed and isinstance(pointed.target.meaning, Ref) else None
    )


def incoming_calls(snapshot: Snapshot, path: Path, name: str) -> list[CallSites]:
    """The callers of a declaration. It is given by name, since its file may change while the tree is open."""
    item = snapshot.program(path).entry.declaration(name)
    if not (callee := _hierarchy_item(item)):
        return []
    search, found = ReferenceSearch(snapshot, path, Target(callee.ref, path, item)), []
    for source in search.modules_with(name):
        if target := search.seen_from(source):
            for other in items_with(source.module, name):
                sites = [other.span(site) for ref, site in _calls(other) if ref == target.meaning]
                if sites and (caller := _hierarchy_item(other)):
                    found.append(CallSites(caller, sites))
    return found


def outgoing_calls(snapshot: Snapshot, path: Path, name: str) -> list[CallSites]:
    program, module = checked(snapshot, path)
    caller = module.declaration(name)
    if caller is None:
        return []
    sites: dict[Ref, list[FileSpan]] = {}
    for ref, site in _calls(caller):
        sites.setdefault(ref, []).append(caller.span(site))
    return [
        CallSites(callee, spans)
        for ref, spans in sites.items()
        if (callee := _hierarchy_item(program.declaration(ref)))
    ]


def _hierarchy_item(item: Item | None) -> HierarchyItem | None:
    if not (item and item.ref and isinstance(item.node, tree.Callable | tree.Trigger)):
        return None
    return HierarchyItem(item.ref, item.span(item.node), item.span(item.node.name))


def _calls(item: Item) -> Iterator[tuple[Ref, Token]]:
    for name in _callee_names(item.node):
        ref = item.facts.meanings.get(name) if item.facts else None
        if isinstance(ref, Ref) and ref.kind in CALLABLE_KINDS:
            yield ref, name


def _callee_names(root: tree.Item) -> Iterator[Token]:
    # An agent's model may pick any line of its `uses`. Anywhere else, such a line only permits a call.
    is_agent = isinstance(root, tree.Callable) and root.kind == "agent"
    for node in tree.descendants(root):
        if isinstance(node, tree.Fallback | tree.Runs):
            yield node.target
        elif is_agent and isinstance(node, tree.Uses):
            yield node.name
        elif isinstance(node, tree.Statement) and (name := callee_of(node)):
            yield name
