"""The conditions under which a run gets somewhere, and the record of what it does and how it fails there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from touba_core.verification.events import Event, Fault, Interruption, Loop, LoopKind
from touba_core.verification.logic import Index, Logic
from touba_core.verification.results import Statement
from touba_core.verification.terms import (
    Formula,
    all_of,
    any_of,
    between,
    implies,
    is_same,
    negated,
    substituted,
)
from touba_core.verification.values import List, Value, value_at

# The families of the failures that any statement can have, such as a budget or a text that is too long.
_SPONTANEOUS = ("authority", "business")
# Before a family, it marks a failure that no handler takes until it has left every group.
_FROM_GROUP = "group:"


@dataclass(frozen=True, eq=False, slots=True)
class Path:
    """A condition, kept as a chain so that a join can leave out what its paths share. False if no run can."""

    formula: Formula = True
    parent: Path | None = None
    # What it adds to its parent.
    condition: Formula = True
    depth: int = 0

    def __bool__(self) -> bool:
        return self.formula is not False

    def also(self, condition: Formula) -> Path:
        if condition is True:
            return self
        return Path(all_of(self.formula, condition), self, condition, self.depth + 1)

    def since(self, ancestor: Path) -> Formula:
        """What this path adds to one that it extends."""
        conditions, path = [], self
        while path is not ancestor and path.parent is not None:
            conditions.append(path.condition)
            path = path.parent
        return all_of(*reversed(conditions))


def _common(first: Path, second: Path) -> Path:
    while first is not second:
        if first.depth < second.depth:
            first, second = second, first
        assert first.parent is not None
        first = first.parent
    return first


def joined(paths: Sequence[Path]) -> tuple[Path, list[Formula]]:
    """Merges paths that exclude one another. Also gives what tells each from the others."""
    ancestor = paths[0]
    for path in paths[1:]:
        ancestor = _common(ancestor, path)
    conditions = [path.since(ancestor) for path in paths]
    if len(paths) == 2 and any(is_same(negated(one), other) for one, other in (conditions, conditions[::-1])):
        return ancestor, conditions
    return ancestor.also(any_of(*conditions)), conditions


class Return(NamedTuple):
    """A path on which a call returns, and its result there if it declares one."""

    path: Path
    value: Value | None


class Recorder:
    """Collects the events of an execution, and the failures that an `on failure` around them may catch."""

    def __init__(self, logic: Logic, statement: Statement, *, uses_keys: bool) -> None:
        self._uses_keys = uses_keys
        self._keys: Counter[Hashable] = Counter()
        self.logic = logic
        # The statement that is being encoded, the loops around it, and the events of the innermost one.
        self.statement = statement
        self.loops: list[Loop] = []
        self.events: list[Event] = []
        # The families that have a handler here. Any other failure just ends the run.
        self.handled: tuple[str, ...] = ()
        self.failures: list[tuple[Path, str]] = []
        self._halting: tuple[str, ...] = ()

    def new_key(self, describe: Callable[[], Hashable]) -> Hashable | None:
        """The key of an event: what it is, the kinds of loop around it, and how many such came before."""
        if not self._uses_keys:
            return None
        kind = describe(), tuple(loop.kind for loop in self.loops)
        self._keys[kind] += 1
        return kind, self._keys[kind]

    def add(self, event: Event) -> None:
        if event.happens is not False:
            self.events.append(event)

    @contextmanager
    def inside(self, loop: Loop) -> Iterator[None]:
        self.add(loop)
        outer, self.events = self.events, loop.body
        self.loops.append(loop)
        with self.logic.inside((*self.logic.scope, loop.index)):
            yield
        self.loops.pop()
        self.events = outer

    def new_loop(self, path: Path, kind: LoopKind, index: Index, items: List | None = None) -> Loop:
        return Loop(path.formula, self.logic.scope, self.statement, kind, index, items)

    def iterate(
        self, loop: Loop, path: Path, body: Callable[[Path], list[Path]], returns: list[Return]
    ) -> Path:
        """Encodes a loop, and gives the path on which every iteration has completed.

        `body` gives the paths that reach an iteration's end. It adds those that `give` to `returns`.
        """
        logic, index = self.logic, loop.index
        # The body needs it before it can be defined.
        loop.last = logic.unknown("last")
        # The branches of a group may each get anywhere before one of them ends it. A witness takes them in
        # turn.
        is_in_turn = loop.is_ordered or logic.bound is not None
        start = path.also(all_of(index.is_in_range, not is_in_turn or index.variable <= loop.last))
        loop.begins = start.formula
        earlier_returns, earlier_failures = len(returns), len(self.failures)
        with self.inside(loop):
            loop.completes = any_of(*(end.since(start) for end in body(start)))
        with logic.defining(("last", is_in_turn), loop.completes, over=index):
            last, first_completes = logic.unknown("last"), substituted(loop.completes, [(index.variable, 0)])
            at_last, ends_early = [(index.variable, last)], last < index.length
            must_complete = index.variable < last if is_in_turn else negated(ends_early)
            logic.assume(
                any_of(index.length < 0, between(0, last, index.length)),
                logic.for_all([index], any_of(negated(must_complete), loop.completes)),
                negated(all_of(index.length > 0, ends_early, substituted(loop.completes, at_last))),
                # This follows from the above, but the solver would miss it where all iterations are alike.
                implies(
                    last > 0 if is_in_turn else all_of(index.length > 0, negated(ends_early)), first_completes
                ),
                is_flow=True,
            )
        logic.assume(loop.last == last, is_flow=True)

        def left(inner: Path) -> Path:
            return path.also(all_of(ends_early, substituted(inner.since(start), at_last)))

        returns[earlier_returns:] = [
            Return(left(one.path), one.value and value_at(one.value, at_last))
            for one in returns[earlier_returns:]
        ]
        self.failures[earlier_failures:] = [
            (left(one), kind) for one, kind in self.failures[earlier_failures:]
        ]
        return path.also(negated(ends_early))

    @contextmanager
    def catching(self, families: tuple[str, ...]) -> Iterator[None]:
        outer, self.handled = self.handled, families
        yield
        self.handled = outer

    @contextmanager
    def branch_of_group(self, families: Iterable[str]) -> Iterator[None]:
        """Encodes a branch of a group in which these families can fail.

        Another branch's failure can end it anywhere, as if it were its own.
        """
        outer = self._halting
        self._halting = (*outer, *set(self.handled).intersection((*_SPONTANEOUS, *families)))
        yield
        self._halting = outer

    @contextmanager
    def group(self) -> Iterator[None]:
        """Encodes a group. A failure in a nested one ends the outermost, past the handlers between them."""
        earlier, prefix = len(self.failures), _FROM_GROUP if self.is_in_group else ""
        yield
        ended = self.failures[earlier:]
        self.failures[earlier:] = [(path, prefix + kind.removeprefix(_FROM_GROUP)) for path, kind in ended]

    @property
    def is_in_group(self) -> bool:
        return any(loop.kind == "parallel" for loop in self.loops)

    def fail(self, path: Path, family: str) -> None:
        if path and family in self.handled:
            self.failures.append((path, family))

    def fault(
        self,
        path: Path,
        condition: Formula,
        problem: str,
        family: str = "business",
        *,
        is_routine: bool = False,
    ) -> Path:
        """Notes a failure of the program's own, and gives the path on which it does not happen."""
        failing, is_mistake = path.also(condition), not is_routine and family not in self.handled
        self.add(Fault(failing.formula, self.logic.scope, self.statement, problem, is_mistake, is_routine))
        self.fail(failing, family)
        return path.also(negated(condition))

    def interrupted(self, path: Path, families: Iterable[str] = _SPONTANEOUS) -> Path:
        """Lets a failure that is not modelled strike here, and gives the path on which none does.

        Nothing between two requests can be observed, so one such point after each is enough. It matters only
        under a handler: a run that just ends has done a part of what a longer one does.
        """
        if self.logic.bound is not None:
            return path
        for family in sorted({*families, *self._halting}.intersection(self.handled)):
            with self.logic.named(key := self.new_key(partial(str, family))):
                strikes = self.logic.unknown("interrupted", "bool")
            self.add(Interruption(path.formula, self.logic.scope, self.statement, family, strikes, key=key))
            self.fail(path.also(strikes), family)
            path = path.also(negated(strikes))
        return path
