"""Summaries of what each node of a graph reaches, with which many walks of one graph share their work.

Nothing here recurses, because a chain of imports or references may be thousands long.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from itertools import chain
from typing import TypeVar

N = TypeVar("N", bound=Hashable)

# A node with more stops below it is a stop itself, so that a summary has a bounded size.
_MAX_STOPS = 8


def components(
    root: N, successors: Callable[[N], Sequence[N]], is_known: Callable[[N], bool]
) -> Iterator[tuple[list[N], list[N], bool]]:
    """Yields the strongly connected components under `root`, each after all that it reaches.

    With its members come the other nodes that they lead to, and whether they form a cycle. Known nodes are
    not entered, and the caller must make the members known before it asks for the next component.
    """
    edges: dict[N, Sequence[N]] = {}
    # The nodes that have no component yet, and the places among them at which one may start.
    unassigned: list[N] = []
    place_of: dict[N, int] = {}
    starts: list[int] = []
    path: list[N] = []
    pending = [iter([root])]
    while pending:
        node = next(pending[-1], None)
        if node is None:
            pending.pop()
            if path and place_of[path.pop()] == starts[-1]:
                start = starts.pop()
                members = unassigned[start:]
                del unassigned[start:]
                targets = [target for member in members for target in edges.pop(member)]
                outside = [target for target in targets if target not in place_of]
                for member in members:
                    del place_of[member]
                yield members, outside, len(outside) < len(targets)
        elif node in place_of:
            while starts[-1] > place_of[node]:
                starts.pop()
        elif not is_known(node):
            place_of[node] = len(unassigned)
            starts.append(len(unassigned))
            unassigned.append(node)
            path.append(node)
            edges[node] = successors(node)
            pending.append(iter(edges[node]))


def stops_of(node: N, is_stop: bool, below: Iterable[tuple[N, ...]]) -> tuple[N, ...]:
    """What a walk may visit in place of `node`: itself if it is a stop, or else the stops of its successors.

    If every node on a cycle is a stop, a depth-first walk then meets the same stops and cycles in the same
    order as one that visits every node.
    """
    if is_stop:
        return (node,)
    stops = tuple(dict.fromkeys(chain.from_iterable(below)))
    return stops if len(stops) <= _MAX_STOPS else (node,)


def depth_first(roots: Iterable[N], successors: Callable[[N], Iterable[N]]) -> Iterator[N]:
    """Yields each node that the roots reach once, before its successors."""
    seen: set[N] = set()
    pending = [iter(roots)]
    while pending:
        node = next(pending[-1], None)
        if node is None:
            pending.pop()
        elif node not in seen:
            seen.add(node)
            yield node
            pending.append(iter(successors(node)))
