"""Finds what is written twice."""

from __future__ import annotations

from collections.abc import Iterable

from touba_core.base.codes import Code
from touba_core.base.places import Span
from touba_core.base.remedies import Repeats
from touba_core.semantics.context import Context, note
from touba_core.syntax.tokens import Token


def report_repeats(c: Context, words: Iterable[Token], code: Code, message: str) -> None:
    """Reports each word that has come before. `message` has a `{}` for the word."""
    first: dict[str, Token] = {}
    for word in words:
        earlier = first.setdefault(word.text, word)
        if earlier is not word and word.text and not c.is_on_damaged_line(earlier):
            notes = note(earlier, "The first one is here.")
            c.report(code, word, message.format(word.text), notes=notes, remedy=Repeats(Span.of(earlier)))
