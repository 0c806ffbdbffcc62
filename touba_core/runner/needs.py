"""What checked programs need from a host, read from the checker's facts. No AIR is built for it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set

from touba_core.base.refs import Ref, ref_kind
from touba_core.manifest.requirements import Needs, ToolNeeds, TriggerNeeds, secrets_in_reach, tool_needs
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.semantics.declarations.triggers import payload_map
from touba_core.semantics.literals import safe_integer
from touba_core.semantics.vocabulary import CALLABLE_KINDS
from touba_core.syntax import tree


def _linked_refs(program: Program, known: Set[Ref]) -> set[Ref]:
    """The declarations that a program's AIR holds, except those in `known`."""
    refs = program.linked_refs - known
    return {ref for ref in refs if ref.kind != "trigger" or ref.module == program.entry.name}


def needs_in(programs: Iterable[Program], others: Iterable[Item] = ()) -> Needs:
    """What the programs and the unlinked `others` need from a host, even while they have errors."""
    needs = Needs()
    items: dict[str, Item] = {}
    known: set[Ref] = set()
    for program in programs:
        refs = _linked_refs(program, known)
        known |= refs
        linked = filter(None, map(program.declaration, refs))
        items |= _by_ref(sorted(linked, key=lambda item: (item.path, item.offset)))
        for name, value in _run_limits(program, refs):
            needs.run_limits[name] = min(value, needs.run_limits.get(name, value))
    items |= _by_ref(others)
    for ref, item in items.items():
        if ref_kind(ref) == "trigger" and isinstance(item.node, tree.Trigger):
            needs.triggers[ref] = _trigger(item, item.node, items)
        elif ref_kind(ref) == "tool":
            needs.tools[ref] = _tool(item)
    for ref in items:
        if ref_kind(ref) == "agent":
            needs.agents[ref] = secrets_in_reach(
                ref, lambda owner: uses_of(items.get(owner)), needs.tools.get
            )
    return needs


def _by_ref(items: Iterable[Item]) -> dict[str, Item]:
    return {str(item.symbol.ref): item for item in items if item.symbol}


def _run_limits(program: Program, linked: Iterable[Ref]) -> Iterator[tuple[str, int]]:
    """The run limits of a program: its entry's, and those of each module with a linked callable."""
    names = {program.entry.name, *(ref.module for ref in linked if ref.kind in CALLABLE_KINDS)}
    for name in names:
        yield from _limits(program.modules[name].scope.outline.limits.values())


def _limits(blocks: Iterable[tree.Limits]) -> Iterator[tuple[str, int]]:
    for setting in (setting for block in blocks for setting in block.settings):
        if (value := safe_integer(setting.value)) is not None:
            yield setting.name.text, value


def _tool(item: Item) -> ToolNeeds:
    assert item.symbol is not None
    return tool_needs(
        _parameters(item),
        list(item.symbol.capabilities),
        list(item.symbol.secrets),
        [(str(memory), mode) for memory, mode in item.symbol.accesses],
    )


def _parameters(item: Item | None) -> tuple[str, ...] | None:
    symbol = item and item.symbol
    if symbol is None or symbol.is_unsure_of("takes"):
        return None
    return tuple(parameter.name for parameter in symbol.parameters)


def _trigger(item: Item, trigger: tree.Trigger, items: Mapping[str, Item]) -> TriggerNeeds:
    event, runs = trigger.first(tree.Event), trigger.first(tree.Runs)
    target = runs and item.facts and item.facts.meanings.get(runs.target)
    return TriggerNeeds(
        event.kind.text if event else "",
        dict(_limits(trigger.every(tree.Limits))),
        _parameters(items.get(str(target))),
        payload_map(trigger.every(tree.With)),
    )


def uses_of(item: Item | None) -> Iterator[str]:
    """The refs that a declaration lists under `uses`."""
    if item and item.facts and isinstance(item.node, tree.Callable):
        meanings = (item.facts.meanings.get(line.name) for line in item.node.every(tree.Uses))
        yield from (str(meaning) for meaning in meanings if isinstance(meaning, Ref))
