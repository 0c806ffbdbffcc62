"""The order of a scenario's replies: the `id` and `after` keys to record, and the check of those keys.

One request comes before another if it was made earlier, and not in another branch of the same `parallel`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import count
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


def out_of_order(history: Sequence[tuple[ScriptedReply, ReplyRequest]]) -> Iterator[OutOfOrder]:
    """Checks each use of a reply against its `after`. `history` is in the order of the run."""
    uses: dict[str, list[tuple[int, ReplyRequest]]] = {}
    for time, (line, request) in enumerate(history):
        if "id" in line.reply:
            uses.setdefault(line.reply["id"], []).append((time, request))
    for time, (line, request) in enumerate(history):
        for position, name in enumerate(line.reply.get("after", ())):
            others = (use for use in reversed(uses.get(name, ())) if not request.runs_beside(use[1]))
            last = next(others, None)
            if last is None or last[0] >= time:
                yield OutOfOrder(line, request, position, last and last[1])
                break


class _Step(NamedTuple):
    id: str
    ref: str
    after: list[str]


class _Chain:
    """The approvals or the writes of a run so far. Each follows the last, so only the latest need naming."""

    def __init__(self, ids: dict[object, str]) -> None:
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
        place = (stem, route[::2], self._lengths[route])
        if place not in self._ids:
            taken, names = set(self._ids.values()), (stem if n == 1 else f"{stem}-{n}" for n in count(1))
            self._ids[place] = next(name for name in names if name not in taken)
        step = _Step(self._ids[place], request.ref, self.before(request))
        for other in ended:
            del self._latest[other]
        self._latest[route] = step
        return step


def recorded_order(replies: Sequence[tuple[ReplyRequest, Object]]) -> list[Object]:
    """Gives the `id` and `after` keys for each reply of a run.

    Tool calls and approvals follow the approvals before them, and external writes also follow each other.
    """
    ids: dict[object, str] = {}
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
