"""The constraints and the default of a record's field."""

from __future__ import annotations

import math
from typing import NamedTuple

from touba_core.semantics.literals import SAFE_MAXIMUM, Literal, safe_integer
from touba_core.semantics.types import INT, NUMBERS, TEXT, UNKNOWN, Type
from touba_core.syntax import tree


class Constraints(NamedTuple):
    digits_only: bool = False
    length: tuple[int, int] | None = None
    minimum: float | None = None
    maximum: float | None = None

    def broken_by(self, value: Literal) -> str | None:
        """What the value would have to be, worded to follow "must"."""
        if value.type == TEXT:
            if self.digits_only and not (value.text.isascii() and value.text.isdigit()):
                return "be one or more digits, and nothing else"
            return self.broken_by_length(len(value.text))
        if value.type in NUMBERS:
            if self.minimum is not None and float(value.text) < self.minimum:
                return f"be at least {_plain(self.minimum)}"
            if self.maximum is not None and float(value.text) > self.maximum:
                return f"be at most {_plain(self.maximum)}"
        return None

    def broken_by_length(self, count: int) -> str | None:
        if self.length is None or self.length[0] <= count <= self.length[1]:
            return None
        low, high = self.length
        wanted = str(low) if low == high else f"{low} to {high}"
        return f"have a length of {wanted}, not {count}"


class IllFormed(NamedTuple):
    constraint: tree.Constraint
    reason: str


def read_constraints(field: tree.Field, field_type: Type) -> Constraints | IllFormed:
    found: dict[str, list[tree.Scalar]] = {}
    for constraint in field.constraints:
        word = constraint.keyword.text
        values = [value for value in constraint.values if isinstance(value, tree.Scalar)]
        if len(values) < len(constraint.values):
            return Constraints()
        reason = f"`{word}` is given twice." if word in found else _flaw(word, values, field_type)
        found[word] = values
        if reason is None and word in ("min", "max") and found.keys() >= {"min", "max"}:
            low, high = (float(found[bound][0].value) for bound in ("min", "max"))
            reason = "`min` is above `max`, so no value can meet both." if low > high else None
        if reason:
            return IllFormed(constraint, reason)
    length = found.get("length")
    return Constraints(
        digits_only="format" in found,
        length=(int(length[0].value), int(length[-1].value)) if length else None,
        minimum=float(found["min"][0].value) if "min" in found else None,
        maximum=float(found["max"][0].value) if "max" in found else None,
    )


def _flaw(word: str, values: list[tree.Scalar], field_type: Type) -> str | None:
    if word == "format":
        suits, suitable = field_type == TEXT, "`Text`"
        flaw = None if values[0].value == "digits" else 'The only format is `"digits"`.'
    elif word == "length":
        suits, suitable = field_type == TEXT or bool(field_type.unwrapped("List")), "`Text` and lists"
        flaw = _length_flaw(safe_integer(values[0]), safe_integer(values[-1]))
    else:
        suits, suitable = field_type in NUMBERS, "`Int` and `Float`"
        flaw = _bound_flaw(values[0].value, field_type)
    return flaw if suits or field_type is UNKNOWN else f"`{word}` is for {suitable}, not for `{field_type}`."


def _length_flaw(low: int | None, high: int | None) -> str | None:
    if low is None or high is None:
        return f"A length is {SAFE_MAXIMUM} at most."
    return "This range is empty: its first number is above its second." if low > high else None


def _bound_flaw(spelling: str, field_type: Type) -> str | None:
    if not math.isfinite(float(spelling)):
        return "This number is too large for a `Float`."
    if field_type == INT and spelling.partition(".")[2].strip("0"):
        return "A bound on an `Int` is a whole number."
    if field_type == INT and float(spelling) > SAFE_MAXIMUM:
        return f"A bound on an `Int` is {SAFE_MAXIMUM} at most."
    return None


def _plain(number: float) -> str:
    return repr(number).removesuffix(".0")
