"""Where in a JSON text a problem is shown, and where the characters of a string are written."""

from __future__ import annotations

import re

from touba_core.base.spans import Span
from touba_core.manifest.json_tree import JsonNode, parse_json
from touba_core.manifest.json_values import Problem

# What decodes to one character: a surrogate pair, another escape, or the character itself.
_CHARACTER = re.compile(r"\\ud[89ab]\w\w\\ud[c-f]\w\w|\\u\w{4}|\\.|.", re.IGNORECASE | re.DOTALL)


def problem_span(text: str, problem: Problem) -> Span:
    """Finds a short span for a problem. An object or an array is marked by its key or opening bracket."""
    if problem.repeat:
        return Span.of(problem.repeat)
    if problem.offset is not None or (root := parse_json(text)) is None:
        start = problem.offset or 0
        return Span(start, min(start + 1, len(text)))
    trail = root.trail(problem.path)
    node = trail[-1]
    is_large = node.kind in ("object", "array", "ERROR")
    if node.key and (is_large or problem.is_on_key or len(trail) <= len(problem.path)):
        return Span.of(node.key)
    return Span(node.start, node.start + 1 if is_large else node.end)


def span_in_string(string: JsonNode, part: Span) -> Span:
    """Converts a span of a string's decoded text to a span of the file, where escapes are longer."""
    starts = [found.start() for found in _CHARACTER.finditer(string.written, 1)]
    return Span(*(string.start + starts[min(offset, len(starts) - 1)] for offset in part))
