"""Compares a value with what a scenario says of it. A pattern may leave out keys, at any depth."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from touba_core.manifest.problems import JsonPath
from touba_core.runtime.values import Value


class Difference(NamedTuple):
    path: JsonPath
    expected: Value
    actual: Value


def differences(pattern: Value, value: Value, path: JsonPath = ()) -> Iterator[Difference]:
    if isinstance(pattern, dict) and isinstance(value, dict) and pattern.keys() <= value.keys():
        for key, inner in pattern.items():
            yield from differences(inner, value[key], (*path, key))
    elif isinstance(pattern, list) and isinstance(value, list) and len(pattern) == len(value):
        for index, inner in enumerate(pattern):
            yield from differences(inner, value[index], (*path, index))
    # Python holds `true` and `1` equal.
    elif pattern != value or isinstance(pattern, bool) != isinstance(value, bool):
        yield Difference(path, pattern, value)


def matches(pattern: Value, value: Value) -> bool:
    return next(differences(pattern, value), None) is None


def shared_pattern(one: Value, other: Value) -> tuple[Value] | None:
    """The fullest pattern that matches both, if there is any."""
    if isinstance(one, dict) and isinstance(other, dict):
        parts = ((key, shared_pattern(one[key], other[key])) for key in one if key in other)
        return ({key: part[0] for key, part in parts if part},)
    if isinstance(one, list) and isinstance(other, list) and len(one) == len(other):
        elements = [part[0] for part in map(shared_pattern, one, other) if part]
        return (elements,) if len(elements) == len(one) else None
    return (one,) if matches(one, other) else None


def dotted(path: JsonPath) -> str:
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")
