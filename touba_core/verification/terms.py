"""Constructors for the solver's terms, which fold constants.

A term is a z3 expression, or a Python `bool` or `int` where its value is known. Most of a program's
conditions fold away, and building a z3 expression from Python is slow.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import z3

Term = Any
# A term that is true or false.
Formula = Any
# Index variables, each with the term that takes its place.
Substitution = Sequence[tuple[Term, Term]]


class TextLiteral(z3.ExprRef):  # type: ignore[misc]
    """The term of a text that is known. Two such terms are equal only if they are the same."""

    text: str


def is_constant(term: Term) -> bool:
    return isinstance(term, int)


def is_same(first: Term, second: Term) -> bool:
    """Whether two terms are written alike."""
    if is_constant(first) or is_constant(second):
        return type(first) is type(second) and first == second
    return bool(first.ast.value == second.ast.value)


def lifted(term: Term, context: z3.Context) -> Term:
    """The term as a z3 expression."""
    if isinstance(term, bool):
        return z3.BoolVal(term, context)
    return z3.IntVal(term, context) if isinstance(term, int) else term


def _array(terms: Sequence[Term]) -> Any:
    return (z3.Ast * len(terms))(*(term.ast for term in terms))


def _joined(formulas: Iterable[Formula], neutral: bool) -> Formula:
    kept = []
    for formula in formulas:
        if not isinstance(formula, bool):
            kept.append(formula)
        elif formula is not neutral:
            return formula
    if len(kept) < 2:
        return kept[0] if kept else neutral
    context, make = kept[0].ctx, z3.Z3_mk_and if neutral else z3.Z3_mk_or
    return z3.BoolRef(make(context.ref(), len(kept), _array(kept)), context)


def all_of(*formulas: Formula) -> Formula:
    return _joined(formulas, True)


def any_of(*formulas: Formula) -> Formula:
    return _joined(formulas, False)


def negated(formula: Formula) -> Formula:
    if isinstance(formula, bool):
        return not formula
    if z3.is_not(formula):
        return formula.arg(0)
    return z3.BoolRef(z3.Z3_mk_not(formula.ctx.ref(), formula.ast), formula.ctx)


def implies(condition: Formula, consequence: Formula) -> Formula:
    return True if consequence is True else any_of(negated(condition), consequence)


def equal(first: Term, second: Term) -> Formula:
    if isinstance(first, bool):
        first, second = second, first
    if isinstance(second, bool):
        return first if second else negated(first)
    if is_same(first, second):
        return True
    return not (isinstance(first, TextLiteral) and isinstance(second, TextLiteral)) and first == second


def between(low: Term, term: Term, high: Term) -> Formula:
    return all_of(low <= term, term <= high)


def choice(condition: Formula, then: Term, otherwise: Term) -> Term:
    if isinstance(condition, bool):
        return then if condition else otherwise
    if is_same(then, otherwise):
        return then
    if z3.is_not(condition):
        condition, then, otherwise = condition.arg(0), otherwise, then
    if isinstance(then, bool) or isinstance(otherwise, bool):
        return any_of(all_of(condition, then), all_of(negated(condition), otherwise))
    return z3.If(condition, then, otherwise, condition.ctx)


def magnitude(number: Term) -> Term:
    return choice(number >= 0, number, -number)


def smaller(first: Term, second: Term) -> Term:
    return choice(first <= second, first, second)


def total(numbers: Iterable[Term]) -> Term:
    listed = list(numbers)
    constant = sum(filter(is_constant, listed))
    if not (unknown := [number for number in listed if not is_constant(number)]):
        return constant
    return z3.Sum(*unknown, constant) if constant or len(unknown) > 1 else unknown[0]


def substituted(term: Term, pairs: Substitution) -> Term:
    if is_constant(term) or not pairs:
        return term
    context = term.ctx
    # The list keeps the numerals alive during the call.
    news = [lifted(new, context) for _, new in pairs]
    olds = _array([old for old, _ in pairs])
    result = z3.Z3_substitute(context.ref(), term.ast, len(pairs), olds, _array(news))
    if result.value == term.ast.value:
        return term
    return next(kind for kind in (z3.BoolRef, z3.ArithRef, z3.ExprRef) if isinstance(term, kind))(
        result, context
    )
