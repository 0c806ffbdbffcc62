"""Products, quotients and rounding, in the linear arithmetic that the solver always finishes.

z3 can multiply two unknowns, but may then run for minutes without counting a step. So such a product is a
function with some of the laws of the real one. It is exact where one factor is small or on its bound.
"""

from __future__ import annotations

import z3

from touba_core.verification.logic import Logic, Sort
from touba_core.verification.terms import (
    Formula,
    Term,
    all_of,
    any_of,
    between,
    choice,
    equal,
    implies,
    is_constant,
    lifted,
    magnitude,
    total,
)

# The lowest and the highest value that a number can have, if both are known.
Limits = tuple[float, float] | None

# More than a float's relative error, and than its smallest step. A tighter bound slows the solver.
_ROUNDING = 2.0**-40
# An `Int` of this many bits is a small factor, and so is each of these floats.
_SMALL_BITS = 10
_SMALL_FLOATS = (0, 1, 2, 10, 100, 0.5, 0.25, -1)
# A choice among at most this many constants is multiplied case by case.
_MAX_CASES = 16


def _is_number(term: Term) -> bool:
    return is_constant(term) or z3.is_int_value(term) or z3.is_rational_value(term)


def _cases(term: Term, depth: int = 0) -> int:
    """Among how many constants a term chooses. Over the maximum if it is anything else."""
    if _is_number(term):
        return 1
    if depth == _MAX_CASES or not z3.is_app_of(term, z3.Z3_OP_ITE):
        return _MAX_CASES + 1
    first = _cases(term.arg(1), depth + 1)
    return first if first > _MAX_CASES else first + _cases(term.arg(2), depth + 1)


def _signed(is_positive: Formula, size: Term) -> Term:
    return choice(is_positive, size, -size)


class Arithmetic:
    def __init__(self, logic: Logic) -> None:
        self._logic = logic
        self._round = logic.function("round", "real", "real")
        sorts: tuple[Sort, Sort] = ("int", "real")
        self._product = {sort: logic.function("product", sort, sort, sort) for sort in sorts}
        self._quotient = {sort: logic.function("quotient", sort, sort, sort) for sort in sorts}

    def _real(self, number: Term) -> Term:
        number = lifted(number, self._logic.context)
        return z3.ToReal(number) if number.is_int() else number

    def rounded(self, exact: Term) -> Term:
        """The float nearest to a number. A witness takes the number itself, and is checked by its replay."""
        exact = self._real(exact)
        if self._logic.bound is not None:
            return exact
        result, error = self._round(exact), self._logic.real(_ROUNDING)
        self._logic.assume_everywhere(magnitude(result - exact) <= magnitude(exact) * error + error)
        self.compare_rounded(result, 0)
        return result

    def compare_rounded(self, number: Term, other: Term) -> None:
        """States that rounding, if `number` comes from that, did not take it past another float."""
        if not is_constant(number) and number.decl().eq(self._round):
            exact = number.arg(0)
            self._logic.assume_everywhere(
                implies(exact >= other, number >= other), implies(exact <= other, number <= other)
            )

    def product(self, left: Term, right: Term, limits: tuple[Limits, Limits] = (None, None)) -> Term:
        for factor, other in ((left, right), (right, left)):
            if _is_number(factor):
                return factor * other
        for factor, other in ((left, right), (right, left)):
            if _cases(factor) <= _MAX_CASES:
                condition, *cases = factor.children()
                return choice(condition, *(self.product(case, other) for case in cases))
        are_whole = left.is_int() and right.is_int()
        first, second = (left, right) if are_whole else map(self._real, (left, right))
        function = self._product["int" if are_whole else "real"]
        result, logic = function(first, second), self._logic
        logic.assume_everywhere(result == function(second, first))
        with logic.defining("product", left, right):
            is_exact = any_of(
                self._factor(result, left, right, limits[0]), self._factor(result, right, left, limits[1])
            )
            if logic.bound is not None:
                logic.assume(is_exact)
        return result

    def _factor(self, result: Term, factor: Term, other: Term, limits: Limits) -> Formula:
        """States how a product depends on one factor. Gives the condition under which that is exact."""
        logic = self._logic
        is_whole, facts = factor.is_int(), []
        bounds = [logic.number(limit) for limit in limits or ()]
        for point in (0, 1, *bounds):
            # The product is on the side of this multiple that the factor and the other's sign put it on.
            multiple = point * other
            facts += [
                implies(all_of(factor > point, other > 0), result > multiple),
                implies(all_of(factor > point, other < 0), result < multiple),
                implies(all_of(factor < point, other > 0), result < multiple),
                implies(all_of(factor < point, other < 0), result > multiple),
            ]
        points = [*bounds, *(() if is_whole else map(logic.number, _SMALL_FLOATS))]
        facts += (implies(factor == point, result == point * other) for point in points)
        is_exact = any_of(*(factor == point for point in points))
        if is_whole:
            bits = [(logic.unknown("bit", "bool"), 2**power) for power in range(_SMALL_BITS)]
            size, sized = (total(choice(bit, worth * one, 0) for bit, worth in bits) for one in (1, other))
            is_small = magnitude(factor) < 2**_SMALL_BITS
            facts.append(
                implies(is_small, all_of(magnitude(factor) == size, result == _signed(factor >= 0, sized)))
            )
            is_exact = any_of(is_exact, is_small)
        logic.assume(*facts)
        return is_exact

    def ratio(self, left: Term, right: Term, limits: Limits = None) -> Term:
        """The exact quotient, which is anything if `right` is zero. `limits` are those of `right`."""
        if _is_number(right):
            return self._real(left) / self._real(right)
        result = self._quotient["real"](self._real(left), self._real(right))
        with self._logic.defining("ratio", left, right):
            self._logic.assume(any_of(right == 0, self.product(right, result, (limits, None)) == left))
        return result

    def divided(self, left: Term, right: Term) -> tuple[Term, Term]:
        """The quotient and the remainder of two integers. Both round toward zero, and z3's round down."""
        size, divisor = magnitude(left), magnitude(right)
        if is_constant(right):
            whole = size // divisor if is_constant(size) else size / divisor
            rest = size - whole * divisor
        else:
            whole = self._quotient["int"](size, divisor)
            rest = size - self.product(divisor, whole)
            with self._logic.defining("quotient", left, right):
                self._logic.assume(any_of(divisor == 0, all_of(whole >= 0, between(0, rest, divisor - 1))))
        return _signed(equal(left < 0, right < 0), whole), _signed(left >= 0, rest)
