"""Walks a value of a scenario beside its type. It reads symbols, so it works while a source has errors."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.air.loader.literals import is_date
from touba_core.base.diagnostic import listing
from touba_core.base.places import Member
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.ide.scenarios.slots import Keys, Part, keys_of
from touba_core.manifest.problems import JsonPath
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.runtime.values import BEYOND_INT, is_beyond_int
from touba_core.semantics.literals import SAFE_MAXIMUM, Literal
from touba_core.semantics.types import BOOLEAN, DATE, FLOAT, INT, TEXT, UNKNOWN, Type

_MOST_DEPTH = 200
_SCALARS: dict[Type, tuple[Callable[[Any], object], str]] = {
    TEXT: (lambda value: isinstance(value, str), "a text"),
    BOOLEAN: (lambda value: isinstance(value, bool), "`true` or `false`"),
    INT: (lambda value: type(value) is int and abs(value) <= SAFE_MAXIMUM, "a whole number"),
    FLOAT: (lambda value: type(value) in (int, float), "a number"),
    DATE: (is_date, "a day written as `YYYY-MM-DD`"),
}


class Named(NamedTuple):
    """A parameter, a field or a member of an enum."""

    path: JsonPath
    is_on_key: bool
    member: Member
    home: Path


class Misfit(NamedTuple):
    path: JsonPath
    message: str
    is_on_key: bool = False
    # What was probably meant.
    wanted: str | None = None
    help: str | None = None


def enum_of(program: Program, part: Part) -> Item | None:
    ref = part.shape.declaration if isinstance(part.shape, Type) else None
    item = ref and program.declaration(ref)
    return item if item and item.symbol and item.symbol.is_enum else None


def walk(
    program: Program, value: object, part: Part, path: JsonPath, *, is_pattern: bool
) -> Iterator[Named | Misfit]:
    shape = part.shape
    if shape is UNKNOWN or len(path) > _MOST_DEPTH:
        return
    if keys := keys_of(program, shape):
        yield from _of_object(program, value, part, keys, path, is_pattern)
        return
    assert isinstance(shape, Type)
    broken = None
    if element := shape.unwrapped("List"):
        if not isinstance(value, list):
            yield Misfit(path, f"This must be a list, of `{element}`.")
            return
        for index, inner in enumerate(value):
            yield from walk(program, inner, Part(element), (*path, index), is_pattern=is_pattern)
        broken = part.constraints.broken_by_length(len(value))
    elif (enum := enum_of(program, part)) and (symbol := enum.symbol) and symbol.members:
        if isinstance(value, str) and value in symbol.members:
            yield Named(path, False, Member(symbol.ref, value), enum.path)
        elif not symbol.doubts:
            near = nearest(value, symbol.members) if isinstance(value, str) else None
            yield Misfit(
                path, f"This must be {listing(symbol.members, 'or')}.", False, near, did_you_mean(near)
            )
    elif shape in _SCALARS:
        holds, noun = _SCALARS[shape]
        written = value if isinstance(value, str) else json.dumps(value)
        broken = part.constraints.broken_by(Literal(shape, written)) if holds(value) else f"be {noun}"
        if shape == INT and is_beyond_int(value):
            yield Misfit(path, f"This {BEYOND_INT}.")
            return
    if broken:
        yield Misfit(path, f"This must {broken}.")


def _of_object(
    program: Program, value: object, part: Part, keys: Keys, path: JsonPath, is_pattern: bool
) -> Iterator[Named | Misfit]:
    is_optional = isinstance(part.shape, Type) and part.shape.unwrapped("Optional")
    if is_optional and not _is_optional(value, is_pattern):
        yield Misfit(path, 'This must be `{"present": false}` or `{"present": true, "value": …}`.')
        return
    if not isinstance(value, dict):
        yield Misfit(path, f"This must be an object{f' with {listing(keys.parts)}' if keys.parts else ''}.")
        return
    missing = [name for name in keys.parts if name not in value]
    for name, inner in value.items():
        if found := keys.parts.get(name):
            if found.member and found.home:
                yield Named((*path, name), True, found.member, found.home)
            yield from walk(program, inner, found, (*path, name), is_pattern=is_pattern)
        elif not keys.may_have_others:
            near = nearest(name, missing)
            # A misspelt key is one mistake, though the key that was meant is missing too.
            missing = [other for other in missing if other != near]
            known = f"Its keys are {listing(keys.parts)}." if keys.parts else "It takes none."
            yield Misfit(
                (*path, name), "This object has no such key.", True, near, did_you_mean(near) or known
            )
    if missing and not (is_pattern or keys.may_lack_some):
        yield Misfit(path, f"{f'`{path[-1]}`' if len(path) == 1 else 'This'} lacks {listing(missing)}.")


def _is_optional(value: object, is_pattern: bool) -> bool:
    if not isinstance(value, dict) or not value.keys() <= {"present", "value"}:
        return False
    if value.get("present") is False:
        return "value" not in value
    return is_pattern or len(value) == 2
