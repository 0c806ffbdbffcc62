"""Tells the places of Touba's JSON files that hold the author's data from those that hold refs.

An input, a reply or a rule's name may have the text of a ref. It is still a value, like a source's string,
so it names no declaration and must not follow one.
"""

from __future__ import annotations

import json
from collections.abc import Callable

from touba_core.manifest.file_kinds import JsonKind
from touba_core.manifest.json_tree import JsonNode, parse_json

_IN_BINDING = (
    *("handler", "grants", "secrets", "payload_constraints"),
    *("approval_policy", "configuration", "sandbox"),
)
_IN_AGENT_REPLY = ("when", "id", "after", "arguments", "answer", "review", "give_up")
_OF_BINDINGS = tuple(f"bindings/*/{key}" for key in _IN_BINDING)

# All that lies under these paths is data. A `*` stands for any key or element.
_DATA: dict[JsonKind, tuple[str, ...]] = {
    "scenario": (
        *("$schema", "description", "program", "manifest", "inputs", "payload"),
        *(f"agents/*/*/{key}" for key in _IN_AGENT_REPLY),
        *("choices/*/arguments", "tools/*/*", "approvals/*/*", "questions/*/*"),
        *("expect/result", "expect/messages", "expect/calls/*/arguments"),
    ),
    "manifest": (*_OF_BINDINGS, "triggers/*/*"),
    "fragment": _OF_BINDINGS,
    "resources": ("resources/*/config",),
    "rules": ("rules/*/name", "rules/*/when", "rules/*/role"),
}


def data_test(kind: JsonKind, text: str) -> Callable[[int], bool]:
    """A test of whether an offset of a file lies in data.

    In invalid JSON none does. One missing bracket would turn all the refs below it into data.
    """
    root = parse_json(text) if kind in _DATA and _is_valid(text) else None
    if root is None:
        return lambda _: False
    patterns = [pattern.split("/") for pattern in _DATA[kind]]

    def is_data(offset: int) -> bool:
        path = _path_of(root.at(offset))
        return any(_starts_with(path, pattern) for pattern in patterns)

    return is_data


def _is_valid(text: str) -> bool:
    try:
        json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return False
    return True


def _path_of(node: JsonNode) -> list[str | None]:
    """The keys that lead from the root to a node, with None for an element of an array."""
    *below_root, _ = node.ancestors()
    return [one.key.string if one.key else None for one in reversed(below_root)]


def _starts_with(path: list[str | None], pattern: list[str]) -> bool:
    steps = zip(path, pattern, strict=False)
    return len(path) >= len(pattern) and all(wanted in ("*", step) for step, wanted in steps)
