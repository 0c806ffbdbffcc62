"""The authority analyses of one program, each computed when it is first asked for."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from copy import copy
from functools import cached_property
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.authority.approval_order import ApprovalOrder
from touba_core.authority.call_graph import CallGraph, Range, Statement, repeats_in
from touba_core.authority.guards import ApprovalCoverage
from touba_core.authority.reach import Reach
from touba_core.authority.worst_case import MEASURES, Bound, Measure, MinimumCosts, Shortfall
from touba_core.manifest.model import Manifest
from touba_core.runtime.budgets import EffectiveLimit, effective_limits
from touba_core.runtime.options import Options

ENTRY_KINDS = ("trigger", "strategy", "agent", "skill", "function")


class Holdings(NamedTuple):
    """What an entry can reach, or what a tool needs. Each list is sorted."""

    tools: list[str]
    agents: list[str]
    capabilities: list[str]
    secrets: list[str]
    # Each is a memory's ref with `read` or `write`.
    accesses: list[tuple[str, str]]


class Analysis:
    def __init__(
        self, document: air.Document, manifest: Manifest | None = None, options: Options | None = None
    ) -> None:
        self.document, self.manifest = document, manifest
        self.options = options or Options()
        self.calls = CallGraph(document)
        self.coverage = ApprovalCoverage(self.calls, manifest)
        self.tools = {tool.id: tool for tool in document.definitions.tools}
        self.entries = [ref for kind in ENTRY_KINDS for ref, its in self.calls.kinds.items() if its == kind]
        # A run can also start at a tool.
        self.starts = [*self.entries, *self.tools]
        self.budgets = self.calls.program.budgets
        self.limits = self._limits_under(self.budgets)

    def narrowed(self, starts: Iterable[str], budgets: Mapping[str, int]) -> Analysis:
        """The analysis of some of the starts, under other budgets than the document's. It shares all work."""
        other = copy(self)
        other.starts, other.budgets = list(starts), dict(budgets)
        other.entries = [ref for ref in other.starts if ref not in self.tools]
        other.limits = self._limits_under(budgets)
        other.reach, other.approval_order = self.reach, self.approval_order
        other._minimum_costs = self._minimum_costs
        other.measures = {name: measure.under(other.limits) for name, measure in self.measures.items()}
        return other

    def _limits_under(self, budgets: Mapping[str, int]) -> dict[str, EffectiveLimit]:
        return effective_limits(
            {
                "air": budgets,
                "manifest": dict((self.manifest and self.manifest.run_limits) or ()),
                "host_policy": dict(self.options.limits),
            }
        )

    @cached_property
    def reach(self) -> Reach:
        return Reach(self.calls, self.coverage)

    @cached_property
    def measures(self) -> dict[str, Measure]:
        return {
            name: Measure(name, self.calls, self._repeats, self.options, self.limits) for name in MEASURES
        }

    @cached_property
    def approval_order(self) -> ApprovalOrder:
        return ApprovalOrder(self.calls, self.coverage, self._repeats)

    @property
    def shortfalls(self) -> list[Shortfall]:
        return self._minimum_costs.shortfalls(self.entries, self.limits)

    @cached_property
    def _minimum_costs(self) -> MinimumCosts:
        return MinimumCosts(self.calls, self.coverage, self._repeats)

    @cached_property
    def _repeats(self) -> dict[Statement, Range]:
        return repeats_in(self.calls, self.options)

    def holdings(self, ref: str) -> Holdings:
        targets = self.reach.targets_of(ref)
        reached = [target for target in targets if target in self.tools]
        tools = [self.tools[tool] for tool in ([ref] if ref in self.tools else reached)]
        return Holdings(
            reached,
            [target for target in targets if target not in self.tools],
            sorted({word for tool in tools for word in tool.required_capabilities}),
            sorted({handle for tool in tools for handle in tool.required_secrets}),
            sorted({(one.memory_ref, one.access) for tool in tools for one in tool.memory_accesses}),
        )

    def is_behind_approval(self, tool: str) -> bool:
        """Whether some route to a tool passes an approval, which may be the tool's own."""
        routes = (self.reach.guard(ref, tool) for ref in self.reach.sources_of(tool))
        return bool(self.coverage.of_tool[tool].passed) or any(guard.passed for guard in routes)

    def may_write(self, tool: str) -> bool:
        """Whether the gate treats a tool as a write: it is unbound, bound as one, or behind an approval."""
        binding = self.manifest.bindings.get(tool) if self.manifest else None
        is_write = binding is None or binding.effect_contract.kind == "external_write"
        return is_write or self.is_behind_approval(tool)

    def worst_case(self, ref: str) -> dict[str, Bound]:
        return {name: measure.bound(ref) for name, measure in self.measures.items()}

    def tools_behind(self, subject: str) -> list[str]:
        """The tools that a subject stands for: the tool itself, or those that need a memory or a secret."""
        return [ref for ref, tool in self.tools.items() if subject in subjects_of(tool)]


def subjects_of(tool: air.Tool) -> list[str]:
    return [tool.id, *tool.required_secrets, *(one.memory_ref for one in tool.memory_accesses)]
