"""How often a loop goes round, and how many branches a `parallel` has."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.authority.calls import Calls, Statement
from touba_core.runtime.options import Options
from touba_core.runtime.program import inputs_of

UNBOUNDED = SAFE_MAXIMUM + 1
# A list that is built up over more names than this counts as of any length.
_DEEPEST = 50


class Range(NamedTuple):
    least: int
    most: int

    def within(self, most: int) -> Range:
        return Range(min(self.least, most), min(self.most, most))


_ANY = Range(0, UNBOUNDED)


def repeats_in(calls: Calls, options: Options) -> dict[Statement, Range]:
    # AIR does not give the type of every value, so a field has the bounds of all the fields of its name.
    fields = {"attested_roles": [_ANY]}
    for record in calls.program.document.definitions.types:
        for field in record.fields:
            rules = field.constraints
            most = rules.max_length if rules and rules.max_length is not None else UNBOUNDED
            fields.setdefault(field.name, []).append(Range((rules and rules.min_length) or 0, most))
    found: dict[Statement, Range] = {}
    for ref, body in calls.bodies.items():
        if repeated := [one for one in body if one.node.kind in ("loop", "parallel_call")]:
            lists = _Lists(calls, ref, fields, options)
            found |= {statement: lists.repeats(statement) for statement in repeated}
    return found


def _widest(ranges: Iterable[Range]) -> Range:
    least, most = zip(*ranges, strict=True)
    return Range(min(least), max(most))


class _Lists:
    """The lengths that the lists of one body can have."""

    def __init__(self, calls: Calls, ref: str, fields: dict[str, list[Range]], options: Options) -> None:
        self._expressions = calls.graphs[ref].expressions
        self._fields = fields
        self._options = options
        self._binders: dict[str, list[Statement]] = {}
        unknown = [f"value:{parameter.name}" for parameter in inputs_of(calls.program.callables[ref])]
        unknown += (one.value_ref for one in self._expressions.values() if one.value_ref)
        for statement in calls.bodies[ref]:
            if statement.node.kind == "loop":
                unknown += statement.node.arguments[1:]
            elif name := statement.node.result_binding:
                self._binders.setdefault(f"value:{name}", []).append(statement)
        self._known = dict.fromkeys(unknown, _ANY)

    def repeats(self, statement: Statement, depth: int = 0) -> Range:
        node, options = statement.node, self._options
        if node.collection_ref:
            most = min(node.max_items or 0, options.max_items, options.max_branches)
            return self._length(node.collection_ref, depth).within(most)
        passes = self._length(node.arguments[0], depth) if node.arguments else _ANY
        return passes.within(options.max_loop_iterations)

    def _length(self, handle: str, depth: int) -> Range:
        if handle not in self._known and depth < _DEEPEST:
            # A list that is made from itself finds this.
            self._known[handle] = _ANY
            self._known[handle] = self._measured(handle, depth + 1)
        return self._known.get(handle, _ANY)

    def _measured(self, handle: str, depth: int) -> Range:
        if handle in self._binders:
            return _widest(self._bound_by(statement, depth) for statement in self._binders[handle])
        if (expression := self._expressions.get(handle.removeprefix("expr:"))) is None:
            return _ANY
        operands = expression.operands
        match expression.kind:
            case "construct_list":
                return Range(len(operands), len(operands))
            case "list_concat":
                first, second = (self._length(operand, depth) for operand in operands)
                return Range(first.least + second.least, first.most + second.most)
            case "list_comprehension" | "list_sort":
                source = self._length(operands[0], depth).within(self._options.max_loop_iterations)
                has_filter = len(operands) == 3
                return source._replace(least=0) if has_filter else source
            case "field_access":
                return _widest(self._fields.get(expression.field_name or "", [_ANY]))
        return _ANY

    def _bound_by(self, statement: Statement, depth: int) -> Range:
        if statement.node.kind == "bind":
            return self._length(statement.node.arguments[0], depth)
        return self.repeats(statement, depth) if statement.node.collection_ref else _ANY
