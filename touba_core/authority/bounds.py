"""The worst case of a run: its counts, held down by the budgets."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import NamedTuple

from touba_core.authority.calls import Call, Calls, Statement
from touba_core.authority.counting import Count
from touba_core.authority.repeats import UNBOUNDED, Range
from touba_core.runtime.budgets import Limit
from touba_core.runtime.options import Options

# Each has the budget `max_` and its name. With each is the kind of callee that it counts.
MEASURES = {"tool_calls": "tool", "agent_invocations": "agent", "provider_calls": None}
# The budgets that can hold down another count, with the kinds whose insides each pays for by itself.
_INDIRECT = {
    "max_steps": ("strategy", "skill", "function"),
    "max_agent_invocations": ("agent",),
    "max_provider_calls": (),
}


class Bound(NamedTuple):
    # None if nothing bounds it below 2^53.
    most: int | None
    # The budget that makes it lower than the code alone would.
    held_by: Limit | None


class Measure:
    """One of MEASURES, for every entry of a program."""

    def __init__(
        self,
        name: str,
        calls: Calls,
        repeats: Mapping[Statement, Range],
        options: Options,
        limits: Mapping[str, Limit],
    ) -> None:
        self._name, self._calls, self._repeats = name, calls, repeats
        self._options, self._limits = options, limits
        self._per_unit: dict[str, tuple[Count, dict[str, int]]] = {}

    def bound(self, ref: str) -> Bound:
        most, held_by = self._entered(self._plain, ref), None
        if (own := self._limits.get(f"max_{self._name}")) and own.value < most:
            most, held_by = own.value, own
        for kind in _INDIRECT:
            limit = self._limits.get(kind)
            if limit and limit is not own and limit.value < most and (held := self._held(ref, limit)) < most:
                most, held_by = held, limit
        return Bound(most if most < UNBOUNDED else None, held_by)

    def heaviest(self, ref: str) -> list[Call]:
        return self._plain.heaviest(ref)

    @cached_property
    def _plain(self) -> Count:
        return self._count(self._options.max_agent_steps)

    def _count(self, choices: int, opaque: tuple[str, ...] = ()) -> Count:
        options, counted = self._options, MEASURES[self._name]
        # A step may ask for a summary and then for the catalogue, and one request follows the last step.
        requests = (2 * options.max_agent_steps + 1) * (options.most_provider_retries + 1)
        per_agent = 0 if counted else requests
        return Count(
            self._calls, self._repeats, counted=counted, per_agent=per_agent, choices=choices, opaque=opaque
        )

    def _entered(self, count: Count, ref: str) -> int:
        """An agent cannot start a run, so its figures are those of one invocation."""
        return count.inside(ref) + (self._calls.kinds[ref] == MEASURES[self._name])

    def _held(self, ref: str, limit: Limit) -> int:
        """What is done without spending that budget, and the most that each unit of it can buy."""
        if limit.kind not in self._per_unit:
            # The host may make an agent's first choice. Each further one takes a request to the provider.
            choices = 1 if limit.kind == "max_provider_calls" else self._options.max_agent_steps
            count = self._count(choices, _INDIRECT[limit.kind])
            own = {one: self._bought(count, one, limit.kind) for one in self._calls.kinds}
            callees = self._calls.callees
            largest = self._calls.settled(
                0, lambda one, so_far: max([own[one], *map(so_far.__getitem__, callees[one])])
            )
            self._per_unit[limit.kind] = count, largest
        count, largest = self._per_unit[limit.kind]
        is_paid_for = self._calls.kinds[ref] in _INDIRECT[limit.kind]
        return (0 if is_paid_for else self._entered(count, ref)) + limit.value * largest[ref]

    def _bought(self, count: Count, ref: str, budget: str) -> int:
        if budget == "max_steps":
            return max(map(count.of_statement, self._calls.bodies.get(ref, ())), default=0)
        if self._calls.kinds[ref] != "agent":
            return 0
        if budget == "max_agent_invocations":
            return count.inside(ref)
        return max(map(count.of_call, self._calls.made_by[ref]), default=0)
