"""Turns expressions into terms, in which every local and constant has been replaced by its value.

Equal terms are one object, so two versions compute the same value wherever they have the same term.
"""

from __future__ import annotations

import operator
from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass

from touba_core.air import model as air
from touba_core.air.digest import SAFE_MAXIMUM, compact
from touba_core.air.loader.type_syntax import BOOLEAN, DATE, FLOAT, HANDLE_TYPES, INT, TEXT, is_date
from touba_core.base.refs import LiteralHandle, ref_kind, value_name, without_kind
from touba_core.runtime.evaluator import fixed_value, literal_of
from touba_core.runtime.program import IndexedGraph, LoadedProgram
from touba_core.runtime.values import Value

# In a checked program these fail only if an operand does. As in the solver's proofs, the limits on the size
# of a text and of a list are left out.
_TOTAL_KINDS = (
    *("field_access", "unary_op", "text_conversion", "construct_list", "list_concat", "text_join"),
    *("optional_some", "optional_none", "optional_present"),
)
_TOTAL_OPERATORS = (
    "and",
    "or",
    "text_concat",
    "less_than",
    "less_than_or_equal",
    "greater_than",
    "greater_than_or_equal",
)
_DIVISIONS = ("divide", "integer_divide", "modulo")
_ARITHMETIC = {"add": operator.add, "subtract": operator.sub, "multiply": operator.mul}
_SCALARS = (BOOLEAN, DATE, FLOAT, INT, TEXT)
# The type of a local that is surely not set. A run that reads it fails, so it fits everywhere.
NEVER = "never"


class CannotFollowError(Exception):
    """A run cannot be followed on terms, as when it reads a local left by an earlier pass of a loop."""


@dataclass(frozen=True, eq=False)
class Term:
    type: str
    may_fail: bool
    # A local that is passed by its name may be missing, and then reading it fails.
    may_be_unset: bool = False


# None is a local of which nothing is known.
Locals = Mapping[str, Term | None]


class Terms:
    """The terms of both versions."""

    def __init__(self) -> None:
        self._known: dict[Hashable, Term] = {}
        # The fields that each `record` expression gives.
        self.fields: dict[Term, dict[str, Term]] = {}
        # The values of literals, and of arithmetic on them that stays in range.
        self.values: dict[Term, Value] = {}
        self.unset = self.of(NEVER, may_be_unset=True)
        # The result of a body that has made no value.
        self.nothing = self.of("", "nothing")

    def of(self, type_ref: str, *parts: Hashable, may_fail: bool = False, may_be_unset: bool = False) -> Term:
        key = type_ref, may_be_unset, parts
        return self._known.setdefault(key, Term(type_ref, may_fail, may_be_unset))


