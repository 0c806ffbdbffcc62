"""The values that a bare call or a fallback passes by name, and the parameters that it leaves unset."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from touba_core.air.traversal import reachable
from touba_core.base.refs import Ref
from touba_core.ide.navigation.occurrences import Target, items_with
from touba_core.ide.navigation.references import ReferenceSearch
from touba_core.ide.quick_fixes.site import EditSite
from touba_core.ide.refactorings.control_flow import first_call
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.semantics.facts import Local
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree

# The parameters that may have no value, each with the cause, such as "`Main` calls `Rate` with no `cents`".
UnsetParameters = Mapping[str, str]


class CallByName(NamedTuple):
    """A bare call or a fallback, with the names of the caller's locals that it takes."""

    # For a fallback, the call that it replaces.
    call: tree.Call | tree.Parallel
    target: Symbol
    names: list[str]
    # The loops around the call, the outermost first.
    loops: list[tree.For | tree.While]

    @property
    def end_of_earlier_code(self) -> int:
        """The end of the code that can run before it. A run keeps the locals of a loop's earlier passes."""
        return self.loops[0].end if self.loops else self.call.start


def calls_by_name(program: Program, item: Item) -> Iterator[CallByName]:
    for node in tree.descendants(item.node):
        call: tree.Call | tree.Parallel | None
        if isinstance(node, tree.Call) and not node.clauses:
            call, name = node, node.keyword
        elif isinstance(node, tree.Fallback):
            call, name = first_call(item.node), node.target
        else:
            continue
        ref = item.facts.meanings.get(name) if item.facts else None
        if call and isinstance(ref, Ref) and (target := _symbol(program, ref)):
            around = tree.nodes_around(item.node, call)
            loops = [one for one in around if isinstance(one, tree.For | tree.While)]
            yield CallByName(call, target, _names_taken(program, target), loops)


def taken_by_name(program: Program, item: Item, after: int = 0) -> dict[str, str]:
    """The names taken by the calls that can run after this offset, each with a callee that takes it."""
    calls = (one for one in calls_by_name(program, item) if one.end_of_earlier_code > after)
    return {name: one.target.ref.name for one in calls for name in one.names}


def shares_scope(target: Symbol) -> bool:
    """Whether it is an agent with no interface, which sees a copy of its caller's locals."""
    return target.ref.kind == "agent" and target.type is None


def _symbol(program: Program, ref: Ref) -> Symbol | None:
    item = program.declaration(ref)
    return item.symbol if item else None


def _names_taken(program: Program, target: Symbol) -> list[str]:
    def capabilities(ref: Ref) -> list[Ref]:
        item = program.declaration(ref)
        if not (item and item.facts and item.symbol and shares_scope(item.symbol)):
            return []
        return [one.target for one in item.facts.sites if one.role == "uses"]

    takers = (_symbol(program, ref) for ref in reachable([target.ref], capabilities))
    return list(dict.fromkeys(one.name for taker in takers if taker for one in taker.parameters))


def unset_parameters(site: EditSite, folders: Sequence[Path] | None = None) -> UnsetParameters:
    """The parameters of a declaration that a bare call or a fallback leaves without a value.

    Such a run fails only once it reads the parameter, so a read must not be moved or dropped. With `folders`,
    the whole project is searched for callers, and otherwise only the declaration's module.
    """
    symbol = site.item.symbol
    causes: dict[str, str] = {}
    pending = [(site.item, {one.name for one in symbol.parameters} if symbol else set())]
    seen: set[tuple[Path, int, str]] = set()
    while pending:
        callee, names = pending.pop()
        for caller, passed in _callers_by_name(site, callee, folders) if names else ():
            assert caller.symbol
            assert callee.symbol
            own = {one.name for one in caller.symbol.parameters}
            for name in sorted(names - own - {local.name.text for local in passed}):
                cause = f"`{caller.symbol.ref.name}` calls `{callee.symbol.ref.name}` with no `{name}`"
                causes.setdefault(name, cause)
            # The caller passes on its own parameters, which may be unset in turn.
            forwarded = {name for name in names & own if (caller.path, caller.offset, name) not in seen}
            seen.update((caller.path, caller.offset, name) for name in forwarded)
            pending.append((caller, forwarded))
    return causes


def _callers_by_name(
    site: EditSite, callee: Item, folders: Sequence[Path] | None
) -> Iterator[tuple[Item, list[Local]]]:
    """The declaration around each bare call of the callee or fallback to it, and the locals passed."""
    ref, modules = callee.ref, [site.program.entry]
    if ref is None:
        return
    if folders is not None:
        search = ReferenceSearch(site.snapshot, site.item.path, Target(ref, callee.path, callee), folders)
        modules = [module for _, module in search.modules_with(ref.name)]
    for caller in (one for module in modules for one in items_with(module, ref.name)):
        if caller.facts and caller.symbol:
            for name, passed in caller.facts.implicit_args.items():
                if caller.facts.meanings.get(name) == ref:
                    yield caller, passed


def read_too_soon(unset: UnsetParameters, read: Iterable[str]) -> Iterator[str]:
    """The reasons against reading these names at a place where a run does not read them now."""
    for name in filter(unset.__contains__, read):
        yield f"{unset[name]}, and this could read it where a run now does not. Pass `{name}` there first."
