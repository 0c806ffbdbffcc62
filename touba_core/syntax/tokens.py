"""The leaves of the tree, and the lines that they form."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from touba_core.base.light_dataclasses import light_dataclass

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


@dataclass(slots=True, eq=False, init=False)
class Token:
    """A leaf of the tree. It owns the blanks and comments before it, so the leaves join to the whole text.

    No word is reserved, so only the parser can tell a keyword from a name; it sets `kind` as it takes one. A
    token that the parser wanted and did not find is "missing": it has no text and is not a leaf.

    It has no `__init__`, which would double the cost of the lexer's commonest step. Use `new_token`.
    """

    kind: TokenKind
    prefix: str
    text: str
    start: int
    end: int


def new_token(kind: TokenKind, prefix: str, text: str, start: int) -> Token:
    token = Token()
    token.kind = kind
    token.prefix = prefix
    token.text = text
    token.start = start
    token.end = start + len(text)
    return token


@light_dataclass(slots=True, eq=False)
class Line:
    """A line of code. Its last token is the line break, which owns a trailing comment."""

    indent: str
    # The width of `indent`, unless error recovery has moved the line to where it seems to belong.
    width: int
    tokens: list[Token]
