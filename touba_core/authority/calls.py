"""Who may call whom, and the ways through each body, as the runtime would take them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Literal, TypeVar

from touba_core.air import model as air
from touba_core.air.loader import Loaded
from touba_core.runtime.program import Graph, Program

T = TypeVar("T")
How = Literal["calls", "parallel", "fallback", "uses", "runs"]

# Where a way leads when it is not to a later statement: out of the body, or back to the loop around it.
END, BACK = -1, -2

_HOW: dict[str, How] = {"parallel_call": "parallel", "fallback": "fallback"}
_ROLES: dict[str, tuple[air.EdgeRole, ...]] = {
    "stop": (),
    "branch": ("true", "false"),
    "loop": ("loop_next", "loop_exit"),
}


@dataclass(eq=False, slots=True)
class Call:
    caller: str
    target: str
    how: How
    where: air.SourceRef | None
    # False where `callable_by` refuses it, as it does every fallback to an agent.
    is_allowed: bool


@dataclass(eq=False, slots=True)
class Statement:
    node: air.Node
    # The index of the statement that each role leads to, or END or BACK. A role that stops the run has none.
    ways: dict[air.EdgeRole, int]
    call: Call | None


class Calls:
    """It takes the compiler's AIR, in which only the edge back to a loop leads to an earlier node."""

    def __init__(self, document: air.Document) -> None:
        self.program = program = Program(Loaded(document, ""))
        self.kinds = {ref: program.kind_of(ref) for ref in program.callables}
        self.kinds |= dict.fromkeys(program.triggers, "trigger")
        self.graphs = {graph.owner_ref: graph for graph in program.graphs.values()}
        self.bodies = {ref: list(self._statements(graph)) for ref, graph in self.graphs.items()}
        self.made_by = {ref: list(self._made_by(ref)) for ref in self.kinds}
        self.callees = {
            ref: list(dict.fromkeys(call.target for call in calls if call.is_allowed))
            for ref, calls in self.made_by.items()
        }
        self._callers: dict[str, list[str]] = {ref: [] for ref in self.kinds}
        for ref, callees in self.callees.items():
            for callee in callees:
                self._callers[callee].append(ref)
        self.callees_first = self._callees_first()

    def settled(self, initial: T, value_of: Callable[[str, dict[str, T]], T]) -> dict[str, T]:
        """A value for each declaration, worked out from those of its callees until none changes."""
        values = dict.fromkeys(self.kinds, initial)
        due = set(values)
        while due:
            for ref in self.callees_first:
                if ref in due:
                    due.remove(ref)
                    if (value := value_of(ref, values)) != values[ref]:
                        values[ref] = value
                        due.update(self._callers[ref])
        return values

    def _statements(self, graph: Graph) -> Iterator[Statement]:
        indexes = {name: index for index, name in enumerate(graph.nodes)}
        for index, node in enumerate(graph.nodes.values()):
            roles = list(_ROLES.get(node.kind, ("next",)))
            if node.kind == "human_approval":
                outcomes: tuple[air.EdgeRole, ...] = ("rejected", "expired")
                roles += (role for role in outcomes if graph.after(node, role))
            elif (path := graph.failure_paths.get(node.id)) and path.mode == "fallback":
                roles.append("fallback")
            target = node.target_ref
            if target and target not in self.program.callables:
                # A fallback may name what cannot be called, and then it fails.
                roles, target = [], None
            ways = {}
            for role in roles:
                after = graph.after(node, role)
                ways[role] = END if after is None else at if (at := indexes[after.id]) > index else BACK
            how = _HOW.get(node.kind, "calls")
            call = self._call(graph.owner_ref, target, how, node.source_ref) if target else None
            yield Statement(node, ways, call)

    def _made_by(self, ref: str) -> Iterator[Call]:
        if trigger := self.program.triggers.get(ref):
            yield self._call(ref, trigger.target_ref, "runs", trigger.source_ref)
        elif isinstance(agent := self.program.callables[ref], air.Agent):
            used = (use for use in agent.use_refs if use.target_ref in self.program.callables)
            calls = (self._call(ref, use.target_ref, "uses", use.source_ref) for use in used)
            yield from (call for call in calls if call.is_allowed)
        else:
            yield from (statement.call for statement in self.bodies.get(ref, ()) if statement.call)

    def _call(self, caller: str, target: str, how: How, where: air.SourceRef | None) -> Call:
        callee = self.program.callables[target]
        is_allowed = not isinstance(callee, air.Agent) or any(
            rule.caller_ref == caller for rule in callee.callable_by
        )
        return Call(caller, target, how, where, is_allowed)

    def _callees_first(self) -> list[str]:
        """On a stack of its own, since a chain of calls may be thousands long."""
        order: list[str] = []
        seen: set[str] = set()
        stack = [("", iter(self.kinds))]
        while stack:
            callee = next((one for one in stack[-1][1] if one not in seen), None)
            if callee is None:
                order.append(stack.pop()[0])
            else:
                seen.add(callee)
                stack.append((callee, iter(self.callees[callee])))
        return order[:-1]
