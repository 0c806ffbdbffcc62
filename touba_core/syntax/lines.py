"""The lines of code of a parsed chunk, as they are written."""

from __future__ import annotations

from touba_core.syntax.chunk import Chunk
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.tokens import Line, Token

# The words that are written like a call, as in `sum(prices)`.
FORMS = UNREADABLE_NAMES - {"record", "copy", "true", "false"}


def code_lines(chunk: Chunk) -> list[Line]:
    lines, first = [], 0
    for index, leaf in enumerate(chunk.leaves):
        # The last leaf of a chunk has the kind of a line break, but follows no code.
        if leaf.kind == "newline" and first < index:
            tokens = chunk.leaves[first : index + 1]
            indent = tokens[0].prefix.rpartition("\n")[2]
            lines.append(Line(indent, len(indent.expandtabs(INDENT_WIDTH)), tokens))
            first = index + 1
    return lines


def block_ends(lines: list[Line]) -> list[int]:
    """For each line, the index of the last line under it, or its own. Indentation alone decides."""
    ends = [len(lines) - 1] * len(lines)
    # The first line is the item's header, which owns even a line that has lost its indentation.
    unclosed: list[int] = []
    for index, line in enumerate(lines[1:], 1):
        while unclosed and lines[unclosed[-1]].width >= line.width:
            ends[unclosed.pop()] = index - 1
        unclosed.append(index)
    return ends


def braces_of_holes(line: Line) -> list[Token]:
    """Those that stand directly in a template, unlike the braces of a record."""
    found = []
    unclosed: list[Token] = []
    for token in line.tokens:
        is_brace = token.kind == "symbol" and token.text in ("{", "}")
        if token.kind == "template_end" or (is_brace and token.text == "}"):
            del unclosed[-1:]
        if is_brace and unclosed and unclosed[-1].kind == "template_start":
            found.append(token)
        if token.kind == "template_start" or (is_brace and token.text == "{"):
            unclosed.append(token)
    return found
