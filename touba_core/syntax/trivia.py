"""Rules on blanks, comments and invisible characters, which the grammar never looks at."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence

from touba_core.base.codes import Error
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.places import Span
from touba_core.base.remedies import Rewrite
from touba_core.syntax.tokens import Token

_COMMENT = re.compile(r"#[^\n]*?(?=\r?\n|\Z)")
_TAB_BEFORE_COMMENT = re.compile(r"^ *(\t)[ \t]*#", re.MULTILINE)
_TRAILING_TAB = re.compile(r" *(\t)[ \t]*")
_DIRECTION_CONTROL = re.compile("[\u202a-\u202e\u2066-\u2069]")
_SUSPECT = re.compile("[\t\u202a-\u202e\u2066-\u2069]|\r(?!\n)")


def comments(leaves: Sequence[Token]) -> Iterator[Span]:
    for leaf in leaves:
        if "#" in leaf.prefix:
            start = leaf.start - len(leaf.prefix)
            for comment in _COMMENT.finditer(leaf.prefix):
                yield Span(start + comment.start(), start + comment.end())


def trivia_errors(text: str, leaves: Sequence[Token]) -> Iterator[Diagnostic]:
    if not _SUSPECT.search(text):
        return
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
