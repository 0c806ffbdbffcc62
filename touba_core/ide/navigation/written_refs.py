"""Qualified refs in plain text: in JSON, in comments and in strings."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import NamedTuple, cast, get_args

from touba_core.base.places import MODULE_PATTERN, DeclarationKind, Ref, Span
from touba_core.semantics.facts import Meaning, ModuleName

_MODULE = f"(?P<module>{MODULE_PATTERN})"
_NAME = r"(?P<name>[A-Z]\w*+)"
_KIND = rf"(?P<kind>{'|'.join(get_args(DeclarationKind))})"
# Some writers of JSON escape every slash.
_IN_JSON = (
    re.compile(rf"\b{_KIND}:{_MODULE}\\?/{_NAME}", re.ASCII),
    re.compile(rf"\bmodule:{_MODULE}", re.ASCII),
)
_IN_SOURCE = (*_IN_JSON, re.compile(rf"(?<![\w.]){_MODULE}\.{_NAME}", re.ASCII))


class WrittenRef(NamedTuple):
    """`tool:shop.orders/Ship`, `module:shop.orders` or `shop.orders.Ship`."""

    found: re.Match[str]

    @property
    def meaning(self) -> Ref | ModuleName:
        """Of one of the first two forms. The third does not say its kind."""
        found = self.found
        if "name" not in found.re.groupindex:
            return ModuleName(found["module"])
        return Ref(cast(DeclarationKind, found["kind"]), found["module"], found["name"])

    def part_naming(self, meaning: Meaning) -> Span | None:
        parts = self.found.groupdict()
        match meaning:
            case ModuleName(name=module) if parts["module"] == module:
                return Span(*self.found.span("module"))
            case Ref(kind=kind) if meaning == (parts.get("kind", kind), parts["module"], parts.get("name")):
                return Span(*self.found.span("name"))
        return None


def refs_in_json(text: str) -> Iterator[WrittenRef]:
    """It needs no valid JSON."""
    return (WrittenRef(found) for pattern in _IN_JSON for found in pattern.finditer(text))


def refs_in_source(text: str) -> Iterator[WrittenRef]:
    return (WrittenRef(found) for pattern in _IN_SOURCE for found in pattern.finditer(text))
