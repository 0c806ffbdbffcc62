"""The cases of a `match`."""

from __future__ import annotations

from collections.abc import Iterable

from touba_core.base.places import Member
from touba_core.ide.completion import declared
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree


def enum_of(cursor: Cursor, of_type: Type) -> Symbol | None:
    """The enum that this type is, if its members can be written here."""
    symbol = cursor.environment.symbol(ref) if (ref := of_type.declaration) else None
    return symbol if symbol and symbol.is_enum and declared.can_name(cursor, symbol.ref) else None


def with_all_cases(cursor: Cursor, subject: Completion, enum: Symbol, lead: str = "") -> Completion:
    if not cursor.may_add_block:
        return subject
    return cursor.offer(
        lead + subject.label,
        "snippet" if lead else subject.kind,
        "".join(f"\n    {line}" for line in _lines(enum, enum.members or ())),
        detail=f"{enum.ref.name}, with all its cases",
        about=subject.about,
        additions=[*subject.additions, *declared.import_of(cursor, enum.ref)],
    )


def in_match(cursor: Cursor) -> list[Completion]:
    words, enum = cursor.words, _subject(cursor)
    if enum is None:
        return [] if words else cursor.keywords(["case"])
    leads = {(): f"case {enum.ref.name}.", ("case",): f"{enum.ref.name}.", ("case", enum.ref.name, "."): ""}
    lead = leads.get(tuple(words))
    covered = {line[3] for line in cursor.around.siblings if line[0] == "case" and line[3:]}
    missing = [member for member in enum.members or () if member not in covered and lead is not None]
    additions = declared.import_of(cursor, enum.ref)
    items = [
        cursor.offer(
            f"{lead}{member}",
            "member",
            "\n    ${1:stop}",
            about=Member(enum.ref, member),
            additions=additions,
        )
        for member in missing
    ]
    if len(missing) > 1 and not words and cursor.may_add_block:
        text = "\n".join(_lines(enum, missing))
        items.insert(
            0, cursor.offer("case … (all that are missing)", "snippet", text=text, additions=additions)
        )
    return items


def _subject(cursor: Cursor) -> Symbol | None:
    """The line that is being typed does not change the type of the subject, so the facts have it."""
    item = cursor.around.item
    if item is None or item.facts is None:
        return None
    for node in tree.descendants(item.node):
        if isinstance(node, tree.Match) and item.offset + node.start >= cursor.around.parent_start:
            found = item.facts.types.get(node.subject)
            return found and enum_of(cursor, found)
    return None


def _lines(enum: Symbol, members: Iterable[str]) -> list[str]:
    """A case that is left as it is ends the run, rather than going on as if it had been handled."""
    return [
        line
        for stop, member in enumerate(members, 1)
        for line in (f"case {enum.ref.name}.{member}", f"    ${{{stop}:stop}}")
    ]
