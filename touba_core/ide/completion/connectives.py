"""The words that may follow an operand. Such a line does not parse yet, so its tokens decide."""

from __future__ import annotations

from touba_core.ide.completion.cursor import Cursor
from touba_core.ide.completion.item import Completion
from touba_core.ide.surroundings import Words

_LOGIC = ["and", "or"]
# They read as names, but a value or a bracket must follow them.
_OPEN_ENDED = ("none", "some", "text", "date", "sum", "sort", "concat", "join", "not", "as", *_LOGIC)


def after_operand(cursor: Cursor) -> list[Completion]:
    words = cursor.words
    if words[-1] in _OPEN_ENDED and words[-2:-1] != ["."] and words[-2:-1] not in (["{"], [","], ["for"]):
        return []
    return cursor.keywords(_in_brackets(inner) if (inner := _innermost(words)) else _in_line(words))


def _innermost(words: Words) -> Words:
    """From the last bracket that is still open, without what the closed ones after it hold."""
    groups: list[Words] = [[]]
    for word in words:
        if word in ("(", "[", "{"):
            groups.append([word])
        elif word in (")", "]", "}") and groups[1:]:
            groups.pop()
            groups[-1].append(word)
        else:
            groups[-1].append(word)
    return groups[-1] if groups[1:] else []


def _in_brackets(words: Words) -> list[str]:
    match words:
        case ["{", _] | ["{", *_, ",", _]:
            return ["as"]
        case ["[", *_, "for", _]:
            return ["in"]
        case [*_, "for" | "record"] | [*_, "record", _] | [_]:
            return []
        case ["[", *rest] if "for" in rest:
            return _LOGIC if "if" in rest else ["if"]
        case ["[", *rest] if "," not in rest:
            return ["for", *_LOGIC]
    return _LOGIC


def _in_line(words: Words) -> list[str]:
    match words:
        case [*_, "record", _]:
            return []
        case ["if", "present", _, *_] | ["else", "if", "present", _, *_]:
            return [] if "as" in words else ["as"]
        case (
            ["if" | "while" | "give", _, *_]
            | ["else", "if", _, *_]
            | ["with", _, "as", _, *_]
            | ["bind", _, "as", "Boolean", "=", _, *_]
        ):
            return _LOGIC
    return []
