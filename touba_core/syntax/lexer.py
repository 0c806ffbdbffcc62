"""Splits a chunk into lines of tokens. No token spans lines, and every character lands in one."""

from __future__ import annotations

import re
import string
from sys import intern

from touba_core.syntax.limits import MAX_NODES
from touba_core.syntax.tokens import Line, Token, TokenKind

INDENT_WIDTH = 4

_TOKEN = re.compile(
    r"""
    (?P<blanks>[ \t]*+)
    (?P<token>
        f"
      | [A-Za-z_][A-Za-z0-9_]*+
      | [0-9]++(?:\.[0-9]++)?
      | "(?:[^"\\]++|\\.)*+["\\]?
      | == | != | <= | >= | \+\+ | // | \.\. | && | \|\|
      | [^#]
    )
    """,
    re.VERBOSE,
)
_TEMPLATE_TEXT = re.compile(r'(?:[^{}"\\]++|\\.?|\{\{|\}\})++')
_KIND_BY_FIRST_CHARACTER: dict[str, TokenKind] = {
    **dict.fromkeys(string.ascii_lowercase + "_", "lower"),
    **dict.fromkeys(string.ascii_uppercase, "upper"),
    **dict.fromkeys(string.digits, "int"),
    **dict.fromkeys("()[]{},.=!<>+-*/%", "symbol"),
    '"': "string",
}


class TooManyTokensError(Exception):
    """The text is past the limit on nodes, so there is no point in reading the rest of it."""


def lex(text: str) -> tuple[list[Line], Token]:
    """The lines of code, and a last leaf that owns the blank and comment lines after them."""
    lines: list[Line] = []
    budget = MAX_NODES
    line_start = owned_to = 0
    while line_start < len(text):
        line_end = text.find("\n", line_start) + 1 or len(text)
        content = text[line_start:line_end]
        content = content[:-2] if content.endswith("\r\n") else content.removesuffix("\n")
        code = content.lstrip(" \t")
        if code and code[0] != "#":
            indent = content[: len(content) - len(code)]
            content_end = line_start + len(content)
            tokens = _lex_code(text, line_start + len(indent), content_end, budget)
            budget -= len(tokens)
            tokens[0].prefix = intern(text[owned_to : tokens[0].start])
            trailing = text[tokens[-1].end : content_end]
            tokens.append(Token("newline", trailing, text[content_end:line_end], content_end, line_end))
            lines.append(Line(indent, len(indent.expandtabs(INDENT_WIDTH)), tokens))
            owned_to = line_end
        line_start = line_end
    return lines, Token("newline", text[owned_to:], "", len(text), len(text))


def _lex_code(text: str, position: int, end: int, budget: int) -> list[Token]:
    tokens: list[Token] = []
    # For each template that is open, how many braces are open in it. At zero we are in its text.
    templates: list[int] = []
    while position < end:
        if templates and templates[-1] == 0:
            token = _template_token(text, position, end, templates)
        elif match := _TOKEN.match(text, position, end):
            blanks, word = match.groups()
            kind = _KIND_BY_FIRST_CHARACTER.get(word[0], "error")
            if word == 'f"':
                kind = "template_start"
                templates.append(0)
            elif kind == "int" and "." in word:
                kind = "float"
            elif templates and word in ("{", "}"):
                templates[-1] += 1 if word == "{" else -1
            token = Token(kind, blanks, intern(word), position + len(blanks), match.end())
        else:
            break
        tokens.append(token)
        position = token.end
        if len(tokens) > budget:
            raise TooManyTokensError
    return tokens


def _template_token(text: str, position: int, end: int, templates: list[int]) -> Token:
    if run := _TEMPLATE_TEXT.match(text, position, end):
        return Token("template_text", "", run.group(), position, run.end())
    character = text[position]
    kind: TokenKind = "error"
    if character == "{":
        kind = "symbol"
        templates[-1] = 1
    elif character == '"':
        kind = "template_end"
        templates.pop()
    return Token(kind, "", character, position, position + 1)
