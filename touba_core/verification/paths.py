"""The conditions under which a run gets somewhere, and the record of what it does and how it fails there."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

from touba_core.verification.events import Event, Fault, Interruption, Loop
from touba_core.verification.logic import Logic
from touba_core.verification.results import Statement
from touba_core.verification.terms import Formula, all_of, any_of, is_same, negated

# The families of the failures that any statement can have, such as a budget or a text that is too long.
_SPONTANEOUS = ("authority", "business")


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

    @contextmanager
    def catching(self, families: tuple[str, ...]) -> Iterator[None]:
        outer, self.handled = self.handled, families
        yield
        self.handled = outer

    @contextmanager
    def halting(self) -> Iterator[None]:
        """Encodes a branch of a group. Another one's failure can end it anywhere, as if it were its own."""
        outer, self._halting = self._halting, self.handled
        yield
        self._halting = outer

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
