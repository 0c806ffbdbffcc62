"""The start of a statement, and the keywords inside one."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.ide.completion import calls, cases, fields
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.ide.completion.probe import probe
from touba_core.semantics.symbols import Symbol


def in_statement(cursor: Cursor, owner: Symbol) -> list[Completion] | None:
    """None in a value."""
    match cursor.words:
        case []:
            targets = calls.calls(cursor, owner)
            return [
                *_else(cursor),
                *(target for target in targets if not target.additions),
                *_keywords(cursor, owner),
                *_matches(cursor),
                *(target for target in targets if target.additions),
            ]
        case ["parallel"]:
            return [] if owner.ref.kind == "function" else calls.parallel_calls(cursor, owner)
        case ["bind", _]:
            return cursor.keywords(["as"])
        case ["for", _]:
            return cursor.keywords(["in"])
        case ["else"]:
            return cursor.keywords(["if"])
    return None


def _else(cursor: Cursor) -> Iterator[Completion]:
    match cursor.around.above:
        case [*_, ["if", *_] | ["else", "if", *_]]:
            if not (cursor.around.below and cursor.around.below[0][0] == "else"):
                yield cursor.keyword("else", "\n    ")
            yield cursor.keyword("else if")


def _keywords(cursor: Cursor, owner: Symbol) -> Iterator[Completion]:
    def named(stop: int, stem: str) -> str:
        return f"${{{stop}:{calls.fresh_name(cursor, stem)}}}"

    yield cursor.keyword("bind", f" {named(1, 'name')} as ${{2:Text}} = $3")
    yield cursor.keyword("give", " " if owner.type else "")
    yield cursor.keyword("if")
    # If it matched `if p`, the list would stay open in the condition, and hide the locals there.
    yield cursor.keyword("if present", f" $1 as {named(2, 'value')}")._replace(filter_text="ifpresent")
    yield cursor.keyword("match")
    yield cursor.keyword("for", f" {named(1, 'item')} in $2")
    yield cursor.keyword("while")
    yield cursor.keyword("stop", "")
    if owner.ref.kind != "function":
        yield cursor.keyword("parallel")
        yield cursor.keyword("show", '\n    with message as "$1"')
        yield cursor.keyword("ask", f'\n    with prompt as "$1"\n    into {named(2, "answer")}')
        approval = f"\n    with context as $1\n    into {named(2, 'approval')}"
        yield from cursor.keywords(["human.approve", "human.review"], approval)


def _matches(cursor: Cursor) -> Iterator[Completion]:
    """A whole `match` for each enum at hand."""
    # A capital letter begins a call.
    probed = probe(cursor, "give ") if cursor.may_add_block and not cursor.typed[:1].isupper() else None
    for of_type, subject in fields.at_hand(cursor, probed.visible if probed else []):
        if enum := cases.enum_of(cursor, of_type):
            yield cases.with_all_cases(cursor, subject, enum, "match ")
