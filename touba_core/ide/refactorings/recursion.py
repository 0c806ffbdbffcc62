"""Finds the recursions that an extract or an inline would make deeper or shallower.

Only the limit on depth bounds a recursion, so the levels that a round takes decide how much a run can do.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from touba_core.air.traversal import reachable
from touba_core.base.refs import Ref
from touba_core.project.program import Program
from touba_core.semantics.link import cycles


def leads_back(program: Program, callees: Iterable[Ref], owner: Ref) -> bool:
    """Whether calling these can lead to a call of `owner`, a declaration of the program's entry module."""
    return owner in reachable(callees, partial(_callees_in_entry, program))


def more_calls_fit(program: Program, inlined: Ref, callers: Collection[Ref]) -> Iterator[str]:
    """The reasons against inlining in these callers: a recursion could then call tools or agents more."""
    if all(callee.kind == "function" for callee in _callees(program, inlined)):
        return
    found = cycles(sorted(program.entry.scope.outline.refs), partial(_callees_in_entry, program), set())
    for recursive in dict.fromkeys(cycle[-1] for cycle in found):
        if any(ref in callers for ref in reachable([recursive], partial(_callees, program))):
            yield (
                f"`{inlined.name}` is called within the recursion of `{recursive.name}`. With one level "
                "fewer, more calls would fit within the limit on depth, so a run could do more than now."
            )


def _callees(program: Program, ref: Ref) -> list[Ref]:
    item = program.declaration(ref)
    role = "uses" if ref.kind == "agent" else "call"
    return [site.target for site in item.facts.sites if site.role == role] if item and item.facts else []


def _callees_in_entry(program: Program, ref: Ref) -> list[Ref]:
    # Imports form no cycle, so no call comes back from another module.
    return _callees(program, ref) if ref.module == program.entry.name else []
