"""The lines under a call, `parallel`, `show`, `ask` or an approval."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.ide.completion.calls import fresh_name
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.ide.signatures import Signature, signature_around


def in_invocation(cursor: Cursor) -> list[Completion] | None:
    """None in a value."""
    match cursor.words:
        case []:
            signature = signature_around(cursor.environment, cursor.around)
            return [*_arguments(cursor, signature), *_other_lines(cursor, signature)]
        case ["with"] | ["with", _]:
            return _arguments(cursor, signature_around(cursor.environment, cursor.around))
        case ["each", _]:
            return cursor.keywords(["in"])
        case ["on"]:
            return list(_outcomes(cursor, ""))
    return None


def of_trigger(cursor: Cursor) -> list[Completion]:
    return _arguments(cursor, signature_around(cursor.environment, cursor.around))


def _arguments(cursor: Cursor, signature: Signature | None) -> list[Completion]:
    if len(cursor.words) == 2:
        return cursor.keywords(["as"])
    given, lead = cursor.around.following("with"), "" if cursor.words else "with "
    return [
        cursor.offer(lead + argument.name, "argument", " as ", detail=argument.type, about=argument.meaning)
        for argument in (signature.arguments if signature else ())
        if argument.name not in given
    ]


def _other_lines(cursor: Cursor, signature: Signature | None) -> Iterator[Completion]:
    head, has_line = cursor.around.parents[-1][0], cursor.around.has_line
    if head == "parallel":
        if not has_line("each"):
            yield cursor.keyword("each", f" ${{1:{fresh_name(cursor, 'item')}}} in $2")
        yield from cursor.keywords(word for word in ("max_concurrency", "max_items") if not has_line(word))
    if (signature is None or signature.result) and not has_line("into"):
        yield cursor.offer("into", "keyword", " ", detail=signature and signature.result)
    yield from _outcomes(cursor, "on ")


def _outcomes(cursor: Cursor, lead: str) -> Iterator[Completion]:
    is_statement = cursor.owner is not None and cursor.owner.ref.kind != "tool"
    if cursor.around.parents[-1][0] == "human" and is_statement:
        for decision in ("rejected", "expired"):
            if not cursor.around.has_line("on", decision):
                yield cursor.keyword(lead + decision, "\n    ${1:stop}")
