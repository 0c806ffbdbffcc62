"""Indexes that narrow a search among many patterns, or many values, to those that may match.

A pattern's *shape* lists the places at which it fixes something, and its *key* what it fixes there. A value
can match only if it has the same key at those places. A file has few shapes, however many patterns it has.
An index may offer too much and never too little, so the caller still compares each candidate in full.
"""

from __future__ import annotations

import heapq
from collections import OrderedDict
from collections.abc import Hashable, Iterator, Sequence
from typing import NamedTuple

from touba_core.manifest.json_values import JsonPath
from touba_core.runtime.values import Value
from touba_core.scenarios.text_patterns import TextPattern


class _Place(NamedTuple):
    path: JsonPath
    # For a text with placeholders, the lengths of the fixed parts at its start and at its end.
    ends: tuple[int, int] | None = None

    def read(self, value: Value) -> Hashable:
        """Reads the scalar at this place. None if there is none."""
        for step in self.path:
            if isinstance(step, int):
                value = value[step] if isinstance(value, list) and step < len(value) else None
            else:
                value = value.get(step) if isinstance(value, dict) else None
        if self.ends and isinstance(value, str):
            return value[: self.ends[0]], value[len(value) - self.ends[1] :]
        return None if isinstance(value, (dict, list)) else value


_Shape = tuple[_Place, ...]
_Key = tuple[Hashable, ...]


def _places(pattern: Value, path: JsonPath = ()) -> Iterator[_Place]:
    if isinstance(pattern, dict):
        for key in sorted(pattern):
            yield from _places(pattern[key], (*path, key))
    elif isinstance(pattern, list):
        for index, inner in enumerate(pattern):
            yield from _places(inner, (*path, index))
    elif isinstance(pattern, TextPattern):
        yield _Place(path, (len(pattern.parts[0]), len(pattern.parts[-1])))
    else:
        yield _Place(path)


def _key(shape: _Shape, value: Value) -> _Key:
    return tuple(place.read(value) for place in shape)


class PatternIndex:
    """Numbered patterns, to be searched by a value."""

    def __init__(self) -> None:
        # A plain dict takes longer to find its first key with each key that is removed before it.
        self._shapes: dict[_Shape, dict[_Key, OrderedDict[int, None]]] = {}
        self._buckets: dict[int, OrderedDict[int, None]] = {}

    def add(self, number: int, pattern: Value) -> None:
        shape = tuple(_places(pattern))
        bucket = self._shapes.setdefault(shape, {}).setdefault(_key(shape, pattern), OrderedDict())
        bucket[number] = None
        self._buckets[number] = bucket

    def remove(self, number: int) -> None:
        del self._buckets.pop(number)[number]

    def candidates(self, value: Value) -> Iterator[int]:
        """Yields the patterns that may match, in rising order if they were added in that order."""
        buckets = (by_key.get(_key(shape, value), ()) for shape, by_key in self._shapes.items())
        return iter(heapq.merge(*buckets))


class ValueIndex:
    """A list of values, to be searched by a pattern."""

    def __init__(self, values: Sequence[Value]) -> None:
        self._values = values
        self._shapes: dict[_Shape, dict[_Key, list[int]]] = {}

    def candidates(self, pattern: Value) -> Sequence[int]:
        """Lists the positions of the values that may match, in rising order."""
        shape = tuple(_places(pattern))
        if shape not in self._shapes:
            by_key = self._shapes[shape] = {}
            for position, value in enumerate(self._values):
                by_key.setdefault(_key(shape, value), []).append(position)
        return self._shapes[shape].get(_key(shape, pattern), ())
