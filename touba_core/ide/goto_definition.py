"""Go to definition, from a name in a source or from a ref, node id or module's path in JSON."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan, Member
from touba_core.ide.host.settings import module_at
from touba_core.ide.host.trace_navigation import step_at
from touba_core.ide.names import ResolvedName, declaring_item, module_named, name_at
from touba_core.project.program import locate_in
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local, ModuleName


class DefinitionLink(NamedTuple):
    origin: FileSpan
    target: FileSpan
    # Why it leads only to a declaration, and not to the statement that was asked for.
    doubt: str | None = None


def definition(snapshot: Snapshot, at: FileOffset) -> DefinitionLink | None:
    if step := step_at(snapshot, at):
        found = step.statement or declared_at(snapshot, ResolvedName(step.origin, step.owner))
        return DefinitionLink(step.origin, found, step.doubt) if found else None
    if module := module_at(snapshot, at):
        return DefinitionLink(module[0], FileSpan(module[1], 0, 0))
    name = name_at(snapshot, at)
    target = name and declared_at(snapshot, name)
    return DefinitionLink(name.span, target) if name and target else None


def declared_at(snapshot: Snapshot, name: ResolvedName) -> FileSpan | None:
    match meaning := name.meaning:
        case Ref() | Member():
            item = declaring_item(snapshot, name, meaning)
            return item and locate_in(item, meaning)
        case Local():
            return name.item and name.item.span(meaning.name)
        case ModuleName():
            module = module_named(snapshot, name.span.path, meaning.name)
            return module.name_span if module else None
    return None
