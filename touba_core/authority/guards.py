"""What people have agreed to by the time that a run gets somewhere."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from touba_core.air.loader.policies import LONGEST_TIMEOUT_MS

# In place of a timeout: one that depends on the run, and none at all.
COMPUTED, NO_DEADLINE = LONGEST_TIMEOUT_MS + 1, LONGEST_TIMEOUT_MS + 2
# Recursion could add approvals without end.
_MOST_COUNTED = 8


class Guard(NamedTuple):
    # These three hold on every route. A demand is a key of a policy with its value.
    approvals: int = 0
    demands: frozenset[tuple[str, str]] = frozenset()
    timeout_ms: int = NO_DEADLINE
    # A bit for each approval that lies on some route.
    passed: int = 0
    # The approvals on the route that has most.
    most: int = 0

    def then(self, later: Guard) -> Guard:
        if not (self.passed and later.passed):
            return self if self.passed else later
        return Guard(
            min(self.approvals + later.approvals, _MOST_COUNTED),
            self.demands | later.demands,
            min(self.timeout_ms, later.timeout_ms),
            self.passed | later.passed,
            min(self.most + later.most, _MOST_COUNTED),
        )

    def either(self, other: Guard | None) -> Guard:
        if other is None or other is self:
            return self
        return Guard(
            min(self.approvals, other.approvals),
            self.demands & other.demands,
            max(self.timeout_ms, other.timeout_ms),
            self.passed | other.passed,
            max(self.most, other.most),
        )

    def covers(self, other: Guard) -> bool:
        """Whether it is at least as strict."""
        return (
            self.approvals >= other.approvals
            and self.demands >= other.demands
            and self.timeout_ms <= other.timeout_ms
        )


OPEN = Guard()


def guard_of(policy: Mapping[str, Any], bit: int = 1) -> Guard:
    demands = {(key, policy[key]) for key in ("role", "exclude_signers") if policy.get(key)}
    rule = policy.get("distinct_from") or ""
    demands |= {("distinct_from", who) for who in ("initiator", "previous") if who in rule}
    return Guard(1, frozenset(demands), policy.get("timeout_ms") or NO_DEADLINE, bit, 1)
