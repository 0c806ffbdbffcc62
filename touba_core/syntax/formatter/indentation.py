"""Infers the nesting level of each line of a badly indented declaration.

The parser cannot help, since it relies on the indentation that is wrong, so blocks are recognised by the
first words of their lines. A statement in the wrong branch could pay the wrong people, so if any line could
belong to two blocks, no nesting is inferred.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, assert_never

from touba_core.syntax.grammar.clauses import CLAUSES
from touba_core.syntax.grammar.recovery import STATEMENT_WORDS
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.limits import MAX_INDENTATION_LEVELS
from touba_core.syntax.tokens import Line

Content = Literal["clauses", "members", "limits", "statements", "arguments", "approval", "cases", "steps"]

_OPENED_AT_THE_MARGIN: dict[str, Content] = {
    **dict.fromkeys(CLAUSES, "clauses"),
    **dict.fromkeys(("type", "enum", "limits"), "members"),
}
_OPENED_IN_A_BLOCK: dict[str, Content] = {
    **dict.fromkeys(("do", "if", "else", "for", "while", "case"), "statements"),
    **dict.fromkeys(("show", "ask", "parallel"), "arguments"),
    "human": "approval",
    "match": "cases",
    "limits": "limits",
}
_FIRST_WORDS: dict[Content, tuple[str, ...]] = {
    "statements": STATEMENT_WORDS,
    "arguments": ("with", "into", "each", "max_items", "max_concurrency"),
    "approval": ("with", "into"),
    "cases": ("case",),
    "steps": ("fallback", "stop"),
}
_OUTCOMES = ("expired", "rejected")


@dataclass(slots=True, eq=False)
class Block:
    content: Content
    header: Line
    # The nesting level of its lines.
    level: int
    # The indentation of its lines. None until the first is seen.
    width: int | None = None

    @property
    def keyword(self) -> str:
        return self.header.tokens[0].text

    @property
    def takes_else(self) -> bool:
        return self.content == "statements" and "if" in first_words(self.header)

    def takes(self, line: Line) -> bool:
        first, second = first_words(line)
        match self.content:
            case "members":
                return True
            case "limits":
                return second == "as"
            case "clauses" if first == "on" and self.keyword == "skill":
                return second == "failure"
            case "clauses":
                return first in CLAUSES[self.keyword] and second != "as"
            case "approval" if first == "on":
                return second in _OUTCOMES
            case "statements" if line.tokens[0].kind == "upper":
                return True
            case "statements" | "arguments" | "approval" | "cases" | "steps":
                return first in _FIRST_WORDS[self.content]
            case _:
                assert_never(self.content)


def first_words(line: Line) -> tuple[str, str]:
    return line.tokens[0].text, line.tokens[1].text


def opened_by(line: Line, around: Sequence[Block]) -> Block | None:
    """The block that the line may have under it. `around` holds the blocks that it is in, outermost first."""
    first, second = first_words(line)
    content: Content | None
    if not around:
        content = _OPENED_AT_THE_MARGIN.get(first)
    elif around[-1].content in ("members", "limits"):
        content = None
    elif first == "on":
        content = "steps" if second == "failure" else "statements" if second in _OUTCOMES else None
    elif line.tokens[0].kind == "upper":
        content = "arguments"
    else:
        content = _OPENED_IN_A_BLOCK.get(first)
    return content and Block(content, line, len(around) + 1)


# The first is preferred for comments when the code reads the same with several.
_TAB_WIDTHS = (4, 8, 2)


class Nesting(NamedTuple):
    levels: list[int]
    tab_width: int = INDENT_WIDTH


def infer_nesting(lines: list[Line]) -> Nesting | None:
    if not any("\t" in line.indent for line in lines):
        levels = _levels(lines)
        return Nesting(levels) if levels else None
    # We cannot know how wide the author saw a tab, but a width that lines everything up is good evidence.
    readings, regular = [], []
    for tab_width in _TAB_WIDTHS:
        seen = [replace(line, width=len(line.indent.expandtabs(tab_width))) for line in lines]
        reading = Nesting(_levels(seen) or [], tab_width)
        readings.append(reading)
        if reading.levels and _is_regular(seen, reading):
            regular.append(reading)
    first, *others = regular or readings
    return first if first.levels and all(other.levels == first.levels for other in others) else None


def _is_regular(lines: list[Line], reading: Nesting) -> bool:
    """Whether every level is indented by the same step, and a tab is a whole number of steps."""
    margin = lines[0].width
    step = lines[1].width - margin if len(lines) > 1 else reading.tab_width
    return (
        step > 0
        and reading.tab_width % step == 0
        and all(line.width == margin + step * n for line, n in zip(lines, reading.levels, strict=True))
    )


def _levels(lines: list[Line]) -> list[int] | None:
    levels = [0]
    blocks = [block] if (block := opened_by(lines[0], [])) else []
    for line in lines[1:]:
        parent = _block_of(line, blocks)
        if parent is None or parent.level > MAX_INDENTATION_LEVELS:
            return None
        del blocks[parent.level :]
        if parent.width is None or _is_correctly_indented(line, parent):
            parent.width = line.width
        levels.append(parent.level)
        if block := opened_by(line, blocks):
            blocks.append(block)
    return levels


def _block_of(line: Line, blocks: list[Block]) -> Block | None:
    if line.tokens[0].text == "else" and blocks and blocks[0].content == "clauses":
        return _block_of_else(line, blocks)
    parents = [block for block in reversed(blocks) if block.takes(line)]
    if parents and parents[0].content == "statements":
        return _block_of_statement(line, blocks)
    if len(parents) == 1:
        (parent,) = parents
        if parent.content == "members" and parent.keyword == "enum":
            # Any word can be a member, so only its indentation says that it is one.
            return parent if line.width > parent.header.width else None
        return parent if parent.level == 1 or line.width >= parent.header.width else None
    nearest = next((parent for parent in parents if line.width >= parent.header.width), None)
    return nearest if nearest and _is_inside(line, nearest) else None


def _block_of_else(line: Line, blocks: list[Block]) -> Block | None:
    """The block that holds an `else`, if exactly one `if` is less than a level away from it.

    An `else` that is further away may be meant for a loop, or for an `if` that is missing.
    """
    ifs = [block for block in blocks if block.takes_else]
    near = [block for block in ifs if block.header.width == line.width] or [
        block for block in ifs if abs(block.header.width - line.width) < _step(blocks[block.level - 2])
    ]
    return blocks[near[0].level - 2] if len(near) == 1 else None


def _block_of_statement(line: Line, blocks: list[Block]) -> Block | None:
    """The block of a statement. It leaves a branch only if it is as far left as the branch's owner."""
    for block in reversed(blocks[1:]):
        around = blocks[block.level - 2]
        edge = block.header.width
        if around.content == "statements":
            edge = max(edge, around.width or 0)
        if block.content == "arguments":
            if line.width == block.width and line.width > edge:
                return around
        elif line.width > edge:
            # Directly under `do` there is no other block to choose.
            is_unambiguous = block.content == "statements" and (
                block.keyword == "do" or _is_inside(line, block)
            )
            return block if is_unambiguous else None
    return None


def _is_inside(line: Line, block: Block) -> bool:
    """Whether a line is clearly in a block. One a whole level too deep may be under a missing header."""
    if block.width is None:
        return line.width > block.header.width
    is_near = abs(line.width - block.width) < INDENT_WIDTH
    return block.width <= line.width < block.width + _step(block) or (
        is_near and _is_correctly_indented(line, block)
    )


def _is_correctly_indented(line: Line, block: Block) -> bool:
    return line.width == block.level * INDENT_WIDTH == block.header.width + INDENT_WIDTH


def _step(block: Block) -> int:
    return max((block.width or 0) - block.header.width, 1)
