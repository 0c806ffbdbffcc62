"""Keeps a list of completions short, since sending a thousand takes longer than checking the edit."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

MOST_NAMES = 50

T = TypeVar("T")


def shortlist(candidates: Sequence[T], typed: str, name_of: Callable[[T], str]) -> Iterator[T]:
    """A short list is left for the editor to filter. Of a long one, what has the typed letters in order."""
    if len(candidates) <= MOST_NAMES or not typed:
        yield from candidates
        return
    typed = typed.lower()
    named = list(zip(map(str.lower, map(name_of, candidates)), candidates, strict=True))
    has_letters = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, typed))).match
    # The best come first, and a caller seldom reads as far as the slow tests.
    yield from (one for name, one in named if name == typed)
    yield from (one for name, one in named if name.startswith(typed) and name != typed)
    yield from (one for name, one in named if name.find(typed) > 0)
    yield from (one for name, one in named if typed not in name and has_letters(name))
