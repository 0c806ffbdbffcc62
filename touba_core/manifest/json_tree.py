"""Positions in JSON text that may be half typed: a syntax tree, and the context at the cursor."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import field
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.light_dataclasses import light_dataclass

if TYPE_CHECKING:
    from tree_sitter import Node


_VALUES = frozenset({"object", "array", "string", "number", "true", "false", "null"})
# In characters. A tree takes many times the memory of its text, and a trace may have megabytes.
_LARGE = 1 << 20


@light_dataclass(frozen=True)
class JsonNode:
    """A value, or the key of a member. Offsets count code points of the text that was parsed."""

    _node: Node
    _source: str

    @property
    def kind(self) -> str:
        """The node's JSON type, such as `object`, `string` or `true`, or `ERROR` for a broken root."""
        return self._node.type

    @property
    def start(self) -> int:
        return self._node.start_byte

    @property
    def end(self) -> int:
        return self._node.end_byte

    @property
    def written(self) -> str:
        return self._source[self.start : self.end]

    @property
    def string(self) -> str | None:
        """The decoded text, if this is a well-formed string."""
        try:
            return str(json.loads(self.written)) if self.kind == "string" else None
        except ValueError:
            return None

    @cached_property
    def elements(self) -> list[JsonNode]:
        children = self._node.named_children if self.kind == "array" else []
        return [self._wrap(child) for child in children if child.type in _VALUES]

    @cached_property
    def members(self) -> dict[str, JsonNode]:
        """The values of an object, by key. If a key is repeated, the last one wins."""
        children = self._node.named_children if self.kind in ("object", "ERROR") else []
        pairs = (pair for child in children for pair in (child.named_children if child.is_error else [child]))
        values = (self._wrap(value) for pair in pairs if (value := pair.child_by_field_name("value")))
        return {name: value for value in values if value.key and (name := value.key.string) is not None}

    def get(self, *keys: str) -> JsonNode | None:
        found: JsonNode | None = self
        for key in keys:
            found = found.members.get(key) if found else None
        return found

    def string_at(self, *keys: str) -> str:
        """The string under these keys, which is empty if there is none."""
        found = self.get(*keys)
        return (found and found.string) or ""

    def trail(self, path: Iterable[str | int]) -> list[JsonNode]:
        """This node and those along a path, as far as it leads."""
        nodes = [self]
        for step in path:
            last = nodes[-1]
            found = (
                last.get(step) if isinstance(step, str) else next(iter(last.elements[step : step + 1]), None)
            )
            if found is None:
                break
            nodes.append(found)
        return nodes

    @property
    def key(self) -> JsonNode | None:
        """The key of the member of which this is the value or the key."""
        pair = self._node.parent
        key = pair.child_by_field_name("key") if pair else None
        return self._wrap(key) if key else None

    @property
    def parent(self) -> JsonNode | None:
        """The object or array that holds this."""
        container = self._node.parent
        while container and container.type not in _VALUES:
            container = container.parent
        return self._wrap(container) if container else None

    def ancestors(self) -> Iterator[JsonNode]:
        """This node, and then each that holds it, outwards."""
        node: JsonNode | None = self
        while node:
            yield node
            node = node.parent

    def at(self, offset: int) -> JsonNode:
        """The innermost value or key at an offset."""
        found = self._node.descendant_for_byte_range(offset, offset)
        while found and found.type not in _VALUES:
            found = found.parent
        return self._wrap(found) if found else self

    def strings(self) -> Iterator[JsonNode]:
        """Every key and string value, in order."""
        pending = [self._node]
        while pending:
            node = pending.pop()
            if node.type == "string":
                yield self._wrap(node)
            else:
                pending += reversed(node.named_children)

    def _wrap(self, node: Node) -> JsonNode:
        return JsonNode(node, self._source)


def parse_json(text: str) -> JsonNode | None:
    """Parses text to its root node, or None if it holds no value."""
    return (_large_trees if len(text) > _LARGE else _small_trees)(text)


def _parsed(text: str) -> JsonNode | None:
    # Imported here because a JSON file is seldom open, and start-up time counts.
    import tree_sitter_json
    from tree_sitter import Language, Parser

    # With one byte for each character, tree-sitter's offsets are ours. Values are read from `text`.
    one_byte_each = text.replace("\ufeff", " ").encode("ascii", errors="replace")
    # The grammar lacks the `+` of an exponent.
    one_byte_each = re.sub(rb"(?<=\d[eE])\+", b"0", one_byte_each)
    root = Parser(Language(tree_sitter_json.language())).parse(one_byte_each).root_node
    candidates = [root] if root.is_error else root.named_children
    return next((JsonNode(node, text) for node in candidates if node.type != "comment"), None)


_small_trees = lru_cache(maxsize=8)(_parsed)
_large_trees = lru_cache(maxsize=2)(_parsed)


_TOKEN = re.compile(r'"(?P<text>(?:[^"\\\n]|\\.)*+)(?P<closed>")?|[{}\[\],:]')

# The step into an array.
_ELEMENT = "[]"


class TypingPlace(NamedTuple):
    # The path to the value at the cursor, or to the object whose key is there.
    path: tuple[str, ...]
    is_key: bool
    is_in_string: bool
    # The keys of that object, or the strings of that array, which come before the cursor.
    earlier: list[str]


@light_dataclass(eq=False, repr=False)
class _Container:
    # None in an object that waits for a key.
    step: str | None
    strings: list[str] = field(default_factory=list)


def typing_place(before: str) -> TypingPlace | None:
    """The context at the cursor, or None just after a value or key, where only punctuation may follow.

    It reads only the text before the cursor. What follows is often not closed yet, and a parser's guess at
    that loses the nesting.
    """
    unclosed: list[_Container] = []
    last = None
    for last in _TOKEN.finditer(before):
        token = last.group()
        if token in ("{", "["):
            unclosed.append(_Container(None if token == "{" else _ELEMENT))
        elif token in ("}", "]"):
            del unclosed[-1:]
        elif unclosed:
            container = unclosed[-1]
            if last["closed"] and container.step in (None, _ELEMENT):
                container.strings.append(last["text"])
            elif token in (",", ":") and container.step != _ELEMENT:
                container.step = container.strings[-1] if token == ":" and container.strings else None
    if last is None or not unclosed:
        return None
    is_in_string = last["text"] is not None and not last["closed"] and last.end() == len(before)
    if not is_in_string and last.group() not in ("{", "[", ",", ":"):
        return None
    path = tuple(container.step for container in unclosed if container.step is not None)
    return TypingPlace(path, unclosed[-1].step is None, is_in_string, unclosed[-1].strings)
