"""Keeps a list of completions short, since sending a thousand takes longer than checking the edit."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import TypeVar

MOST_NAMES = 50

T = TypeVar("T")


def shortlist(candidates: Sequence[T], typed: str, name_of: Callable[[T], str]) -> Sequence[T]:
    """A short list is left for the editor to filter. Of a long one, what has the typed letters in order."""
    if len(candidates) <= MOST_NAMES or not typed:
        return candidates
    typed = typed.lower()
    has_letters = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, typed))).match
    named = [(name_of(candidate).lower(), candidate) for candidate in candidates]
    ranked = [
        (name != typed, not name.startswith(typed), typed not in name, index)
        for index, (name, _) in enumerate(named)
        if has_letters(name)
    ]
    return [candidates[rank[-1]] for rank in sorted(ranked)]
