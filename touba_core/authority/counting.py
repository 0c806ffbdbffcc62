"""The most calls of one kind that a declaration can make, before any budget."""

from __future__ import annotations

from collections.abc import Collection, Mapping

from touba_core.authority.calls import BACK, END, Call, Calls, Statement
from touba_core.authority.repeats import UNBOUNDED, Range
from touba_core.runtime.invocation import MOST_DEPTH

# A count, the largest share that one call has in it, and that call. None where there is no such way.
_Tally = tuple[int, int, Call | None] | None
_NOTHING = (0, 0, None)


class Count:
    def __init__(
        self,
        calls: Calls,
        repeats: Mapping[Statement, Range],
        *,
        counted: str | None,
        per_agent: int,
        choices: int,
        opaque: Collection[str] = (),
    ) -> None:
        """It counts each call of the kind `counted`, and `per_agent` inside each agent.

        An agent makes `choices` calls. What happens inside a callee of an `opaque` kind is left out.
        """
        self._calls, self._repeats = calls, repeats
        self._counted, self._per_agent, self._choices, self._opaque = counted, per_agent, choices, opaque
        # Only recursion makes a count depend on how many levels are left.
        self._at_any_depth: dict[str, _Tally] = {}
        self._by_depth: dict[tuple[str, int], _Tally] = {}
        adds = calls.settled(False, self._adds)
        for ref in calls.callees_first:
            if not adds[ref]:
                self._at_any_depth[ref] = _NOTHING
            elif all(callee in self._at_any_depth for callee in self._entered(ref)):
                self._at_any_depth[ref] = self._measured(ref, MOST_DEPTH)

    def inside(self, ref: str) -> int:
        return (self._tally(ref, MOST_DEPTH) or _NOTHING)[0]

    def heaviest(self, ref: str) -> list[Call]:
        """The call with the largest share, then that of its callee, and so on."""
        route: dict[str, Call] = {}
        while ref not in route and (call := (self._tally(ref, MOST_DEPTH) or _NOTHING)[2]):
            route[ref], ref = call, call.target
        return list(route.values())

    def of_call(self, call: Call, levels: int = MOST_DEPTH) -> int:
        """A call is paid for before `callable_by` and the depth are checked."""
        kind = self._calls.kinds[call.target]
        is_entered = call.is_allowed and kind not in self._opaque
        # A trigger is no level of its own.
        inside = self._tally(call.target, levels - (call.how != "runs")) if is_entered else None
        return (kind == self._counted) + (inside[0] if inside else 0)

    def of_statement(self, statement: Statement, levels: int = MOST_DEPTH) -> int:
        if statement.call is None:
            return 0
        branches = self._repeats[statement].most if statement.call.how == "parallel" else 1
        return branches * self.of_call(statement.call, levels)

    def _entered(self, ref: str) -> list[str]:
        return [one for one in self._calls.callees[ref] if self._calls.kinds[one] not in self._opaque]

    def _adds(self, ref: str, adds: dict[str, bool]) -> bool:
        kinds = self._calls.kinds
        return (
            (kinds[ref] == "agent" and self._per_agent > 0)
            or any(kinds[call.target] == self._counted for call in self._calls.made_by[ref])
            or any(adds[callee] for callee in self._entered(ref))
        )

    def _tally(self, ref: str, levels: int) -> _Tally:
        if levels == 0:
            return _NOTHING
        if known := self._at_any_depth.get(ref) or self._by_depth.get((ref, levels)):
            return known
        tally = self._by_depth[ref, levels] = self._measured(ref, levels)
        return tally

    def _measured(self, ref: str, levels: int) -> _Tally:
        if ref in self._calls.bodies:
            tally = self._through(self._calls.bodies[ref], levels)
        else:
            tally = _NOTHING
            for call in self._calls.made_by[ref]:
                count = self.of_call(call, levels)
                tally = _larger(tally, (count, count, call))
            if self._calls.kinds[ref] == "agent":
                tally = _sum((self._per_agent, self._per_agent, None), _times(self._choices, tally))
        return tally if tally is None or tally[0] <= UNBOUNDED else (UNBOUNDED, UNBOUNDED, tally[2])

    def _through(self, body: list[Statement], levels: int) -> _Tally:
        """A run that fails or stops has gone part of some way, so whole ways bound it too."""
        # From each statement: to the end of the body, and to the next test of the loop around it.
        ends: dict[int, _Tally] = {END: _NOTHING, BACK: None}
        backs: dict[int, _Tally] = {END: None, BACK: _NOTHING}
        for index in range(len(body) - 1, -1, -1):
            statement = body[index]
            ways = statement.ways
            if "loop_exit" in ways:
                passes, inner, after = self._repeats[statement].most, ways["loop_next"], ways["loop_exit"]
                one_pass = backs[inner] or _NOTHING
                whole = _times(passes, one_pass)
                left_early = _sum(_times(passes - 1, one_pass), ends[inner]) if passes else None
                end, back = _larger(_sum(whole, ends[after]), left_early), _sum(whole, backs[after])
            else:
                end, back = None if ways else _NOTHING, None
                for after in ways.values():
                    end, back = _larger(end, ends[after]), _larger(back, backs[after])
                if statement.call and (count := self.of_statement(statement, levels)):
                    own = (count, count, statement.call)
                    end, back = _sum(own, end), _sum(own, back)
            ends[index], backs[index] = end, back
        return ends[0]


def _sum(one: _Tally, other: _Tally) -> _Tally:
    if one is None or other is None:
        return None
    heavier = one if one[1] >= other[1] else other
    return one[0] + other[0], heavier[1], heavier[2]


def _times(number: int, tally: _Tally) -> _Tally:
    return (number * tally[0], number * tally[1], tally[2]) if number and tally else _NOTHING


def _larger(one: _Tally, other: _Tally) -> _Tally:
    return other if one is None or (other is not None and other[0] > one[0]) else one
