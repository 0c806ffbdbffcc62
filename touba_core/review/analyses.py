"""The analyses whose findings are warnings, both in `touba authority` and in editors.

To add one, write a function from an `Analysis` to its findings, and list it in `ANALYSES`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import Finding
from touba_core.base.codes import Warn
from touba_core.project.program import Program
from touba_core.review import wording
from touba_core.review.places import LocatedFinding, PlaceFinder

_UNITS = {"max_steps": "step", "max_tool_calls": "tool call", "max_agent_invocations": "agent invocation"}


def budget_too_small(analysis: Analysis) -> Iterator[Finding]:
    """Finds the declarations whose cheapest route to a result costs more than a budget allows."""
    for ref, limit, needed in analysis.shortfalls:
        cost = wording.counted(needed, _UNITS[limit.kind])
        text = (
            f"can never give a result: its cheapest route takes {cost}, "
            f"and {wording.budget(limit)} allows {limit.value:,}."
        )
        yield Finding(Warn.BudgetTooSmall, ref, text, help="Raise the budget, or do less in one run.")


ANALYSES: list[Callable[[Analysis], Iterable[Finding]]] = [budget_too_small]


def located_findings(analysis: Analysis, program: Program) -> Iterator[LocatedFinding]:
    """Runs every analysis, and locates each finding in the program that the AIR was compiled from."""
    places = PlaceFinder(program)
    for finding in (finding for analyse in ANALYSES for finding in analyse(analysis)):
        place = places.place(finding.subject, finding.source_ref)
        if place and (item := program.declaration(place.owner)):
            yield LocatedFinding(place, item.span(place.head), finding.code, finding.message, finding.help)
