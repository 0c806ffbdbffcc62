"""The solver, with the unknowns of one encoding and the facts about them.

A loop's body and a list's item are encoded once, in terms of an index variable, and whatever is unknown there
is a function of that index. A proof quantifies over it. A search for a witness bounds every length, and
writes out each case, so that the solver can give a model.
"""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from itertools import count, product
from typing import Literal, NamedTuple

import z3

from touba_core.verification.results import Statement
from touba_core.verification.terms import (
    Formula,
    Substitution,
    Term,
    all_of,
    any_of,
    implies,
    is_same,
    lifted,
    negated,
    substituted,
)

# z3's own count of its steps, for one question. Unlike a time, it is the same on every machine.
MAX_SOLVER_STEPS = 3_000_000
# For a first try. Most proofs are short, and a search for one that does not exist is what takes long.
_QUICK_STEPS = 150_000
_FLOW_STEPS = 600_000
# Statements, values and cases of a loop that one encoding may hold.
MAX_ENCODING_SIZE = 60_000
# A proof writes out a loop or a list that has at most this many items.
_MAX_WRITTEN_OUT = 4

Sort = Literal["bool", "int", "real", "text"]


class NotEncodableError(Exception):
    """The program has something that the solver cannot be told. The message says what."""

    def __init__(self, message: str) -> None:
        super().__init__(message)
        self.statement: Statement | None = None


class Index(NamedTuple):
    """A variable that ranges over the items of a list or the iterations of a loop."""

    variable: Term
    length: Term
    # A number that the length cannot exceed, if one is known.
    most: int | None

    @property
    def is_in_range(self) -> Formula:
        return all_of(self.variable >= 0, self.variable < self.length)


Scope = tuple[Index, ...]


