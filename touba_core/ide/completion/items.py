"""Completion items and lists, for sources and JSON files alike."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple, TypeVar

from touba_core.base.spans import FileSpan
from touba_core.ide.card import Card
from touba_core.ide.edits import Edit
from touba_core.semantics.facts import Meaning

Kind = Literal[
    "keyword",
    "snippet",
    "module",
    "record",
    "enum",
    "member",
    "field",
    "argument",
    "local",
    "constant",
    "memory",
    "callable",
    "value",
]

# Sending a thousand items takes longer than checking the edit.
MAX_NAMES = 50

T = TypeVar("T")


class Addition(NamedTuple):
    """A line that a completion adds elsewhere in the file."""

    line: str
    edit: Edit


class Completion(NamedTuple):
    label: str
    kind: Kind
    # Lines after the first are indented as if the first stood at the margin.
    text: str
    detail: str | None = None
    # What its documentation is about. A meaning gets the card that hover shows.
    about: Meaning | Card | None = None
    # What an editor with tab stops writes in place of `text`, in TextMate's syntax.
    snippet: str | None = None
    additions: Sequence[Addition] = ()
    # What the editor matches the typed letters against, if not the label.
    filter_text: str | None = None


class LineEndings(NamedTuple):
    """The words that finish the line, so that a client with an open list can let Enter through after one."""

    # What had been typed when the list was made.
    typed: str
    # Each of these ends the line.
    words: Sequence[str]
    # A pattern for a name that may be declared later. It ends the line too, unless it starts a label.
    new_name: str | None


class Completions(NamedTuple):
    # What an item replaces. It lies on one line, and holds the cursor.
    span: FileSpan
    # The best comes first.
    items: Sequence[Completion]
    # More would match, so the editor must ask again after the next letter.
    is_incomplete: bool = False
    # Set if the span is at the end of a line of a source.
    endings: LineEndings | None = None

    def is_line_finished(self, typed: str | None = None) -> bool:
        """Whether Enter is meant to end the line, now or once `typed` stands in the span."""
        if self.endings is None:
            return False
        typed = (self.endings.typed if typed is None else typed).rstrip()
        is_name = self.endings.new_name is not None and re.search(self.endings.new_name, typed) is not None
        return typed in self.endings.words or (
            is_name and not any(item.label.startswith(typed) for item in self.items)
        )


def shortlist(candidates: Sequence[T], typed: str, name_of: Callable[[T], str]) -> Iterator[T]:
    """The candidates that match the typed letters, best first. A short list is left to the editor."""
    if len(candidates) <= MAX_NAMES or not typed:
        yield from candidates
        return
    typed = typed.lower()
    named = list(zip(map(str.lower, map(name_of, candidates)), candidates, strict=True))
    has_letters = re.compile("".join(f"[^{letter}]*+{letter}" for letter in map(re.escape, typed))).match
    # The best come first, and a caller seldom reads as far as the slow tests.
    yield from (one for name, one in named if name == typed)
    yield from (one for name, one in named if name.startswith(typed) and name != typed)
    yield from (one for name, one in named if name.find(typed) > 0)
    yield from (one for name, one in named if typed not in name and has_letters(name))
