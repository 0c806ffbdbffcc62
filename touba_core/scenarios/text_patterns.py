"""Texts in a scenario's patterns in which a placeholder stands for any text.

A file names its own placeholder under `any_text`. So no data can be taken for one, and a file without that
key compares every text exactly.
"""

from __future__ import annotations

from touba_core.manifest.json_values import string_at
from touba_core.runtime.values import Object, Value

PLACEHOLDER_KEY = "any_text"


class TextPattern(str):
    """A text as the file has it, which also knows the fixed parts around its placeholders."""

    parts: list[str]

    def accepts(self, value: Value) -> bool:
        first, *middle, last = self.parts
        if not (isinstance(value, str) and value.startswith(first)):
            return False
        # The earliest place of each part leaves the most room for the rest, so nothing is tried twice.
        position = len(first)
        for part in middle:
            if (start := value.find(part, position)) < 0:
                return False
            position = start + len(part)
        return value.endswith(last, position)


def placeholder_of(scenario: object) -> str | None:
    return string_at(scenario, PLACEHOLDER_KEY) or None


def with_text_patterns(holder: Object, keys: tuple[str, ...], scenario: Object) -> Object:
    """Copies a part of a scenario, with a `TextPattern` for each text under `keys` that has a placeholder."""
    if (placeholder := placeholder_of(scenario)) is None:
        return holder
    return holder | {key: _marked(holder[key], placeholder) for key in keys if key in holder}


def _marked(pattern: Value, placeholder: str) -> Value:
    if isinstance(pattern, dict):
        return {key: _marked(inner, placeholder) for key, inner in pattern.items()}
    if isinstance(pattern, list):
        return [_marked(inner, placeholder) for inner in pattern]
    if not (isinstance(pattern, str) and placeholder in pattern):
        return pattern
    text = TextPattern(pattern)
    text.parts = pattern.split(placeholder)
    return text


def texts_with(placeholder: str, pattern: object) -> list[str]:
    """Lists the texts in a pattern that have the placeholder."""
    if isinstance(pattern, (dict, list)):
        parts = pattern.values() if isinstance(pattern, dict) else pattern
        return [text for part in parts for text in texts_with(placeholder, part)]
    return [pattern] if isinstance(pattern, str) and placeholder in pattern else []
