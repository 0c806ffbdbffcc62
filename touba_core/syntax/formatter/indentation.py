"""The level of each line of a badly indented declaration, where only one reading is sensible.

A statement that ends up in the wrong branch pays the wrong people. So wherever a line could belong to
two blocks, there is no answer at all.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

from touba_core.syntax.grammar.clauses import CLAUSES
from touba_core.syntax.grammar.recovery import STATEMENT_WORDS
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.limits import MAX_INDENTATION_LEVELS
from touba_core.syntax.tokens import Line

# MERGED: Which block a line opens, and which lines a block takes, told from their first words alone. The
# MERGED: parser cannot tell us, since it goes by the very indentation that is in doubt.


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
    # That of its lines.
    level: int
    # Where its lines stand. None until the first is seen.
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
        return first in _FIRST_WORDS[self.content]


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


# MERGED: The level of each line of a badly indented declaration, where only one reading is sensible. A
# MERGED: statement that ends up in the wrong branch pays the wrong people. So wherever a line could belong
# MERGED: to two blocks, there is no answer at all.


# The first is preferred for comments when the code reads the same with several.
_TAB_WIDTHS = (4, 8, 2)


class Nesting(NamedTuple):
    levels: list[int]
    tab_width: int = INDENT_WIDTH


def plain_nesting(lines: list[Line]) -> Nesting | None:
    if not any("\t" in line.indent for line in lines):
        levels = _levels(lines)
        return Nesting(levels) if levels else None
    # We cannot know how wide the author saw a tab, but a width that lines everything up is good evidence.
    readings, tidy = [], []
    for tab_width in _TAB_WIDTHS:
        seen = [replace(line, width=len(line.indent.expandtabs(tab_width))) for line in lines]
        reading = Nesting(_levels(seen) or [], tab_width)
        readings.append(reading)
        if reading.levels and _is_tidy(seen, reading):
            tidy.append(reading)
    first, *others = tidy or readings
    return first if first.levels and all(other.levels == first.levels for other in others) else None


def _is_tidy(lines: list[Line], reading: Nesting) -> bool:
    """Whether every level is one same step, and a tab a whole number of them."""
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
        home = _home_of(line, blocks)
        if home is None or home.level > MAX_INDENTATION_LEVELS:
            return None
        del blocks[home.level :]
        if home.width is None or _stands_rightly(line, home):
            home.width = line.width
        levels.append(home.level)
        if block := opened_by(line, blocks):
            blocks.append(block)
    return levels


def _home_of(line: Line, blocks: list[Block]) -> Block | None:
    if line.tokens[0].text == "else" and blocks and blocks[0].content == "clauses":
        return _home_of_else(line, blocks)
    homes = [block for block in reversed(blocks) if block.takes(line)]
    if homes and homes[0].content == "statements":
        return _home_of_statement(line, blocks)
    if len(homes) == 1:
        (home,) = homes
        if home.content == "members" and home.keyword == "enum":
            # Any word can be a member, so only its indentation says that it is one.
            return home if line.width > home.header.width else None
        return home if home.level == 1 or line.width >= home.header.width else None
    nearest = next((home for home in homes if line.width >= home.header.width), None)
    return nearest if nearest and _is_inside(line, nearest) else None


def _home_of_else(line: Line, blocks: list[Block]) -> Block | None:
    """An `else` a whole level away from an `if` may be meant for a loop, or for an `if` that is missing."""
    ifs = [block for block in blocks if block.takes_else]
    near = [block for block in ifs if block.header.width == line.width] or [
        block for block in ifs if abs(block.header.width - line.width) < _step(blocks[block.level - 2])
    ]
    return blocks[near[0].level - 2] if len(near) == 1 else None


def _home_of_statement(line: Line, blocks: list[Block]) -> Block | None:
    """It leaves a branch only by standing as far left as the statement that the branch is part of."""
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
            is_plain = block.content == "statements" and (block.keyword == "do" or _is_inside(line, block))
            return block if is_plain else None
    return None


def _is_inside(line: Line, block: Block) -> bool:
    """A line a whole level too deep may be the body of a header that is missing."""
    if block.width is None:
        return line.width > block.header.width
    is_near = abs(line.width - block.width) < INDENT_WIDTH
    return block.width <= line.width < block.width + _step(block) or (
        is_near and _stands_rightly(line, block)
    )


def _stands_rightly(line: Line, block: Block) -> bool:
    return line.width == block.level * INDENT_WIDTH == block.header.width + INDENT_WIDTH


def _step(block: Block) -> int:
    return max((block.width or 0) - block.header.width, 1)
