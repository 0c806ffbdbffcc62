"""The diagnostic that the parser and the checker report, and helpers that word its message."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from touba_core.base.codes import Code
from touba_core.base.fix_hints import Remedy
from touba_core.base.spans import Anchor, Span


@dataclass(frozen=True, slots=True)
class Note:
    """A related location: a span of the same chunk, or an anchor anywhere in the program."""

    place: Span | Anchor
    message: str


@dataclass(frozen=True, slots=True)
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


def with_article(noun: str) -> str:
    return f"an {noun}" if noun[0] in "aeiou" else f"a {noun}"


def shortened(text: str, max_length: int = 40) -> str:
    """Truncates and escapes the author's text so that it fits on one line of a message."""
    shown = text if len(text) <= max_length else f"{text[:max_length]}…"
    return "".join(char if char.isprintable() else f"\\u{ord(char):04x}" for char in shown)
