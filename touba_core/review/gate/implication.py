"""Compares the `when` of a rule with that of another, which may belong to another version of the tool."""

from __future__ import annotations

from touba_core.runtime.program import inputs_of
from touba_core.verification.expressions import Theories
from touba_core.verification.logic import Logic, NotEncodableError
from touba_core.verification.matching import aligned
from touba_core.verification.prover import check_consistency
from touba_core.verification.results import Condition
from touba_core.verification.rules import is_met
from touba_core.verification.terms import negated
from touba_core.verification.unknowns import Unknowns
from touba_core.verification.values import OUTSIDE, Record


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
        is_missed = is_met(theories, narrow, pair[0]), negated(is_met(theories, wide, arguments))
        check_consistency(logic)
        return logic.is_impossible(*is_missed)
    except (NotEncodableError, RecursionError):
        return False
