"""The syntax errors of a whole file."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import compress
from operator import attrgetter

from touba_core.base.codes import Error
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.places import Span
from touba_core.base.remedies import Lacks, Rewrite
from touba_core.syntax.source_file import BYTE_ORDER_MARK, SourceFile

_LONE_CARRIAGE_RETURN = re.compile(r"\r(?!\n)")
_ADD_MODULE_LINE = "Start it with a line such as `module shop.orders`."


def file_diagnostics(file: SourceFile, *, has_module_line: bool) -> Iterator[tuple[int, Diagnostic]]:
    """Those of the chunks and the few that only the file shows, each with the offset of its chunk."""
    start = len(BYTE_ORDER_MARK) if file.chunks[0].text == BYTE_ORDER_MARK else 0
    first_line = file.line(0)[1][start:]
    # In a file saved with carriage returns alone, the first comment hides the `module` line.
    if not has_module_line and not _LONE_CARRIAGE_RETURN.search(file.text):
        at = Span(0, len(first_line))
        message = "This file has no `module` line."
        yield start, Diagnostic(Error.AstError, at, message, _ADD_MODULE_LINE, remedy=Lacks("module line"))
    if "\t" in first_line and not first_line.strip(" \t"):
        at = Span(0, len(first_line))
        message = "A file cannot start with a blank line that holds a tab."
        yield start, Diagnostic(Error.AstError, at, message, remedy=Rewrite("Remove the blanks", ""))
    has_direction_error = False
    placed = zip(file.offsets, file.chunks, strict=False)
    for offset, chunk in compress(placed, map(attrgetter("diagnostics"), file.chunks)):
        for diagnostic in chunk.diagnostics:
            is_direction_error = diagnostic.code is Error.SourceTextDirectionInvalid
            if not (is_direction_error and has_direction_error):
                yield offset, diagnostic
            has_direction_error |= is_direction_error
