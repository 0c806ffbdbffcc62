"""The unit of reparsing: one top-level item, or the blank and comment lines between two."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from touba_core.base.diagnostic import Diagnostic
from touba_core.syntax import tree
from touba_core.syntax.grammar.recovery import HOME_OF
from touba_core.syntax.lexer import lex
from touba_core.syntax.parser import Damage
from touba_core.syntax.repair import parse_item
from touba_core.syntax.tokens import Token
from touba_core.syntax.trivia import trivia_errors

# Code at the margin starts an item, unless it can only be a clause or a statement that lost its
# indentation. An indented line starts one if it can only be the header of an item. Either way the
# slip then costs one line, and not the two halves of a declaration. A name alone is a call, unless
# clauses follow it: then it is a header that lost its keyword.
_ITEM_START = re.compile(
    rf"""^(?:
        (?!(?:{"|".join(HOME_OF)})\b)
        (?![A-Z]\w*+[ \t]*+\r?$(?!\n[ ]{{4}}(?!(?:with|into|on[ ]failure)\b)[a-z]))
        (?!memory[ ]++\w++[ ]++(?:read|write)\b)
        (?!(?!(?:define|module)\b)[a-z_]\w*+[ ]++(?:as|is|are)[ ])
        (?![\])}}"]) (?!\r?$) [^ \t\#]
      | [ \t]++ (?:function|tool|skill|strategy|agent|trigger|type|enum|define|import[ ]++[a-z]++) [ ]++[A-Z]
    )""",
    re.MULTILINE | re.VERBOSE,
)
_CODE_LINE = re.compile(r"^[ \t]*+(?!\r?$)[^#].*\n?", re.MULTILINE)
# Editors also end a line at a lone CR, though Touba does not.
LINE_BREAK = re.compile(r"\r\n?|\n")
# Shared, because its empty sets would be a sixth of the memory of a checked project.
_UNDAMAGED = Damage()


@dataclass(slots=True, eq=False)
class Chunk:
    """Whole lines of a file. Nothing in a chunk depends on where it stands or on what is around it."""

    text: str
    leaves: list[Token]
    item: tree.Item | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    damage: Damage = field(default_factory=lambda: _UNDAMAGED)
    node_count: int = 0
    # All that other declarations can learn from this one: its text without its `do` block.
    interface: str = ""
    line_count: int = field(init=False)
    _line_starts: list[int] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        text = self.text
        self.line_count = text.count("\n") + text.count("\r") - text.count("\r\n")

    @property
    def line_starts(self) -> list[int]:
        if self._line_starts is None:
            self._line_starts = [0, *(line_break.end() for line_break in LINE_BREAK.finditer(self.text))]
        return self._line_starts

    def printed(self) -> str:
        return "".join(leaf.prefix + leaf.text for leaf in self.leaves)


def split(text: str) -> Iterator[str]:
    """The texts of the chunks. Blank lines between items are chunks, so adding one changes no item."""
    start = 0
    for end in _item_starts(text):
        code_end = _end_of_code(text, start, end)
        if start < code_end:
            yield text[start:code_end]
        if code_end < end:
            yield text[code_end:end]
        start = end


def starts_item(text: str) -> bool:
    return _ITEM_START.match(text) is not None


def _item_starts(text: str) -> Iterator[int]:
    if first_code := _CODE_LINE.search(text):
        yield first_code.start()
        for match in _ITEM_START.finditer(text, first_code.end()):
            yield match.start()
    yield len(text)


def _end_of_code(text: str, start: int, end: int) -> int:
    while end > start:
        line_start = text.rfind("\n", start, end - 1) + 1 or start
        if _CODE_LINE.match(text, line_start, end):
            break
        end = line_start
    return end


def parse_chunk(text: str) -> Chunk:
    lines, last_leaf = lex(text)
    leaves = [token for line in lines for token in line.tokens]
    token_count = len(leaves) - len(lines)
    leaves.append(last_leaf)
    if not lines:
        return Chunk(text, leaves, diagnostics=list(trivia_errors(text, leaves)))
    p, found = parse_item(lines)
    diagnostics = [*p.diagnostics, *trivia_errors(text, leaves)]
    damage = _UNDAMAGED if p.damage == _UNDAMAGED else p.damage
    interface = _interface(text, found, damage)
    return Chunk(text, leaves, found, diagnostics, damage, token_count + p.nodes, interface)


def _interface(text: str, found: tree.Item, damage: Damage) -> str:
    if isinstance(found, tree.Callable) and damage.clauses <= {"do"} and (body := found.first(tree.Do)):
        line_end = text.find("\n", body.end) + 1 or len(text)
        return text[: body.keyword.end] + "\n" + text[line_end:]
    return text
