"""Changes to the blanks of a text."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple


class Mend(NamedTuple):
    start: int
    end: int
    text: str
    # Some of a declaration's indentation mended without the rest could move a statement.
    is_indentation: bool = False

    def shifted(self, offset: int) -> Mend:
        return Mend(self.start + offset, self.end + offset, self.text, self.is_indentation)


def respaced(start: int, old: str, new: str, *, is_indentation: bool = False) -> list[Mend]:
    """The least change that turns the blanks at `start` into others. One may be a start of the other."""
    if old == new:
        return []
    kept = min(len(old), len(new)) if old.startswith(new) or new.startswith(old) else 0
    return [Mend(start + kept, start + len(old), new[kept:], is_indentation)]


def mended(text: str, mends: Iterable[Mend]) -> str:
    """`mends` are in the order of the text."""
    pieces, done = [], 0
    for mend in mends:
        pieces += [text[done : mend.start], mend.text]
        done = mend.end
    return "".join([*pieces, text[done:]])
