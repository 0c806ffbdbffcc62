"""Tells which kind of place the cursor is in, and hands it to the module that knows that kind."""

from __future__ import annotations

from collections.abc import Callable

from touba_core.base.places import FileOffset, FileSpan
from touba_core.ide.card import Card
from touba_core.ide.completion import cases, clauses, header, invocations, literals, statements, types, values
from touba_core.ide.completion.cursor import Cursor, cursor_at
from touba_core.ide.completion.item import Completion, Completions
from touba_core.ide.completion.line_endings import line_endings
from touba_core.ide.hover import name_card
from touba_core.ide.names import Name
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree
from touba_core.syntax.lexer import TooManyTokensError


def completions(snapshot: Snapshot, at: FileOffset) -> Completions | None:
    try:
        cursor = cursor_at(snapshot, at)
        if cursor is None:
            return None
        items = _items(cursor)
        return Completions(cursor.span, items, cursor.is_incomplete, line_endings(cursor, items))
    except TooManyTokensError:
        # The word at the cursor took the declaration past the limit.
        return None


def documentation(snapshot: Snapshot, span: FileSpan, item: Completion) -> Card | None:
    if item.about is None or isinstance(item.about, Card):
        return item.about
    return name_card(snapshot, Name(span, item.about))


def _items(cursor: Cursor) -> list[Completion]:
    item, owner = cursor.around.item, cursor.owner
    if (found := types.in_type(cursor)) is not None:
        return found
    match item and item.node:
        case None:
            return _or_else(header.at_margin(cursor), _in_definition, cursor)
        case tree.Limits():
            return clauses.in_limits(cursor, of_run=True)
        case tree.RecordType():
            return _or_else(types.in_field(cursor), literals.in_default, cursor)
        case tree.Callable() | tree.Trigger() if owner:
            return _in_clauses(cursor, owner)
    return []


def _in_definition(cursor: Cursor) -> list[Completion]:
    return literals.in_constant(cursor) if cursor.words[0] == "define" else []


def _in_clauses(cursor: Cursor, owner: Symbol) -> list[Completion]:
    kind = owner.ref.kind
    match cursor.around.parents[1:]:
        case []:
            return _or_else(clauses.in_clause(cursor, owner), literals.in_trigger_argument, cursor)
        case [["limits"]] if kind == "trigger":
            return clauses.in_limits(cursor, of_run=False)
        case [["on", "failure", *_]] if kind == "skill":
            return clauses.in_failure_handler(cursor, owner)
        case [["human", *_]] if kind == "tool":
            return _or_else(invocations.in_invocation(cursor), _in_approval_value, cursor)
        case [["do"], *_] if kind in ("function", "skill", "strategy"):
            return _in_body(cursor, owner)
    return []


def _in_body(cursor: Cursor, owner: Symbol) -> list[Completion]:
    match cursor.around.parents[-1][0]:
        case "match":
            return cases.in_match(cursor)
        case "human":
            return _or_else(invocations.in_invocation(cursor), _in_approval_value, cursor)
        case word if word in ("show", "ask", "parallel") or word[0].isupper():
            return _or_else(invocations.in_invocation(cursor), values.in_value, cursor)
        case "do" | "if" | "else" | "case" | "for" | "while" | "on":
            return _or_else(statements.in_statement(cursor, owner), values.in_value, cursor)
    return []


def _in_approval_value(cursor: Cursor) -> list[Completion]:
    return _or_else(literals.in_policy(cursor), values.in_value, cursor)


def _or_else(
    found: list[Completion] | None, otherwise: Callable[[Cursor], list[Completion]], cursor: Cursor
) -> list[Completion]:
    """An empty list means that nothing may be written. None leaves the place to another."""
    return otherwise(cursor) if found is None else found
