"""Fixes that add a `uses`, `callable_by`, `memory` or `requires` line. Each one widens authority."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from touba_core.base.codes import Code, Error
from touba_core.base.diagnostic import listing
from touba_core.base.refs import Ref
from touba_core.ide.edits import Edit, add_clause, caller_clause, may_edit
from touba_core.ide.quick_fixes.site import EditSite, Fix, SourceProblem
from touba_core.ide.quick_fixes.trial import Importer
from touba_core.semantics.fix_hints import MissingCaller, MissingScopes, MissingUses
from touba_core.semantics.symbols import Access, Symbol
from touba_core.semantics.vocabulary import CALLER_KINDS
from touba_core.syntax import tree

_CAPABILITY_FOR: dict[Code, str] = {
    Error.MissingToolSecretReadCapability: "secret_read",
    Error.MissingMemoryReadCapability: "memory_read",
    Error.MissingMemoryWriteCapability: "memory_write",
}


def grant(p: SourceProblem) -> Iterator[Fix]:
    owner, node = p.item.symbol, p.item.node
    if owner is None or not isinstance(node, tree.Callable):
        return
    match p.report.remedy:
        case MissingUses(target):
            title = f"Add `uses {target.name}` to `{owner.ref.name}`"
            yield Fix(title, uses_line(p, target.name), widens_authority=True)
        case MissingCaller(agent) if edits := _caller_line(p, owner.ref, agent):
            title = f"Add `{caller_clause(owner.ref, agent.module)}` to `{agent.name}`"
            yield Fix(title, edits, widens_authority=True)
        case MissingScopes(accesses):
            importer = Importer(p)
            if lines := _scope_lines(importer, accesses):
                title = f"Add {listing(f'memory {access}' for access in accesses)} to `{owner.ref.name}`"
                yield Fix(title, [*importer.imports(), *lines], widens_authority=True)
    if capability := _CAPABILITY_FOR.get(p.report.code):
        title = f"Add `requires {capability}` to `{owner.ref.name}`"
        yield Fix(title, [_requirement(p, node, capability)], widens_authority=True)


def lines_to_call(importer: Importer, target: Symbol) -> list[Edit] | None:
    """The lines that the declaration needs in order to call the target. None if no line can allow it."""
    site, owner, kind = importer.site, importer.site.item.symbol, target.ref.kind
    if owner is None or kind == "function":
        return []
    if owner.ref.kind == "function" or (kind == "agent" and owner.ref.kind not in CALLER_KINDS):
        return None
    needed: list[Edit] | None = []
    if kind == "tool":
        needed = _scope_lines(
            importer, [access for access in target.accesses if access not in owner.accesses]
        )
    elif kind == "agent" and owner.ref not in target.callers:
        needed = _caller_line(site, owner.ref, target.ref)
    return None if needed is None else [*uses_line(site, target.ref.name), *needed]


def uses_line(site: EditSite, name: str) -> list[Edit]:
    """The edit that adds `uses name`, unless the declaration has that line."""
    node = site.item.node
    if not isinstance(node, tree.Callable) or any(line.name.text == name for line in node.every(tree.Uses)):
        return []
    return [add_clause(site.snapshot, site.item, f"uses {name}")]


def _caller_line(site: EditSite, caller: Ref, agent: Ref) -> list[Edit] | None:
    item = site.snapshot.find_declaration(site.program, agent)
    has_name = caller.module == agent.module or site.program.entry.scope.outline.module
    if item is None or not (has_name and caller.name[:1].isupper()) or not may_edit(site.program, item.path):
        return None
    return [add_clause(site.snapshot, item, caller_clause(caller, agent.module))]


def _scope_lines(importer: Importer, accesses: Iterable[Access]) -> list[Edit] | None:
    site, edits = importer.site, []
    for access in accesses:
        if not importer.make_visible(access.memory):
            return None
        edits.append(add_clause(site.snapshot, site.item, f"memory {access}"))
    return edits


def _requirement(site: EditSite, tool: tree.Callable, capability: str) -> Edit:
    for line in reversed(tool.every(tree.Requires)):
        if line.labels:
            return site.insert(line.labels[-1].end, f", {capability}")
    return add_clause(site.snapshot, site.item, f"requires {capability}")
