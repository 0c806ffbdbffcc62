"""Checks one declaration. This is the unit of work that an edit repeats."""

from __future__ import annotations

from typing import assert_never

from touba_core.semantics.context import Context
from touba_core.semantics.declarations import callables, data_types, triggers
from touba_core.semantics.facts import Facts, Probe, References
from touba_core.semantics.scope import Answers
from touba_core.semantics.symbols import symbol_for
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk


def check_declaration(
    chunk: Chunk, declaration: tree.Declaration, environment: Answers, probe: Probe | None = None
) -> Facts:
    c = Context(chunk, environment, probe)
    # The checks below look up each name that the symbol depends on, so a shared one hides no lookup.
    shared = environment.own_symbol(declaration.name.text, chunk.interface)
    symbol = c.facts.symbol = shared or symbol_for(c.module, c.resolve, declaration, chunk.damage.clauses)
    c.means(declaration.name, symbol.ref)
    match declaration:
        case tree.Callable():
            callables.check_callable(c, declaration, symbol)
        case tree.RecordType():
            data_types.check_record_type(c, declaration, symbol.ref)
        case tree.Enum():
            data_types.check_enum(c, declaration, symbol.ref)
        case tree.Constant():
            data_types.check_constant(c, declaration)
        case tree.Trigger():
            triggers.check_trigger(c, declaration)
        case tree.Memory():
            pass
        case _:
            assert_never(declaration)
    c.facts.references = References(tuple(c.facts.sites), c.has_unknown_targets)
    return c.facts
