"""Where in a JSON document the cursor is, told from the text before it alone.

What follows is often not closed yet, and a parser's guess at that loses the nesting.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import NamedTuple

_TOKEN = re.compile(r'"(?P<text>(?:[^"\\\n]|\\.)*+)(?P<closed>")?|[{}\[\],:]')

# The step into an array.
_ELEMENT = "[]"


class TypingPlace(NamedTuple):
    # To the value at the cursor, or to the object whose key is there.
    path: tuple[str, ...]
    is_key: bool
    is_in_string: bool
    # The keys of that object, or the strings of that array, which come before the cursor.
    earlier: list[str]


@dataclass
class _Holder:
    # None in an object that waits for a key.
    step: str | None
    strings: list[str] = field(default_factory=list)


def typing_place(before: str) -> TypingPlace | None:
    """None just after a value or key, where only punctuation may follow."""
    unclosed: list[_Holder] = []
    last = None
    for last in _TOKEN.finditer(before):
        token = last.group()
        if token in ("{", "["):
            unclosed.append(_Holder(None if token == "{" else _ELEMENT))
        elif token in ("}", "]"):
            del unclosed[-1:]
        elif unclosed:
            holder = unclosed[-1]
            if last["closed"] and holder.step in (None, _ELEMENT):
                holder.strings.append(last["text"])
            elif token in (",", ":") and holder.step != _ELEMENT:
                holder.step = holder.strings[-1] if token == ":" and holder.strings else None
    if last is None or not unclosed:
        return None
    is_in_string = last["text"] is not None and not last["closed"] and last.end() == len(before)
    if not is_in_string and last.group() not in ("{", "[", ",", ":"):
        return None
    path = tuple(holder.step for holder in unclosed if holder.step is not None)
    return TypingPlace(path, unclosed[-1].step is None, is_in_string, unclosed[-1].strings)
