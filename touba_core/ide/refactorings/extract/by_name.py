"""The locals that a bare call or a fallback is passed by name."""

from __future__ import annotations

from collections.abc import Container, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from touba_core.air.traversal import reachable
from touba_core.base.refs import Ref
from touba_core.ide.navigation.occurrences import Target, items_with
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.quick_fixes.site import EditSite
from touba_core.ide.refactorings.control_flow import first_call
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree


def callee(site: EditSite, call: tree.Call | tree.Parallel) -> Symbol | None:
    return site.named((call.keyword if isinstance(call, tree.Call) else call.target).text)


class ByName(NamedTuple):
    """A bare call or a fallback, with the names of the caller's locals that it takes."""

    # For a fallback, the call that it replaces.
    call: tree.Call | tree.Parallel
    target: Symbol
    names: list[str]


def calls_by_name(site: EditSite) -> Iterator[ByName]:
    for node in tree.descendants(site.item.node):
        call: tree.Call | tree.Parallel | None
        if isinstance(node, tree.Call) and not node.clauses:
            call, target = node, callee(site, node)
        elif isinstance(node, tree.Fallback):
            call, target = first_call(site.item.node), site.named(node.target.text)
        else:
            continue
        if call and target:
            yield ByName(call, target, _names_taken(site, target))


def shares_scope(target: Symbol) -> bool:
    """Whether it is an agent with no interface, which sees a copy of its caller's locals."""
    return target.ref.kind == "agent" and target.type is None


def _names_taken(site: EditSite, target: Symbol) -> list[str]:
    def symbol(ref: Ref) -> Symbol | None:
        item = site.program.declaration(ref)
        return item.symbol if item else None

    def capabilities(ref: Ref) -> list[Ref]:
        item = site.program.declaration(ref)
        if not (item and item.facts and item.symbol and shares_scope(item.symbol)):
            return []
        return [one.target for one in item.facts.sites if one.role == "uses"]

    takers = map(symbol, reachable([target.ref], capabilities)) if shares_scope(target) else [target]
    return list(dict.fromkeys(one.name for taker in takers if taker for one in taker.parameters))


def omissions(site: EditSite, read: Container[str], folders: Sequence[Path] | None = None) -> Iterator[str]:
    """Why these names of a declaration may not be read sooner: a bare call or a fallback leaves one unset.

    Such a run fails only once it reads the parameter. With `folders`, the whole project is searched.
    """
    item, symbol = site.item, site.item.symbol
    wanted = [one.name for one in symbol.parameters if one.name in read] if symbol else []
    if not (symbol and wanted):
        return
    ref, modules = symbol.ref, [site.program.entry]
    if folders is not None:
        search = ReferenceSearch(site.snapshot, item.path, Target(ref, item.path, item), folders)
        modules = [module for _, module in search.modules_with(ref.name)]
    for caller in (one for module in modules for one in items_with(module, ref.name)):
        if not (caller.facts and caller.symbol):
            continue
        for target, visible in caller.facts.implicit_args.items():
            passed = {*dict(caller.symbol.parameters), *(local.name.text for local in visible)}
            if caller.facts.meanings.get(target) == ref:
                yield from (
                    f"`{caller.symbol.ref.name}` calls `{ref.name}` with no `{name}`, and this could read it "
                    f"where a run now does not. Pass `{name}` there first."
                    for name in wanted
                    if name not in passed
                )
