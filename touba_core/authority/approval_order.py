"""Whether an approval can have been granted before one that has `distinct_from "previous"`.

`guards` finds the approvals that every route passes. This finds those that some run may have passed, which
include a tool's own, an agent's review, an earlier iteration and another branch of a `parallel`.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.air.traversal import reachable
from touba_core.authority.call_graph import BACK, END, CallGraph, CallSite, Range, Statement
from touba_core.authority.guards import ApprovalCoverage, ApprovalSite, Guard

_PREVIOUS = ("distinct_from", "previous")


class _Grants(NamedTuple):
    """Whether an approval may be granted inside a call."""

    # By the time that it gives its result. None if it never gives one.
    on_return: bool | None
    # At any point, as matters if it then fails, or runs beside another branch.
    anywhere: bool


class _Point(NamedTuple):
    """A statement that a run of a body can come to."""

    position: int
    # Whether an approval has been granted since the body started.
    is_after_approval: bool
    # Whether it is a loop that has just had an iteration.
    is_repeat: bool = False


class ApprovalOrder:
    """Sorts the approvals that exclude previous signers by whether there can be any.

    Conditions are not evaluated, and a run may start at any declaration.
    """

    def __init__(
        self, calls: CallGraph, coverage: ApprovalCoverage, repeats: Mapping[Statement, Range]
    ) -> None:
        self._calls, self._coverage, self._repeats = calls, coverage, repeats
        # By owner. The site of a tool's approval has no `where`. One that no run reaches is in neither.
        self.first_in_every_run: dict[str, list[ApprovalSite]] = {}
        self.preceded: list[ApprovalSite] = []
        # For each statement that a run can reach, whether its own body may have had an approval by then.
        self._is_after: dict[Statement, bool] = {}
        if sites := [one for one in self._sites() if _PREVIOUS in one[0].guard.demands]:
            entered_later = self._entered_after_an_approval(
                calls.fixed_point(_Grants(None, False), self._walk)
            )
            for site, statement in sites:
                if statement and statement not in self._is_after:
                    continue
                if site.owner in entered_later or (statement and self._is_after[statement]):
                    self.preceded.append(site)
                else:
                    self.first_in_every_run.setdefault(site.owner, []).append(site)

    def _sites(self) -> Iterator[tuple[ApprovalSite, Statement | None]]:
        for ref, body in self._calls.bodies.items():
            for statement in body:
                if guard := self._coverage.of_statement.get(statement):
                    yield ApprovalSite(ref, statement.node.source_ref, guard), statement
        yield from ((ApprovalSite(tool, None, guard), None) for tool, guard in self._coverage.of_tool.items())

    def _entered_after_an_approval(self, grants: dict[str, _Grants]) -> set[str]:
        calls = self._calls
        # An agent may ask for a review before any of its choices.
        first = [
            callee for ref, kind in calls.kinds.items() if kind == "agent" for callee in calls.callees[ref]
        ]
        for statement, is_after in self._is_after.items():
            if call := self._entered_by(statement):
                has_siblings = call.how == "parallel" and self._repeats[statement].maximum > 1
                if is_after or (has_siblings and grants[call.target].anywhere):
                    first.append(call.target)

        def callees(ref: str) -> list[str]:
            reached = (one for one in calls.bodies.get(ref, ()) if one in self._is_after)
            return [call.target for call in map(self._entered_by, reached) if call]

        return set(reachable(first, callees))

    def _entered_by(self, statement: Statement) -> CallSite | None:
        call = statement.call
        if call is None or not call.is_allowed:
            return None
        return None if call.how == "parallel" and not self._repeats[statement].maximum else call

    def _walk(self, ref: str, grants: dict[str, _Grants]) -> _Grants:
        if (body := self._calls.bodies.get(ref)) is None:
            asks = self._calls.kinds[ref] == "agent" or self._coverage.of_tool.get(ref, Guard()).approvals > 0
            return _Grants(asks, asks)
        graph = self._calls.graphs[ref]
        positions = {name: position for position, name in enumerate(graph.nodes)}

        def successors(point: _Point) -> Iterator[_Point]:
            if point.position == END:
                return
            statement = body[point.position]
            for role, after in statement.exits.items():
                if (gained := self._gained(statement, role, point.is_repeat, grants)) is not None:
                    loop = graph.after(statement.node, role) if after == BACK else None
                    position = positions[loop.id] if loop else after
                    yield _Point(position, point.is_after_approval or gained, loop is not None)

        on_return, anywhere = None, False
        for position, is_after, _ in reachable([_Point(0, False)], successors):
            anywhere |= is_after
            if position == END:
                on_return = is_after or bool(on_return)
                continue
            statement = body[position]
            self._is_after[statement] = is_after or self._is_after.get(statement, False)
            if call := self._entered_by(statement):
                anywhere |= grants[call.target].anywhere
        return _Grants(on_return, anywhere)

    def _gained(
        self, statement: Statement, role: air.EdgeRole, is_repeat: bool, grants: dict[str, _Grants]
    ) -> bool | None:
        """Whether leaving a statement by that role may follow an approval in it. None if no run leaves so."""
        if statement.node.kind == "loop" and role == "loop_next":
            return False if self._repeats[statement].maximum > is_repeat else None
        if statement.call is None:
            # Whoever rejects is not a previous signer.
            return role == "next" and statement.node.kind == "human_approval"
        call = self._entered_by(statement)
        if role == "fallback" or statement.call.how == "parallel":
            return call is not None and grants[call.target].anywhere
        return grants[call.target].on_return if call else None
