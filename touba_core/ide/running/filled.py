"""Reads a file that the author has filled in."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.ide.running.misfits import misfit
from touba_core.manifest import json_values
from touba_core.manifest.json_tree import parse_json
from touba_core.runtime.values import Object, Value, read_json


class Mistake(NamedTuple):
    start: int
    end: int
    message: str


class Filled(NamedTuple):
    # Empty if the file holds no value at all. One that misfits can still be sent, to see it refused.
    values: list[Value]
    mistake: Mistake | None = None


def read_filled(text: str, schema: Object, key: str | None = None) -> Filled:
    """With a `key`, the value stands under it, and the rest of the file is only for the author to read."""
    try:
        json_values.parse(text)
        value = read_json(text.removeprefix("\ufeff"))
    except json_values.AmbiguousJsonError as error:
        return Filled([], Mistake(error.offset, error.repeats[0].end, str(error)))
    except json_values.NotJsonError as error:
        return Filled([], Mistake(error.offset, min(error.offset + 1, len(text)), str(error)))
    except (ValueError, OverflowError) as error:
        return Filled([], Mistake(0, 1, f"The file cannot be used: {error}."))
    if key and key not in json_values.members_at(value):
        return Filled([], Mistake(0, 1, f"The file lacks `{key}`."))
    value = value[key] if key else value
    if (wrong := misfit(value, schema, (key,) if key else ())) is None:
        return Filled([value])
    root = parse_json(text)
    assert root is not None
    node = root.trail(wrong.path)[-1]
    end = node.start + 1 if node.kind in ("object", "array") else node.end
    return Filled([value], Mistake(node.start, end, wrong.sentence))
