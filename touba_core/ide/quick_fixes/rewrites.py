"""Fixes that rewrite code in place: spellings, notation, conversions and old ways to reach a result."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from typing import assert_never

from touba_core.base.codes import Error
from touba_core.base.diagnostic import Respell, Rewrite, shortened
from touba_core.base.spans import Span
from touba_core.ide.edits import Edit
from touba_core.ide.quick_fixes.missing_parts import add_into, add_with_lines, placeholder
from touba_core.ide.quick_fixes.site import (
    Confidence,
    Fix,
    SourceProblem,
    earlier_statements,
    fresh_name,
    stem_for,
    visible_locals,
)
from touba_core.ide.quick_fixes.trial import Importer, Trial, if_it_fixes
from touba_core.semantics.fix_hints import (
    TypeAsValue,
    TypeMismatch,
    UnknownImport,
    UnknownLocal,
    UnknownModule,
    UnknownName,
)
from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, TEXT, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.formatter.format import format_item

_DECIMAL_POINT = re.compile(r"\d\.\d")

_MAX_CHOICES = 4


def respell(p: SourceProblem) -> Iterator[Fix]:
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
        confidence = Confidence.POSSIBLE if trial.added_errors else Confidence.PREFERRED
        yield Fix(f"Change to `{shortened(meant)}`", [edit], confidence, trial.adds_grant)


def rewrite(p: SourceProblem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if isinstance(remedy, Rewrite) and (tried := _tried(p, remedy.span or p.at, remedy.text)):
        edit, trial = tried
        # Closing up `1 .5` makes one number of what may have been two.
        is_guess = remedy.is_guess or _joins_digits(p, remedy)
        yield Fix(
            remedy.title, [edit], Confidence.POSSIBLE if is_guess else Confidence.SAFE, trial.adds_grant
        )


def _joins_digits(p: SourceProblem, remedy: Rewrite) -> bool:
    at, text = remedy.span or p.at, p.item.chunk.text
    return not remedy.text and bool(
        _DECIMAL_POINT.fullmatch(text[: at.start][-1:] + text[at.end : at.end + 2])
    )


def reindent(p: SourceProblem) -> Iterator[Fix]:
    chunk = p.item.chunk
    is_syntax = p.report.code is Error.AstError and any(found.place == p.at for found in chunk.diagnostics)
    formatted = format_item(chunk) if is_syntax and chunk.damage.layout else None
    edits = [p.replace(one, one.text) for one in formatted.changes if one.is_indentation] if formatted else []
    if edits and (trial := Trial(p, edits)).removes(p.report.code, p.report.message):
        yield Fix("Indent by four spaces for each level", edits, Confidence.SAFE, trial.adds_grant)


def _tried(p: SourceProblem, at: Span, text: str) -> tuple[Edit, Trial] | None:
    """The edit and its trial. None if the new text is at fault too; an error later on its line is allowed."""
    edit = p.replace(at, text)
    trial = Trial(p, [edit])
    written = Span(at.start, at.start + len(edit.text))
    return None if trial.has_at({p.report.code, Error.AstError}, written) else (edit, trial)


def read_decision(p: SourceProblem) -> Iterator[Fix]:
    """Adds `.decision` to an approval, which older programs used as the text of its decision."""
    for value, wanted in _mismatches(p):
        if p.type_of(value) == APPROVAL and wanted == TEXT:
            yield from if_it_fixes(
                p, "Read its `.decision`", [p.insert(value.end, ".decision")], Confidence.SAFE
            )
        elif p.type_of(value) == APPROVAL and wanted == BOOLEAN:
            edit = p.insert(value.end, '.decision == "approved"')
            yield from if_it_fixes(p, 'Compare its `.decision` with `"approved"`', [edit])


def wrap(p: SourceProblem) -> Iterator[Fix]:
    for value, wanted in _mismatches(p):
        found = p.type_of(value)
        if wanted.unwrapped("Optional") == found:
            form, confidence = "some", Confidence.PREFERRED
        elif wanted == TEXT != found or (found, wanted) == (TEXT, DATE):
            form, confidence = wanted.name.lower(), Confidence.POSSIBLE
        else:
            continue
        groups = (node for node in p.nodes_around(value) if isinstance(node, tree.Group))
        whole = next((group for group in groups if tree.without_parentheses(group) is value), value)
        edit = p.replace(whole, f"{form}({p.text(tree.without_parentheses(value))})")
        yield from if_it_fixes(p, f"Wrap it in `{form}(…)`", [edit], confidence)


def _mismatches(p: SourceProblem) -> Iterator[tuple[tree.Expression, Type]]:
    """The values that may be at fault, each with the type that would do."""
    remedy = p.report.remedy
    if not (isinstance(remedy, TypeMismatch) or p.report.code is Error.InvalidExpressionOperandType):
        return
    match p.nodes_around(p.at)[-1]:
        case tree.Hole(value=value):
            yield value, TEXT
        case tree.Binary(left=left, operator=operator, right=right) if Span.of(operator) == p.at:
            for value, other in ((left, right), (right, left)):
                if p.type_of(other) == TEXT and (operator.text == "++" or p.type_of(value) == APPROVAL):
                    yield value, TEXT
        case node if isinstance(node, tree.Expression) and Span.of(node) == p.at:
            if isinstance(remedy, TypeMismatch):
                yield node, remedy.wanted
            elif p.type_of(node) == APPROVAL:
                yield node, TEXT


def value_for_type(p: SourceProblem) -> Iterator[Fix]:
    """Replaces a type that is used as a value, as in the old `give Order`, with a value of that type."""
    remedy = p.report.remedy
    if not isinstance(remedy, TypeAsValue):
        return
    wanted = remedy.type
    names = [name for name, found in reversed(visible_locals(p, p.at).items()) if found == wanted]
    unnamed = [found for found in _unnamed_results(p) if found[1] == wanted]
    confidence = Confidence.PREFERRED if len(names) + len(unnamed) == 1 else Confidence.POSSIBLE
    for name in names[:_MAX_CHOICES]:
        yield from if_it_fixes(p, f"Change to `{name}`", [p.replace(p.at, name)], confidence)
    for statement, _ in unnamed[:_MAX_CHOICES]:
        name = fresh_name(p, stem_for(wanted, "result"))
        edits = [*_into_edits(p, statement, name), p.replace(p.at, name)]
        yield from if_it_fixes(p, f"{_into_title(p, statement, name)}, and use it here", edits, confidence)
    if not (names or unnamed):
        for value, importer in _literal_values(p, wanted):
            title = f"Change to `{shortened(value)}`"
            yield from if_it_fixes(p, title, [p.replace(p.at, value)], importer=importer)


def name_earlier_result(p: SourceProblem) -> Iterator[Fix]:
    remedy = p.report.remedy
    if not isinstance(remedy, UnknownLocal):
        return
    name, unnamed = p.text(p.at), list(islice(_unnamed_results(p), _MAX_CHOICES))
    confidence = Confidence.PREFERRED if len(unnamed) == 1 and remedy.meant is None else Confidence.POSSIBLE
    for statement, _ in unnamed:
        yield from if_it_fixes(
            p, _into_title(p, statement, name), _into_edits(p, statement, name), confidence
        )


def _literal_values(p: SourceProblem, wanted: Type) -> Iterator[tuple[str, Importer]]:
    importer = Importer(p)
    symbol = wanted.declaration and p.environment.symbol(wanted.declaration)
    if symbol and symbol.members:
        yield from ((f"{wanted.name}.{member}", importer) for member in symbol.members[:_MAX_CHOICES])
    elif value := placeholder(importer, wanted):
        yield value, importer


def _unnamed_results(p: SourceProblem) -> Iterator[tuple[tree.Invocation, Type]]:
    """The earlier statements whose result would be visible if it had a name, the latest first."""
    for statement in reversed(earlier_statements(p, p.at)):
        if not isinstance(statement, tree.Invocation) or statement.first(tree.Into):
            continue
        match statement:
            case tree.Approval():
                yield statement, APPROVAL
            case tree.Parallel():
                target = p.named(statement.target.text)
                yield statement, ((target and target.type) or UNKNOWN).wrapped("List")
            case tree.Interaction():
                if statement.keyword.text == "ask":
                    yield statement, TEXT
            case tree.Call():
                if (target := p.named(statement.keyword.text)) and target.type:
                    yield statement, target.type
            case _:
                assert_never(statement)


def _into_title(p: SourceProblem, statement: tree.Invocation, name: str) -> str:
    head = p.text(statement.head) if isinstance(statement, tree.Approval) else statement.keyword.text
    return f"Add `into {name}` to `{head}` on line {p.line_number(statement.start) + 1}"


def _into_edits(p: SourceProblem, statement: tree.Invocation, name: str) -> list[Edit]:
    """Adds an `into`, and a `with` line for each local that the call passed while it was bare."""
    passed = p.item.facts.implicit_args.get(statement.keyword, []) if p.item.facts else []
    lines = [f"with {local.name.text} as {local.name.text}" for local in passed]
    return [*([add_with_lines(p, statement, lines)] if lines else []), add_into(p, statement, name)]
