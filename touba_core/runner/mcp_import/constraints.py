"""Reads a schema's constraints: as bounds where Touba has them, and as remarks for a comment where not."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Sequence
from dataclasses import replace

from touba_core.base.diagnostic import shortened
from touba_core.manifest.mcp.record import Shape
from touba_core.runner.mcp_import.schemas import Case, UntypableError
from touba_core.semantics.literals import SAFE_MAXIMUM

_DIGITS = re.compile(r"\^(?:\\d|\[0-9\])(?:\+|\{([1-9][0-9]{0,8})(?:(,)([0-9]{0,9}))?\})\$")
_REMARKED = (
    *("default", "format", "pattern", "exclusiveMinimum", "exclusiveMaximum", "multipleOf"),
    *("uniqueItems", "deprecated"),
)
_MAX_REMARK = 200

_Bounds = tuple[list[int | float], list[int | float]]


def constrained(shape: Shape, cases: Sequence[Case]) -> Shape:
    """Adds the tightest bounds that refuse no value of any of the cases."""
    each = [_constrained(shape, case) for case in cases]
    lows = [one.low for one in each if one.low is not None]
    highs = [one.high for one in each if one.high is not None]
    return replace(
        shape,
        low=min(lows) if len(lows) == len(each) else None,
        high=max(highs) if len(highs) == len(each) else None,
        is_digits=all(one.is_digits for one in each),
    )


def remarks(cases: Sequence[Case], shape: Shape) -> tuple[str, ...]:
    """What the cases all say that the shape does not, such as `default 10`."""
    while shape.kind == "optional":
        shape = shape.inner
    is_in_shape = {
        "format": shape.kind == "Date",
        "pattern": shape.is_digits,
        "exclusiveMinimum": shape.kind == "Int",
        "exclusiveMaximum": shape.kind == "Int",
    }
    found = []
    for keyword in _REMARKED:
        values = cases[0].all(keyword)
        if not values or is_in_shape.get(keyword) or any(case.all(keyword) != values for case in cases):
            continue
        if values[0] is not None and (keyword == "default" or values[0] is not False):
            found.append(f"{keyword} {shortened(json.dumps(values[0], ensure_ascii=False), _MAX_REMARK)}")
    return tuple(found)


def _constrained(shape: Shape, case: Case) -> Shape:
    is_number = shape.kind in ("Int", "Float")
    lows, highs = _number_bounds(case, shape.kind == "Int") if is_number else _length_bounds(case)
    patterns = (
        pattern for pattern in case.all("pattern") if shape.kind == "Text" and isinstance(pattern, str)
    )
    digits = [found for pattern in patterns if (found := _DIGITS.fullmatch(pattern))]
    for least, comma, most in (found.groups() for found in digits):
        lows += [int(least)] if least else []
        highs += [int(most)] if most else [int(least)] if least and not comma else []
    low = max(lows, default=-math.inf if is_number else 0)
    high = min(highs, default=math.inf)
    if low > high or (shape.kind != "Float" and (low > SAFE_MAXIMUM or high < -SAFE_MAXIMUM)):
        raise UntypableError(case.nodes[-1].pointer, "no value lies within its bounds")
    # zod gives every integer the bounds that `Int` has anyway.
    has_low = abs(low) < SAFE_MAXIMUM and (is_number or low > 0)
    return replace(
        shape,
        low=low if has_low else None,
        high=high if abs(high) < SAFE_MAXIMUM else None,
        is_digits=bool(digits),
    )


def _number_bounds(case: Case, is_whole: bool) -> _Bounds:
    lows, highs = case.numbers("minimum"), case.numbers("maximum")
    above, below = case.numbers("exclusiveMinimum"), case.numbers("exclusiveMaximum")
    if not is_whole:
        # Touba's bounds are inclusive, so this lets one value too many through.
        return [*lows, *above], [*highs, *below]
    # In draft 4 these keywords are flags on `minimum` and `maximum`.
    above += lows if any(flag is True for flag in case.all("exclusiveMinimum")) else []
    below += highs if any(flag is True for flag in case.all("exclusiveMaximum")) else []
    return (
        [*map(math.ceil, lows), *(math.floor(bound) + 1 for bound in above)],
        [*map(math.floor, highs), *(math.ceil(bound) - 1 for bound in below)],
    )


def _length_bounds(case: Case) -> _Bounds:
    what = {"string": "Length", "array": "Items", "object": "Properties"}[case.type]
    lows, highs = case.numbers(f"min{what}"), case.numbers(f"max{what}")
    return [0, *map(math.ceil, lows)], [*map(math.floor, highs)]
