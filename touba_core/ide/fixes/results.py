"""Brings up to date the old ways to reach a result: by its type, or by a name that no `into` gave it."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from touba_core.base.diagnostic import shortened
from touba_core.ide.edits import Edit
from touba_core.ide.fixes.arguments import add_into, add_with_lines
from touba_core.ide.fixes.fix import Fix, Problem, Trust
from touba_core.ide.fixes.locals import earlier_statements, fresh_name, stem_for, visible_locals
from touba_core.ide.fixes.naming import Naming
from touba_core.ide.fixes.trial import if_it_mends
from touba_core.ide.fixes.values import placeholder
from touba_core.semantics.remedies import TypeAsValue, UnknownLocal
from touba_core.semantics.types import APPROVAL, TEXT, UNKNOWN, Type
from touba_core.syntax import tree

_MOST_CHOICES = 4


def value_for_type(p: Problem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if not isinstance(remedy, TypeAsValue):
        return
    wanted = remedy.type
    names = [name for name, found in reversed(visible_locals(p, p.at).items()) if found == wanted]
    unnamed = [found for found in _unnamed_results(p) if found[1] == wanted]
    trust = Trust.PREFERRED if len(names) + len(unnamed) == 1 else Trust.OFFERED
    for name in names[:_MOST_CHOICES]:
        yield from if_it_mends(p, f"Change to `{name}`", [p.replace(p.at, name)], trust)
    for statement, _ in unnamed[:_MOST_CHOICES]:
        name = fresh_name(p, stem_for(wanted, "result"))
        edits = [*_naming_edits(p, statement, name), p.replace(p.at, name)]
        yield from if_it_mends(p, f"{_naming_title(p, statement, name)}, and use it here", edits, trust)
    if not (names or unnamed):
        for value, naming in _written_out(p, wanted):
            title = f"Change to `{shortened(value)}`"
            yield from if_it_mends(p, title, [p.replace(p.at, value)], naming=naming)


def name_earlier_result(p: Problem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if not isinstance(remedy, UnknownLocal):
        return
    name, unnamed = p.text(p.at), list(islice(_unnamed_results(p), _MOST_CHOICES))
    trust = Trust.PREFERRED if len(unnamed) == 1 and remedy.meant is None else Trust.OFFERED
    for statement, _ in unnamed:
        yield from if_it_mends(p, _naming_title(p, statement, name), _naming_edits(p, statement, name), trust)


def _written_out(p: Problem, wanted: Type) -> Iterator[tuple[str, Naming]]:
    naming = Naming(p)
    symbol = wanted.declaration and p.environment.symbol(wanted.declaration)
    if symbol and symbol.members:
        yield from ((f"{wanted.name}.{member}", naming) for member in symbol.members[:_MOST_CHOICES])
    elif value := placeholder(naming, wanted):
        yield value, naming


def _unnamed_results(p: Problem) -> Iterator[tuple[tree.Invocation, Type]]:
    """The earlier statements whose result would be visible if it had a name, the latest first."""
    for statement in reversed(earlier_statements(p, p.at)):
        if not isinstance(statement, tree.Invocation) or statement.first(tree.Into):
            continue
        if isinstance(statement, tree.Approval):
            yield statement, APPROVAL
        elif isinstance(statement, tree.Parallel):
            target = p.named(statement.target.text)
            yield statement, ((target and target.type) or UNKNOWN).wrapped("List")
        elif statement.keyword.text == "ask":
            yield statement, TEXT
        elif (target := p.named(statement.keyword.text)) and target.type:
            yield statement, target.type


def _naming_title(p: Problem, statement: tree.Invocation, name: str) -> str:
    head = p.text(statement.head) if isinstance(statement, tree.Approval) else statement.keyword.text
    return f"Add `into {name}` to `{head}` on line {p.line_number(statement.start) + 1}"


def _naming_edits(p: Problem, statement: tree.Invocation, name: str) -> list[Edit]:
    """With an `into`, a call is no longer bare, and must write out the locals that it passed by name."""
    passed = p.item.facts.handed_over.get(statement.keyword, []) if p.item.facts else []
    lines = [f"with {local.name.text} as {local.name.text}" for local in passed]
    return [*([add_with_lines(p, statement, lines)] if lines else []), add_into(p, statement, name)]
