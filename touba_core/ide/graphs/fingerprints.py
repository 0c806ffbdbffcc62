"""Tells whether a run's refs and node ids still mean what a drawing shows.

Another project may have the same refs, and after an edit a node id may name another statement.
"""

from __future__ import annotations

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from touba_core.base.places import Ref
from touba_core.project.module import Item
from touba_core.project.program import Program


class Fingerprint(NamedTuple):
    file: str
    # Comments and blank lines do not count.
    code: str


def fingerprints(program: Program) -> dict[Ref, Fingerprint]:
    items = (item for module in program.modules.values() for item in module.items())
    return {item.symbol.ref: fingerprint(item) for item in items if item.symbol}


def fingerprint(item: Item) -> Fingerprint:
    words = (leaf.text.strip() or leaf.kind for leaf in item.chunk.leaves)
    return Fingerprint(_digest([str(item.path)]), _digest(words))


def _digest(words: Iterable[str]) -> str:
    return hashlib.sha256("\n".join(words).encode(errors="surrogatepass")).hexdigest()[:16]
