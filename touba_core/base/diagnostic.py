"""The diagnostic that the parser and the checker report, and the hints from which fixes are built.

A hint's span counts from the start of the chunk that holds the diagnostic.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import Literal, dataclass_transform

from touba_core.base.codes import Code
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.spans import Anchor, Span


@dataclass_transform(frozen_default=True)
class Remedy:
    """The base class of fix hints, which are dataclasses. Those that hold types are in `semantics`."""

    def __init_subclass__(cls) -> None:
        light_dataclass(frozen=True)(cls)


class Respell(Remedy):
    """A guess at the word that was meant, at `span` or else where the diagnostic is."""

    text: str
    span: Span | None = None
    # The parser knows no declarations, so it cannot tell `Pay` for `pay` from `Pass` for `pass`.
    must_exist: bool = False


class Rewrite(Remedy):
    """A replacement for the text at `span`, or else for the text that the diagnostic marks."""

    title: str
    text: str
    span: Span | None = None
    # The author may have meant something else, so it is applied only when chosen.
    is_guess: bool = False


class Repeats(Remedy):
    first: Span


class MissingPart(Remedy):
    """The required part that is missing. It tells apart errors that share the code `AstError`."""

    what: Literal["module line", "responsibility", "do", "family", "type", "parallel clauses"]


class Misplaced(Remedy):
    """A `module` line, an import or `limits run` that is out of order."""


def respelt(meant: str | None, span: Span | None = None) -> Respell | None:
    return None if meant is None else Respell(meant, span)


@light_dataclass(frozen=True, slots=True)
class Note:
    """A related location: a span of the same chunk, or an anchor anywhere in the program."""

    place: Span | Anchor
    message: str


@light_dataclass(frozen=True, slots=True)
class Diagnostic:
    code: Code
    place: Span | Anchor
    message: str
    help: str | None = None
    notes: tuple[Note, ...] = ()
    remedy: Remedy | None = None


def listing(names: Iterable[str], conjunction: str = "and", max_shown: int = 10) -> str:
    """Joins names for a sentence, as in "`a`, `b` and `c`"."""
    quoted = [f"`{name}`" for name in names]
    if len(quoted) > max_shown:
        quoted[max_shown:] = [f"{len(quoted) - max_shown} more"]
    if len(quoted) < 2:
        return "".join(quoted)
    return f"{', '.join(quoted[:-1])} {conjunction} {quoted[-1]}"


def counted(number: int, noun: str, zero: str = "0") -> str:
    """A number with its noun, as in "1 loss" or "1,200 files"."""
    amount = f"{number:,}" if number else zero
    return f"{amount} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def times(count: int) -> str:
    return {1: "once", 2: "twice"}.get(count, f"{count} times")


def with_article(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def shortened(text: str, max_length: int = 40) -> str:
    """Truncates and escapes the author's text so that it fits on one line of a message."""
    shown = text if len(text) <= max_length else f"{text[:max_length]}…"
    return "".join(char if char.isprintable() else f"\\u{ord(char):04x}" for char in shown)
