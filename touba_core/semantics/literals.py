"""Values that are known without running anything."""

from __future__ import annotations

import datetime
import math
import re
from typing import NamedTuple

from touba_core.base.diagnostic import shortened
from touba_core.semantics.types import DATE, SCALAR_TYPES, Type
from touba_core.syntax import tree

SAFE_MAXIMUM = 2**53 - 1

_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


class Literal(NamedTuple):
    type: Type
    # Decoded for a text or a date; as written for a number or a boolean.
    text: str


def safe_integer(expression: tree.Expression) -> int | None:
    """The value of what is directly an integer literal, if it is at most the safe maximum."""
    if isinstance(expression, tree.Scalar) and expression.kind == "int" and is_in_range(expression):
        return int(expression.value)
    return None


def is_in_range(scalar: tree.Scalar) -> bool:
    if scalar.kind == "int":
        # The length comes first because Python refuses to convert thousands of digits.
        return len(scalar.value) <= len(str(SAFE_MAXIMUM)) and int(scalar.value) <= SAFE_MAXIMUM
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


def date_flaw(expression: tree.Expression) -> str | None:
    written = date_text(expression)
    if written is None or is_date(written.value):
        return None
    return f"`{shortened(written.value)}` is not a day of the calendar written as `YYYY-MM-DD`."


def literal(expression: tree.Expression) -> Literal | None:
    """What is directly a string, a number in range, a boolean or a valid `date("…")`."""
    if isinstance(expression, tree.Scalar):
        return Literal(SCALAR_TYPES[expression.kind], expression.value) if is_in_range(expression) else None
    text = date_text(expression)
    return Literal(DATE, text.value) if text and is_date(text.value) else None


def is_empty_list(expression: tree.Expression) -> bool:
    inner = tree.without_parentheses(expression)
    return isinstance(inner, tree.ListLiteral) and not inner.elements
