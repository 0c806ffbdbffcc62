"""The most calls that a run can make, and the budgets that are too small for any run to finish."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from math import inf
from typing import NamedTuple

from touba_core.authority.call_graph import BACK, END, UNBOUNDED, CallGraph, CallSite, Range, Statement
from touba_core.authority.guards import ApprovalCoverage
from touba_core.runtime.budgets import EffectiveLimit
from touba_core.runtime.interpreter import MAX_DEPTH
from touba_core.runtime.options import Options

# A count, the largest share that one call has in it, and that call. None where there is no such path.
_Tally = tuple[int, int, CallSite | None] | None
_NOTHING = (0, 0, None)


class CallCounter:
    """The most calls of one kind that a declaration can make, before any budget."""

    def __init__(
        self,
        calls: CallGraph,
        repeats: Mapping[Statement, Range],
        *,
        counted: str | None,
        per_agent: int,
        choices: int,
        opaque: Collection[str] = (),
    ) -> None:
        """Counts each call of the kind `counted`, and `per_agent` inside each agent.

        An agent makes `choices` calls. What happens inside a callee of an `opaque` kind is left out.
        """
        self._calls, self._repeats = calls, repeats
        self._counted, self._per_agent, self._choices, self._opaque = counted, per_agent, choices, opaque
        # Only recursion makes a count depend on how many levels are left.
        self._at_any_depth: dict[str, _Tally] = {}
        self._by_depth: dict[tuple[str, int], _Tally] = {}
        # The counts along only the paths that return, for those bodies that have been measured.
        self._returning: dict[tuple[str, int], _Tally] = {}
        adds = calls.fixed_point(False, self._adds)
        for ref in calls.callees_first:
            if not adds[ref]:
                self._at_any_depth[ref] = _NOTHING
            elif all(callee in self._at_any_depth for callee in self._entered(ref)):
                self._at_any_depth[ref] = self._measure(ref, MAX_DEPTH)

    def inside(self, ref: str) -> int:
        return (self._tally(ref, MAX_DEPTH) or _NOTHING)[0]

    def heaviest(self, ref: str) -> list[CallSite]:
        """The call with the largest share, then that of its callee, and so on."""
        route: dict[str, CallSite] = {}
        while ref not in route and (call := (self._tally(ref, MAX_DEPTH) or _NOTHING)[2]):
            route[ref], ref = call, call.target
        return list(route.values())

    def of_call(self, call: CallSite, levels: int = MAX_DEPTH) -> int:
        """The count for one call. A call is charged before `callable_by` and the depth are checked."""
        kind = self._calls.kinds[call.target]
        is_entered = call.is_allowed and kind not in self._opaque
        # A trigger adds no level of nesting.
        inside = self._tally(call.target, levels - (call.how != "runs")) if is_entered else None
        return (kind == self._counted) + (inside[0] if inside else 0)

    def of_statement(self, statement: Statement, levels: int = MAX_DEPTH) -> int:
        if statement.call is None:
            return 0
        branches = self._repeats[statement].maximum if statement.call.how == "parallel" else 1
        return branches * self.of_call(statement.call, levels)

    def _entered(self, ref: str) -> list[str]:
        return [one for one in self._calls.callees[ref] if self._calls.kinds[one] not in self._opaque]

    def _adds(self, ref: str, adds: dict[str, bool]) -> bool:
        kinds = self._calls.kinds
        return (
            (kinds[ref] == "agent" and self._per_agent > 0)
            or any(kinds[call.target] == self._counted for call in self._calls.calls_from[ref])
            or any(adds[callee] for callee in self._entered(ref))
        )

    def _tally(self, ref: str, levels: int) -> _Tally:
        if levels == 0:
            return _NOTHING
        if known := self._at_any_depth.get(ref) or self._by_depth.get((ref, levels)):
            return known
        tally = self._by_depth[ref, levels] = self._measure(ref, levels)
        return tally

    def _measure(self, ref: str, levels: int) -> _Tally:
        if ref in self._calls.bodies:
            body = self._calls.bodies[ref]
            tally = self._through(body, levels, only_returning=False)
            self._returning[ref, levels] = self._through(body, levels, only_returning=True)
        else:
            tally = _NOTHING
            for call in self._calls.calls_from[ref]:
                count = self.of_call(call, levels)
                tally = _larger(tally, (count, count, call))
            if self._calls.kinds[ref] == "agent":
                tally = _sum((self._per_agent, self._per_agent, None), _scaled(self._choices, tally))
        return tally if tally is None or tally[0] <= UNBOUNDED else (UNBOUNDED, UNBOUNDED, tally[2])

    def _if_it_returns(self, call: CallSite, count: int, levels: int) -> _Tally:
        """A call's count without its callee's paths to a `stop`, which a loop cannot take twice."""
        key = call.target, MAX_DEPTH if call.target in self._at_any_depth else levels - 1
        if call.how == "calls" and key in self._returning:
            if (inside := self._returning[key]) is None:
                return None
            count = min(count, (self._calls.kinds[call.target] == self._counted) + inside[0])
        return (count, count, call) if count else _NOTHING

    def _through(self, body: list[Statement], levels: int, *, only_returning: bool) -> _Tally:
        """The largest count along a path through a body. That also bounds a run that ends early."""
        # From each statement: to the end of the body, and to the next test of the loop around it.
        ends: dict[int, _Tally] = {END: _NOTHING, BACK: None}
        backs: dict[int, _Tally] = {END: None, BACK: _NOTHING}
        for index in range(len(body) - 1, -1, -1):
            statement = body[index]
            exits = statement.exits
            if "loop_exit" in exits:
                iterations, inner, after = (
                    self._repeats[statement].maximum,
                    exits["loop_next"],
                    exits["loop_exit"],
                )
                iteration = backs[inner] or _NOTHING
                whole = _scaled(iterations, iteration)
                left_early = _sum(_scaled(iterations - 1, iteration), ends[inner]) if iterations else None
                end, back = _larger(_sum(whole, ends[after]), left_early), _sum(whole, backs[after])
            else:
                own: _Tally = _NOTHING
                returned = own
                if statement.call and (count := self.of_statement(statement, levels)):
                    own = (count, count, statement.call)
                    returned = self._if_it_returns(statement.call, count, levels)
                ends_here = not only_returning and (not exits or own != returned)
                end, back = own if ends_here else None, None
                for role, after in exits.items():
                    # After a failure, the callee may have taken any path.
                    so_far = returned if role == "next" else own
                    end = _larger(end, _sum(so_far, ends[after]))
                    back = _larger(back, _sum(so_far, backs[after]))
            ends[index], backs[index] = end, back
        return ends[0]


def _sum(one: _Tally, other: _Tally) -> _Tally:
    if one is None or other is None:
        return None
    heavier = one if one[1] >= other[1] else other
    return one[0] + other[0], heavier[1], heavier[2]


def _scaled(number: int, tally: _Tally) -> _Tally:
    return (number * tally[0], number * tally[1], tally[2]) if number and tally else _NOTHING


def _larger(one: _Tally, other: _Tally) -> _Tally:
    return other if one is None or (other is not None and other[0] > one[0]) else one


# The worst case of a run: its counts, capped by the budgets

# Each measure, with the kind of callee that it counts. Its budget is `max_` and its name.
MEASURES = {"tool_calls": "tool", "agent_invocations": "agent", "provider_calls": None}
# The budgets that can cap another count, each with the kinds of callee whose own work it charges for.
_INDIRECT = {
    "max_steps": ("strategy", "skill", "function"),
    "max_agent_invocations": ("agent",),
    "max_provider_calls": (),
}


class Bound(NamedTuple):
    # None if nothing bounds it below 2^53.
    maximum: int | None
    # The budget that makes it lower than the code alone would.
    capped_by: EffectiveLimit | None


class Measure:
    """One of MEASURES, for every entry of a program."""

    def __init__(
        self,
        name: str,
        calls: CallGraph,
        repeats: Mapping[Statement, Range],
        options: Options,
        limits: Mapping[str, EffectiveLimit],
    ) -> None:
        self._name, self._calls, self._repeats = name, calls, repeats
        self._options, self._limits = options, limits
        self._per_unit: dict[str, tuple[CallCounter, dict[str, int]]] = {}
        self._uncapped = self._count(options.max_agent_steps)

    def under(self, limits: Mapping[str, EffectiveLimit]) -> Measure:
        """The same measure under other budgets. The two share their counts, which no limit affects."""
        other = copy(self)
        other._limits = limits
        return other

    def bound(self, ref: str) -> Bound:
        maximum, capped_by = self._entered(self._uncapped, ref), None
        if (own := self._limits.get(f"max_{self._name}")) and own.value < maximum:
            maximum, capped_by = own.value, own
        for kind in _INDIRECT:
            limit = self._limits.get(kind)
            if (
                limit
                and limit is not own
                and limit.value < maximum
                and (held := self._capped(ref, limit)) < maximum
            ):
                maximum, capped_by = held, limit
        return Bound(maximum if maximum < UNBOUNDED else None, capped_by)

    def heaviest(self, ref: str) -> list[CallSite]:
        return self._uncapped.heaviest(ref)

    def _count(self, choices: int, opaque: tuple[str, ...] = ()) -> CallCounter:
        options, counted = self._options, MEASURES[self._name]
        # A step may ask for a summary and then for the catalogue, and one request follows the last step.
        requests = (2 * options.max_agent_steps + 1) * (options.max_provider_retries + 1)
        per_agent = 0 if counted else requests
        return CallCounter(
            self._calls, self._repeats, counted=counted, per_agent=per_agent, choices=choices, opaque=opaque
        )

    def _entered(self, count: CallCounter, ref: str) -> int:
        """The count with the entry itself. An agent starts no run, so its count is for one invocation."""
        return count.inside(ref) + (self._calls.kinds[ref] == MEASURES[self._name])

    def _capped(self, ref: str, limit: EffectiveLimit) -> int:
        """The count under a budget: the calls that it does not charge for, plus the most per unit of it."""
        if limit.kind not in self._per_unit:
            # The host may make an agent's first choice. Each further one takes a request to the provider.
            choices = 1 if limit.kind == "max_provider_calls" else self._options.max_agent_steps
            count = self._count(choices, _INDIRECT[limit.kind])
            own = {one: self._calls_per_unit(count, one, limit.kind) for one in self._calls.kinds}
            callees = self._calls.callees
            largest = self._calls.fixed_point(
                0, lambda one, so_far: max([own[one], *map(so_far.__getitem__, callees[one])])
            )
            self._per_unit[limit.kind] = count, largest
        count, largest = self._per_unit[limit.kind]
        is_paid_for = self._calls.kinds[ref] in _INDIRECT[limit.kind]
        return (0 if is_paid_for else self._entered(count, ref)) + limit.value * largest[ref]

    def _calls_per_unit(self, count: CallCounter, ref: str, budget: str) -> int:
        if budget == "max_steps":
            return max(map(count.of_statement, self._calls.bodies.get(ref, ())), default=0)
        if self._calls.kinds[ref] != "agent":
            return 0
        if budget == "max_agent_invocations":
            return count.inside(ref)
        return max(map(count.of_call, self._calls.calls_from[ref]), default=0)


# The least of a budget that any run must spend to give a result

# Each budget, with the kind of callee that it charges for.
# A host can decide for agents, so no run needs a provider.
_BUDGETS = {"max_steps": None, "max_tool_calls": "tool", "max_agent_invocations": "agent"}
# One for the question, and one for the dispatch.
_STEPS_OF_A_TOOL_APPROVAL = 2


class Shortfall(NamedTuple):
    """A declaration that needs more of a budget than the limit allows."""

    ref: str
    limit: EffectiveLimit
    needed: int


class MinimumCosts:
    """The least of each budget that each declaration needs, computed when a limit is first set on it."""

    def __init__(
        self, calls: CallGraph, coverage: ApprovalCoverage, repeats: Mapping[Statement, Range]
    ) -> None:
        self._calls, self._coverage, self._repeats = calls, coverage, repeats
        self._least: dict[str, dict[str, float]] = {}

    def shortfalls(self, refs: Iterable[str], limits: Mapping[str, EffectiveLimit]) -> list[Shortfall]:
        with_bodies = [ref for ref in refs if ref in self._calls.bodies]
        found = []
        for kind, charged in _BUDGETS.items():
            if limit := limits.get(kind):
                if kind not in self._least:
                    cost = _MinimumCost(self._calls, self._coverage, self._repeats, charged)
                    self._least[kind] = self._calls.fixed_point(inf, cost.inside)
                needs = ((ref, self._least[kind][ref]) for ref in with_bodies)
                found += [Shortfall(ref, limit, int(need)) for ref, need in needs if limit.value < need < inf]
        return found


class _MinimumCost:
    """A lower bound on what a run spends, taking the cheaper side of every condition."""

    def __init__(
        self,
        calls: CallGraph,
        coverage: ApprovalCoverage,
        repeats: Mapping[Statement, Range],
        charged: str | None,
    ) -> None:
        self._calls, self._coverage, self._repeats, self._charged = calls, coverage, repeats, charged
        self._step = int(charged is None)

    def inside(self, ref: str, least: dict[str, float]) -> float:
        """The least that a declaration spends, which is infinite if it never gives a result."""
        if (body := self._calls.bodies.get(ref)) is None:
            needs_approval = ref in self._coverage.of_tool and self._coverage.of_tool[ref].approvals
            return self._step * _STEPS_OF_A_TOOL_APPROVAL if needs_approval else 0
        # From each statement: to the end of the body, and to the next test of the loop around it.
        ends: dict[int, float] = {END: 0, BACK: inf}
        backs: dict[int, float] = {END: inf, BACK: 0}
        for index, statement in reversed(list(enumerate(body))):
            exits = statement.exits
            if statement.node.kind == "loop":
                iterations, inner, after = (
                    self._repeats[statement].minimum,
                    exits["loop_next"],
                    exits["loop_exit"],
                )
                whole = _times(iterations, self._step + backs[inner])
                end, back = min(whole + ends[after], ends[inner]), whole + backs[after]
            else:
                costs = [(self._cost(statement, role, least), after) for role, after in exits.items()]
                end = min((cost + ends[after] for cost, after in costs), default=inf)
                back = min((cost + backs[after] for cost, after in costs), default=inf)
            ends[index], backs[index] = self._step + end, self._step + back
        return min(ends[0], UNBOUNDED) if ends[0] < inf else inf

    def _cost(self, statement: Statement, role: str, least: dict[str, float]) -> float:
        if (call := statement.call) is None:
            return 0
        charge = int(self._calls.kinds[call.target] == self._charged)
        if role == "fallback":
            # The callee may fail at once, and a branch may fail because this same budget has run out.
            return 0 if call.how == "parallel" else charge
        once = charge + least[call.target] if call.is_allowed else inf
        return _times(self._repeats[statement].minimum, once) if call.how == "parallel" else once


def _times(number: int, cost: float) -> float:
    return min(number * cost, UNBOUNDED) if number and cost < inf else cost if number else 0
