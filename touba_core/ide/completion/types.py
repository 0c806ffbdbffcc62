"""Types, and the rest of a field's line."""

from __future__ import annotations

from itertools import takewhile

from touba_core.ide.completion import declared
from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.semantics.types import BUILTINS, NUMBERS, TEXT, UNKNOWN, Type

_WRAPPERS = ("List", "Optional")


def in_type(cursor: Cursor) -> list[Completion] | None:
    """None if no type is being written."""
    is_field = cursor.around.parents[-1:] and cursor.around.parents[-1][0] == "type"
    match cursor.words:
        case [*_, "List" | "Optional"]:
            return cursor.keywords(["of"])
        case [_, "is" | "are"] if is_field:
            return _types(cursor)
        case (
            [*_, "List" | "Optional", "of"]
            | [*_, "none", "("]
            | ["gives"]
            | ["takes", *_, "as"]
            | ["bind" | "define", _, "as"]
        ) if not is_field or len(cursor.words) > 2:
            return _types(cursor)
    return None


def _types(cursor: Cursor) -> list[Completion]:
    symbols = declared.declarations(cursor, ["type"])
    items = [declared.name_item(cursor, symbol) for symbol in symbols]
    hidden = {item.label for item in items}
    return [
        *(item for item in items if not item.additions),
        *(
            cursor.offer(name, "record", about=found)
            for name, found in BUILTINS.items()
            if name not in hidden
        ),
        *(cursor.keyword(wrapper, " of ") for wrapper in _WRAPPERS),
        *(item for item in items if item.additions),
    ]


def written_type(cursor: Cursor, words: list[str]) -> Type:
    """The type that these words start with."""
    wrappers = tuple(takewhile(_WRAPPERS.__contains__, words[::2]))
    name = "".join(words[2 * len(wrappers) :][:1])
    ref = cursor.scope.resolve(name).ref
    if ref and ref.kind == "type":
        return Type(name, ref.module, wrappers)
    return Type(name, None, wrappers) if name in BUILTINS else UNKNOWN


def in_field(cursor: Cursor) -> list[Completion] | None:
    """None in its default, which is a value."""
    match cursor.words:
        case [_]:
            return cursor.keywords(["is", "are"])
        case [_, _, _, *rest] if "default" in rest:
            return None
        case [_, _, *_, "format"]:
            return [cursor.offer('"digits"', "value")]
        case [_, _, _, *_] if cursor.words[-1] not in ("length", "min", "max", ".", ".."):
            return _constraints(cursor)
    return []


def _constraints(cursor: Cursor) -> list[Completion]:
    of_type = written_type(cursor, cursor.words[2:])
    applies = {
        "format": of_type == TEXT,
        "length": of_type == TEXT or of_type.wrappers[:1] == ("List",),
        "min": of_type in NUMBERS,
        "max": of_type in NUMBERS,
        # No default can be a record or a member of an enum.
        "default": (cursor.ends_line or cursor.word == "default") and of_type.declaration is None,
    }
    given = {*cursor.words[2:], *cursor.after.split()}
    return [
        cursor.keyword(word, ' "digits"' if word == "format" else " ")
        for word, is_allowed in applies.items()
        if is_allowed and word not in given
    ]
