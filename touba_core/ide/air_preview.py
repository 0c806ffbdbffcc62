"""The AIR preview of a program or of one declaration, and the names on which a lens offers it."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree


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
    return Preview(str(ref or f"module:{program.entry.name}"), air_text(good, ref) if good else None, stale)


def air_text(program: Program, ref: Ref | None) -> str | None:
    """The AIR of the program, or of one declaration of its entry. None if there is no such declaration."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.linker import declaration_text, program_text

    if ref is None:
        return program_text(program)
    return declaration_text(program, ref.name) if declared_as(program, ref.name) == ref else None


def declared_at(program: Program, offset: int) -> Ref | None:
    return _declared_by(_item_near(program.entry, offset))


def declared_as(program: Program, name: str) -> Ref | None:
    return _declared_by(program.entry.declaration(name))


def extent_of(program: Program, name: str) -> FileSpan | None:
    """The span of one of the entry's declarations, up to the end of its last line of code."""
    item = program.entry.declaration(name)
    return item and FileSpan(item.path, item.offset, item.offset + len(item.chunk.text.rstrip()))


def preview_target_at(snapshot: Snapshot, path: Path, offset: int) -> PreviewTarget | None:
    item = _item_near(snapshot.program(path).entry, offset)
    return item and _offer(item)


def _item_near(module: Module, offset: int) -> Item | None:
    """The item at an offset. After a file's final line break, the cursor is past the last item."""
    item = module.item_at(offset)
    is_past = item and offset >= item.offset + len(item.chunk.text) and item.chunk.text.endswith("\n")
    return None if is_past else item


def _offer(item: Item) -> PreviewTarget | None:
    if isinstance(item.node, tree.ModuleLine):
        return PreviewTarget(item.span(item.node.name), None)
    if isinstance(item.node, tree.Declaration) and item.node.name.text:
        return PreviewTarget(item.span(item.node.name), _declared_by(item))
    return None


def _declared_by(item: Item | None) -> Ref | None:
    symbol = item.symbol if item else None
    return symbol.ref if symbol and symbol.ref.name else None
