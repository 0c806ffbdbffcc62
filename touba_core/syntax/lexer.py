"""Splits a chunk into lines of tokens, decodes strings, and checks whitespace and comments.

No token spans lines, and every character belongs to one.
"""

from __future__ import annotations

import json
import re
import string
from collections.abc import Iterator, Sequence
from sys import intern
from typing import NamedTuple

from touba_core.base.codes import Error
from touba_core.base.diagnostic import Diagnostic, Rewrite, shortened
from touba_core.base.spans import Span
from touba_core.syntax.limits import MAX_NODES
from touba_core.syntax.tokens import Line, Token, TokenKind, new_token

_CLOSED = re.compile(r'"(?:[^"\\]++|\\.)*+"')
# This and `_SUSPECT` are slow to compile and seldom needed, so `re` compiles them on first use.
_VALID_START = r"""(?x:
        [^\\\x00-\x1f\ud800-\udfff]++
      | \\["\\/bfnrt]
      | \\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}
      | \\u(?![dD][89a-fA-F])[0-9a-fA-F]{4}
    )*+"""
_UNICODE_ESCAPE = re.compile(r"\\u[0-9a-fA-F]{4}")

# Unicode's White_Space. `str.strip` would also take U+001C to U+001F, which are not in it.
_WHITESPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)


class StringError(NamedTuple):
    offset: int
    length: int
    message: str
    help: str | None = None
    # How to write these characters so that they stand for themselves.
    escaped: str | None = None


def is_closed(literal: str) -> bool:
    return _CLOSED.fullmatch(literal) is not None


def first_string_error(content: str) -> StringError | None:
    if content.isprintable() and "\\" not in content:
        return None
    valid = re.match(_VALID_START, content)
    offset = valid.end() if valid else 0
    if offset == len(content):
        return None
    if content[offset] != "\\":
        escape = json.dumps(content[offset])[1:-1]
        return StringError(
            offset, 1, "Text cannot hold this character as it is.", f"Write it as `{escape}`.", escape
        )
    if half := _UNICODE_ESCAPE.match(content, offset):
        return StringError(
            offset, 6, f"`{half.group()}` is half of a surrogate pair, without its other half."
        )
    if content.startswith("\\u", offset):
        return StringError(offset, 2, "`\\u` needs four hexadecimal digits.")
    escape = content[offset : offset + 2]
    message, help = f"`{shortened(escape)}` is not an escape.", "Write a backslash as `\\\\`."
    return StringError(offset, len(escape), message, help, f"\\{escape}" if escape.isprintable() else None)


def decode(content: str) -> str:
    """The value of a string's content, which must have no error."""
    return str(json.loads(f'"{content}"')) if "\\" in content else content


def trimmed(text: str) -> str:
    return text.strip(_WHITESPACE)


def has_whitespace(text: str) -> bool:
    return any(character in _WHITESPACE for character in text)


_COMMENT = re.compile(r"#[^\n]*?(?=\r?\n|\Z)")
_TAB_BEFORE_COMMENT = re.compile(r"^ *(\t)[ \t]*#", re.MULTILINE)
_TRAILING_TAB = re.compile(r" *(\t)[ \t]*")
_DIRECTION_CONTROL = re.compile("[\u202a-\u202e\u2066-\u2069]")
_SUSPECT = "[\t\u202a-\u202e\u2066-\u2069]|\r(?!\n)"


def comments(leaves: Sequence[Token]) -> Iterator[Span]:
    for leaf in leaves:
        if "#" in leaf.prefix:
            start = leaf.start - len(leaf.prefix)
            for comment in _COMMENT.finditer(leaf.prefix):
                yield Span(start + comment.start(), start + comment.end())


def trivia_errors(text: str, leaves: Sequence[Token]) -> list[Diagnostic]:
    """The errors in whitespace, comments and invisible characters, which the grammar never sees."""
    is_plain = text.isascii() and "\t" not in text and "\r" not in text
    return [] if is_plain or not re.search(_SUSPECT, text) else list(_trivia_errors(text, leaves))


def _trivia_errors(text: str, leaves: Sequence[Token]) -> Iterator[Diagnostic]:
    yield from _tab_errors(leaves)
    for comment in comments(leaves):
        if (index := text.find("\r", *comment)) >= 0:
            message = "A carriage return ends a line only before a line feed."
            yield Diagnostic(Error.AstError, Span(index, index + 1), message, "Save with LF or CRLF.")
    strings = (Span.of(leaf) for leaf in leaves if leaf.kind in ("string", "template_text"))
    for span in sorted([*comments(leaves), *strings]):
        if control := _DIRECTION_CONTROL.search(text, *span):
            code_point = f"{ord(control.group()):04x}"
            yield Diagnostic(
                Error.SourceTextDirectionInvalid,
                Span(*control.span()),
                f"U+{code_point.upper()} changes the direction of text, so it can disguise what code says.",
                f"Remove it. In text that needs it, write `\\u{code_point}`.",
                remedy=Rewrite(f"Write it as `\\u{code_point}`", f"\\u{code_point}"),
            )
            return


