"""The analyses whose findings are warnings, both in `touba authority` and in editors.

To add one, write a function from an `Analysis` to its findings, and list it in `ANALYSES`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

from touba_core.authority.analysis import Analysis
from touba_core.authority.findings import Finding, quoted
from touba_core.base.codes import Warn
from touba_core.base.diagnostic import counted
from touba_core.review import wording
from touba_core.review.places import LocatedFinding, PlaceFinder, SourcePlace, Sources

_UNITS = {"max_steps": "step", "max_tool_calls": "tool call", "max_agent_invocations": "agent invocation"}


def budget_too_small(analysis: Analysis) -> Iterator[Finding]:
    """Finds the declarations whose cheapest route to a result costs more than a budget allows."""
    for ref, limit, needed in analysis.shortfalls:
        cost = counted(needed, _UNITS[limit.kind])
        text = (
            f"can never give a result: its cheapest route takes {cost}, "
            f"and {wording.budget(limit)} allows {limit.value:,}."
        )
        yield Finding(Warn.BudgetTooSmall, ref, text, help="Raise the budget, or do less in one run.")


def no_previous_approval(analysis: Analysis) -> Iterator[Finding]:
    """Finds the approvals whose signer must differ from the earlier ones, where there can be none."""
    for ref in analysis.starts:
        for site in analysis.approval_order.first_in_every_run.get(ref, ()):
            asks = "needs an approval" if ref in analysis.tools else "asks for an approval"
            if ("distinct_from", "initiator") in site.guard.demands:
                rule, effect = "initiator_and_previous", "only the initiator is excluded"
                help = 'Ask for another approval first, or write `"initiator"`.'
            else:
                rule, effect = "previous", "nobody is excluded"
                help = (
                    'Ask for another approval first. To exclude whoever started the run, write `"initiator"`.'
                )
            written = quoted(f'distinct_from "{rule}"')
            text = f"{asks} with {written}, but no approval can come before it, so {effect}."
            yield Finding(Warn.NoPreviousApproval, ref, text, help, site.where)


ANALYSES: list[Callable[[Analysis], Iterable[Finding]]] = [budget_too_small, no_previous_approval]


def located_findings(analysis: Analysis, program: Sources) -> Iterator[LocatedFinding]:
    """Runs every analysis, and locates each finding in the program that the AIR was compiled from."""
    places = PlaceFinder(program)
    for finding in (finding for analyse in ANALYSES for finding in analyse(analysis)):
        place = places.place(finding.subject, finding.source_ref)
        if place and (item := program.declaration(place.owner)):
            yield LocatedFinding(place, item.span(place.head), finding.code, finding.message, finding.help)


class WarningSet:
    """The warnings of several programs, each once.

    A program knows only its own callers of a declaration. So `NoPreviousApproval` is dropped if any of the
    programs has an approval before that statement.
    """

    def __init__(self) -> None:
        self._found: dict[LocatedFinding, None] = {}
        self._preceded: set[SourcePlace | None] = set()

    def add(self, analysis: Analysis, program: Sources) -> None:
        """Adds the warnings on the starts of an analysis."""
        starts = set(analysis.starts)
        found = located_findings(analysis, program)
        self._found |= dict.fromkeys(one for one in found if str(one.place.owner) in starts)

    def count_callers(self, analysis: Analysis, program: Sources) -> None:
        """Takes a program's calls into account, whether or not its own warnings are wanted."""
        places = PlaceFinder(program)
        self._preceded.update(places.place(one.owner, one.where) for one in analysis.approval_order.preceded)

    def __iter__(self) -> Iterator[LocatedFinding]:
        return (
            one
            for one in self._found
            if one.code is not Warn.NoPreviousApproval or one.place not in self._preceded
        )
