"""The order of a scenario's replies: the `id` and `after` keys to record, and the check of those keys.

One request comes before another if it was made earlier, and not in another branch of the same `parallel`.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from touba_core.runtime.values import Object
from touba_core.scenarios.replies import ReplyRequest, Route, ScriptedReply, are_concurrent


class OutOfOrder(NamedTuple):
    """A request that did not come after one of the replies in its `after`."""

    line: ScriptedReply
    request: ReplyRequest
    # The position in `after`.
    position: int
    # The request with that id that came too late. None if there was none at all.
    late: ReplyRequest | None


class _Use(NamedTuple):
    time: int
    request: ReplyRequest


class _Uses:
    """The uses of the replies with one id, kept so that a search need not pass each branch of a group."""

    def __init__(self) -> None:
        # For each branch, the latest use in each of its groups, and under () the latest in none of them.
        # Only the last two are kept, since a search leaves out one group at most.
        self._latest: dict[Route, list[tuple[Route, _Use]]] = {}

    def add(self, use: _Use) -> None:
        for branch, group in _levels(use.request.route):
            others = [pair for pair in self._latest.get(branch, ()) if pair[0] != group]
            self._latest[branch] = [*others[-1:], (group, use)]

    def last_not_beside(self, route: Route) -> _Use | None:
        """Finds the latest use that is not in another branch of a group around this place."""
        uses = (
            use
            for branch, own_group in _levels(route)
            for group, use in self._latest.get(branch, ())
            if not own_group or group != own_group
        )
        return max(uses, key=lambda use: use.time, default=None)


def _levels(route: Route) -> Iterator[tuple[Route, Route]]:
    """Yields each branch around a place, from the run's own inwards, with the group that leads on from it."""
    return ((route[:length], route[length : length + 1]) for length in range(0, len(route) + 1, 2))


def out_of_order(history: Sequence[tuple[ScriptedReply, ReplyRequest]]) -> Iterator[OutOfOrder]:
    """Checks each use of a reply against its `after`. `history` is in the order of the run."""
    uses: defaultdict[str, _Uses] = defaultdict(_Uses)
    for time, (line, request) in enumerate(history):
        if "id" in line.reply:
            uses[line.reply["id"]].add(_Use(time, request))
    for time, (line, request) in enumerate(history):
        for position, name in enumerate(line.reply.get("after", ())):
            last = uses[name].last_not_beside(request.route)
            if last is None or last.time >= time:
                yield OutOfOrder(line, request, position, last.request if last else None)
                break


class _Step(NamedTuple):
    id: str
    ref: str
    after: list[str]


# By its stem, the id of each step. A step is known by its groups and its position in its branch.
_Ids = dict[str, dict[tuple[Route, int], str]]


class _Chain:
    """The approvals or the writes of a run so far. Each follows the last, so only the latest need naming."""

    def __init__(self, ids: _Ids) -> None:
        self._ids = ids
        self._latest: dict[Route, _Step] = {}
        self._lengths: Counter[Route] = Counter()

    def before(self, request: ReplyRequest) -> list[str]:
        steps = (step for route, step in self._latest.items() if not are_concurrent(route, request.route))
        return list(dict.fromkeys(step.id for step in steps))

    def add(self, request: ReplyRequest, stem: str) -> _Step:
        route = request.route
        ended = [other for other in self._latest if other[: len(route)] == route]
        # Calls of one tool in a row are one step, so that a loop's replies can still be merged.
        if request.section == "tools" and ended == [route] and self._latest[route].ref == request.ref:
            return self._latest[route]
        self._lengths[route] += 1
        # The same step of each branch has one id, so that what follows the group names it once.
        ids = self._ids.setdefault(stem, {})
        name = ids.setdefault((route[::2], self._lengths[route]), f"{stem}-{len(ids) + 1}" if ids else stem)
        step = _Step(name, request.ref, self.before(request))
        for other in ended:
            del self._latest[other]
        self._latest[route] = step
        return step


def recorded_order(replies: Sequence[tuple[ReplyRequest, Object]]) -> list[Object]:
    """Gives the `id` and `after` keys for each reply of a run.

    Tool calls and approvals follow the approvals before them, and external writes also follow each other.
    """
    ids: _Ids = {}
    approvals, writes = _Chain(ids), _Chain(ids)
    found: list[tuple[str | None, list[str]]] = []
    for request, reply in replies:
        if "halted" in reply or request.section not in ("approvals", "tools"):
            found.append((None, []))
        elif request.section == "approvals":
            role = request.policy.get("role")
            step = approvals.add(request, f"{role}-approval" if role else "approval")
            found.append((step.id, step.after))
        elif request.is_write:
            step = writes.add(request, "write")
            found.append((step.id, approvals.before(request) + step.after))
        else:
            found.append((None, approvals.before(request)))
    named = {name for _, after in found for name in after}
    return [
        {key: value for key, value in (("id", name if name in named else None), ("after", after)) if value}
        for name, after in found
    ]
