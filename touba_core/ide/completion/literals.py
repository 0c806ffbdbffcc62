"""Values that are written out, and the places that take nothing else."""

from __future__ import annotations

from collections.abc import Iterator

from touba_core.ide import glossary
from touba_core.ide.completion import cases, declared, fields
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.ide.completion.types import written_type
from touba_core.ide.signatures import target_around
from touba_core.semantics.facts import Term
from touba_core.semantics.types import BOOLEAN, DATE, UNKNOWN, Type
from touba_core.semantics.vocabulary import DISTINCT_FROM


def form(cursor: Cursor, keyword: str, text: str, label: str | None = None) -> Completion:
    """A built-in form. Where its brackets are already there, only its keyword is written."""
    written = keyword if cursor.after[:1] == "(" else text
    return cursor.offer(label or keyword, "keyword", text=written, about=glossary.keyword_card(keyword))


def booleans(cursor: Cursor) -> list[Completion]:
    return [cursor.offer(word, "value") for word in ("true", "false")]


def members(cursor: Cursor, of_type: Type) -> list[Completion]:
    enum = cases.enum_of(cursor, of_type)
    return fields.members_of(cursor, enum, f"{enum.ref.name}.") if enum else []


def plain(cursor: Cursor, of_type: Type) -> Iterator[Completion]:
    """Those that a field's default may be."""
    if of_type == BOOLEAN:
        yield from booleans(cursor)
    elif of_type == DATE:
        yield form(cursor, "date", 'date("${1:YYYY-MM-DD}")')
    elif of_type.wrappers[:1] == ("List",):
        yield cursor.offer("[]", "value")
    elif of_type.wrappers and (inner := of_type.unwrapped("Optional")):
        absent = form(cursor, "none", f"none({inner})", f"none({inner})")
        if inner.innermost is None:
            yield absent
        elif declared.can_name(cursor, inner.innermost):
            yield absent._replace(additions=declared.import_of(cursor, inner.innermost))


def in_constant(cursor: Cursor) -> list[Completion]:
    of_type = written_type(cursor, cursor.words[3:])
    match cursor.words:
        case [*_, "="] if not of_type.wrappers:
            return [*members(cursor, of_type), *plain(cursor, of_type)]
        case [*_, "=", name, "."] if enum := cursor.named(name):
            return fields.members_of(cursor, enum)
    return []


def in_default(cursor: Cursor) -> list[Completion]:
    is_at_start = cursor.words[-1] == "default"
    return list(plain(cursor, written_type(cursor, cursor.words[2:]))) if is_at_start else []


def in_trigger_argument(cursor: Cursor) -> list[Completion]:
    if cursor.words[2:] != ["as"]:
        return []
    target = target_around(cursor.environment, cursor.around)
    wanted = dict(target.parameters if target else ()).get(cursor.words[1], UNKNOWN)
    constants = declared.declarations(
        cursor, ["constant"], lambda found: found.type and found.type.fits(wanted)
    )
    items = [declared.name_item(cursor, constant) for constant in constants]
    if not cursor.around.has_line("on", "schedule"):
        about = Term("payload", "payload")
        items.insert(0, cursor.offer("payload", "local", f".${{1:{cursor.words[1]}}}", about=about))
    return [*items, *(booleans(cursor) if wanted == BOOLEAN else [])]


def in_policy(cursor: Cursor) -> list[Completion] | None:
    """None where an approval's argument may be any expression."""
    is_on_tool = cursor.owner is not None and cursor.owner.ref.kind == "tool"
    match cursor.words:
        case ["with", "distinct_from", "as"]:
            return [cursor.offer(f'"{word}"', "value") for word in DISTINCT_FROM]
        case ["with", "context" | "timeout_ms", *_] if not is_on_tool:
            return None
    return []
