"""Which block a line opens, and which lines a block takes, told from their first words alone.

The parser cannot tell us, since it goes by the very indentation that is in doubt.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from touba_core.syntax.grammar.clauses import CLAUSES
from touba_core.syntax.grammar.recovery import STATEMENT_WORDS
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
