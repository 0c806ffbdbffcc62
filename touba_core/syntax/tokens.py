"""The leaves of the tree, and the lines that they form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

TokenKind = Literal[
    "lower",
    "upper",
    "keyword",
    "int",
    "float",
    "string",
    "template_start",
    "template_text",
    "template_end",
    "symbol",
    "newline",
    "error",
    "missing",
]


@dataclass(slots=True, eq=False)
class Token:
    """A leaf of the tree. It owns the blanks and comments before it, so the leaves join to the whole text.

    No word is reserved, so only the parser can tell a keyword from a name; it sets `kind` as it takes one. A
    token that the parser wanted and did not find is "missing": it has no text and is not a leaf.
    """

    kind: TokenKind
    prefix: str
    text: str
    start: int
    end: int


@dataclass(slots=True, eq=False)
class Line:
    """A line of code. Its last token is the line break, which owns a trailing comment."""

    indent: str
    # The width of `indent`, unless error recovery has moved the line to where it seems to belong.
    width: int
    tokens: list[Token]
