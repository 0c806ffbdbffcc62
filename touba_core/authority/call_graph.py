"""The call graph, the paths through each body as the runtime would take them, and how often loops repeat."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, TypeVar, assert_never

from touba_core.air import model as air
from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.links import CallLink, LinkKind, link_of, links_of
from touba_core.air.loader import Loaded
from touba_core.base.refs import module_of, ref_kind, value_handle, without_kind
from touba_core.runtime.options import Options
from touba_core.runtime.program import CallableDefinition, IndexedGraph, LoadedProgram, inputs_of

T = TypeVar("T")

# Where an exit leads when it is not to a later statement: out of the body, or back to the loop around it.
END, BACK = -1, -2


@dataclass(eq=False, slots=True)
class CallSite:
    """One place at which a declaration can start another."""

    caller: str
    target: str
    how: LinkKind
    where: air.SourceRef | None
    # False where `callable_by` refuses it, as it does every fallback to an agent.
    is_allowed: bool


@dataclass(eq=False, slots=True)
class Statement:
    """A node of a body, with where it leads and what it calls."""

    node: air.Node
    # The index of the statement that each role leads to, or END or BACK. A role that stops the run has none.
    exits: dict[air.EdgeRole, int]
    call: CallSite | None


class CallGraph:
    """The call graph of compiled AIR, in which only the edge back to a loop leads to an earlier node."""

    def __init__(self, document: air.Document) -> None:
        self.program = program = LoadedProgram(Loaded(document, ""))
        self.kinds = {ref: program.kind_of(ref) for ref in program.callables}
        self.kinds |= dict.fromkeys(program.triggers, "trigger")
        self.graphs = {graph.owner_ref: graph for graph in program.graphs.values()}
        self.bodies = {ref: list(self._statements(graph)) for ref, graph in self.graphs.items()}
        self.calls_from = {ref: list(self._made_by(ref)) for ref in self.kinds}
        self.callees = {
            ref: list(dict.fromkeys(call.target for call in calls if call.is_allowed))
            for ref, calls in self.calls_from.items()
        }
        self._callers: dict[str, list[str]] = {ref: [] for ref in self.kinds}
        for ref, callees in self.callees.items():
            for callee in callees:
                self._callers[callee].append(ref)
        self.callees_first = self._callees_first()

    def fixed_point(self, initial: T, value_of: Callable[[str, dict[str, T]], T]) -> dict[str, T]:
        """A value for each declaration, computed from those of its callees until none changes."""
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

    def source_order(self, ref: str) -> tuple[str, int]:
        """A sort key for ties. Unlike the order of the document, it is the same in every program."""
        where = (self.program.triggers.get(ref) or self.program.callables[ref]).source_ref
        return module_of(ref), where.start_byte if where else 0

    def _statements(self, graph: IndexedGraph) -> Iterator[Statement]:
        indexes = {name: index for index, name in enumerate(graph.nodes)}
        for index, node in enumerate(graph.nodes.values()):
            # A `give` has no edge, so its `next` leads to END. A `stop` gives no result, and leads nowhere.
            roles: list[air.EdgeRole] = ["next"] if node.kind == "give" else [*air.exits_of(node)]
            if node.kind == "human_approval":
                outcomes: tuple[air.EdgeRole, ...] = ("rejected", "expired")
                roles += (role for role in outcomes if graph.after(node, role))
            elif (path := graph.failure_paths.get(node.id)) and path.mode == "fallback":
                roles.append("fallback")
            link = link_of(node)
            if link and link.target not in self.program.callables:
                # A fallback may name what cannot be called, and then it fails.
                roles, link = [], None
            exits = {}
            for role in roles:
                after = graph.after(node, role)
                exits[role] = END if after is None else at if (at := indexes[after.id]) > index else BACK
            yield Statement(node, exits, self._call(graph.owner_ref, link) if link else None)

    def _made_by(self, ref: str) -> Iterator[CallSite]:
        if ref in self.bodies:
            return (statement.call for statement in self.bodies[ref] if statement.call)
        links = links_of(self.program.triggers.get(ref) or self.program.callables[ref])
        calls = (self._call(ref, link) for link in links if link.target in self.program.callables)
        return (call for call in calls if call.is_allowed)

    def _call(self, caller: str, link: CallLink) -> CallSite:
        callee = self.program.callables[link.target]
        is_allowed = not isinstance(callee, air.Agent) or any(
            rule.caller_ref == caller for rule in callee.callable_by
        )
        return CallSite(caller, link.target, link.kind, link.where, is_allowed)

    def _callees_first(self) -> list[str]:
        """Sorts callees before their callers, without recursion since chains can be very long."""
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


# How many iterations a loop has, and how many branches a `parallel` has

UNBOUNDED = SAFE_MAXIMUM + 1
# A list that is built up over more names than this is taken to have any length.
_MAX_LIST_DEPTH = 50


class Range(NamedTuple):
    minimum: int
    maximum: int

    def within(self, maximum: int) -> Range:
        return Range(min(self.minimum, maximum), min(self.maximum, maximum))


_ANY = Range(0, UNBOUNDED)
_Repeating = air.LoopNode | air.ParallelNode


def repeats_in(calls: CallGraph, options: Options) -> dict[Statement, Range]:
    # AIR does not give the type of every value, so a field has the bounds of all the fields of its name.
    fields = {"attested_roles": _ANY}
    for record in calls.program.document.definitions.types:
        for name, length in field_lengths(record):
            fields[name] = widest([length, fields.get(name, length)])
    found: dict[Statement, Range] = {}
    for ref, body in calls.bodies.items():
        if repeated := [(one, one.node) for one in body if isinstance(one.node, _Repeating)]:
            definition, graph = calls.program.callables[ref], calls.graphs[ref]
            lists = _ListLengths(definition, graph, fields, options)
            found |= {statement: lists.repeats(node) for statement, node in repeated}
    return found


def field_lengths(record: air.TypeDefinition) -> Iterator[tuple[str, Range]]:
    for field in record.fields:
        rules = field.constraints
        maximum = rules.max_length if rules and rules.max_length is not None else UNBOUNDED
        yield field.name, Range((rules and rules.min_length) or 0, maximum)


def iterated_fields(definition: CallableDefinition, graph: air.Graph, options: Options) -> set[str]:
    """The names of the fields whose lengths `repeats_in` looks up for this body."""
    if not (repeating := [node for node in graph.nodes if isinstance(node, _Repeating)]):
        return set()
    lists = _ListLengths(definition, IndexedGraph(graph), {}, options)
    for node in repeating:
        lists.repeats(node)
    return lists.fields_read


def widest(ranges: Iterable[Range]) -> Range:
    minimum, maximum = zip(*ranges, strict=True)
    return Range(min(minimum), max(maximum))


class _ListLengths:
    """The lengths that the lists of one body can have."""

    def __init__(
        self, definition: CallableDefinition, graph: IndexedGraph, fields: dict[str, Range], options: Options
    ) -> None:
        self._expressions = graph.expressions
        self.fields_read: set[str] = set()
        self._fields = fields
        self._options = options
        self._binders: dict[str, list[air.Node]] = {}
        unknown = [value_handle(parameter.name) for parameter in inputs_of(definition)]
        unknown += (one.value_ref for one in self._expressions.values() if one.value_ref)
        for node in graph.nodes.values():
            if node.kind == "loop":
                unknown += node.arguments[1:]
            elif not isinstance(node, air.BranchNode | air.GiveNode | air.StopNode) and node.result_binding:
                self._binders.setdefault(value_handle(node.result_binding), []).append(node)
        self._known = dict.fromkeys(unknown, _ANY)

    def repeats(self, node: _Repeating, depth: int = 0) -> Range:
        options = self._options
        if node.kind == "parallel_call":
            maximum = min(node.max_items, options.max_items, options.max_branches)
            return self._length(node.collection_ref, depth).within(maximum)
        passes = self._length(node.arguments[0], depth) if node.arguments else _ANY
        return passes.within(options.max_loop_iterations)

    def _length(self, handle: str, depth: int) -> Range:
        if handle not in self._known and depth < _MAX_LIST_DEPTH:
            # A list that is built from itself reads this placeholder.
            self._known[handle] = _ANY
            self._known[handle] = self._measure(handle, depth + 1)
        return self._known.get(handle, _ANY)

    def _measure(self, handle: str, depth: int) -> Range:
        if handle in self._binders:
            return widest(self._bound_by(node, depth) for node in self._binders[handle])
        if ref_kind(handle) != "expr":
            return _ANY
        expression = self._expressions[without_kind(handle)]
        operands = expression.operands
        match expression.kind:
            case "construct_list":
                return Range(len(operands), len(operands))
            case "list_concat":
                first, second = (self._length(operand, depth) for operand in operands)
                return Range(first.minimum + second.minimum, first.maximum + second.maximum)
            case "list_comprehension" | "list_sort":
                source = self._length(operands[0], depth).within(self._options.max_loop_iterations)
                has_filter = len(operands) == 3
                return source._replace(minimum=0) if has_filter else source
            case "field_access":
                self.fields_read.add(name := expression.field_name or "")
                return self._fields.get(name, _ANY)
            case "value_ref" | "optional_value":
                return _ANY
            # None of the rest gives a list.
            case "literal_text" | "literal_boolean" | "literal_int" | "literal_float" | "enum_value":
                return _ANY
            case "unary_op" | "binary_op" | "text_conversion" | "date_conversion" | "text_join" | "list_sum":
                return _ANY
            case "optional_some" | "optional_none" | "optional_present" | "construct_record" | "copy_record":
                return _ANY
            case _:
                assert_never(expression.kind)

    def _bound_by(self, node: air.Node, depth: int) -> Range:
        if node.kind == "bind":
            return self._length(node.arguments[0], depth)
        return self.repeats(node, depth) if node.kind == "parallel_call" else _ANY
