"""The bytes of an AIR file, and the digest by which traces and checkpoints identify it."""

from __future__ import annotations

import hashlib
import json
import math
from decimal import Decimal
from json.encoder import encode_basestring
from typing import TYPE_CHECKING

# Reading a journal imports this module, and must not load pydantic.
if TYPE_CHECKING:
    from pydantic import BaseModel

SAFE_MAXIMUM = 2**53 - 1

_dumps = json.JSONEncoder(ensure_ascii=False).encode


def digest(value: object) -> str:
    """Hashes a parsed JSON value. Raises `ValueError` for a number that no finite double holds."""
    return f"sha256:{hashlib.sha256(compact(value).encode()).hexdigest()}"


def compact(value: object) -> str:
    """The text that is hashed: keys sorted, no whitespace, and numbers as ECMAScript prints them."""
    # Hashing is much of a load's time, and nearly every value in AIR is one of these two.
    if type(value) is str:
        return encode_basestring(value)
    if type(value) is int and abs(value) <= SAFE_MAXIMUM:
        return str(value)
    if isinstance(value, dict):
        return (
            "{" + ",".join([f"{encode_basestring(key)}:{compact(value[key])}" for key in sorted(value)]) + "}"
        )
    if isinstance(value, list):
        return "[" + ",".join(map(compact, value)) + "]"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _number(value)
    return _dumps(value)


def _number(number: float) -> str:
    # ECMAScript has only doubles, so a larger integer is rounded to one.
    double = float(Decimal(number))
    if not math.isfinite(double):
        raise ValueError("a number is beyond the range of a double")
    if double == 0:
        return "0"
    shortest = repr(double)
    if 1e-6 <= abs(double) < 1e21:
        return format(Decimal(shortest), "f").removesuffix(".0")
    mantissa, _, exponent = shortest.partition("e")
    return f"{mantissa}e{int(exponent):+}"


def render(part: BaseModel) -> str:
    # Unlike `json.dumps`, pydantic spells very small floats as the reference does: `0.00001`, `1e-6`.
    return part.model_dump_json(indent=2) + "\n"
