"""The breadth-first search behind every question of what reaches what. It needs no AIR model."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import TypeVar

T = TypeVar("T", bound=Hashable)


def reachable(starts: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """The starts and everything that they lead to, each once, nearest first. It does not recurse."""
    found = list(dict.fromkeys(starts))
    seen = set(found)
    for one in found:
        for successor in successors(one):
            if successor not in seen:
                seen.add(successor)
                found.append(successor)
    return found
