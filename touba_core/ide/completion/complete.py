"""Works out which kind of place the cursor is in, and asks the module that completes that kind."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import assert_never

from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.card import Card
from touba_core.ide.completion import in_declarations, in_expressions, in_scope, in_statements
from touba_core.ide.completion.cursor import Cursor, cursor_at
from touba_core.ide.completion.items import Completion, Completions, LineEndings
from touba_core.ide.hover import name_card
from touba_core.ide.names import ResolvedName
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree
from touba_core.syntax.lexer import TooManyTokensError

# JavaScript reads these patterns too. Labels such as `strategy Settle` have the name at their end.
_CAPITALISED_NAME = r"(?:^|[ .])[A-Z]\w*$"
_MODULE_NAME = r"\w$"
# The words inside a name: `Pay` and `Refund`, `API` and `KEY`, `order` and `id`.
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
# `in` is a word in most bodies, yet `In` is the start of `Int`.
_SHORTEST_WORD = 3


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
    """The card for one item, which an editor asks for only once the item is selected."""
    if item.about is None or isinstance(item.about, Card):
        return item.about
    return name_card(snapshot, ResolvedName(span, item.about))


def _items(cursor: Cursor) -> list[Completion]:
    item, owner = cursor.around.item, cursor.owner
    if (found := in_scope.in_type(cursor)) is not None:
        return found
    match node := item.node if item else None:
        case None:
            return _or_else(in_declarations.at_margin(cursor), _in_definition, cursor)
        case tree.Limits():
            return in_declarations.in_limits(cursor, of_run=True)
        case tree.RecordType():
            return _or_else(in_scope.in_field(cursor), in_expressions.in_default, cursor)
        case tree.Callable() | tree.Trigger():
            return _in_clauses(cursor, owner) if owner else []
        case (
            tree.ModuleLine()
            | tree.Import()
            | tree.Constant()
            | tree.Memory()
            | tree.Enum()
            | tree.ErrorNode()
        ):
            return []
        case _:
            assert_never(node)


def _in_definition(cursor: Cursor) -> list[Completion]:
    return in_expressions.in_constant(cursor) if cursor.words[0] == "define" else []


def _in_clauses(cursor: Cursor, owner: Symbol) -> list[Completion]:
    kind = owner.ref.kind
    match cursor.around.parents[1:]:
        case []:
            return _or_else(
                in_declarations.in_clause(cursor, owner), in_expressions.in_trigger_argument, cursor
            )
        case [["limits"]] if kind == "trigger":
            return in_declarations.in_limits(cursor, of_run=False)
        case [["on", "failure", *_]] if kind == "skill":
            return in_declarations.in_failure_handler(cursor, owner)
        case [["human", *_]] if kind == "tool":
            return _or_else(in_statements.in_invocation(cursor), _in_approval_value, cursor)
        case [["do"], *_] if kind in ("function", "skill", "strategy"):
            return _in_body(cursor, owner)
    return []


def _in_body(cursor: Cursor, owner: Symbol) -> list[Completion]:
    match cursor.around.parents[-1][0]:
        case "match":
            return in_expressions.in_match(cursor)
        case "human":
            return _or_else(in_statements.in_invocation(cursor), _in_approval_value, cursor)
        case word if word in ("show", "ask", "parallel") or word[0].isupper():
            return _or_else(in_statements.in_invocation(cursor), in_expressions.in_value, cursor)
        case "do" | "if" | "else" | "case" | "for" | "while" | "on":
            return _or_else(in_statements.in_statement(cursor, owner), in_expressions.in_value, cursor)
    return []


def _in_approval_value(cursor: Cursor) -> list[Completion]:
    return _or_else(in_expressions.in_policy(cursor), in_expressions.in_value, cursor)


def _or_else(
    found: list[Completion] | None, otherwise: Callable[[Cursor], list[Completion]], cursor: Cursor
) -> list[Completion]:
    """`found`, or else the next completer's items. An empty list is an answer, so only None falls through."""
    return otherwise(cursor) if found is None else found


def line_endings(cursor: Cursor, items: Sequence[Completion]) -> LineEndings | None:
    """The words that would finish the cursor's line. None if more code follows the cursor.

    Most editors accept the selected item on Enter, so a list must not take the Enter that ends a finished
    line. `vscode-extension/src/completion/lineEndings.ts` applies the result while a list is open.
    """
    if not cursor.ends_line or cursor.typed != cursor.word:
        return None
    # An item such as `give ` or `tool Name` writes more on its line, so its label alone ends none.
    whole = [item for item in items if item.text.partition("\n")[0] == item.label]
    pattern = _MODULE_NAME if any(item.kind == "module" for item in items) else _CAPITALISED_NAME
    names = [item.label for item in whole if re.search(pattern, item.label)]
    # Where no offered name can end the line, as after `import tool`, a new one cannot either.
    takes_new_name = names or not any(item.label[0].isupper() for item in items)
    words = {*(item.label for item in whole), *_shorter_names(cursor, names)}
    if cursor.words == ["module"]:
        # This line declares its name, so any is new.
        words.update(name[:end] for name in names for end in range(1, len(name)))
    return LineEndings(cursor.typed, sorted(words), pattern if takes_new_name else None)


def _shorter_names(cursor: Cursor, names: Sequence[str]) -> Iterator[str]:
    """The prefixes of these names that could be new names, which the author has yet to declare.

    They end with a whole word: `Pay` of `PayRefund`, `Order` of `Orders`, and `Pay` of `Payment` in a
    declaration that has the word "pay". `Paym` can only be unfinished.
    """
    item = cursor.around.item
    text = item.chunk.text if item else ""
    if item and cursor.span.start < item.offset + len(text):
        text = text[: cursor.span.start - item.offset] + text[cursor.span.end - item.offset :]
    known = {word.lower() for word in _WORD.findall(" ".join([text, *names]))}
    for name in (name for name in names if name.startswith(cursor.typed)):
        for word in _WORD.finditer(name, name.rfind(" ") + 1):
            yield name[: word.end()]
            for end in range(word.start() + _SHORTEST_WORD, word.end()):
                if name[word.start() : end].lower() in known or name[end : word.end()] == "s":
                    yield name[:end]
