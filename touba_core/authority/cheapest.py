"""The least of a budget that any run must spend to come to a result."""

from __future__ import annotations

from collections.abc import Mapping
from math import inf
from typing import NamedTuple

from touba_core.authority.calls import BACK, END, Calls, Statement
from touba_core.authority.coverage import Coverage
from touba_core.authority.repeats import UNBOUNDED, Range
from touba_core.runtime.budgets import Limit

# With the kind of callee that each charges for. A host can decide for agents, so no run needs a provider.
_BUDGETS = {"max_steps": None, "max_tool_calls": "tool", "max_agent_invocations": "agent"}
# One for the question, and one for the dispatch.
_STEPS_OF_A_TOOL_APPROVAL = 2


class Shortfall(NamedTuple):
    ref: str
    limit: Limit
    needed: int


def shortfalls(
    calls: Calls, coverage: Coverage, repeats: Mapping[Statement, Range], limits: Mapping[str, Limit]
) -> list[Shortfall]:
    found = []
    for kind, charged in _BUDGETS.items():
        if limit := limits.get(kind):
            least = calls.settled(inf, _Cheapest(calls, coverage, repeats, charged).inside)
            needs = ((ref, least[ref]) for ref in calls.bodies)
            found += [Shortfall(ref, limit, int(need)) for ref, need in needs if limit.value < need < inf]
    return found


class _Cheapest:
    """Every condition may go either way, so it never says more than a real run spends."""

    def __init__(
        self, calls: Calls, coverage: Coverage, repeats: Mapping[Statement, Range], charged: str | None
    ) -> None:
        self._calls, self._coverage, self._repeats, self._charged = calls, coverage, repeats, charged
        self._step = int(charged is None)

    def inside(self, ref: str, least: dict[str, float]) -> float:
        """Infinite if it never gives a result."""
        if (body := self._calls.bodies.get(ref)) is None:
            is_asked_about = ref in self._coverage.of_tool and self._coverage.of_tool[ref].approvals
            return self._step * _STEPS_OF_A_TOOL_APPROVAL if is_asked_about else 0
        # From each statement: to the end of the body, and to the next test of the loop around it.
        ends: dict[int, float] = {END: 0, BACK: inf}
        backs: dict[int, float] = {END: inf, BACK: 0}
        for index, statement in reversed(list(enumerate(body))):
            ways = statement.ways
            if statement.node.kind == "loop":
                passes, inner, after = self._repeats[statement].least, ways["loop_next"], ways["loop_exit"]
                whole = _times(passes, self._step + backs[inner])
                end, back = min(whole + ends[after], ends[inner]), whole + backs[after]
            else:
                costs = [(self._cost(statement, role, least), after) for role, after in ways.items()]
                end = min((cost + ends[after] for cost, after in costs), default=inf)
                back = min((cost + backs[after] for cost, after in costs), default=inf)
            ends[index], backs[index] = self._step + end, self._step + back
        return min(ends[0], UNBOUNDED) if ends[0] < inf else inf

    def _cost(self, statement: Statement, role: str, least: dict[str, float]) -> float:
        if (call := statement.call) is None:
            return 0
        charge = int(self._calls.kinds[call.target] == self._charged)
        if role == "fallback":
            # The callee may fail at once, and a branch may fail for want of the very budget.
            return 0 if call.how == "parallel" else charge
        once = charge + least[call.target] if call.is_allowed else inf
        return _times(self._repeats[statement].least, once) if call.how == "parallel" else once


def _times(number: int, cost: float) -> float:
    return min(number * cost, UNBOUNDED) if number and cost < inf else cost if number else 0
