"""Parses JSON as a JavaScript host does, describes its problems, and reads values of unknown shape."""

from __future__ import annotations

import json
import re
import unicodedata
from typing import NoReturn

from touba_core.base import strict_json
from touba_core.base.codes import Hint, HostError, HostWarn
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.strict_json import RepeatedKey

JsonPath = tuple[str | int, ...]


@light_dataclass(frozen=True)
class Problem:
    """A problem in a JSON file. Its message quotes no value from the file, which may be a pasted secret."""

    code: HostError | HostWarn | Hint
    # It may lead to something that is missing. The problem is then shown at the last step that exists.
    path: JsonPath
    message: str
    help: str | None = None
    # The fault is in the last key of the path, not in its value.
    is_on_key: bool = False
    # In code points, for text that is not JSON and so has no paths.
    offset: int | None = None
    # The declaration that the file does not fit.
    ref: str | None = None
    # What would fix it: the element to add, or the value or key to put in place.
    wanted: object = None
    # For a key that is given twice. A path cannot tell the two apart.
    repeat: RepeatedKey | None = None

    @property
    def in_full(self) -> str:
        """The code, the path, the message and the help, on one line."""
        place = f" at {'.'.join(map(str, self.path))}" if self.path else ""
        return f"{self.code}{place}: {self.message} {self.help or ''}".strip()


_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*+"|(NaN|-?Infinity)')
_MESSAGES = {
    "Expecting value": "A value is expected here.",
    "Expecting property name": "A key in double quotes is expected here.",
    "Expecting ':'": "A `:` is expected here.",
    "Expecting ','": "A `,` or a closing bracket is missing after this.",
    "Unterminated string": "This string is not closed.",
    "Invalid control character": "A string must end on its own line, and can hold no raw tab.",
    "Invalid \\": "This escape is not one of JSON's. Write a backslash as `\\\\`.",
    "Extra data": "Nothing may follow the end of the document.",
}
# Messages for text that is often pasted along with JSON, by how that text starts.
_PASTE_MESSAGES = {
    ("//", "/*", "#"): "JSON has no comments.",
    (
        "'",
        "\u2018",
        "\u2019",
        "\u201c",
        "\u201d",
        "\u201e",
        "\u00ab",
    ): "JSON takes only straight double quotes.",
    ("```",): "This is a code fence of Markdown. Remove its line.",
    ("<<<<<<<", "=======", ">>>>>>>"): "This is the mark of a merge conflict. Resolve it.",
    ("True", "False", "None"): "JSON spells these `true`, `false` and `null`.",
    ("\0",): "This is a NUL character, as a file saved as UTF-16 has. Save it as UTF-8.",
}
_BLANKS = " \t\r\n"


class NotJsonError(Exception):
    """The text is not the strict JSON that we read."""

    def __init__(self, offset: int, message: str) -> None:
        super().__init__(message)
        self.offset = offset

    def problems(self, code: HostError) -> list[Problem]:
        return [Problem(code, (), str(self), offset=self.offset)]


class AmbiguousJsonError(NotJsonError):
    """The text is well formed, but repeats a key. The offset and message are those of the first repeat."""

    def __init__(self, repeats: list[strict_json.RepeatedKey]) -> None:
        super().__init__(repeats[0].start, repeats[0].message)
        self.repeats = repeats

    def problems(self, code: HostError) -> list[Problem]:
        return [
            Problem(code, repeat.path, repeat.message, is_on_key=True, offset=repeat.start, repeat=repeat)
            for repeat in self.repeats
        ]


def parse(text: str) -> object:
    # A blank in place of the byte order mark keeps the offsets.
    text = f" {text[1:]}" if text.startswith("\ufeff") else text

    def refuse(constant: str) -> NoReturn:
        found = next(found for found in _STRING_OR_CONSTANT.finditer(text) if found[1])
        raise NotJsonError(found.start(), f"JSON has no `{constant}`.")

    try:
        return strict_json.loads(text, parse_int=_number, parse_float=_number, parse_constant=refuse)
    except strict_json.RepeatedKeyError as error:
        raise AmbiguousJsonError(error.repeats) from None
    except json.JSONDecodeError as error:
        raise _explained(text, error.pos, error.msg) from None
    except RecursionError:
        raise NotJsonError(0, "The document nests too deeply.") from None


def parse_or_none(text: str | None) -> object:
    """Parses JSON, or returns None if it is invalid, for a caller that reports no errors."""
    try:
        return None if text is None else parse(text)
    except NotJsonError:
        return None


def _number(written: str) -> int | float:
    """Parses a number as JavaScript does, in which `5e3` and `5000.0` are integers."""
    value = float(written)
    return int(value) if value.is_integer() else value


def _explained(text: str, offset: int, reason: str) -> NotJsonError:
    last = len(text[:offset].rstrip(_BLANKS)) - 1
    if not text.strip():
        return NotJsonError(0, "The file is empty.")
    if offset == len(text):
        return NotJsonError(last, "The file ends before its brackets are closed.")
    if stray := _stray(text, offset):
        return NotJsonError(offset, stray)
    # Python 3.13 and later point at the comma itself.
    if "trailing comma" in reason or (text[offset] in "]}" and text[last] == ","):
        return NotJsonError(
            offset if text[offset] == "," else last, "JSON allows no comma after the last item."
        )
    message = next((ours for theirs, ours in _MESSAGES.items() if reason.startswith(theirs)), None)
    is_after_item = reason.startswith(("Expecting ','", "Invalid control"))
    return NotJsonError(last if is_after_item else offset, message or "This is not valid JSON.")


def _stray(text: str, offset: int) -> str | None:
    if known := next(
        (message for starts, message in _PASTE_MESSAGES.items() if text.startswith(starts, offset)), None
    ):
        return known
    # Only one that cannot be seen is named. Any other may be part of a pasted secret.
    if (found := text[offset]).isprintable() or found in _BLANKS:
        return None
    name = "byte order mark" if found == "\ufeff" else unicodedata.name(found, "control character").lower()
    return f"JSON does not allow the invisible character U+{ord(found):04X} ({name}) here."


def value_at(value: object, *path: str | int) -> object:
    """The value at a path, or None if there is none."""
    for step in path:
        if isinstance(value, dict):
            value = value.get(step)
        elif isinstance(value, list) and isinstance(step, int) and step < len(value):
            value = value[step]
        else:
            return None
    return value


def members_at(value: object, *path: str | int) -> dict[str, object]:
    found = value_at(value, *path)
    return found if isinstance(found, dict) else {}


def string_at(value: object, *path: str | int) -> str | None:
    found = value_at(value, *path)
    return found if isinstance(found, str) else None


def strings_at(value: object, *path: str | int) -> list[tuple[JsonPath, str]]:
    """The strings of an array, each with its path."""
    found = value_at(value, *path)
    elements = enumerate(found if isinstance(found, list) else ())
    return [((*path, index), element) for index, element in elements if isinstance(element, str)]
