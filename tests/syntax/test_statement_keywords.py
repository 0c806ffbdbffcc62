"""mypy finds the dispatches that lack a new statement's node, but not the tables that lack its keyword."""

from touba_core.syntax.grammar.recovery import STATEMENT_WORDS
from touba_core.syntax.grammar.statements import _STATEMENTS


def test_recovery_and_the_formatter_know_every_statement_that_is_parsed():
    assert set(STATEMENT_WORDS) == set(_STATEMENTS)
