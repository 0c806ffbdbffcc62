"""Suggests the Touba spelling of operators, quotes and names written as in other languages."""

from __future__ import annotations

import re
from itertools import pairwise

from touba_core.base.diagnostic import Remedy, Respell, Rewrite, respelt
from touba_core.base.spans import Span
from touba_core.syntax.tokens import Line, Token

# What other languages call Touba's built-in types.
TYPES_BY_FOREIGN_NAME = {
    "String": "Text",
    "Str": "Text",
    "Bool": "Boolean",
    "Integer": "Int",
    "Number": "Float",
    "Double": "Float",
    "Decimal": "Float",
}
# What to write for the types that Touba does not have.
INSTEAD_OF_TYPE = {
    **dict.fromkeys(("Void", "Unit", "None"), "There is no empty type. With nothing to give, use `Boolean`."),
    **dict.fromkeys(
        ("Map", "Dict", "Object", "Json", "Any"), "Declare a `type` with the fields that you need."
    ),
    **dict.fromkeys(("DateTime", "Timestamp"), "`Date` is a day. Keep a time in a `Text` or an `Int`."),
}

_START_OF_INNER_WORD = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def pascal_case(name: str) -> str | None:
    """Converts `fetch_order` or `fetchOrder` to `FetchOrder`. None if it would not start with a letter."""
    respelt = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    return respelt if respelt[:1].isalpha() else None


def snake_case(name: str) -> str:
    """Converts `OrderId`, `OrderID` or `ORDER_ID` to `order_id`."""
    return _START_OF_INNER_WORD.sub("_", name).lower()


_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_REVERSED = {"=<": "<=", "=>": ">="}
_CLOSING_QUOTES = {"'": "'", "\u2018": "\u2019", "\u201c": "\u201d"}
_CLAUSES_WITH_AS = ("with", "takes", "bind", "define")


def foreign_syntax_fix(line: Line, index: int) -> Remedy | None:
    """A fix for the token at which the parser gave up, if it is another language's syntax."""
    tokens = line.tokens
    found = tokens[index]
    if found.kind == "newline":
        return None
    following = tokens[index + 1]
    with_blanks = Span(tokens[index - 1].end if index else found.start, following.start)
    if found.text in (":", ";") and following.kind == "newline" and index:
        return Rewrite(f"Remove `{found.text}`", "", Span(with_blanks.start, found.end))
    if found.text == "!":
        return Rewrite("Write `not`", "not ", Span(found.start, following.start))
    if found.text in _OPERATORS:
        return Rewrite(f"Write `{_OPERATORS[found.text]}`", f" {_OPERATORS[found.text]} ", with_blanks)
    if found.text == "//" and not index:
        return Rewrite("Start the comment with `#`", "#", is_guess=not _is_prose(tokens[1:]))
    if found.text in (":", "=") and following.text in ("=", "<", ">") and not following.prefix:
        meant = _REVERSED.get(found.text + following.text)
        return respelt(meant, Span(found.start, following.end))
    if found.text == "=" and tokens[0].text in ("if", "else", "while", "give"):
        return Respell("==")
    if found.text in (":", "=") and index:
        is_field = index == 1 and following.kind == "upper" and tokens[0].text not in _CLAUSES_WITH_AS
        word = "is" if is_field else "as"
        return Rewrite(f"Write `{word}`", f" {word} ", with_blanks)
    if found.text in _CLOSING_QUOTES:
        return _double_quoted(tokens[index:])
    return None


def _is_prose(tokens: list[Token]) -> bool:
    """Whether the text after `//` is surely a comment. `// 100` or `// count` may continue a division."""
    first, *rest = tokens
    return first.text.isalpha() and rest[0].text.isalpha() and rest[0].text not in ("and", "or")


def _double_quoted(tokens: list[Token]) -> Rewrite | None:
    opening, text = tokens[0], ""
    for token, following in pairwise(tokens[1:]):
        text += token.prefix
        # The apostrophe of `'it's paid'` closes nothing.
        is_in_word = not following.prefix and following.text[:1].isalnum()
        if token.text == _CLOSING_QUOTES[opening.text] and not is_in_word:
            quoted = '"' + text.replace('"', '\\"') + '"'
            return Rewrite("Use straight double quotes", quoted, Span(opening.start, token.end))
        text += token.text
    return None


def line_for_each(line: Line) -> Rewrite:
    """A fix that splits `uses A, B` or `callable_by strategy A, B` into one line for each name."""
    keyword, *rest, _ = line.tokens
    lines: list[str] = []
    kind = ""
    for entry in "".join(token.prefix + token.text for token in rest).split(","):
        if words := entry.split():
            kind = " ".join(words[:-1]) or kind
            lines.append(" ".join(filter(None, (keyword.text, kind, words[-1]))))
    text = f"\n{line.indent}".join(lines)
    return Rewrite(f"Write a `{keyword.text}` line for each", text, Span(keyword.start, rest[-1].end))
