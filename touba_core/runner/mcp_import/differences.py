"""Says how two JSON values differ, such as a tool's schema at its import and today."""

from __future__ import annotations

import json
from collections.abc import Iterator

_MAX_SHOWN = 100
_CONTEXT = 20
# JSON Schema gives the order of these arrays no meaning, and some servers build them from sets.
_UNORDERED = ("required", "enum", "type")
_ABSENT = object()


def differences(old: object, new: object, path: tuple[str, ...] = ()) -> Iterator[str]:
    """Yields a phrase for each place that differs. The order of keys is no difference."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in sorted(old.keys() | new.keys()):
            yield from differences(old.get(key, _ABSENT), new.get(key, _ABSENT), (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and path and path[-1] in _UNORDERED:
        if sorted(map(_text, old)) != sorted(map(_text, new)):
            yield _changed(path, old, new)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, (one, other) in enumerate(zip(old, new, strict=True)):
            yield from differences(one, other, (*path, str(index)))
    elif old is _ABSENT:
        yield f"{'.'.join(path)} was added: {_cut(_text(new))}"
    elif new is _ABSENT:
        yield f"{'.'.join(path)} was removed"
    # Python takes `true` for 1.
    elif old != new or isinstance(old, bool) != isinstance(new, bool):
        yield _changed(path, old, new)


def _changed(path: tuple[str, ...], old: object, new: object) -> str:
    before, after = _text(old), _text(new)
    same = next((at for at, pair in enumerate(zip(before, after, strict=False)) if pair[0] != pair[1]), 0)
    # A sentence that was added to a long description must not be the part that is cut off.
    start = same - _CONTEXT if same > _MAX_SHOWN // 2 else 0
    return f"{'.'.join(path)} was {_cut(before, start)}, and is now {_cut(after, start)}"


def _text(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _cut(text: str, start: int = 0) -> str:
    end = start + _MAX_SHOWN
    return ("..." if start else "") + text[start:end] + ("..." if len(text) > end else "")
