"""One thing that may be written at the cursor, in a source or in any other file."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple

from touba_core.base.places import FileSpan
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


class Completions(NamedTuple):
    # What an item replaces. It lies on one line, and holds the cursor.
    span: FileSpan
    # The best comes first.
    items: Sequence[Completion]
    # More would match, so the editor must ask again after the next letter.
    is_incomplete: bool = False
