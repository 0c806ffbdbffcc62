"""Run-time values: plain JSON, never changed in place. A whole number is an `int` if it is a safe one."""

from __future__ import annotations

import json
import sys
from typing import Any, Final

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.base import strict_json
from touba_core.runtime.errors import Business, RunError

Value = Any
Object = dict[str, Any]

# The result of a graph or a tool that gives none.
NOTHING: Final = None
ABSENT: Final = {"present": False}

# The language sets no limit, but doubling a text in a loop would otherwise take the machine down.
MAX_CHARACTERS = 64 * 1024 * 1024
MAX_ELEMENTS = 4 * 1024 * 1024
MAX_DEPTH = 200

_COMPACT = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"))


def present(value: Value) -> Object:
    return ABSENT if value is None else {"present": True, "value": value}


def without_none(**fields: Any) -> Object:
    return {key: value for key, value in fields.items() if value is not None}


def is_number(value: Value) -> bool:
    return type(value) in (int, float)


def number(value: float) -> int | float:
    """Normalises a number as JavaScript, which has one kind of them, would: the Float three is `3`."""
    return int(value) if value.is_integer() and abs(value) <= SAFE_MAXIMUM else value


def kind_of(value: Value) -> str:
    if isinstance(value, float):
        return "integer" if value.is_integer() else "number"
    kinds = {bool: "boolean", int: "integer", str: "string", list: "array", dict: "object"}
    return kinds.get(type(value), "null")


def utf16(text: str) -> bytes:
    """Encodes a text so that it sorts as in JavaScript, and is twice as long as JavaScript's `length`."""
    return text.encode("utf-16-be")


def compact(value: Value) -> str:
    return _COMPACT.encode(value)


def to_value(value: object, depth: int = 0) -> Value:
    """Copies a value from outside into our form. `ValueError` says why it is not a JSON value."""
    if depth > MAX_DEPTH:
        raise ValueError(f"it nests deeper than {MAX_DEPTH} levels")
    match value:
        case None | bool():
            return value
        case str():
            if not value.isascii() and any("\ud800" <= char <= "\udfff" for char in value):
                raise ValueError("it holds half of a surrogate pair")
            return value
        case int() | float():
            if not abs(value) <= sys.float_info.max:
                raise ValueError("it holds a number that is not finite")
            return number(float(value))
        case list():
            return [to_value(element, depth + 1) for element in value]
        case dict() if all(isinstance(key, str) for key in value):
            return {to_value(key): to_value(member, depth + 1) for key, member in value.items()}
    raise ValueError("it is not JSON")


def read_json(data: str | bytes) -> Value:
    """Parses UTF-8 JSON. Raises `ValueError`, which for a repeated key is a `RepeatedKeyError`."""
    try:
        text = data if isinstance(data, str) else data.decode()
        return to_value(strict_json.loads(text, parse_int=float))
    except RecursionError:
        raise ValueError(f"it nests deeper than {MAX_DEPTH} levels") from None


def refuse_if_huge(value: Value) -> None:
    """Refuses a value too large to write out. With shared parts, it may be cheap to build."""
    sizes: dict[int, int] = {}

    def size(part: Value, depth: int) -> int:
        if isinstance(part, str):
            return len(part) + 1
        if not isinstance(part, list | dict):
            return 1
        if depth > MAX_DEPTH:
            raise RunError(Business.RuntimeFailure, f"A value nests deeper than {MAX_DEPTH} levels.")
        if id(part) not in sizes:
            inside = part.values() if isinstance(part, dict) else part
            sizes[id(part)] = 1 + sum(size(inner, depth + 1) for inner in inside)
        return sizes[id(part)]

    if size(value, 0) > MAX_CHARACTERS:
        raise RunError(Business.RuntimeFailure, "A value is larger than 64 MiB.")
