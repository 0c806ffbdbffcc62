"""Formats a file, or some lines of it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cache
from itertools import pairwise
from typing import NamedTuple

from touba_core.base.codes import Error
from touba_core.base.spans import Span
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk, code_lines, parse_chunk
from touba_core.syntax.formatter.indentation import Block, Nesting, infer_nesting, opened_by
from touba_core.syntax.formatter.whitespace import (
    GapColumns,
    WhitespaceEdit,
    apply_whitespace_edits,
    gap_edits,
    place_for_blank_line,
    respaced,
    spacing,
)
from touba_core.syntax.lexer import INDENT_WIDTH
from touba_core.syntax.source_file import BYTE_ORDER_MARK, LONE_CARRIAGE_RETURN, SourceFile
from touba_core.syntax.tokens import Line


class FormattedItem(NamedTuple):
    changes: list[WhitespaceEdit]
    # The width of its header, and the columns after its last line, as they were written.
    margin: int
    columns_after: GapColumns


def format_item(chunk: Chunk) -> FormattedItem | None:
    """Formats one top-level item. None if it would still have a syntax error, or its nesting is ambiguous."""
    # Removing the blanks after a lone carriage return could turn it into a line break.
    if LONE_CARRIAGE_RETURN.search(chunk.text):
        return None
    lines = code_lines(chunk)
    if chunk.damage.layout:
        nesting = infer_nesting(lines)
    else:
        nesting = Nesting([line.width // INDENT_WIDTH for line in lines])
    if nesting is None:
        return None
    formatted = _formatted(lines, nesting)
    result = (
        parse_chunk(apply_whitespace_edits(chunk.text, formatted.changes)) if formatted.changes else chunk
    )
    if any(isinstance(diagnostic.code, Error) for diagnostic in result.diagnostics):
        return None
    # Closing up `1 .5` would make one number of three tokens.
    return formatted if len(result.leaves) == len(chunk.leaves) else None


def _formatted(lines: list[Line], nesting: Nesting) -> FormattedItem:
    edits: list[WhitespaceEdit] = []
    tab_width = nesting.tab_width
    above: list[int] = []
    blocks: list[Block] = []
    previous_level = 0
    for line, level in zip(lines, nesting.levels, strict=True):
        first, width = line.tokens[0], len(line.indent.expandtabs(tab_width))
        if gap := first.prefix.removesuffix(line.indent):
            columns = GapColumns(above, width, level, tab_width)
            found = gap_edits(gap, columns, may_start_blank=level <= previous_level)
            edits += (edit.shifted(first.start - len(first.prefix)) for edit in found)
        wanted = " " * INDENT_WIDTH * level
        edits += respaced(first.start - len(line.indent), line.indent, wanted, is_indentation=True)
        edits += spacing(line)
        above[level:] = [width]
        del blocks[level:]
        if block := opened_by(line, blocks):
            blocks.append(block)
            # A call may have no lines under it but ones that are commented out.
            above.append(width + max(width - above[max(len(above) - 2, 0)], 1))
        previous_level = level
    return FormattedItem(edits, above[0], GapColumns(above, tab_width=tab_width))


# Several of one kind may stand together with no blank line between them.
_GROUPED_ITEMS = (tree.Import, tree.Constant, tree.Memory)


class Formatting(NamedTuple):
    # In the order of the file. None overlaps another.
    changes: list[WhitespaceEdit]
    # Where each chunk that is left alone starts.
    left_alone: list[int]


def format_file(file: SourceFile, spans: Sequence[Span] | None = None) -> Formatting:
    """Formats the file, or only the lines that `spans` touch. An item is always indented as a whole."""
    if file.is_refused:
        return Formatting([], [0])
    whole = [Span(0, file.offsets[-1])]
    return _Formatter(file, whole if spans is None else [_whole_lines(file, at) for at in spans]).run()


def _whole_lines(file: SourceFile, span: Span) -> Span:
    """Extends a selection to whole lines. One that ends at the start of a line excludes that line."""
    first, last = file.line_at(span.start)[0], file.line_at(max(span.end - 1, span.start))[0]
    return Span(file.line(first)[0], file.line(last + 1)[0])


class _Formatter:
    def __init__(self, file: SourceFile, spans: list[Span]) -> None:
        self._file = file
        self._spans = spans
        self._formatted = cache(format_item)
        self._result = Formatting([], [])

    def run(self) -> Formatting:
        items = [index for index, chunk in enumerate(self._file.chunks) if chunk.item]
        for above, below in pairwise([None, *items, None]):
            self._gap(above, below)
            if below is not None:
                self._item(below)
        return self._result

    def _is_touched(self, start: int, end: int) -> bool:
        return any(span.start <= end and start <= span.end for span in self._spans)

    def _is_wanted(self, edit: WhitespaceEdit) -> bool:
        is_last = edit.start == self._file.offsets[-1]
        return any(start <= edit.start < end + is_last for start, end in self._spans)

    def _item(self, index: int) -> None:
        start, end = self._file.offsets[index : index + 2]
        if not self._is_touched(start + 1, end - 1):
            return
        formatted = self._formatted(self._file.chunks[index])
        if formatted is None:
            self._result.left_alone.append(start)
            return
        edits = [edit.shifted(start) for edit in formatted.changes]
        reindents = any(edit.is_indentation and self._is_wanted(edit) for edit in edits)
        self._result.changes.extend(
            edit for edit in edits if (reindents if edit.is_indentation else self._is_wanted(edit))
        )

    def _gap(self, above: int | None, below: int | None) -> None:
        file = self._file
        first = int(file.chunks[0].text == BYTE_ORDER_MARK) if above is None else above + 1
        start, end = file.offsets[first], file.offsets[-1 if below is None else below]
        if not self._is_touched(start, end):
            return
        text = file.text[start:end]
        if LONE_CARRIAGE_RETURN.search(text):
            self._result.left_alone.append(start)
        else:
            edits = [edit.shifted(start) for edit in self._gap_edits(text, above, below)]
            # The blank lines that start a file go together, since one with a tab may not come first.
            takes_first = above is None and any(map(self._is_wanted, edits[:1]))
            blanks_end = start + len(text) - len(text.lstrip(" \t\r\n")) if takes_first else -1
            self._result.changes.extend(
                edit for edit in edits if edit.end <= blanks_end or self._is_wanted(edit)
            )

    def _gap_edits(self, text: str, above: int | None, below: int | None) -> Iterator[WhitespaceEdit]:
        chunks = self._file.chunks
        upper = None if above is None else self._formatted(chunks[above])
        lower = None if below is None else self._formatted(chunks[below])
        # These lines may be part of the item that could not be read.
        if above is not None and upper is None:
            return
        # At the start, a stray byte order mark would become the file's, and change how its line parses.
        if above is None and below is not None and chunks[below].text.startswith(BYTE_ORDER_MARK):
            return
        columns = (upper.columns_after if upper else GapColumns())._replace(
            below=lower.margin if lower else 0
        )
        edits = list(gap_edits(text, columns, may_start_blank=bool(upper), may_end_blank=below is not None))
        if above is not None and below is not None and lower:
            kinds = {type(chunks[above].item), type(chunks[below].item)}
            is_list = len(kinds) == 1 and kinds.issubset(_GROUPED_ITEMS)
            if not is_list and (place := place_for_blank_line(text, columns)) is not None:
                edits.append(WhitespaceEdit(place, place, self._line_break(above)))
        elif below is None and self._lacks_last_line_break():
            edits.append(WhitespaceEdit(len(text), len(text), self._line_break(len(chunks) - 1)))
        yield from sorted(edits, key=lambda edit: (edit.start, edit.is_indentation))

    def _lacks_last_line_break(self) -> bool:
        last_line = self._file.chunks[-1].text.rpartition("\n")[2]
        return last_line.strip(" \t") not in ("", BYTE_ORDER_MARK)

    def _line_break(self, index: int) -> str:
        """The last line break up to the end of this chunk, so that a new one matches it."""
        text = self._file.text
        found = text.rfind("\n", 0, self._file.offsets[index + 1])
        return "\r\n" if found > 0 and text[found - 1] == "\r" else "\n"
