"""The blank lines and comment lines between two lines of code."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from touba_core.syntax.formatter.mends import Mend, respaced
from touba_core.syntax.formatter.spacing import trailing_blanks
from touba_core.syntax.lexer import INDENT_WIDTH

_LINE = re.compile(r"(?!\Z)(?P<indent>[ \t]*+)(?P<comment>[^\n]*?)(?P<end>\r?\n|\Z)")
_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")


class Columns(NamedTuple):
    """Where the levels stood around a gap, before any was mended."""

    # By level: the line above and the headers over it, then the block that it may open.
    above: Sequence[int] = ()
    below: int = 0
    level_below: int = 0
    tab_width: int = INDENT_WIDTH

    def level_of(self, indent: str) -> int:
        """A comment is about the line below, unless it stands in a block that ends before that line."""
        width = len(indent.expandtabs(self.tab_width))
        closing = range(self.level_below + 1, len(self.above)) if width > self.below else ()
        return max((level for level in closing if self.above[level] <= width), default=self.level_below)


def has_lone_carriage_return(text: str) -> bool:
    """Such text is left alone: without the blanks after it, the character would end its line."""
    return bool(_LONE_CARRIAGE_RETURN.search(text))


def gap_mends(
    text: str, columns: Columns, *, may_start_blank: bool = True, may_end_blank: bool = True
) -> Iterator[Mend]:
    lines = list(_LINE.finditer(text))
    last_comment = max((line.start() for line in lines if line["comment"]), default=-1)
    may_be_blank = may_start_blank
    for line in lines:
        if line["comment"]:
            wanted = " " * INDENT_WIDTH * columns.level_of(line["indent"])
            yield from respaced(line.start(), line["indent"], wanted, is_indentation=True)
            yield from trailing_blanks(line["comment"], line.end("comment"))
        elif may_be_blank and (may_end_blank or line.start() < last_comment):
            yield from respaced(line.start(), line["indent"], "")
        else:
            yield Mend(*line.span(), "")
        may_be_blank = bool(line["comment"])


def place_for_blank_line(text: str, columns: Columns) -> int | None:
    """After the comments that end the item above. None if the gap has a blank line already."""
    lines = list(_LINE.finditer(text))
    if not all(line["comment"] for line in lines):
        return None
    return max((line.end() for line in lines if columns.level_of(line["indent"])), default=0)
