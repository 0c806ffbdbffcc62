"""The AIR preview of a program or of one declaration, and which of its lines come from which source."""

from __future__ import annotations

import json
import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cache
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref, module_ref
from touba_core.base.spans import FileSpan
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree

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


class Preview(NamedTuple):
    ref: str
    text: str | None
    stale: bool


class PreviewTarget(NamedTuple):
    span: FileSpan
    # None for the whole program.
    declaration: Ref | None


def preview_air(program: Program, last_good: Program | None, offset: int | None) -> Preview:
    """The AIR of the declaration at the offset, or else of the whole linked program."""
    ref = None if offset is None else declared_at(program, offset)
    stale = bool(program.errors)
    good = last_good if stale else program
    return Preview(str(ref or module_ref(program.entry.name)), air_text(good, ref) if good else None, stale)


def air_text(program: Program, ref: Ref | None) -> str | None:
    """The AIR of the program, or of one declaration of its entry. None if there is no such declaration."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.excerpts import declaration_text
    from touba_core.compiler.linker import program_text

    if ref is None:
        return program_text(program)
    return declaration_text(program, ref.name) if declared_as(program, ref.name) == ref else None


def declared_at(program: Program, offset: int) -> Ref | None:
    item = _item_near(program.entry, offset)
    return item and item.ref


def declared_as(program: Program, name: str) -> Ref | None:
    item = program.entry.declaration(name)
    return item and item.ref


def extent_of(program: Program, name: str) -> FileSpan | None:
    """The span of one of the entry's declarations, up to the end of its last line of code."""
    item = program.entry.declaration(name)
    return item and FileSpan(item.path, item.offset, item.offset + len(item.chunk.text.rstrip()))


def preview_target_at(snapshot: Snapshot, path: Path, offset: int) -> PreviewTarget | None:
    item = _item_near(snapshot.program(path).entry, offset)
    if item and isinstance(item.node, tree.ModuleLine):
        return PreviewTarget(item.span(item.node.name), None)
    if item and isinstance(item.node, tree.Declaration) and item.node.name.text:
        return PreviewTarget(item.span(item.node.name), item.ref)
    return None


def _item_near(module: Module, offset: int) -> Item | None:
    """The item at an offset. After a file's final line break, the cursor is past the last item."""
    item = module.item_at(offset)
    is_past = item and offset >= item.offset + len(item.chunk.text) and item.chunk.text.endswith("\n")
    return None if is_past else item