class TermBuilder:
    """Builds the terms of one graph, and lists in `evaluated` those that may fail, in the runtime's order."""

    def __init__(self, terms: Terms, program: LoadedProgram, graph: IndexedGraph) -> None:
        self._terms, self._program, self._expressions = terms, program, graph.expressions
        self.evaluated: list[Term] = []
        # How many comprehensions lie around the expression that is being built.
        self._depth = 0

    def term(self, handle: str, scope: Locals) -> Term:
        if ref_kind(handle) == "value":
            if (found := scope.get(value_name(handle))) is None:
                raise CannotFollowError
            if found.may_be_unset:
                found = self._terms.of(found.type, "read", found, may_fail=True)
                self.evaluated.append(found)
            return found
        if ref_kind(handle) == "expr":
            return self._expression(self._expressions[without_kind(handle)], scope)
        literal = LiteralHandle.parse(handle)
        type_ref = HANDLE_TYPES[literal.kind] if literal else self._program.constants[handle].type_ref
        return self._literal(type_ref, fixed_value(self._program, handle))

    def for_each(self, item: str, items: Term, handles: list[str], scope: Locals) -> list[Term]:
        """The terms of expressions that are evaluated for each item of a list, and so perhaps never."""
        inner = {**scope, value_name(item): self._terms.of(without_kind(items.type), "item", self._depth)}
        self._depth += 1
        found = [self._perhaps(handle, inner) for handle in handles]
        self._depth -= 1
        return found

    def names_in(self, handle: str) -> Iterator[str]:
        """The locals that a handle may read."""
        if ref_kind(handle) == "value":
            yield value_name(handle)
        elif ref_kind(handle) == "expr":
            one = self._expressions[without_kind(handle)]
            for inner in (
                one.value_ref or "",
                *one.operands,
                *(field.value_ref for field in one.record_fields),
            ):
                yield from self.names_in(inner)

    def _literal(self, type_ref: str, value: Value) -> Term:
        found = self._terms.of(type_ref, "literal", compact(value))
        self._terms.values[found] = value
        return found

    def _perhaps(self, handle: str, scope: Locals) -> Term:
        """The term of an operand that may be skipped. Its failures are those of the term around it."""
        earlier = len(self.evaluated)
        found = self.term(handle, scope)
        del self.evaluated[earlier:]
        return found

    def _expression(self, one: air.Expression, scope: Locals) -> Term:
        if one.kind == "value_ref":
            return self.term(one.value_ref or "", scope)
        if one.kind.startswith("literal_") or one.kind == "enum_value":
            return self._literal(one.type_ref, literal_of(one))
        parts = [self.term(handle, scope) for handle in one.operands[:1]]
        # A local is already evaluated, so no failure of its other fields is lost.
        is_of_local = one.kind == "field_access" and self._is_local(one.operands[0])
        if is_of_local and (given := self._terms.fields.get(parts[0], {}).get(one.field_name or "")):
            return given
        if one.kind == "list_comprehension":
            parts += self.for_each(one.value_ref or "", parts[0], one.operands[1:], scope)
        else:
            build = self._perhaps if one.operator in ("and", "or") else self.term
            parts += (build(handle, scope) for handle in one.operands[1:])
            parts += (self.term(field.value_ref, scope) for field in one.record_fields)
        names = one.operator, one.field_name, *(field.name for field in one.record_fields)
        is_total = self._is_total(one, parts)
        may_fail = not is_total or any(part.may_fail for part in parts)
        # An item is known by its depth, so a comprehension must say which depth is its own.
        depth = self._depth if one.kind == "list_comprehension" else None
        operands = map(self._as_operand, parts)
        found = self._terms.of(one.type_ref, one.kind, depth, names, *operands, may_fail=may_fail)
        if (number := self._known_number(one, parts)) is not None:
            self._terms.values[found] = number
        if one.kind == "construct_record" and is_total:
            self._terms.fields[found] = {
                field.name: part for field, part in zip(one.record_fields, parts, strict=True)
            }
        # The failures of operands are listed already, unless they may be skipped.
        if not is_total or (one.operator in ("and", "or") and parts[1].may_fail):
            self.evaluated.append(found)
        return found

    def _as_operand(self, term: Term) -> Term:
        """At run time `3` and `3.0` are one value, and only an operation's own type decides what it does."""
        is_known_int = term.type == INT and term in self._terms.values
        return self._literal(FLOAT, self._terms.values[term]) if is_known_int else term

    def _is_local(self, handle: str) -> bool:
        if (
            ref_kind(handle) == "expr"
            and (one := self._expressions[without_kind(handle)]).kind == "value_ref"
        ):
            return self._is_local(one.value_ref or "")
        return ref_kind(handle) == "value"

    def _known_number(self, one: air.Expression, parts: list[Term]) -> Value:
        if one.operator not in _ARITHMETIC or not all(part in self._terms.values for part in parts):
            return None
        result = _ARITHMETIC[one.operator](*(self._terms.values[part] for part in parts))
        return result if abs(result) <= SAFE_MAXIMUM else None

    def _is_total(self, one: air.Expression, parts: list[Term]) -> bool:
        """Whether an expression surely has a value once its operands have theirs."""
        if one.operator in _DIVISIONS:
            return bool(abs(self._terms.values.get(parts[1], 0)) >= 1)
        if one.operator in _ARITHMETIC:
            return self._known_number(one, parts) is not None
        if one.kind == "date_conversion":
            return is_date(self._terms.values.get(parts[0]))
        if one.operator in ("equal", "not_equal"):
            declared = self._program.types.get(parts[0].type)
            return parts[0].type in _SCALARS or bool(declared and declared.variants)
        if one.kind in ("construct_record", "copy_record"):
            free = {field.name for field in self._program.types[one.type_ref].fields if not field.constraints}
            if one.kind == "copy_record":
                return free.issuperset(field.name for field in one.record_fields)
            return len(free) == len(self._program.types[one.type_ref].fields)
        return one.kind in _TOTAL_KINDS or one.operator in _TOTAL_OPERATORS
