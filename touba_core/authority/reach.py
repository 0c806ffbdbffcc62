"""What each declaration can reach, and by which route."""

from __future__ import annotations

from collections import deque
from functools import cached_property

from touba_core.air.traversal import reachable
from touba_core.authority.call_graph import CallGraph, CallSite
from touba_core.authority.guards import ApprovalCoverage, Guard

# For each declaration that leads to a target, the first call of its shortest route there.
_FirstCalls = dict[str, CallSite]


class Reach:
    """The routes to each tool and agent. Searching backwards from those serves every entry at once."""

    def __init__(self, calls: CallGraph, coverage: ApprovalCoverage) -> None:
        self._coverage = coverage
        self._into: dict[str, list[CallSite]] = {ref: [] for ref in calls.kinds}
        ranks = {kind: rank for rank, kind in enumerate(dict.fromkeys(calls.kinds.values()))}
        # This order decides between two routes of one length.
        for caller in sorted(calls.kinds, key=lambda ref: (ranks[calls.kinds[ref]], calls.source_order(ref))):
            for call in calls.calls_from[caller]:
                if call in coverage.before:
                    self._into[call.target].append(call)
        self._open_into = {
            ref: [call for call in into if not coverage.before[call].approvals]
            for ref, into in self._into.items()
        }
        self._any = {
            ref: _search(ref, self._into) for ref, kind in calls.kinds.items() if kind in ("tool", "agent")
        }
        self._open = {
            tool: {} if guard.approvals else _search(tool, self._open_into)
            for tool, guard in coverage.of_tool.items()
        }
        self._guards: dict[str, dict[str, Guard]] = {}

    def targets_of(self, ref: str) -> list[str]:
        """The tools and agents that a declaration can reach."""
        return self._targets.get(ref, [])

    def sources_of(self, target: str) -> list[str]:
        """The declarations that can reach a tool or an agent, nearest first."""
        return list(self._any.get(target, ()))

    def is_guarded(self, ref: str, tool: str) -> bool:
        return ref not in self._open[tool]

    def route(self, ref: str, target: str) -> list[CallSite]:
        """The calls of the shortest route without an approval, or else of the shortest route."""
        first = self._first_calls(ref, target)
        route = [call := first[ref]]
        while (callee := call.target) != target:
            route.append(call := first[callee])
        return route

    def path(self, ref: str, target: str) -> list[str]:
        """The refs along `route`."""
        return [ref, *[call.target for call in self.route(ref, target)]]

    def guard(self, ref: str, tool: str) -> Guard:
        """The combined guard of all routes from a declaration to a tool."""
        if tool not in self._guards:
            self._guards[tool] = self._guards_towards(tool)
        return self._guards[tool][ref]

    def is_open(self, call: CallSite, tool: str) -> bool:
        """Whether a route to the tool starts with this call and passes no approval."""
        before, onward = self._coverage.before.get(call), self._open[tool]
        if before is None or before.approvals:
            return False
        return call.target in onward or (call.target == tool and not self._coverage.of_tool[tool].approvals)

    def _first_calls(self, ref: str, target: str) -> _FirstCalls:
        return self._open[target] if ref in self._open.get(target, ()) else self._any[target]

    @cached_property
    def _targets(self) -> dict[str, list[str]]:
        targets: dict[str, list[str]] = {}
        for target in sorted(self._any):
            for ref in self._any[target]:
                targets.setdefault(ref, []).append(target)
        return targets

    def _guards_towards(self, tool: str) -> dict[str, Guard]:
        guards = {tool: self._coverage.of_tool[tool]}
        pending, waiting = deque([tool]), {tool}
        while pending:
            waiting.remove(callee := pending.popleft())
            for call in self._into[callee]:
                known = guards.get(call.caller)
                guard = guards[call.caller] = self._coverage.before[call].then(guards[callee]).either(known)
                if guard != known and call.caller not in waiting:
                    waiting.add(call.caller)
                    pending.append(call.caller)
        return guards


def _search(target: str, into: dict[str, list[CallSite]]) -> _FirstCalls:
    first: _FirstCalls = {}
    for callee in reachable([target], lambda ref: [call.caller for call in into[ref]]):
        for call in into[callee]:
            first.setdefault(call.caller, call)
    return first