class Logic:
    """One encoding. With no `bound` it covers every run. With one, it has only runs with short lists."""

    def __init__(self, bound: int | None = None, *, tries_flow_first: bool = False) -> None:
        self.bound = bound
        # A context of its own keeps a verdict from depending on what the process has solved before.
        self.context = context = z3.Context()
        # The indices of the loops and lists around what is being encoded.
        self.scope: Scope = ()
        # Whether a higher bound would allow more runs.
        self.has_used_bound = False
        # Whether the solver has given up on finding a run within the bound.
        self.is_too_hard = False
        # Whether the solver gave up on the last proof for lack of steps.
        self.has_run_out = False
        self._sorts = {"bool": z3.BoolSort(context), "int": z3.IntSort(context), "real": z3.RealSort(context)}
        self._sorts["text"] = z3.DeclareSort("Text", context)
        self._names = count()
        self._key: Hashable | None = None
        self._serials = count()
        self._named: dict[Hashable, z3.FuncDeclRef] = {}
        self._placeholders: dict[int, Term] = {}
        self._fingerprinted: list[Term] = []
        self.size = 0
        self._facts: list[Formula] = []
        self.solver = self.new_solver(MAX_SOLVER_STEPS)
        # Where two versions have the same terms, the facts about values only distract from the proof.
        self._flow_solver = self.new_solver(_FLOW_STEPS) if tries_flow_first else None

    def new_solver(self, steps: int) -> z3.Solver:
        solver = z3.SimpleSolver(self.context)
        solver.set(rlimit=steps, mbqi=False, ctrl_c=False)
        return solver

    @property
    def is_exhausted(self) -> bool:
        """Whether there is no point in a higher bound."""
        return self.is_too_hard or not self.has_used_bound

    def begin_question(self) -> None:
        """Starts counting the size anew, so that one question's formulas are not held against the next."""
        self.size, self.is_too_hard = 0, False

    def grow(self, size: int = 1) -> None:
        self.size += size
        if self.size > MAX_ENCODING_SIZE:
            raise NotEncodableError(f"it comes to more than {MAX_ENCODING_SIZE:,} statements and values")

    def function(self, name: str, *sorts: Sort) -> z3.FuncDeclRef:
        """A new function of which nothing is known. The last sort is that of its result."""
        return z3.Function(f"{name}!{next(self._names)}", *(self._sorts[sort] for sort in sorts))

    def constant(self, name: str, sort: Sort = "int") -> Term:
        return z3.Const(f"{name}!{next(self._names)}", self._sorts[sort])

    def unknown(self, name: str, sort: Sort = "int") -> Term:
        """An unknown, which may differ for each value of the indices in scope.

        It is new unless it is `named`.
        """
        self.grow()
        variables = [index.variable for index in self.scope]
        sorts: list[Sort] = ["int" for _ in variables]
        sorts.append(sort)
        if self._key is None:
            return self.function(name, *sorts)(*variables)
        key = self._key, next(self._serials), *sorts
        if key not in self._named:
            self._named[key] = self.function(name, *sorts)
        return self._named[key](*variables)

    @contextmanager
    def named(self, key: Hashable | None) -> Iterator[None]:
        """Gives a block the same unknowns as every other block with this key, unless that is None.

        Two versions of a program then have the very same terms where they agree, which needs no proof.
        """
        outer = self._key, self._serials
        self._key, self._serials = key, count()
        try:
            yield
        finally:
            self._key, self._serials = outer

    def part(self, key: Hashable) -> AbstractContextManager[None]:
        """Inside a named block, gives a part of it a name that the other parts do not affect."""
        return self.named(None if self._key is None else (self._key, key))

    def placeholder(self, number: int) -> Term:
        """A variable that stands for an index where it must not matter which loop or list that belongs to."""
        if number not in self._placeholders:
            self._placeholders[number] = z3.Int(f"i{number}", self.context)
        return self._placeholders[number]

    def fingerprint(self, terms: Iterable[Term]) -> Hashable:
        """Equal for terms that are written alike, but for the names of the indices in scope."""
        pairs = [(index.variable, self.placeholder(depth)) for depth, index in enumerate(self.scope)]
        plain = [lifted(substituted(term, pairs), self.context) for term in terms]
        # z3 gives the id of a term that is gone to another.
        self._fingerprinted += plain
        return tuple(term.get_id() for term in plain)

    @contextmanager
    def defining(self, operation: Hashable, *terms: Term, over: Index | None = None) -> Iterator[None]:
        """A block whose unknowns are determined by some terms, which may be in terms of the index `over`."""
        used = (
            [over.length, *(substituted(term, [(over.variable, self.placeholder(-1))]) for term in terms)]
            if over
            else [*terms]
        )
        scope: Scope = ()
        for index in reversed(self.scope):
            if any(
                not is_same(substituted(term, [(index.variable, 0)]), term)
                for term in [*used, *(one.length for one in scope)]
            ):
                scope = (index, *scope)
        with self.inside(scope), self.named((operation, self.fingerprint(used))):
            yield

    def real(self, number: float) -> Term:
        numerator, denominator = number.as_integer_ratio()
        return z3.RealVal(f"{numerator}/{denominator}", self.context)

    def number(self, number: float) -> Term:
        return int(number) if number == int(number) else self.real(number)

    def index(self, length: Term, most: int | None) -> Index:
        return Index(self.constant("index"), length, most)

    def bounded(self, least: int = 0, most: int | None = None) -> int | None:
        """The highest length that this encoding allows, of something whose type allows `most`."""
        if self.bound is None or (most is not None and most <= max(self.bound, least)):
            return most
        self.has_used_bound = True
        return max(self.bound, least)

    @contextmanager
    def inside(self, scope: Scope) -> Iterator[None]:
        outer, self.scope = self.scope, scope
        try:
            yield
        finally:
            self.scope = outer

    def writes_out(self, index: Index) -> bool:
        return index.most is not None and (self.bound is not None or index.most <= _MAX_WRITTEN_OUT)

    def cases(self, indices: Sequence[Index]) -> Iterator[Substitution]:
        """Each combination of values of indices that are written out. Some may be out of range."""
        self.grow(math.prod(index.most or 0 for index in indices))
        variables = [index.variable for index in indices]
        for values in product(*(range(index.most or 0) for index in indices)):
            yield list(zip(variables, values, strict=True))

    def for_all(self, indices: Sequence[Index], formula: Formula) -> Formula:
        if not indices or formula is True:
            return formula
        if formula is False and len(indices) == 1:
            return indices[0].length <= 0
        return self._quantified(indices, implies(all_of(*(index.is_in_range for index in indices)), formula))

    def exists(self, indices: Sequence[Index], formula: Formula) -> Formula:
        if not indices or formula is False:
            return formula
        return negated(self.for_all(indices, negated(formula)))

    def _quantified(self, indices: Sequence[Index], formula: Formula) -> Formula:
        if written := [index for index in indices if self.writes_out(index)]:
            formula = all_of(*(substituted(formula, case) for case in self.cases(written)))
        variables = [index.variable for index in indices if not self.writes_out(index)]
        if not variables or isinstance(formula, bool):
            return formula
        # With the same names for their variables, equal formulas are one term.
        names = [z3.Int(f"q{number}", self.context) for number in range(len(variables))]
        return z3.ForAll(names, substituted(formula, list(zip(variables, names, strict=True))))

    def assume(self, *facts: Formula, is_flow: bool = False) -> None:
        """States what holds at each value of the indices in scope.

        A fact may only describe new unknowns, and they must be able to satisfy it whatever the others are,
        even where no run goes. One that ruled out a run would let everything be proved of that run.

        `is_flow` marks a fact about where runs go, and not about what values are like.
        """
        self._facts.append(fact := self.for_all(self.scope, all_of(*facts)))
        if is_flow and self._flow_solver is not None:
            self._flow_solver.add(lifted(fact, self.context))

    def assume_everywhere(self, *facts: Formula) -> None:
        """States what holds even where an index in scope is out of range."""
        self._facts.append(self._quantified(self.scope, all_of(*facts)))

    def _tell_facts(self) -> None:
        if self._facts:
            self.solver.add(lifted(all_of(*self._facts), self.context))
            self._facts.clear()

    @contextmanager
    def supposing(self, *formulas: Formula) -> Iterator[None]:
        """Adds formulas to the solver for the length of a block, which must add no fact."""
        self._tell_facts()
        self.solver.push()
        try:
            self.solver.add(lifted(all_of(*formulas), self.context))
            yield
        finally:
            self.solver.pop()

    def _check(self, formula: Formula, *, is_quick: bool) -> z3.CheckSatResult:
        """Asks with the formula as an assumption, since z3 counts no steps while it opens a scope."""
        self._tell_facts()
        self.solver.set(rlimit=_QUICK_STEPS if is_quick else MAX_SOLVER_STEPS)
        result = self.solver.check(lifted(formula, self.context))
        self.solver.set(rlimit=MAX_SOLVER_STEPS)
        self.has_run_out = result == z3.unknown and "quantifiers" not in self.solver.reason_unknown()
        return result

    def is_impossible(self, *formulas: Formula, is_quick: bool = False) -> bool:
        """Whether it is proved that the formulas cannot all hold. A free index may have any value."""
        if (formula := all_of(*formulas)) is False:
            return True
        if self._flow_solver is not None:
            self._flow_solver.push()
            self._flow_solver.add(lifted(formula, self.context))
            is_refuted = self._flow_solver.check() == z3.unsat
            self._flow_solver.pop()
            if is_refuted:
                return True
        return bool(self._check(formula, is_quick=is_quick) == z3.unsat)

    def candidate(self, formula: Formula) -> z3.ModelRef | Literal[False] | None:
        """A model of the formula, which may break a quantified fact.

        False if it has none, None if unknown.
        """
        if self._check(formula, is_quick=False) == z3.unsat:
            return False
        return None if self.has_run_out else self.solver.model()

    def is_likely(self, *formulas: Formula) -> bool:
        """Whether the solver soon finds values for the formulas. They may break a quantified fact."""
        return not self.is_impossible(*formulas, is_quick=True) and not self.has_run_out

    def is_any_possible(self, formulas: Sequence[Formula], *, is_quick: bool = False) -> bool:
        return not self.is_impossible(any_of(*formulas), is_quick=is_quick)
