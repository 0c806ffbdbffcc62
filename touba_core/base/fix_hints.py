"""Data that a diagnostic carries so that `ide.quick_fixes` can build a fix for it.

A span here counts from the start of the chunk that holds the diagnostic.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from touba_core.base.spans import Span


class Remedy:
    """The base class of fix hints. They compare by value. Those that hold types are in `semantics`."""


@dataclass(frozen=True)
class Respell(Remedy):
    """A guess at the word that was meant, at `span` or else where the diagnostic is."""

    text: str
    span: Span | None = None
    # The parser knows no declarations, so it cannot tell `Pay` for `pay` from `Pass` for `pass`.
    must_exist: bool = False


@dataclass(frozen=True)
class Rewrite(Remedy):
    """A replacement for the text at `span`, or else for the text that the diagnostic marks."""

    title: str
    text: str
    span: Span | None = None
    # The author may have meant something else, so it is applied only when chosen.
    is_guess: bool = False


@dataclass(frozen=True)
class Repeats(Remedy):
    first: Span


@dataclass(frozen=True)
class MissingPart(Remedy):
    """The required part that is missing. It tells apart errors that share the code `AstError`."""

    what: Literal["module line", "responsibility", "do", "family", "type", "parallel clauses"]


@dataclass(frozen=True)
class Misplaced(Remedy):
    """A `module` line, an import or `limits run` that is out of order."""


def respelt(meant: str | None, span: Span | None = None) -> Respell | None:
    return None if meant is None else Respell(meant, span)
