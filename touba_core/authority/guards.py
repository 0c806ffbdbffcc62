"""Approval coverage: which approvals come before each call."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from touba_core.air import model as air
from touba_core.air.loader.definitions import MAX_TIMEOUT_MS
from touba_core.authority.call_graph import BACK, END, CallGraph, CallSite, Statement
from touba_core.base.refs import module_of
from touba_core.manifest.model import Binding, Manifest
from touba_core.runtime.errors import RunError
from touba_core.runtime.evaluator import Evaluator
from touba_core.runtime.tools.dispatch import merged_policy

# Stand-ins for a timeout that depends on the run, and for no timeout.
COMPUTED, NO_DEADLINE = MAX_TIMEOUT_MS + 1, MAX_TIMEOUT_MS + 2
# Recursion could add approvals without end.
_MAX_COUNTED = 8


class Guard(NamedTuple):
    """The approvals that a run has obtained by the time that it reaches some point."""

    # These three hold on every route. A demand is a key of a policy with its value.
    approvals: int = 0
    demands: frozenset[tuple[str, str]] = frozenset()
    timeout_ms: int = NO_DEADLINE
    # A bit for each approval that lies on some route.
    passed: int = 0
    # The largest number of approvals on any one route.
    maximum: int = 0

    def then(self, later: Guard) -> Guard:
        """The guard of this route followed by another."""
        if not (self.passed and later.passed):
            return self if self.passed else later
        return Guard(
            min(self.approvals + later.approvals, _MAX_COUNTED),
            self.demands | later.demands,
            min(self.timeout_ms, later.timeout_ms),
            self.passed | later.passed,
            min(self.maximum + later.maximum, _MAX_COUNTED),
        )

    def either(self, other: Guard | None) -> Guard:
        """The guard of a point that is reached by this route or by another."""
        if other is None or other is self:
            return self
        return Guard(
            min(self.approvals, other.approvals),
            self.demands & other.demands,
            max(self.timeout_ms, other.timeout_ms),
            self.passed | other.passed,
            max(self.maximum, other.maximum),
        )

    def covers(self, other: Guard) -> bool:
        """Whether this guard is at least as strict as the other."""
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


def own_guard(tool: air.Tool | Binding) -> Guard:
    """The guard that a tool's declaration or its binding puts on every call."""
    return OPEN if tool.approval_policy is None else guard_of(dict(tool.approval_policy))


class ApprovalSite(NamedTuple):
    # The declaration that has the statement, or the tool whose every call needs it.
    owner: str
    where: air.SourceRef | None
    guard: Guard


class Turn(NamedTuple):
    """A statement with several exits, and the one that a route takes."""

    node: air.Node
    role: air.EdgeRole


class ApprovalCoverage:
    """Finds the guard of each call and of each tool."""

    def __init__(self, calls: CallGraph, manifest: Manifest | None) -> None:
        self._calls = calls
        self._approvals: list[ApprovalSite] = []
        self.of_statement = {
            statement: self._add_approval(ref, statement.node.source_ref, self._policy(ref, statement.node))
            for ref in sorted(calls.bodies, key=calls.source_order)
            for statement in calls.bodies[ref]
            if statement.node.kind == "human_approval"
        }
        self._in_module: dict[str, int] = {}
        for index, site in enumerate(self._approvals):
            module = module_of(site.owner)
            self._in_module[module] = self._in_module.get(module, 0) | 1 << index
        self.of_tool = {
            tool.id: self._of_tool(tool, manifest) for tool in calls.program.document.definitions.tools
        }
        # For each call that a run can make, the approvals that its own caller has obtained by then.
        self.before: dict[CallSite, Guard] = {}
        # None for a declaration that never returns.
        self._returning: dict[str, Guard | None] = calls.fixed_point(None, self._walk)

    def approvals_in(self, guard: Guard) -> Iterator[ApprovalSite]:
        bits = guard.passed
        while bits:
            lowest = bits & -bits
            yield self._approvals[lowest.bit_length() - 1]
            bits ^= lowest

    def approvals_before(self, call: CallSite) -> Iterator[ApprovalSite]:
        """The approvals that a call's caller may have obtained by then, those of its own module first."""
        passed, own = self.before[call].passed, self._in_module.get(module_of(call.caller), 0)
        for bits in (passed & own, passed & ~own):
            yield from self.approvals_in(Guard(passed=bits))

    def open_turns(self, call: CallSite) -> list[Turn]:
        """The fewest turns by which the caller's body reaches a call without an approval."""
        body = self._calls.bodies.get(call.caller, [])
        turns: dict[int, list[Turn]] = {0: []}
        for index, statement in enumerate(body):
            if index not in turns:
                continue
            if statement.call is call:
                return turns[index]
            for role, after in statement.exits.items():
                gained = self._gained(statement, role, self._returning)
                if gained and not gained.approvals:
                    is_turn = role not in ("next", "loop_next", "loop_exit")
                    taken = [*turns[index], Turn(statement.node, role)] if is_turn else turns[index]
                    turns[after] = min(turns.get(after, taken), taken, key=len)
        return []

    def _add_approval(self, owner: str, where: air.SourceRef | None, policy: dict[str, object]) -> Guard:
        guard = guard_of(policy, 1 << len(self._approvals))
        self._approvals.append(ApprovalSite(owner, where, guard))
        return guard

    def _policy(self, owner: str, node: air.ApprovalNode) -> dict[str, object]:
        policy = dict(node.approval_policy or ())
        if handle := policy.get("timeout_ms_ref"):
            # With no local and no list, only constants have a value.
            evaluator = Evaluator(self._calls.program, self._calls.graphs[owner], 0, lambda: None)
            try:
                policy["timeout_ms"] = evaluator.value(handle, {})
            except RunError:
                policy["timeout_ms"] = COMPUTED
        return policy

    def _of_tool(self, tool: air.Tool, manifest: Manifest | None) -> Guard:
        try:
            policy = merged_policy(tool, manifest.bindings.get(tool.id) if manifest else None)
        except RunError:
            # The two policies conflict, so every call is refused.
            policy = merged_policy(tool, None)
        return OPEN if policy is None else self._add_approval(tool.id, tool.source_ref, policy)

    def _walk(self, ref: str, returning: dict[str, Guard | None]) -> Guard | None:
        if ref not in self._calls.bodies:
            # An agent may answer without any of its choices, and a tool's approval is for that one call.
            self.before |= dict.fromkeys(self._calls.calls_from[ref], OPEN)
            return OPEN
        guards = {0: OPEN}
        for index, statement in enumerate(self._calls.bodies[ref]):
            if (guard := guards.get(index)) is None:
                continue
            if statement.call and statement.call.is_allowed:
                self.before[statement.call] = guard
            for role, after in statement.exits.items():
                # A loop may run zero times, so an approval in its body counts only in that iteration.
                if after != BACK and (gained := self._gained(statement, role, returning)):
                    guards[after] = guard.then(gained).either(guards.get(after))
        return guards.get(END)

    def _gained(
        self, statement: Statement, role: air.EdgeRole, returning: dict[str, Guard | None]
    ) -> Guard | None:
        """The approvals gained by leaving a statement by that role, or None if no run leaves it so."""
        if role != "next":
            return OPEN
        # A `parallel` may have no item.
        if (call := statement.call) and call.how != "parallel":
            return returning[call.target] if call.is_allowed else None
        return self.of_statement.get(statement, OPEN)
