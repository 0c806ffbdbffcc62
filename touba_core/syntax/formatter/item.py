"""Formats one top-level item, or leaves it alone."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.codes import Error
from touba_core.syntax.chunk import Chunk, parse_chunk
from touba_core.syntax.formatter.blocks import Block, opened_by
from touba_core.syntax.formatter.gaps import Columns, gap_mends, has_lone_carriage_return
from touba_core.syntax.formatter.mends import Mend, mended, respaced
from touba_core.syntax.formatter.nesting import Nesting, plain_nesting
from touba_core.syntax.formatter.spacing import spacing
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.lines import code_lines
from touba_core.syntax.tokens import Line


class FormattedItem(NamedTuple):
    mends: list[Mend]
    # The width of its header, and the columns after its last line, as they were written.
    margin: int
    columns_after: Columns


def format_item(chunk: Chunk) -> FormattedItem | None:
    """None if it would still have a syntax error, or if its nesting is not plain."""
    if has_lone_carriage_return(chunk.text):
        return None
    lines = code_lines(chunk)
    if chunk.damage.layout:
        nesting = plain_nesting(lines)
    else:
        nesting = Nesting([line.width // INDENT_WIDTH for line in lines])
    if nesting is None:
        return None
    formatted = _formatted(lines, nesting)
    result = parse_chunk(mended(chunk.text, formatted.mends)) if formatted.mends else chunk
    if any(isinstance(diagnostic.code, Error) for diagnostic in result.diagnostics):
        return None
    # Closing up `1 .5` would make one number of three tokens.
    return formatted if len(result.leaves) == len(chunk.leaves) else None


def _formatted(lines: list[Line], nesting: Nesting) -> FormattedItem:
    mends: list[Mend] = []
    tab_width = nesting.tab_width
    above: list[int] = []
    blocks: list[Block] = []
    previous_level = 0
    for line, level in zip(lines, nesting.levels, strict=True):
        first, width = line.tokens[0], len(line.indent.expandtabs(tab_width))
        if gap := first.prefix.removesuffix(line.indent):
            columns = Columns(above, width, level, tab_width)
            found = gap_mends(gap, columns, may_start_blank=level <= previous_level)
            mends += (mend.shifted(first.start - len(first.prefix)) for mend in found)
        wanted = " " * INDENT_WIDTH * level
        mends += respaced(first.start - len(line.indent), line.indent, wanted, is_indentation=True)
        mends += spacing(line)
        above[level:] = [width]
        del blocks[level:]
        if block := opened_by(line, blocks):
            blocks.append(block)
            # A call may have no lines under it but ones that are commented out.
            above.append(width + max(width - above[max(len(above) - 2, 0)], 1))
        previous_level = level
    return FormattedItem(mends, above[0], Columns(above, tab_width=tab_width))
