"""Evaluates handles and expressions. That costs no step, and emits no event.

Numbers behave as in JavaScript. Only hand-edited AIR can give an operator an operand of the wrong type.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import assert_never

from touba_core.air import model as air
from touba_core.air.digest import SAFE_MAXIMUM, compact
from touba_core.air.loader.type_syntax import DATE, HANDLE_TYPES, INT, is_date
from touba_core.base.refs import LiteralHandle, ref_kind, value_name, without_kind
from touba_core.runtime.errors import Authority, Business, RunError
from touba_core.runtime.program import IndexedGraph, LoadedProgram
from touba_core.runtime.validation import is_optional
from touba_core.runtime.values import (
    ABSENT,
    MAX_CHARACTERS,
    MAX_ELEMENTS,
    Object,
    Value,
    is_number,
    number,
    utf16,
)

_ARITHMETIC: dict[str, Callable[[Value, Value], Value]] = {
    "add": operator.add,
    "subtract": operator.sub,
    "multiply": operator.mul,
    "divide": operator.truediv,
}
_ORDERINGS: dict[str, Callable[[Value, Value], Value]] = {
    "less_than": operator.lt,
    "less_than_or_equal": operator.le,
    "greater_than": operator.gt,
    "greater_than_or_equal": operator.ge,
}


def fixed_value(program: LoadedProgram, handle: str) -> Value:
    """The value of a literal's or a constant's handle."""
    if constant := program.constants.get(handle):
        return literal_of(constant)
    match LiteralHandle.parse(handle):
        case ("string", text):
            return text
        case ("bool", word):
            return word == "true"
        case ("int" | "float", digits):
            return number(float(digits))
    raise failure("A handle names no value.")


def literal_of(holder: air.Constant | air.Expression) -> Value:
    if (digits := holder.literal_int or holder.literal_float) is not None:
        return number(float(digits))
    return holder.literal_boolean if holder.literal_text is None else holder.literal_text


class Evaluator:
    def __init__(
        self, program: LoadedProgram, graph: IndexedGraph, max_items: int, poll: Callable[[], None]
    ) -> None:
        self._program = program
        self._expressions = graph.expressions
        self._max_items = max_items
        # Raises if the run must end. Lists nest, so one expression can take very long.
        self._poll = poll

    def value(self, handle: str, scope: Object) -> Value:
        kind, name = ref_kind(handle), without_kind(handle)
        if kind == "value":
            if name not in scope:
                raise failure(f"`{name}` has no value here.")
            return scope[name]
        if kind == "expr":
            return self._evaluate(self._expressions[name], scope)
        return fixed_value(self._program, handle)

    def items(self, handle: str, scope: Object) -> list[Value]:
        if not isinstance(found := self.value(handle, scope), list):
            raise failure("A collection is not a list.")
        return found

    def _evaluate(self, expression: air.Expression, scope: Object) -> Value:
        operands = expression.operands
        match expression.kind:
            case "binary_op":
                return self._binary(expression, scope)
            case "value_ref":
                return self.value(expression.value_ref or "", scope)
            case "construct_record" | "copy_record":
                return self._record(expression, scope)
            case "construct_list":
                return self._list([self.value(operand, scope) for operand in operands], expression)
            case "list_comprehension":
                return self._comprehension(expression, scope)
            case "list_concat":
                first, second = (self.items(operand, scope) for operand in operands)
                if len(first) + len(second) > MAX_ELEMENTS:
                    raise failure(f"A list would have more than {MAX_ELEMENTS:,} elements.")
                return first + second
            case "text_join":
                return _joined(self.items(operands[0], scope), self.value(operands[1], scope))
            case "list_sum":
                total: int | float = 0
                for item in self._bounded(operands[0], scope):
                    total = _arithmetic("add", total, item, is_int=expression.type_ref == INT)
                return total
            case "list_sort":
                return _sorted(self._bounded(operands[0], scope))
            case "optional_none":
                return ABSENT
            case "literal_text" | "literal_boolean" | "literal_int" | "literal_float" | "enum_value":
                return literal_of(expression)
            case "field_access":
                record = self.value(operands[0], scope)
                if not isinstance(record, dict) or expression.field_name not in record:
                    raise failure(f"A value has no field `{expression.field_name}`.")
                return record[expression.field_name]
            case "unary_op":
                return not boolean(self.value(operands[0], scope))
            case "text_conversion":
                if not isinstance(scalar := self.value(operands[0], scope), str | int | float):
                    raise failure("Only a scalar can be written as a text.")
                return scalar if isinstance(scalar, str) else compact(scalar)
            case "date_conversion":
                if not is_date(text := self.value(operands[0], scope)):
                    message = "A text is not a valid date in the form `YYYY-MM-DD`."
                    raise RunError(Business.DateValueInvalid, message)
                return text
            case "optional_some":
                return {"present": True, "value": self.value(operands[0], scope)}
            case "optional_present" | "optional_value":
                return _read_optional(expression, self.value(operands[0], scope))
            case _:
                assert_never(expression.kind)

    def _binary(self, last: air.Expression, scope: Object) -> Value:
        """Evaluates a chain of operators without recursion, since a template nests once for each part."""
        chain = [last]
        while (
            left := self._expressions.get(without_kind(chain[-1].operands[0]))
        ) and left.kind == "binary_op":
            chain.append(left)
        result = self.value(chain[-1].operands[0], scope)
        for link in reversed(chain):
            name, (first, second) = link.operator or "", link.operands
            if name not in ("and", "or"):
                types = self._type_of(first), self._type_of(second)
                result = _apply(name, result, self.value(second, scope), link.type_ref, types)
            elif boolean(result) == (name == "and"):
                result = boolean(self.value(second, scope))
        return result

    def _type_of(self, handle: str) -> str | None:
        if literal := LiteralHandle.parse(handle):
            return HANDLE_TYPES[literal.kind]
        expression = self._expressions.get(without_kind(handle))
        typed = expression if ref_kind(handle) == "expr" else self._program.constants.get(handle)
        return typed.type_ref if typed else None

    def _record(self, expression: air.Expression, scope: Object) -> Object:
        types, ref = self._program.types, expression.type_ref
        base = self.value(expression.operands[0], scope) if expression.kind == "copy_record" else {}
        if expression.kind == "copy_record" and (mismatch := types.mismatch(base, ref, "value")):
            raise mismatch.error(Business.RecordCopyInvalid, "The value to copy is not a record of this type")
        built: Object = base | {
            field.name: self.value(field.value_ref, scope) for field in expression.record_fields
        }
        if mismatch := types.mismatch(built, ref, types[ref].name if ref in types else "value"):
            raise mismatch.error(Business.RecordValueInvalid, "A record is not valid")
        return built

    def _list(self, elements: list[Value], expression: air.Expression) -> list[Value]:
        if mismatch := self._program.types.mismatch(elements, expression.type_ref, "list"):
            raise mismatch.error(Business.ListElementTypeMismatch, "A list is not valid")
        return elements

    def _comprehension(self, expression: air.Expression, outer: Object) -> list[Value]:
        collection, element, *conditions = expression.operands
        name, scope, kept = value_name(expression.value_ref or ""), dict(outer), []
        for scope[name] in self._bounded(collection, outer):
            if all(boolean(self.value(condition, scope)) for condition in conditions):
                kept.append(self.value(element, scope))
        return self._list(kept, expression)

    def _bounded(self, handle: str, scope: Object) -> list[Value]:
        self._poll()
        items = self.items(handle, scope)
        if len(items) > self._max_items:
            raise loop_limit_error(self._max_items)
        return items


def loop_limit_error(limit: int) -> RunError:
    message = f"A loop or a list operation would go past {limit} iterations."
    return RunError(Authority.LoopIterationLimitExceeded, message, max_loop_iterations=limit)


def _read_optional(expression: air.Expression, operand: Value) -> Value:
    if not is_optional(operand):
        raise RunError(Business.OptionalValueInvalid, "A value is not an optional.")
    if expression.kind == "optional_present":
        return operand["present"]
    if not operand["present"]:
        raise RunError(Business.OptionalValueAbsent, "The value of an absent optional was read.")
    return operand["value"]


def _joined(texts: list[Value], separator: Value) -> str:
    if not isinstance(separator, str) or not all(isinstance(text, str) for text in texts):
        raise failure("`join` takes a list of texts and a text.")
    _check_text_length(sum(map(len, texts)) + len(separator) * len(texts))
    return separator.join(texts)


def _sorted(items: list[Value]) -> list[Value]:
    if all(map(is_number, items)):
        return sorted(items)
    if not all(isinstance(item, str) for item in items):
        raise failure("`sort` takes a list of numbers or of texts.")
    return sorted(items, key=utf16)


def failure(message: str) -> RunError:
    return RunError(Business.RuntimeFailure, message)


def boolean(value: Value) -> bool:
    if not isinstance(value, bool):
        raise failure("A condition is not a Boolean.")
    return value


def _check_text_length(length: int) -> None:
    if length > MAX_CHARACTERS:
        raise failure(f"A text would be longer than {MAX_CHARACTERS:,} characters.")


def _apply(
    name: str, left: Value, right: Value, result_type: str, types: tuple[str | None, str | None]
) -> Value:
    """Applies a binary operator. The operands' `types`, if known, tell a Date or an enum from a text."""
    if name == "text_concat":
        if not (isinstance(left, str) and isinstance(right, str)):
            raise failure("`++` joins two texts.")
        _check_text_length(len(left) + len(right))
        return left + right
    if name in _ORDERINGS or name in ("equal", "not_equal"):
        return _compare(name, left, right, types)
    if is_date(left) or is_date(right):
        raise RunError(Business.DateOperationInvalid, "There is no arithmetic on dates.")
    return _arithmetic(name, left, right, is_int=result_type == INT)


