"""Which lines of rendered AIR come from which text of the source."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from typing import NamedTuple

from touba_core.base.spans import FileSpan
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.module import Module
from touba_core.project.program import Program

# AIR has one member a line, and no string holds a raw line feed. So a brace that ends a line is structure.
_BRACE_OR_SOURCE_REF = re.compile(
    r"""
    "source_ref":\ \{\n
        \ +"source_id":\ (?P<source>".*"),\n
        \ +"start_byte":\ (?P<start>\d+),\n
        \ +"end_byte":\ (?P<end>\d+),[^}]+\}
    | \{\n
    | \}(?<!\{\}),?\n
    """,
    re.VERBOSE,
)


class AirLink(NamedTuple):
    # The lines of an object's two braces.
    first_line: int
    last_line: int
    source: FileSpan


def links_in(text: str, program: Program) -> list[AirLink]:
    """A link for each object with a `source_ref` in `text`, which is the program's AIR, in order."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.linker import modules_by_source_id

    modules = modules_by_source_id(program)
    index_of = cache(ByteIndex)

    @cache
    def span(quoted_id: str, start: str, end: str) -> FileSpan:
        module = modules[json.loads(quoted_id)]
        offset = int if module.file.text.isascii() else index_of(module.file).offset
        return _without_gap(module, offset(int(start)), offset(int(end)))

    return sorted(
        AirLink(first, last, span(*place.groups())) for first, last, place in _located_objects(text)
    )


def _located_objects(text: str) -> Iterator[tuple[int, int, re.Match[str]]]:
    opened: list[tuple[int, re.Match[str] | None]] = []
    line = counted = 0
    for found in _BRACE_OR_SOURCE_REF.finditer(text):
        line += text.count("\n", counted, found.start())
        counted = found.start()
        if found["source"]:
            opened[-1] = (opened[-1][0], found)
        elif found[0] == "{\n":
            opened.append((line, None))
        else:
            first, place = opened.pop()
            if place:
                yield first, line, place


def _without_gap(module: Module, start: int, end: int) -> FileSpan:
    """The span without its trailing blank lines and comments, which AIR includes in a block."""
    item = module.item_at(start)
    if item and module.file.text.find("\n", start, end) >= 0:
        leaves = item.chunk.leaves
        last = bisect_right(leaves, end - item.offset, key=attrgetter("end")) - 1
        while not leaves[last].text.strip():
            last -= 1
        end = item.offset + leaves[last].end
    return FileSpan(module.path, start, end)