def _tab_errors(leaves: Sequence[Token]) -> Iterator[Diagnostic]:
    starts_line = True
    for leaf in leaves:
        start = leaf.start - len(leaf.prefix)
        if starts_line:
            # As with code, indenting with tabs is one mistake however many lines show it.
            tab = _TAB_BEFORE_COMMENT.search(leaf.prefix)
            is_indented_alike = "\t" in leaf.prefix.rpartition("\n")[2] and leaf.kind != "newline"
            if tab and not is_indented_alike:
                at = Span(start + tab.start(1), start + tab.end(1))
                message = "A comment is indented with spaces, never with tabs."
                yield Diagnostic(Error.AstError, at, message, remedy=_with_spaces(tab, start))
        elif leaf.kind == "newline" and (tab := _TRAILING_TAB.match(leaf.prefix)):
            at = Span(start + tab.start(1), start + tab.end(1))
            message = "Only spaces may follow the code on a line, not a tab."
            yield Diagnostic(Error.AstError, at, message, remedy=_with_spaces(tab, start))
        starts_line = leaf.kind == "newline"


def _with_spaces(blanks: re.Match[str], start: int) -> Rewrite:
    span = Span(start + blanks.start(), start + blanks.end())
    return Rewrite("Replace the tabs with spaces", blanks.group().replace("\t", "    "), span)


INDENT_WIDTH = 4

# The kind, text and length of each token in a word, such as `order.cents,`.
_Parts = tuple[tuple[TokenKind, str, int], ...]
# Programs repeat their words. An `lru_cache` would cost a tenth of the lexer's time.
_parts_by_word: dict[str, _Parts] = {}
# These two keep that cache small. A longer line is not split into words.
_MAX_WORDS, _MAX_SPLIT_LINE = 4096, 200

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
    """The text exceeds the limit on nodes, so the rest of it is not read."""


def lex(text: str) -> tuple[list[Line], Token]:
    """Returns the lines of code, and a last leaf that owns the blank and comment lines after them."""
    lines: list[Line] = []
    budget = MAX_NODES
    next_line = owned_to = 0
    length, has_tabs, has_returns = len(text), "\t" in text, "\r" in text
    for content in text.split("\n"):
        line_start = next_line
        end = line_start + len(content)
        next_line = end + 1
        line_break = "\n"
        if end == length:
            line_break, next_line = "", end
        elif has_returns and content.endswith("\r"):
            content, end, line_break = content[:-1], end - 1, "\r\n"
        code = content.lstrip(" \t")
        if not code or code[0] == "#":
            continue
        start = end - len(code)
        indent = intern(text[line_start:start])
        tokens = _lex_words(code, start) if end - start <= _MAX_SPLIT_LINE else []
        lexed_to = tokens[-1].end if tokens else start
        trailing = ""
        if lexed_to < end:
            tokens += _lex_code(text, lexed_to, end, budget)
            trailing = text[tokens[-1].end : end]
        budget -= len(tokens)
        if budget < 0:
            raise TooManyTokensError
        tokens[0].prefix = indent if owned_to == line_start else text[owned_to:start]
        tokens.append(new_token("newline", trailing, line_break, end))
        width = len(indent.expandtabs(INDENT_WIDTH)) if has_tabs else start - line_start
        lines.append(Line(indent, width, tokens))
        owned_to = next_line
    return lines, new_token("newline", text[owned_to:], "", length)


def _kind_of(text: str) -> TokenKind:
    kind = _KIND_BY_FIRST_CHARACTER.get(text[0], "error")
    return "float" if kind == "int" and "." in text else kind


def _parts_of(word: str) -> _Parts:
    """The tokens between two spaces, or none if they depend on the rest of the line."""
    if not word or '"' in word or "#" in word or "\t" in word:
        return ()
    if len(_parts_by_word) >= _MAX_WORDS:
        _parts_by_word.clear()
    parts: _Parts
    if word.isascii() and word.isidentifier():
        parts = ((_KIND_BY_FIRST_CHARACTER[word[0]], intern(word), len(word)),)
    else:
        parts = tuple([(_kind_of(text), intern(text), len(text)) for _, text in _TOKEN.findall(word)])
    _parts_by_word[word] = parts
    return parts


def _lex_words(code: str, start: int) -> list[Token]:
    """Lexes a line up to its first string, comment or irregular blank. Most lines have none."""
    tokens = []
    for word in code.split(" "):
        parts = _parts_by_word.get(word) or _parts_of(word)
        if not parts:
            break
        prefix = " "
        for kind, text, length in parts:
            token = Token()
            token.kind = kind
            token.prefix = prefix
            token.text = text
            token.start = start
            token.end = start = start + length
            tokens.append(token)
            prefix = ""
        start += 1
    return tokens


def _lex_code(text: str, position: int, end: int, budget: int) -> list[Token]:
    tokens: list[Token] = []
    # For each template that is open, how many braces are open in it. At zero we are in its text.
    templates: list[int] = []
    while position < end:
        if templates and templates[-1] == 0:
            token = _template_token(text, position, end, templates)
        elif match := _TOKEN.match(text, position, end):
            blanks, word = match.groups()
            kind = _kind_of(word)
            if word == 'f"':
                kind = "template_start"
                templates.append(0)
            elif templates and word in ("{", "}"):
                templates[-1] += 1 if word == "{" else -1
            token = new_token(kind, blanks, intern(word), position + len(blanks))
        else:
            break
        tokens.append(token)
        position = token.end
        if len(tokens) > budget:
            raise TooManyTokensError
    return tokens


def _template_token(text: str, position: int, end: int, templates: list[int]) -> Token:
    if run := _TEMPLATE_TEXT.match(text, position, end):
        return new_token("template_text", "", run.group(), position)
    character = text[position]
    kind: TokenKind = "error"
    if character == "{":
        kind = "symbol"
        templates[-1] = 1
    elif character == '"':
        kind = "template_end"
        templates.pop()
    return new_token(kind, "", character, position)
