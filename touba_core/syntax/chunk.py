"""Splits a file into chunks, and parses one.

A chunk is the unit of reparsing: one top-level item, or the blank and comment lines between two.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import field, replace

from touba_core.base.codes import Error
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.spans import Span
from touba_core.syntax import tree
from touba_core.syntax.grammar.expressions import UNREADABLE_NAMES
from touba_core.syntax.grammar.items import item
from touba_core.syntax.grammar.recovery import KEYWORD_PLACES
from touba_core.syntax.lexer import INDENT_WIDTH, lex, trivia_errors
from touba_core.syntax.parser import UNDAMAGED, Damage, Parser
from touba_core.syntax.tokens import Line, Token

# Each attempt at another indentation parses the whole item again, on the path of a keystroke.
_MAX_TOKENS_TO_RETRY = 3000


def _parse_item(lines: list[Line]) -> tuple[Parser, tree.Item]:
    """Parses an item, and looks for one misindented line that explains several errors.

    Such a line takes its neighbours out of their blocks, so the parser reports them too. Only the lines below
    show which one is wrong, so the suspects are parsed again at other widths.
    """
    p = Parser(lines)
    found = item(p)
    if not p.diagnostics:
        return p, found
    errors = _error_starts(p)
    if (
        len(errors) < 2
        or not p.damage_so_far.layout
        or sum(len(line.tokens) for line in lines) > _MAX_TOKENS_TO_RETRY
    ):
        return p, found
    best, lowest_cost = None, (len(errors), 0)
    for index, width in _moves(lines, errors):
        attempt, _ = _parse_moved(lines, index, width)
        left = _error_starts(attempt)
        # A move can also hide errors, by getting a whole block skipped. The damage shows that.
        cost = (len(left), len(attempt.damage_so_far.lines))
        if cost < lowest_cost and lines[index].tokens[0].start in left:
            best, lowest_cost = (index, width), cost
        if lowest_cost == (1, 1):
            break
    # The attempts have marked keywords in the same tokens, so the one that is kept must come last.
    return _parse_moved(lines, *best) if best else _parse_again(lines)


def _error_starts(p: Parser) -> list[int]:
    places = (diagnostic.place for diagnostic in p.diagnostics if isinstance(diagnostic.code, Error))
    return [place.start for place in places if isinstance(place, Span)]


def _moves(lines: list[Line], errors: list[int]) -> Iterator[tuple[int, int]]:
    """Yields other indentation widths to try for the line of the first error, and for the line after it."""
    first = bisect_right(lines, errors[0], key=lambda line: line.tokens[0].start) - 1
    for index in range(max(first, 1), min(first + 2, len(lines))):
        line = lines[index]
        if "\t" in line.indent:
            continue
        neighbours = [lines[index - 1].width, *(below.width for below in lines[index + 1 : index + 2])]
        widths = {width + step for width in neighbours for step in (-INDENT_WIDTH, 0, INDENT_WIDTH)}
        for width in sorted(widths, key=lambda width: (abs(width - line.width), width)):
            if width > 0 and width != line.width and width % INDENT_WIDTH == 0:
                yield index, width


def _parse_moved(lines: list[Line], index: int, width: int) -> tuple[Parser, tree.Item]:
    moved = replace(lines[index], width=width)
    return _parse_again([*lines[:index], moved, *lines[index + 1 :]])


def _parse_again(lines: list[Line]) -> tuple[Parser, tree.Item]:
    for line in lines:
        for token in line.tokens:
            if token.kind == "keyword":
                token.kind = "upper" if token.text[0].isupper() else "lower"
    p = Parser(lines)
    return p, item(p)


# Code at the margin starts an item, unless it can only be a clause or a statement that lost its
# indentation. An indented line starts one if it can only be the header of an item. Either way the
# mistake affects one line, and does not split a declaration in two. A name alone is a call, unless
# clauses follow it: then it is a header that lost its keyword.
# The pattern includes the line break before the item, because a search skips quickly to a literal.
_ITEM_START = re.compile(
    rf"""\n(?:
        (?=[^ \t\#\n])
        (?!(?:{"|".join(KEYWORD_PLACES)})\b)
        (?![A-Z]\w*+[ \t]*+\r?$(?!\n[ ]{{4}}(?!(?:with|into|on[ ]failure)\b)[a-z]))
        (?!memory[ ]++\w++[ ]++(?:read|write)\b)
        (?!(?!(?:define|module)\b)[a-z_]\w*+[ ]++(?:as|is|are)[ ])
        (?![\])}}"]|\r$)
      | [ \t]++ (?:function|tool|skill|strategy|agent|trigger|type|enum|define|import[ ]++[a-z]++) [ ]++[A-Z]
    )""",
    re.MULTILINE | re.VERBOSE,
)
_CODE_LINE = re.compile(r"^[ \t]*+(?!\r?$)[^#].*\n?", re.MULTILINE)
# Editors also end a line at a lone CR, though Touba does not.
LINE_BREAK = re.compile(r"\r\n?|\n")


@light_dataclass(slots=True, eq=False)
class Chunk:
    """A parsed run of whole lines. Nothing in it depends on its position in the file, or on other chunks."""

    text: str
    leaves: list[Token]
    item: tree.Item | None = None
    diagnostics: list[Diagnostic] = field(default_factory=list)
    damage: Damage = field(default_factory=lambda: UNDAMAGED)
    node_count: int = 0
    # All that other declarations can learn from this one: its text without its `do` block.
    interface: str = ""
    line_count: int = field(init=False)
    _line_starts: list[int] | None = field(default=None, init=False)

    def __post_init__(self) -> None:
        text = self.text
        self.line_count = text.count("\n") + (text.count("\r") - text.count("\r\n") if "\r" in text else 0)

    @property
    def line_starts(self) -> list[int]:
        if self._line_starts is None:
            self._line_starts = [0, *(line_break.end() for line_break in LINE_BREAK.finditer(self.text))]
        return self._line_starts


def split(text: str) -> Iterator[str]:
    """Yields the text of each chunk. Blank lines between items are chunks, so adding one changes no item."""
    start = 0
    for end in _item_starts(text):
        code_end = _end_of_code(text, start, end)
        if start < code_end:
            yield text[start:code_end]
        if code_end < end:
            yield text[code_end:end]
        start = end


def starts_item(text: str) -> bool:
    return _ITEM_START.match(f"\n{text}") is not None


def _item_starts(text: str) -> Iterator[int]:
    if first_code := _CODE_LINE.search(text):
        yield first_code.start()
        for match in _ITEM_START.finditer(text, first_code.end() - 1):
            yield match.start() + 1
    yield len(text)


def _end_of_code(text: str, start: int, end: int) -> int:
    while end > start:
        line_start = text.rfind("\n", start, end - 1) + 1 or start
        if text[line_start] != "\n" and _CODE_LINE.match(text, line_start, end):
            break
        end = line_start
    return end


def parse_chunk(text: str) -> Chunk:
    lines, last_leaf = lex(text)
    leaves: list[Token] = []
    for line in lines:
        leaves += line.tokens
    token_count = len(leaves) - len(lines)
    leaves.append(last_leaf)
    if not lines:
        return Chunk(text, leaves, diagnostics=trivia_errors(text, leaves))
    p, found = _parse_item(lines)
    diagnostics = p.diagnostics + trivia_errors(text, leaves)
    damage = p.damage_so_far
    interface = _interface(text, found, damage)
    return Chunk(text, leaves, found, diagnostics, damage, token_count + p.nodes, interface)


def _interface(text: str, found: tree.Item, damage: Damage) -> str:
    if isinstance(found, tree.Callable) and (body := found.first(tree.Do)) and damage.clauses <= {"do"}:
        line_end = text.find("\n", body.end) + 1 or len(text)
        return text[: body.keyword.end] + "\n" + text[line_end:]
    return text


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
    """The end of each line's block: the index of the last line indented under it, or else its own index."""
    ends = [len(lines) - 1] * len(lines)
    # The first line is the item's header, which owns even a line that has lost its indentation.
    unclosed: list[int] = []
    for index, line in enumerate(lines[1:], 1):
        while unclosed and lines[unclosed[-1]].width >= line.width:
            ends[unclosed.pop()] = index - 1
        unclosed.append(index)
    return ends


def braces_of_holes(line: Line) -> list[Token]:
    """The braces that open and close a template's holes, as opposed to those of a record."""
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
