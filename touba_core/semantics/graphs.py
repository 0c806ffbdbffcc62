"""Walks over references. They use no recursion, because a chain may be thousands long."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import TypeVar

N = TypeVar("N", bound=Hashable)

_LONGEST_CYCLE_SHOWN = 8


def cycles(roots: Iterable[N], successors: Callable[[N], Iterable[N]], seen: set[N]) -> Iterator[list[N]]:
    """Walks depth first, adding what it reaches to `seen`, and yields for each edge that closes a cycle.

    What it yields ends with that edge. It starts where the cycle does, unless the cycle is a long one.
    """
    for root in roots:
        if root in seen:
            continue
        seen.add(root)
        path = [root]
        depth_of = {root: 0}
        pending = [iter(successors(root))]
        while pending:
            node = next(pending[-1], None)
            if node is None:
                pending.pop()
                del depth_of[path.pop()]
            elif node in depth_of:
                yield [*path[max(depth_of[node], len(path) - _LONGEST_CYCLE_SHOWN) :], node]
            elif node not in seen:
                seen.add(node)
                depth_of[node] = len(path)
                path.append(node)
                pending.append(iter(successors(node)))


def next_steps(goals: Iterable[N], predecessors: Mapping[N, Iterable[N]]) -> dict[N, N]:
    """All that leads to a goal, each with its next step on a shortest way there. A goal's is itself."""
    next_step = {goal: goal for goal in goals}
    queue = list(next_step)
    for target in queue:
        for source in predecessors.get(target, ()):
            if source not in next_step:
                next_step[source] = target
                queue.append(source)
    return next_step


def shown(names: list[str]) -> str:
    arrows = " → ".join(f"`{name}`" for name in names)
    return arrows if names[0] == names[-1] else f"`{names[-1]}` → … → {arrows}"
