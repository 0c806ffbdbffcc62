"""The binary operators, with JavaScript's numbers. Only hand-edited AIR can give one a wrong operand."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.literals import is_date
from touba_core.runtime.codes import Business
from touba_core.runtime.endings import RunError
from touba_core.runtime.values import MOST_CHARACTERS, Value, is_number, number

_DATE = "builtin:Date"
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


def failure(message: str) -> RunError:
    return RunError(Business.RuntimeFailure, message)


def boolean(value: Value) -> bool:
    if not isinstance(value, bool):
        raise failure("A condition is not a Boolean.")
    return value


def refuse_longer_text(length: int) -> None:
    if length > MOST_CHARACTERS:
        raise failure(f"A text would be longer than {MOST_CHARACTERS:,} characters.")


def applied(
    name: str, left: Value, right: Value, result_type: str, types: tuple[str | None, str | None]
) -> Value:
    """`types` are those of the operands, where AIR tells them. A Date and an enum are texts at run time."""
    if name == "text_concat":
        if not (isinstance(left, str) and isinstance(right, str)):
            raise failure("`++` joins two texts.")
        refuse_longer_text(len(left) + len(right))
        return left + right
    if name in _ORDERINGS or name in ("equal", "not_equal"):
        return _compared(name, left, right, types)
    if is_date(left) or is_date(right):
        raise RunError(Business.DateOperationInvalid, "There is no arithmetic on dates.")
    return arithmetic(name, left, right, is_int=result_type == "builtin:Int")


def arithmetic(name: str, left: Value, right: Value, *, is_int: bool) -> int | float:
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
            raise failure(f"An Int has left the range of ±{SAFE_MAXIMUM}.")
        return whole
    if not math.isfinite(result := _ARITHMETIC[name](float(left), float(right))):
        raise failure("A Float has overflowed.")
    return number(result)


def _compared(name: str, left: Value, right: Value, types: tuple[str | None, str | None]) -> bool:
    are_numbers, known = is_number(left) and is_number(right), set(filter(None, types))
    are_dates = known <= {_DATE} and is_date(left) and is_date(right)
    if _DATE in known and not are_dates:
        raise RunError(Business.DateValueInvalid, "A Date can be compared only with a Date.")
    if name in _ORDERINGS:
        if not (are_numbers or are_dates):
            raise failure("Only two numbers or two dates have an order.")
        return bool(_ORDERINGS[name](left, right))
    if not (are_numbers or (type(left) is type(right) and isinstance(left, str | bool) and len(known) < 2)):
        raise failure("Only two scalars of one type can be compared.")
    return bool(left == right) == (name == "equal")