def _arithmetic(name: str, left: Value, right: Value, *, is_int: bool) -> int | float:
    if not (is_number(left) and is_number(right)) or (is_int and float in (type(left), type(right))):
        raise failure(f"`{name}` takes two {'Ints' if is_int else 'numbers'}.")
    if right == 0 and name in ("divide", "integer_divide", "modulo"):
        raise failure("Division by zero.")
    if name in ("integer_divide", "modulo"):
        # Both round toward zero, where Python rounds down.
        quotient = int(abs(left) // abs(right)) * (1 if (left < 0) == (right < 0) else -1)
        return quotient if name == "integer_divide" else int(left - quotient * right)
    if is_int and name != "divide":
        if abs(whole := int(_ARITHMETIC[name](left, right))) > SAFE_MAXIMUM:
            raise failure(f"An Int is outside the range ±{SAFE_MAXIMUM}.")
        return whole
    if not math.isfinite(result := _ARITHMETIC[name](float(left), float(right))):
        raise failure("A Float has overflowed.")
    return number(result)


def _compare(name: str, left: Value, right: Value, types: tuple[str | None, str | None]) -> bool:
    are_numbers, known = is_number(left) and is_number(right), set(filter(None, types))
    are_dates = known <= {DATE} and is_date(left) and is_date(right)
    if DATE in known and not are_dates:
        raise RunError(Business.DateValueInvalid, "A Date can be compared only with a Date.")
    if name in _ORDERINGS:
        if not (are_numbers or are_dates):
            raise failure("Only two numbers or two dates can be ordered.")
        return bool(_ORDERINGS[name](left, right))
    if not (are_numbers or (type(left) is type(right) and isinstance(left, str | bool) and len(known) < 2)):
        raise failure("Only two scalars of one type can be compared.")
    return bool(left == right) == (name == "equal")
