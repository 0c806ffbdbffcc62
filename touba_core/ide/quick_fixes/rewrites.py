"""Takes the spelling or the notation that a diagnostic suggests."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice

from touba_core.base.codes import Error
from touba_core.base.diagnostic import shortened
from touba_core.base.fix_hints import Respell, Rewrite
from touba_core.base.spans import Span
from touba_core.ide.edits import Edit
from touba_core.ide.quick_fixes.missing_parts import add_into, add_with_lines, placeholder
from touba_core.ide.quick_fixes.site import (
    Fix,
    Problem,
    Trust,
    earlier_statements,
    fresh_name,
    stem_for,
    visible_locals,
)
from touba_core.ide.quick_fixes.trial import Naming, Trial, if_it_mends
from touba_core.semantics.hint_builders import (
    Mismatch,
    TypeAsValue,
    UnknownImport,
    UnknownLocal,
    UnknownModule,
    UnknownName,
)
from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, TEXT, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.formatter.format import format_item

# MERGED: Converts a value to the type that its place asks for, where there is a usual way.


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


# MERGED: Brings up to date the old ways to reach a result: by its type, or by a name that no `into` gave
# MERGED: it.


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


# MERGED: Takes the spelling or the notation that a diagnostic suggests.


_DECIMAL_POINT = re.compile(r"\d\.\d")


def respell(p: Problem) -> Iterator[Fix]:
    match p.report.remedy:
        case Respell(meant, span, must_exist) if not must_exist or p.named(meant):
            at = span or p.at
        case (
            UnknownName(meant=str(meant))
            | UnknownLocal(str(meant))
            | UnknownModule(str(meant))
            | UnknownImport(str(meant))
        ):
            at = p.at
        case _:
            return
    if isinstance(p.report.remedy, UnknownImport) and meant in p.program.entry.scope.names:
        return
    if tried := _tried(p, at, meant):
        edit, trial = tried
        if any(code.startswith("Duplicate") for code in trial.added_errors):
            return
        # The right name may show an error that the wrong one hid. It may also be a wrong guess.
        trust = Trust.OFFERED if trial.added_errors else Trust.PREFERRED
        yield Fix(f"Change to `{shortened(meant)}`", [edit], trust, trial.adds_grant)


def rewrite(p: Problem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if isinstance(remedy, Rewrite) and (tried := _tried(p, remedy.span or p.at, remedy.text)):
        edit, trial = tried
        # Closing up `1 .5` makes one number of what may have been two.
        is_guess = remedy.is_guess or _joins_digits(p, remedy)
        yield Fix(remedy.title, [edit], Trust.OFFERED if is_guess else Trust.SAFE, trial.adds_grant)


def _joins_digits(p: Problem, remedy: Rewrite) -> bool:
    at, text = remedy.span or p.at, p.item.chunk.text
    return not remedy.text and bool(
        _DECIMAL_POINT.fullmatch(text[: at.start][-1:] + text[at.end : at.end + 2])
    )


def reindent(p: Problem) -> Iterator[Fix]:
    chunk = p.item.chunk
    is_syntax = p.report.code is Error.AstError and any(found.place == p.at for found in chunk.diagnostics)
    formatted = format_item(chunk) if is_syntax and chunk.damage.layout else None
    mends = [mend for mend in formatted.mends if mend.is_indentation] if formatted else []
    edits = [p.replace(mend, mend.text) for mend in mends]
    if edits and (trial := Trial(p, edits)).removes(p.report.code, p.report.message):
        yield Fix("Indent by four spaces for each level", edits, Trust.SAFE, trial.adds_grant)


def _tried(p: Problem, at: Span, text: str) -> tuple[Edit, Trial] | None:
    """None if the new text is at fault too. A line shows one error at a time, so a later one may follow."""
    edit = p.replace(at, text)
    trial = Trial(p, [edit])
    written = Span(at.start, at.start + len(edit.text))
    return None if trial.has_at({p.report.code, Error.AstError}, written) else (edit, trial)
