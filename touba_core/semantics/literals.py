"""Reads the values of literals, and checks them against the constraints of a record's field."""

from __future__ import annotations

import datetime
import math
import re
from typing import NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.semantics.types import DATE, INT, NUMBERS, SCALAR_TYPES, TEXT, UNKNOWN, Type
from touba_core.syntax import tree

SAFE_MAXIMUM = 2**53 - 1
_SAFE_DIGITS = len(str(SAFE_MAXIMUM))

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class Literal(NamedTuple):
    type: Type
    # Decoded for a text or a date; as written for a number or a boolean.
    text: str


def safe_integer(expression: tree.Expression) -> int | None:
    """The value of a bare integer literal, if it is at most the safe maximum."""
    if isinstance(expression, tree.Scalar) and expression.kind == "int" and is_in_range(expression):
        return int(expression.value)
    return None


def is_in_range(scalar: tree.Scalar) -> bool:
    if scalar.kind == "int":
        # The length comes first because Python refuses to convert thousands of digits.
        digits = len(scalar.value)
        return digits < _SAFE_DIGITS or (digits == _SAFE_DIGITS and int(scalar.value) <= SAFE_MAXIMUM)
    return scalar.kind != "float" or math.isfinite(float(scalar.value))


def is_date(text: str) -> bool:
    try:
        return bool(_DATE.fullmatch(text) and datetime.date.fromisoformat(text))
    except ValueError:
        return False


def date_text(expression: tree.Expression) -> tree.Scalar | None:
    """The string in `date("…")`."""
    match expression:
        case tree.BuiltinForm(keyword=keyword, arguments=[tree.Scalar(kind="string") as text]):
            return text if keyword.text == "date" else None
    return None


def date_error(expression: tree.Expression) -> str | None:
    written = date_text(expression)
    if written is None or is_date(written.value):
        return None
    return f"`{shortened(written.value)}` is not a day of the calendar written as `YYYY-MM-DD`."


def literal(expression: tree.Expression) -> Literal | None:
    """The value of a bare string, number in range, boolean or valid `date("…")`."""
    if isinstance(expression, tree.Scalar):
        return Literal(SCALAR_TYPES[expression.kind], expression.value) if is_in_range(expression) else None
    text = date_text(expression)
    return Literal(DATE, text.value) if text and is_date(text.value) else None


def is_empty_list(expression: tree.Expression) -> bool:
    inner = tree.without_parentheses(expression)
    return isinstance(inner, tree.ListLiteral) and not inner.elements


class Constraints(NamedTuple):
    digits_only: bool = False
    length: tuple[int, int] | None = None
    minimum: float | None = None
    maximum: float | None = None

    def broken_by(self, value: Literal) -> str | None:
        """The constraint that a value breaks, if any, worded to follow "must"."""
        if value.type == TEXT:
            if self.digits_only and not (value.text.isascii() and value.text.isdigit()):
                return "be one or more digits, and nothing else"
            return self.broken_by_length(len(value.text))
        if value.type in NUMBERS:
            if self.minimum is not None and float(value.text) < self.minimum:
                return f"be at least {_format_number(self.minimum)}"
            if self.maximum is not None and float(value.text) > self.maximum:
                return f"be at most {_format_number(self.maximum)}"
        return None

    def broken_by_length(self, count: int) -> str | None:
        if self.length is None or self.length[0] <= count <= self.length[1]:
            return None
        low, high = self.length
        wanted = str(low) if low == high else f"{low} to {high}"
        return f"have a length of {wanted}, not {count}"


NO_CONSTRAINTS = Constraints()


class InvalidConstraint(NamedTuple):
    constraint: tree.Constraint
    reason: str


def read_constraints(field: tree.Field, field_type: Type) -> Constraints | InvalidConstraint:
    if not field.constraints:
        return NO_CONSTRAINTS
    found: dict[str, list[tree.Scalar]] = {}
    for constraint in field.constraints:
        word = constraint.keyword.text
        values = [value for value in constraint.values if isinstance(value, tree.Scalar)]
        if len(values) < len(constraint.values):
            return NO_CONSTRAINTS
        reason = f"`{word}` is given twice." if word in found else _constraint_error(word, values, field_type)
        found[word] = values
        if reason is None and word in ("min", "max") and "min" in found and "max" in found:
            low, high = (float(found[bound][0].value) for bound in ("min", "max"))
            reason = "`min` is above `max`, so no value can meet both." if low > high else None
        if reason:
            return InvalidConstraint(constraint, reason)
    length = found.get("length")
    lengths = (int(length[0].value), int(length[-1].value)) if length else None
    minimum = float(found["min"][0].value) if "min" in found else None
    maximum = float(found["max"][0].value) if "max" in found else None
    return Constraints("format" in found, lengths, minimum, maximum)


def _constraint_error(word: str, values: list[tree.Scalar], field_type: Type) -> str | None:
    if word == "format":
        suits, suitable = field_type == TEXT, "`Text`"
        error = None if values[0].value == "digits" else 'The only format is `"digits"`.'
    elif word == "length":
        suits, suitable = field_type == TEXT or bool(field_type.unwrapped("List")), "`Text` and lists"
        error = _length_error(safe_integer(values[0]), safe_integer(values[-1]))
    else:
        suits, suitable = field_type in NUMBERS, "`Int` and `Float`"
        error = _bound_error(values[0].value, field_type)
    return error if suits or field_type is UNKNOWN else f"`{word}` is for {suitable}, not for `{field_type}`."


def _length_error(low: int | None, high: int | None) -> str | None:
    if low is None or high is None:
        return f"A length is {SAFE_MAXIMUM} at most."
    return "This range is empty: its first number is above its second." if low > high else None


def _bound_error(spelling: str, field_type: Type) -> str | None:
    if not math.isfinite(float(spelling)):
        return "This number is too large for a `Float`."
    if field_type == INT and spelling.partition(".")[2].strip("0"):
        return "A bound on an `Int` is a whole number."
    if field_type == INT and float(spelling) > SAFE_MAXIMUM:
        return f"A bound on an `Int` is {SAFE_MAXIMUM} at most."
    return None


def _format_number(number: float) -> str:
    return repr(number).removesuffix(".0")
