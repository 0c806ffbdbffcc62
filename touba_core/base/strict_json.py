"""Reads JSON, and refuses an object that has the same key twice.

JSON parsers keep the last of two equal keys and silently drop the first. A second binding of one tool
would then remove an approval that a reader of the file can still see. Every reader of JSON that comes from
outside goes through `loads`, directly or through a wrapper such as `manifest.json_values.parse`.
"""

from __future__ import annotations

import json
import re
from collections.abc import Callable
from typing import Any, NamedTuple

from touba_core.base.diagnostic import shortened

_STRING_OR_PUNCTUATION = re.compile(r'("(?:[^"\\]|\\.)*+")(\s*:)?|[{}\[\],]')
_MAX_KEY_SHOWN = 200


class RepeatedKey(NamedTuple):
    """A key that an earlier member of its object already has. Offsets count code points."""

    key: str
    # The keys and indexes that lead to the member, with `key` last.
    path: tuple[str | int, ...]
    start: int
    end: int
    # The span of the earlier key.
    first_start: int
    first_end: int

    def complaint(self, redact: Callable[[str], str] = str) -> str:
        """A clause that names the key and quotes no value. `redact` sees the key before it is shortened."""
        return f"the key `{shortened(redact(self.key), _MAX_KEY_SHOWN)}` is given twice in one object"

    @property
    def message(self) -> str:
        complaint = self.complaint()
        return f"{complaint[0].upper()}{complaint[1:]}. Keep only one of them."


class RepeatedKeyError(ValueError):
    """The text is well-formed JSON, but repeats a key. The message names the first repeated key."""

    def __init__(self, repeats: list[RepeatedKey]) -> None:
        super().__init__(repeats[0].complaint())
        self.repeats = repeats
        self.key = repeats[0].key


def loads(text: str, **hooks: Any) -> Any:
    """`json.loads` with the same hooks for numbers, which also raises `RepeatedKeyError`."""
    has_repeats = False

    def to_object(members: list[tuple[str, Any]]) -> dict[str, Any]:
        nonlocal has_repeats
        found = dict(members)
        if len(found) < len(members):
            has_repeats = True
        return found

    value = json.loads(text, object_pairs_hook=to_object, **hooks)
    if has_repeats:
        raise RepeatedKeyError(_repeats_in(text))
    return value


def repeated_keys(text: str) -> list[RepeatedKey]:
    """The repeated keys of a text, in order. A text that is not JSON has none."""
    try:
        loads(text, parse_int=float)
    except RepeatedKeyError as error:
        return error.repeats
    except (ValueError, RecursionError):
        pass
    return []


def _repeats_in(text: str) -> list[RepeatedKey]:
    """Finds the positions of repeated keys, which `json` does not report. The text must be well formed."""
    repeats = []
    # For each open object or array: where each key first occurs, and its current key or index.
    seen: list[dict[str, tuple[int, int]]] = []
    path: list[str | int] = []
    for token in _STRING_OR_PUNCTUATION.finditer(text):
        if token[2]:
            key = path[-1] = json.loads(token[1])
            if (first := seen[-1].setdefault(key, token.span(1))) != token.span(1):
                repeats.append(RepeatedKey(key, tuple(path), *token.span(1), *first))
        elif token[0] in ("{", "["):
            seen.append({})
            path.append(0)
        elif token[0] in ("}", "]"):
            seen.pop()
            path.pop()
        elif token[0] == "," and isinstance(index := path[-1], int):
            path[-1] = index + 1
    return repeats
