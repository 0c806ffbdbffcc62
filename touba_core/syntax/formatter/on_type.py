"""Indents the line that is being typed."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import NamedTuple

from touba_core.syntax.chunk import Chunk, code_lines, starts_item
from touba_core.syntax.formatter.indentation import Block, opened_by
from touba_core.syntax.formatter.whitespace import WhitespaceEdit
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.source_file import SourceFile
from touba_core.syntax.tokens import Line

# Enough of a line to tell what it is. `give` needs its space, since it may yet become `gives`.
_JUST_BEGUN = re.compile(r"[ \t]*+(?:else|do|on (?:failure|expired|rejected)|[a-z_]++ )")
_HEADERS = ("function", "tool", "skill", "strategy", "agent", "trigger", "type", "enum", "define", "import")


class _Placed(NamedTuple):
    # The line, with its width corrected.
    line: Line
    around: list[Block]
    edits: list[WhitespaceEdit]


def after_typing(file: SourceFile, offset: int, character: str) -> list[WhitespaceEdit]:
    """The edits to make after `character` is typed. `offset` is just after it."""
    if file.is_refused:
        return []
    number, before = file.line_at(offset)
    if character == "\n":
        return _after_line_break(file, number) if number and not before.strip(" \t") else []
    placed = _placed(file, number) if _JUST_BEGUN.fullmatch(before) else None
    return placed.edits if placed else []


def _after_line_break(file: SourceFile, number: int) -> list[WhitespaceEdit]:
    placed = _placed(file, number - 1)
    if placed is None:
        return []
    line, around, edits = placed
    if opened_by(line, around):
        width = line.width + INDENT_WIDTH
    elif file.line(number)[1].strip(" \t"):
        # The break has split a line, and we cannot tell what becomes of its second half.
        return []
    elif line.tokens[0].text in ("give", "stop") and around and around[-1].content == "statements":
        # Anything after these in the same block would be unreachable.
        width = around[-1].header.width
    else:
        width = line.width
    return edits + _indented(file, number, width)


def _indented(file: SourceFile, number: int, width: int) -> list[WhitespaceEdit]:
    """The edit that indents a line. It replaces all the indentation, so a cursor at its end stays there."""
    start, text = file.line(number)
    indent, wanted = text[: len(text) - len(text.lstrip(" \t"))], " " * width
    return [] if indent == wanted else [WhitespaceEdit(start, start + len(indent), wanted)]


def _placed(file: SourceFile, number: int) -> _Placed | None:
    """Works out the indentation and the enclosing blocks of a line. None if it holds no code."""
    start = file.line(number)[0]
    index = file.index_at(start)
    lines = code_lines(chunk := file.chunks[index])
    starts = [file.offsets[index] + line.tokens[0].start - len(line.indent) for line in lines]
    if start not in starts:
        return None
    position = starts.index(start)
    line = lines[position]
    blocks = _open_blocks(lines[:position])
    width = _expected_width(line, blocks) if position else _margin(chunk)
    below = lines[position + 1].width if position + 1 < len(lines) else 0
    # To move the line would put the one below under it, or take that one out from under it.
    if width is None or (below > width) != (below > line.width):
        width = line.width
    around = [block for block in blocks if block.header.width < width]
    edits = [] if width == line.width else _indented(file, number, width)
    return _Placed(replace(line, width=width), around, edits)


def _margin(chunk: Chunk) -> int | None:
    return 0 if starts_item(chunk.text) else None


def _open_blocks(lines: list[Line]) -> list[Block]:
    """The blocks that are open after these lines, going by their indentation even if it is wrong."""
    blocks: list[Block] = []
    for line in lines:
        while len(blocks) > 1 and blocks[-1].header.width >= line.width:
            blocks.pop()
        if blocks and blocks[-1].width is None:
            blocks[-1].width = line.width
        if block := opened_by(line, blocks):
            blocks.append(block)
    return blocks


def _expected_width(line: Line, blocks: list[Block]) -> int | None:
    """The indentation that a line should have, or None if that is ambiguous."""
    word = line.tokens[0].text
    parents = [block for block in blocks if block.takes(line)]
    if word == "else":
        widths = [block.header.width for block in blocks if block.takes_else]
        return widths[0] if len(widths) == 1 and line.width > widths[0] - INDENT_WIDTH else None
    if not parents:
        return 0 if word in _HEADERS and blocks else None
    innermost = blocks[-1]
    if parents[-1].content == "statements":
        # The author says which branch a statement is in. We only take it out from among a call's lines.
        is_under_call = innermost.content == "arguments" and line.width > innermost.header.width
        return innermost.header.width if is_under_call else None
    parent = parents[0]
    if len(parents) > 1 or line.width < parent.header.width or parent.content == "members":
        return None
    return parent.width or parent.header.width + INDENT_WIDTH
