"""The AIR of a program or of one declaration, and the places where it is offered."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import FileSpan, Ref
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree


class Preview(NamedTuple):
    ref: str
    text: str | None
    stale: bool


class Offer(NamedTuple):
    span: FileSpan
    # None for the whole program.
    declaration: Ref | None


def preview_air(program: Program, last_good: Program | None, offset: int | None) -> Preview:
    """Outside every declaration, and with no offset, it is the whole linked document."""
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.rendering import declaration_text, program_text

    ref = None if offset is None else _declared_by(_item_near(program.entry, offset))
    stale = bool(program.errors)
    good = last_good if stale else program
    if ref is None:
        return Preview(f"module:{program.entry.name}", program_text(good) if good else None, stale)
    is_known = good is not None and _declared_by(good.entry.declaration(ref.name)) == ref
    return Preview(str(ref), declaration_text(good, ref.name) if good and is_known else None, stale)


def offer_at(snapshot: Snapshot, path: Path, offset: int) -> Offer | None:
    item = _item_near(snapshot.program(path).entry, offset)
    return item and _offer(item)


def _item_near(module: Module, offset: int) -> Item | None:
    """At the very end of a file that ends in a line break, the cursor is past the last item."""
    item = module.item_at(offset)
    is_past = item and offset >= item.offset + len(item.chunk.text) and item.chunk.text.endswith("\n")
    return None if is_past else item


def _offer(item: Item) -> Offer | None:
    if isinstance(item.node, tree.ModuleLine):
        return Offer(item.span(item.node.name), None)
    if isinstance(item.node, tree.Declaration) and item.node.name.text:
        return Offer(item.span(item.node.name), _declared_by(item))
    return None


def _declared_by(item: Item | None) -> Ref | None:
    symbol = item.symbol if item else None
    return symbol.ref if symbol and symbol.ref.name else None
