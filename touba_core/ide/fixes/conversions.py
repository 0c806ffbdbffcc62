"""Converts a value to the type that its place asks for, where there is a usual way."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.base.codes import Error
from touba_core.base.places import Span
from touba_core.ide.fixes.fix import Fix, Problem, Trust
from touba_core.ide.fixes.trial import if_it_mends
from touba_core.semantics.remedies import Mismatch
from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, TEXT, Type
from touba_core.syntax import tree


def read_decision(p: Problem) -> Iterator[Fix]:
    """An approval was once the text of its decision."""
    for value, wanted in _misfits(p):
        if p.type_of(value) == APPROVAL and wanted == TEXT:
            yield from if_it_mends(p, "Read its `.decision`", [p.insert(value.end, ".decision")], Trust.SAFE)
        elif p.type_of(value) == APPROVAL and wanted == BOOLEAN:
            edit = p.insert(value.end, '.decision == "approved"')
            yield from if_it_mends(p, 'Compare its `.decision` with `"approved"`', [edit])


def wrap(p: Problem) -> Iterator[Fix]:
    for value, wanted in _misfits(p):
        found = p.type_of(value)
        if wanted.unwrapped("Optional") == found:
            form, trust = "some", Trust.PREFERRED
        elif wanted == TEXT != found or (found, wanted) == (TEXT, DATE):
            form, trust = wanted.name.lower(), Trust.OFFERED
        else:
            continue
        groups = (node for node in p.nodes_around(value) if isinstance(node, tree.Group))
        whole = next((group for group in groups if tree.without_parentheses(group) is value), value)
        edit = p.replace(whole, f"{form}({p.text(tree.without_parentheses(value))})")
        yield from if_it_mends(p, f"Wrap it in `{form}(…)`", [edit], trust)


def _misfits(p: Problem) -> Iterator[tuple[tree.Expression, Type]]:
    """The values that may be at fault, each with the type that would do."""
    remedy = p.report.remedy
    if not (isinstance(remedy, Mismatch) or p.report.code is Error.InvalidExpressionOperandType):
        return
    match p.nodes_around(p.at)[-1]:
        case tree.Hole(value=value):
            yield value, TEXT
        case tree.Binary(left=left, operator=operator, right=right) if Span.of(operator) == p.at:
            for value, other in ((left, right), (right, left)):
                if p.type_of(other) == TEXT and (operator.text == "++" or p.type_of(value) == APPROVAL):
                    yield value, TEXT
        case node if isinstance(node, tree.Expression) and Span.of(node) == p.at:
            if isinstance(remedy, Mismatch):
                yield node, remedy.wanted
            elif p.type_of(node) == APPROVAL:
                yield node, TEXT
