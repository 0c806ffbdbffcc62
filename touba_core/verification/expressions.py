"""Evaluates AIR expressions to symbolic values, and notes the conditions under which they fail.

It mirrors `runtime.evaluator`.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Mapping
from dataclasses import replace
from datetime import date
from itertools import pairwise
from typing import NamedTuple, assert_never

from touba_core.air import model as air
from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.type_syntax import BOOLEAN, DATE, FLOAT, HANDLE_TYPES, INT, TEXT, is_date
from touba_core.base.refs import (
    LiteralHandle,
    element_type,
    name_of,
    optional_type,
    ref_kind,
    value_name,
    without_kind,
)
from touba_core.runtime.evaluator import fixed_value
from touba_core.runtime.program import IndexedGraph, LoadedProgram
from touba_core.verification import terms
from touba_core.verification.arithmetic import Arithmetic, Limits
from touba_core.verification.equivalents import Equivalents
from touba_core.verification.lists import Lists
from touba_core.verification.logic import Index, Logic
from touba_core.verification.terms import (
    Formula,
    Term,
    TextLiteral,
    all_of,
    any_of,
    choice,
    is_constant,
    negated,
    substituted,
)
from touba_core.verification.texts import Texts
from touba_core.verification.unknowns import Unknowns
from touba_core.verification.values import (
    CONSTANT,
    List,
    Optional,
    Origin,
    Record,
    Scalar,
    Value,
    first_of,
    mixed,
    too_deep,
)

_ARITHMETIC: dict[str, Callable[[Term, Term], Term]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
}
_COMPARISONS: dict[str, Callable[[Term, Term], Formula]] = {
    "equal": terms.equal,
    "not_equal": lambda left, right: negated(terms.equal(left, right)),
    "less_than": operator.lt,
    "less_than_or_equal": operator.le,
    "greater_than": operator.gt,
    "greater_than_or_equal": operator.ge,
}
_EMPTY = str(LiteralHandle("string", ""))


class Theories:
    """What the solver is told of texts, numbers and lists. Two versions of a program share it."""

    def __init__(self, logic: Logic) -> None:
        self.logic = logic
        self.texts = Texts(logic)
        self.arithmetic = Arithmetic(logic)
        self.lists = Lists(logic, self.texts, self.arithmetic)
        # Any limit that a host may set on a `while` or an agent's steps.
        self.host_limit = logic.constant("host_limit")
        logic.assume(self.host_limit > 0, is_flow=True)
        self.equivalents: Equivalents | None = None

    def shared(self, term: Term) -> Term:
        """The term, or the other version's if that is equivalent."""
        return self.equivalents.chosen(term) if self.equivalents else term


class Failure(NamedTuple):
    """A way in which evaluating an expression fails."""

    condition: Formula
    # What the program does wrong, such as "divides by zero".
    problem: str
    # An overflow of a number that no constraint bounds, which nearly all arithmetic can have.
    is_routine: bool = False


class Missing(NamedTuple):
    """A parameter that a call with no arguments has left without a value. Reading it fails."""

    stand_in: Value


Locals = Mapping[str, Value | Missing]


