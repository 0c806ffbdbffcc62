"""Compares the `when` of a rule with that of another, which may belong to another version of the tool."""

from __future__ import annotations

from touba_core.runtime.program import inputs_of
from touba_core.verification.expressions import Evaluator, Theories
from touba_core.verification.logic import Logic, NotEncodableError
from touba_core.verification.matching import aligned
from touba_core.verification.prover import check_consistency
from touba_core.verification.results import Condition
from touba_core.verification.terms import Formula, any_of, negated
from touba_core.verification.unknowns import Unknowns
from touba_core.verification.values import OUTSIDE, Record


def _is_met(theories: Theories, when: Condition, arguments: Record) -> Formula:
    """Whether a rule applies to a call. A condition that fails for its arguments does not excuse it."""
    evaluator = Evaluator(theories, when.program, when.graph)
    holds = evaluator.scalar(when.handle, arguments.fields).term
    return any_of(holds, *(failure.condition for failure in evaluator.failures))


def includes(wide: Condition, wide_tool: str, narrow: Condition, narrow_tool: str) -> bool:
    """Whether it is proved that each call of `wide_tool` that meets `narrow` also meets `wide`."""
    theories = Theories(logic := Logic())

    def any_arguments(when: Condition, tool: str) -> Record:
        unknowns = Unknowns(logic, theories.texts, when.program.types)
        return unknowns.arguments(inputs_of(when.program.callables[tool]), OUTSIDE)

    try:
        arguments = any_arguments(wide, wide_tool)
        pair = aligned(logic, arguments, any_arguments(narrow, narrow_tool), is_whole=True)
        if not (pair and isinstance(pair[0], Record)):
            return False
        is_missed = _is_met(theories, narrow, pair[0]), negated(_is_met(theories, wide, arguments))
        check_consistency(logic)
        return logic.is_impossible(*is_missed)
    except (NotEncodableError, RecursionError):
        return False
