"""Checks the JSON that someone has typed into a form, before anything has rounded its numbers."""

from __future__ import annotations

import json
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import NamedTuple

from touba_core.ide.running.misfits import Misfit, misfits
from touba_core.manifest import json_values
from touba_core.manifest.json_values import JsonPath
from touba_core.runtime.values import Object, number, read_json


class Verdict(NamedTuple):
    misfits: list[Misfit]
    # A run would get the very value that was typed, be it of the right type or not.
    is_exact: bool


class _Number(str):
    """As it was typed."""


def check_typed(text: str, schema: Object) -> Verdict:
    text = text.removeprefix("\ufeff")
    try:
        json_values.parse(text)
        value = read_json(text)
    except json_values.AmbiguousJsonError as error:
        return Verdict([Misfit(one.path, "is given twice") for one in error.repeats], is_exact=False)
    except json_values.NotJsonError as error:
        line = text.count("\n", 0, error.offset) + 1
        return Verdict([Misfit((), f"is not JSON at line {line}: {str(error).rstrip('.')}")], is_exact=False)
    except (ValueError, OverflowError) as error:
        return Verdict([Misfit((), f"cannot be used: {error}")], is_exact=False)
    typed = json.loads(text, parse_int=_Number, parse_float=_Number)
    wrong, changed = list(misfits(value, schema)), list(_changes(typed, ()))
    blamed = {one.path for one in wrong}
    return Verdict([*wrong, *(one for one in changed if one.path not in blamed)], is_exact=not changed)


def _changes(typed: object, path: JsonPath) -> Iterator[Misfit]:
    if isinstance(typed, _Number) and not _survives(typed):
        yield Misfit(path, f"has more digits than a number can hold, and would become {number(float(typed))}")
    elif isinstance(typed, dict):
        for name, member in typed.items():
            yield from _changes(member, (*path, name))
    elif isinstance(typed, list):
        for index, element in enumerate(typed):
            yield from _changes(element, (*path, index))


def _survives(written: str) -> bool:
    try:
        return Decimal(written) == Decimal(repr(float(written)))
    except InvalidOperation:
        return False