class Evaluator:
    """Evaluates the handles of one graph.

    `failures` collects those of all that it has evaluated, in order.
    """

    def __init__(self, theories: Theories, program: LoadedProgram, graph: IndexedGraph | None) -> None:
        self._theories, self._logic, self._texts = theories, theories.logic, theories.texts
        self._program = program
        self._expressions = graph.expressions if graph else {}
        self._unknowns = Unknowns(theories.logic, theories.texts, program.types)
        self.failures: list[Failure] = []

    def _fail(self, condition: Formula, problem: str, *, is_routine: bool = False) -> None:
        if condition is not False:
            self.failures.append(Failure(condition, problem, is_routine))

    def _restrict(self, start: int, restricted: Callable[[Formula], Formula]) -> None:
        """Rewrites the conditions of the failures from `start` on."""
        self.failures[start:] = [
            one._replace(condition=restricted(one.condition)) for one in self.failures[start:]
        ]

    def value(self, handle: str, scope: Locals) -> Value:
        kind, name = ref_kind(handle), without_kind(handle)
        if kind == "expr":
            self._logic.grow()
            return self._evaluate(self._expressions[name], scope)
        if kind == "value":
            if isinstance(found := scope[name], Missing):
                self._fail(True, f"reads `{name}`, which its caller does not pass")
                return found.stand_in
            return found
        literal = LiteralHandle.parse(handle)
        type_ref = HANDLE_TYPES[literal.kind] if literal else self._program.constants[handle].type_ref
        return self._literal(fixed_value(self._program, handle), type_ref)

    def scalar(self, handle: str, scope: Locals) -> Scalar:
        found = self.value(handle, scope)
        assert isinstance(found, Scalar)
        return found

    def items(self, handle: str, scope: Locals) -> List:
        found = self.value(handle, scope)
        assert isinstance(found, List)
        return found

    def for_each(self, handles: list[str], scope: Locals, index: Index) -> list[Value]:
        """Evaluates handles for each value of an index, which `scope` may depend on."""
        logic, start = self._logic, len(self.failures)
        with logic.inside((*logic.scope, index)):
            found = [self.value(handle, scope) for handle in handles]
        self._restrict(start, lambda condition: logic.exists([index], condition))
        return found

    def _literal(self, json: object, type_ref: str) -> Scalar:
        if members := self._unknowns.members(type_ref):
            return Scalar(type_ref, members.index(str(json)), members=members)
        if isinstance(json, str):
            is_day = type_ref == DATE
            return Scalar(
                type_ref, date.fromisoformat(json).toordinal() if is_day else self._texts.literal(json)
            )
        assert isinstance(json, int | float)
        return Scalar(type_ref, self._logic.real(json) if type_ref == FLOAT else json, limits=(json, json))

    def _evaluate(self, expression: air.Expression, scope: Locals) -> Value:
        operands, type_ref, lists = expression.operands, expression.type_ref, self._theories.lists
        match expression.kind:
            case "binary_op":
                return self._binary(expression, scope)
            case "value_ref":
                return self.value(expression.value_ref or "", scope)
            case "literal_text" | "enum_value":
                return self._literal(expression.literal_text, type_ref)
            case "literal_boolean":
                return self._literal(expression.literal_boolean, type_ref)
            case "literal_int":
                return self._literal(int(expression.literal_int or ""), type_ref)
            case "literal_float":
                return self._literal(float(expression.literal_float or ""), type_ref)
            case "field_access":
                return self._record(operands[0], scope).fields[expression.field_name or ""]
            case "construct_record" | "copy_record":
                return self._built_record(expression, scope)
            case "construct_list":
                return self._built_list([self.value(operand, scope) for operand in operands], type_ref)
            case "list_comprehension":
                return self._comprehension(expression, scope)
            case "list_concat":
                return lists.concatenated(
                    self.items(operands[0], scope), self.items(operands[1], scope), type_ref
                )
            case "list_sum":
                return self._checked_for_overflow(lists.summed(self.items(operands[0], scope), type_ref))
            case "list_sort":
                return lists.sorted(self.items(operands[0], scope))
            case "text_join":
                return lists.joined(self.items(operands[0], scope), self.scalar(operands[1], scope))
            case "unary_op":
                operand = self.scalar(operands[0], scope)
                return Scalar(BOOLEAN, negated(operand.term), operand.origin)
            case "text_conversion":
                return self._as_text(self.scalar(operands[0], scope))
            case "date_conversion":
                return self._as_date(self.scalar(operands[0], scope))
            case "optional_none":
                return Optional(type_ref, False, self._stand_in(optional_type(type_ref)))
            case "optional_some":
                return Optional(type_ref, True, self.value(operands[0], scope))
            case "optional_present" | "optional_value":
                optional = self.value(operands[0], scope)
                assert isinstance(optional, Optional)
                is_test = expression.kind == "optional_present"
                return Scalar(BOOLEAN, optional.is_present) if is_test else optional.value
            case _:
                assert_never(expression.kind)

    def _stand_in(self, type_ref: str | None) -> Value:
        """The value inside an absent optional or an empty list, which no run reads."""
        with self._logic.defining("nothing"):
            return self._unknowns.value(type_ref or "", "nothing", CONSTANT)

    def _record(self, handle: str, scope: Locals) -> Record:
        if not isinstance(found := self.value(handle, scope), Record):
            raise too_deep(found)
        return found

    def _built_record(self, expression: air.Expression, scope: Locals) -> Record:
        base = self._record(expression.operands[0], scope).fields if expression.operands else {}
        given = {field.name: self.value(field.value_ref, scope) for field in expression.record_fields}
        declared = self._program.types[expression.type_ref].fields
        for field in (field for field in declared if field.name in given):
            for holds, demand in self._unknowns.constraints(given[field.name], field.constraints):
                what = f"`{name_of(expression.type_ref)}.{field.name}`"
                self._fail(negated(holds), f"breaks a constraint: {what} must be {demand}")
        fields = base | given
        return Record(expression.type_ref, {field.name: fields[field.name] for field in declared})

    def _built_list(self, items: list[Value], type_ref: str) -> List:
        index = self._logic.index(len(items), len(items))
        options = [(index.variable == place, item) for place, item in enumerate(items)]
        item = first_of(self._logic, options) if items else self._stand_in(element_type(type_ref))
        return List(type_ref, index, item)

    def _comprehension(self, expression: air.Expression, outer: Locals) -> List:
        collection, element, *conditions = expression.operands
        logic, source = self._logic, self.items(collection, outer)
        index, item = source.opened(logic)
        scope, start = {**outer, value_name(expression.value_ref or ""): item}, len(self.failures)
        with logic.inside((*logic.scope, index)):
            tests = [self.scalar(condition, scope) for condition in conditions]
            is_kept = all_of(*(test.term for test in tests))
            after_filter = len(self.failures)
            value = self.value(element, scope)
        self._restrict(after_filter, lambda condition: all_of(is_kept, condition))
        self._restrict(start, lambda condition: logic.exists([index], condition))
        pairs = [(source.index.variable, index.variable)]
        indices = tuple(substituted(one, pairs) for one in source.source_indices)
        position = None if source.position is None else substituted(source.position, pairs)
        # A filter decides the length, and so a sum. To pick one item rather than another is to choose a
        # branch.
        filters = (Origin(*(logic.exists([index], part) for part in test.origin)) for test in tests)
        mapped = List(expression.type_ref, index, value, mixed(source.origin, *filters), indices, position)
        return self._theories.lists.filtered(mapped, is_kept)

    def _as_text(self, value: Scalar) -> Scalar:
        if value.type == TEXT:
            return value
        if value.type == BOOLEAN:
            text = choice(value.term, self._texts.literal("true"), self._texts.literal("false"))
        elif value.is_number:
            is_whole = is_constant(value.term) or value.term.is_int()
            text = self._texts.from_int(value.term) if is_whole else self._texts.from_float(value.term)
        else:
            text = self._unknowns.json_text(value)
        return Scalar(TEXT, text, value.origin, holes=((True, value),))

    def _as_date(self, text: Scalar) -> Scalar:
        if isinstance(text.term, TextLiteral) and is_date(text.term.text):
            return replace(self._literal(text.term.text, DATE), origin=text.origin)
        self._fail(negated(self._texts.is_date(text.term)), "makes a date of a text that is not one")
        return Scalar(DATE, self._texts.as_day(text.term), text.origin)

    def _binary(self, last: air.Expression, scope: Locals) -> Value:
        """Evaluates a chain of operators without recursion, since a template nests once for each part."""
        chain = [last]
        while (
            left := self._expressions.get(without_kind(chain[-1].operands[0]))
        ) and left.kind == "binary_op":
            chain.append(left)
        chain.reverse()
        if last.operator == "text_concat":
            return self._template([chain[0].operands[0], *(link.operands[1] for link in chain)], scope)
        # What comes before a comparison of texts is a template of its own.
        joins = sum(link.operator == "text_concat" for link in chain)
        result = self._binary(chain[joins - 1], scope) if joins else self.value(chain[0].operands[0], scope)
        for link in chain[joins:]:
            start = len(self.failures)
            applied = self._applied(link, result, self.value(link.operands[1], scope), start)
            result = replace(applied, term=self._theories.shared(applied.term))
        return result

    def _template(self, handles: list[str], scope: Locals) -> Scalar:
        parts = [self.scalar(handle, scope) for handle in handles]
        text, pieces = self._texts.joined([piece for part in parts for piece in part.pieces or (part.term,)])
        is_literal = [ref_kind(handle) == "literal" for handle in handles]
        holes = [(True, part) for part, is_words in zip(parts, is_literal, strict=True) if not is_words]
        # A template starts with an empty literal. Values that `++` runs together cannot be told apart.
        is_legible = handles[0] == _EMPTY or all(one or other for one, other in pairwise(is_literal))
        origin = mixed(*(part.origin for part in parts))
        return Scalar(TEXT, text, origin, holes=tuple(holes) if is_legible else (), pieces=pieces)

    def _applied(self, link: air.Expression, left: Value, right: Value, start: int) -> Scalar:
        """Applies an operator. The failures of its right operand begin at `start`."""
        name = link.operator or ""
        if not (isinstance(left, Scalar) and isinstance(right, Scalar)) or self._is_record(left):
            self._fail(True, "compares two records or lists, and a run can compare only scalars")
            return Scalar(BOOLEAN, False)
        origin = mixed(left.origin, right.origin)
        if name in ("and", "or"):
            goes_on = left.term if name == "and" else negated(left.term)
            self._restrict(start, lambda condition: all_of(goes_on, condition))
            return Scalar(BOOLEAN, (all_of if name == "and" else any_of)(left.term, right.term), origin)
        if name in _COMPARISONS:
            if FLOAT in (left.type, right.type):
                self._theories.arithmetic.compare_rounded(left.term, right.term)
                self._theories.arithmetic.compare_rounded(right.term, left.term)
            for text, literal in ((left, right.term), (right, left.term)):
                if len(text.pieces) > 1 and isinstance(literal, TextLiteral):
                    self._texts.compare(text.term, text.pieces, literal)
            return Scalar(BOOLEAN, _COMPARISONS[name](left.term, right.term), origin)
        term = self._arithmetic(name, left, right)
        if link.type_ref == FLOAT:
            return Scalar(FLOAT, self._theories.arithmetic.rounded(term), origin)
        result = Scalar(INT, term, origin, limits=_limits_of(name, left.limits, right.limits))
        return self._checked_for_overflow(result) if name in _ARITHMETIC else result

    def _is_record(self, value: Scalar) -> bool:
        return value.type in self._program.types and not value.members

    def _arithmetic(self, name: str, left: Scalar, right: Scalar) -> Term:
        """The exact result of an operator."""
        arithmetic = self._theories.arithmetic
        if name == "multiply":
            return arithmetic.product(left.term, right.term, (left.limits, right.limits))
        if name in _ARITHMETIC:
            return _ARITHMETIC[name](left.term, right.term)
        self._fail(is_zero := terms.equal(right.term, 0), "divides by zero")
        if is_zero is True:
            return 0
        if name == "divide":
            return arithmetic.ratio(left.term, right.term, right.limits)
        quotient, remainder = arithmetic.divided(left.term, right.term)
        return remainder if name == "modulo" else quotient

    def _checked_for_overflow(self, result: Scalar) -> Scalar:
        if result.type == INT and not (result.limits and max(map(abs, result.limits)) <= SAFE_MAXIMUM):
            is_outside = any_of(result.term > SAFE_MAXIMUM, result.term < -SAFE_MAXIMUM)
            self._fail(is_outside, "computes an `Int` that is out of range", is_routine=result.limits is None)
        return result


def _limits_of(name: str, left: Limits, right: Limits) -> Limits:
    """The limits of an operation on two integers."""
    if left is None or right is None:
        return None
    if name not in _ARITHMETIC:
        size = max(map(abs, left))
        return 0 if min(*left, *right) >= 0 else -size, size
    corners = [_ARITHMETIC[name](int(one), int(other)) for one in left for other in right]
    # A result beyond these has failed, and they keep the limits from growing without end.
    return max(min(corners), -SAFE_MAXIMUM - 1), min(max(corners), SAFE_MAXIMUM + 1)
