"""Edits the text of valid JSON in its existing style, and leaves the rest unchanged."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from typing import NamedTuple

from touba_core.manifest.json_tree import JsonNode, parse_json
from touba_core.manifest.json_values import JsonPath

_COMMA_AFTER = re.compile(r"\s*,\s*")
_BLANKS = re.compile(r"[ \t]*")


class _Style(NamedTuple):
    newline: str = "\n"
    unit: str = "  "
    colon: str = ": "
    comma: str = ", "
    # Whether an array of strings has a line for each.
    spreads_arrays: bool = False

    @classmethod
    def of(cls, text: str) -> _Style:
        newline, unit = re.search(r"\r?\n", text), re.search(r'\n([ \t]*)"', text)
        colon = re.search(r'"( ?: ?)', text)
        return cls(
            newline.group() if newline else "\n",
            unit[1] if unit else "  ",
            colon[1] if colon else ": ",
            "," if colon and colon[1] == ":" else ", ",
            bool(re.search(r'\[[ \t\r]*\n\s*"', text)),
        )

    def rendered(self, value: object, indent: str | None) -> str:
        """Renders a value as JSON, on one line if `indent` is None."""
        inner = None if indent is None else indent + self.unit
        if isinstance(value, dict):
            return self.wrapped("{}", [self.item(key, item, inner) for key, item in value.items()], indent)
        if isinstance(value, list):
            is_spread = self.spreads_arrays or any(isinstance(item, dict) for item in value)
            return self.wrapped(
                "[]", [self.rendered(item, inner) for item in value], indent if is_spread else None
            )
        return json.dumps(value)

    def item(self, key: str | None, value: object, indent: str | None) -> str:
        return ("" if key is None else json.dumps(key) + self.colon) + self.rendered(value, indent)

    def wrapped(self, brackets: str, items: list[str], indent: str | None) -> str:
        if indent is None or not items:
            return brackets[0] + self.comma.join(items) + brackets[1]
        lines = ",".join(f"{self.newline}{indent}{self.unit}{item}" for item in items)
        return f"{brackets[0]}{lines}{self.newline}{indent}{brackets[1]}"


def new_document(value: object) -> str:
    return _Style().rendered(value, "") + "\n"


def with_value(text: str, path: JsonPath, value: object) -> str:
    """Sets a value, and adds the objects that are missing on the way to it."""
    trail, style = _trail(text, path), _Style.of(text)
    last, missing = trail[-1], [str(step) for step in path[len(trail) - 1 :]]
    if missing and _children(last) and last.kind == "object":
        return _appended(text, last, [(missing[0], _nested(missing[1:], value))])
    written = style.rendered(_nested(missing, value), _own_line_indent(text, last))
    return text[: last.start] + written + text[last.end :]


def with_members(text: str, path: JsonPath, members: dict[str, object]) -> str:
    """Appends members to an object, which is created if it is missing."""
    trail = _trail(text, path)
    if len(trail) > len(path) and trail[-1].members:
        return _appended(text, trail[-1], members.items())
    return with_value(text, path, members)


def with_element(text: str, path: JsonPath, value: object) -> str:
    """Appends an element to an array, which is created if it is missing."""
    trail = _trail(text, path)
    if len(trail) > len(path) and trail[-1].elements:
        return _appended(text, trail[-1], [(None, value)])
    return with_value(text, path, [value])


def with_key_renamed(text: str, path: JsonPath, name: str) -> str:
    key = _trail(text, path)[-1].key
    assert key is not None
    return text[: key.start] + json.dumps(name) + text[key.end :]


def without(text: str, path: JsonPath) -> str:
    """Removes an element, or a member and any earlier one with its key, which would then take its place."""
    while len(trail := _trail(text, path)) > len(path):
        holder, value = trail[-2:]
        start = _start(value)
        before = text[:start].rstrip()
        if comma := _COMMA_AFTER.match(text, value.end):
            text = text[:start] + text[comma.end() :]
        elif before.endswith(","):
            text = before[:-1].rstrip() + text[value.end :]
        else:
            text = text[: holder.start + 1] + text[holder.end - 1 :]
        if isinstance(path[-1], int):
            break
    return text


def with_items(text: str, holder: JsonNode, items: list[str]) -> str:
    """An array or an object of this text alone, with other elements or members in the same layout."""
    opening, closing, children = text[holder.start], text[holder.end - 1], _children(holder)
    if not (items and children):
        return opening + _Style.of(text).comma.join(items) + closing
    lead = text[holder.start + 1 : _start(children[0])]
    gap = f",{lead}" if "\n" in lead else _Style.of(text).comma
    return opening + lead + gap.join(items) + text[children[-1].end : holder.end]


def _trail(text: str, path: JsonPath) -> list[JsonNode]:
    root = parse_json(text)
    assert root is not None
    return root.trail(path)


def _nested(keys: list[str], value: object) -> object:
    return {keys[0]: _nested(keys[1:], value)} if keys else value


def _children(holder: JsonNode) -> list[JsonNode]:
    return holder.elements or sorted(holder.members.values(), key=lambda value: value.start)


def _start(value: JsonNode) -> int:
    return (value.key or value).start


def _own_line_indent(text: str, value: JsonNode) -> str | None:
    """The indentation of a member or element, or None if it does not start its line."""
    start = _start(value)
    before = text[text.rfind("\n", 0, start) + 1 : start].removeprefix("\ufeff")
    return before if _BLANKS.fullmatch(before) else None


def _appended(text: str, holder: JsonNode, items: Iterable[tuple[str | None, object]]) -> str:
    style, last = _Style.of(text), _children(holder)[-1]
    indent = _own_line_indent(text, last)
    gap = style.comma if indent is None else f",{style.newline}{indent}"
    # Where the elements of an array take one line each, so does the new one.
    is_one_line = holder.kind == "array" and "\n" not in last.written
    added = "".join(gap + style.item(key, value, None if is_one_line else indent) for key, value in items)
    return text[: last.end] + added + text[last.end :]
