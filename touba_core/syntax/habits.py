"""How to write in Touba what people bring from other languages."""

from __future__ import annotations

from touba_core.base.places import Span
from touba_core.base.remedies import Remedy, Respell, Rewrite
from touba_core.syntax.tokens import Line, Token

_OPERATORS = {"&&": "and", "||": "or", "!": "not"}
_CLOSING_QUOTES = {"'": "'", "\u2018": "\u2019", "\u201c": "\u201d"}
_CLAUSES_WITH_AS = ("with", "takes", "bind", "define")


def habit(line: Line, index: int) -> Remedy | None:
    """For the token at which the parser gave up on this line."""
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
        return Rewrite("Start the comment with `#`", "#")
    if found.text == "=" and tokens[0].text in ("if", "else", "while", "give"):
        return Respell("==")
    if found.text in (":", "=") and index:
        is_field = index == 1 and following.kind == "upper" and tokens[0].text not in _CLAUSES_WITH_AS
        word = "is" if is_field else "as"
        return Rewrite(f"Write `{word}`", f" {word} ", with_blanks)
    if found.text in _CLOSING_QUOTES:
        return _double_quoted(tokens[index:])
    return None


def _double_quoted(tokens: list[Token]) -> Rewrite | None:
    opening, text = tokens[0], ""
    for token in tokens[1:]:
        text += token.prefix
        if token.text == _CLOSING_QUOTES[opening.text]:
            quoted = '"' + text.replace('"', '\\"') + '"'
            return Rewrite("Use straight double quotes", quoted, Span(opening.start, token.end))
        text += token.text
    return None


def line_for_each(line: Line) -> Rewrite:
    """For `uses A, B` and `callable_by strategy A, B`."""
    keyword, *rest, _ = line.tokens
    lines: list[str] = []
    kind = ""
    for entry in "".join(token.prefix + token.text for token in rest).split(","):
        if words := entry.split():
            kind = " ".join(words[:-1]) or kind
            lines.append(" ".join(filter(None, (keyword.text, kind, words[-1]))))
    text = f"\n{line.indent}".join(lines)
    return Rewrite(f"Write a `{keyword.text}` line for each", text, Span(keyword.start, rest[-1].end))
