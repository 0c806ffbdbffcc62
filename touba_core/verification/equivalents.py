"""Gives an expression of the old version the term of an equivalent one in the new version.

`not (a >= b)` and `a < b` then have one term, and so has everything that is computed from them. To prove
those equal afterwards, through lists and loops, would be far harder.
"""

from __future__ import annotations

from collections import defaultdict

import z3

from touba_core.verification.logic import Logic
from touba_core.verification.terms import Term, is_constant, negated, substituted

# How many terms one is compared with, and the solver's steps for each.
_MAX_CANDIDATES = 64
_MAX_STEPS = 20_000


class Equivalents:
    """Collects terms while `is_collecting`, and afterwards replaces others by them."""

    def __init__(self, logic: Logic) -> None:
        self.is_collecting = True
        self._logic = logic
        self._solver = logic.new_solver(_MAX_STEPS)
        # By z3's id. Each entry holds its term, so that the id is not given to another.
        self._collected: dict[int, Term] = {}
        self._unknowns: dict[int, tuple[Term, frozenset[int]]] = {}
        self._candidates: dict[tuple[int, frozenset[int]], list[Term]] = defaultdict(list)

    def chosen(self, term: Term) -> Term:
        if is_constant(term):
            return term
        logic = self._logic
        pairs = [(index.variable, logic.placeholder(depth)) for depth, index in enumerate(logic.scope)]
        plain = substituted(term, pairs)
        if plain.get_id() in self._collected:
            return term
        # Equivalent terms nearly always have the same unknowns.
        candidates = self._candidates[plain.sort().get_id(), self._unknowns_in(plain)]
        if self.is_collecting:
            self._collected[plain.get_id()] = plain
            candidates.append(plain)
            return term
        for candidate in candidates[:_MAX_CANDIDATES]:
            for option in (candidate, negated(candidate)) if z3.is_bool(plain) else (candidate,):
                if self._solver.check(plain != option) == z3.unsat:
                    return substituted(option, [(placeholder, variable) for variable, placeholder in pairs])
        return term

    def _unknowns_in(self, term: Term) -> frozenset[int]:
        if term.get_id() not in self._unknowns:
            is_unknown = z3.is_app_of(term, z3.Z3_OP_UNINTERPRETED)
            own = [term.decl().get_id()] if is_unknown else []
            found = frozenset(own).union(*map(self._unknowns_in, term.children()))
            self._unknowns[term.get_id()] = term, found
        return self._unknowns[term.get_id()][1]
