"""From a place in AIR to the line of source that it stands for."""

from __future__ import annotations

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.places import Ref, Span
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.program import Program
from touba_core.syntax import tree

if TYPE_CHECKING:
    from touba_core.air.model import SourceRef


class Place(NamedTuple):
    owner: Ref
    # From the start of the owner, so that it can be carried over later edits.
    head: Span
    path: Path
    # From 1.
    line: int
    code: str


class Sources:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._index_of = cache(lambda name: ByteIndex(program.modules[name].file))
        self._places: dict[tuple[str, int | None], Place | None] = {}

    def place(self, owner: str, where: SourceRef | None = None) -> Place | None:
        """The first line of a statement, or else the owner's name. None if the program lacks the owner."""
        key = owner, where.start_byte if where else None
        if key not in self._places:
            self._places[key] = self._found(*key)
        return self._places[key]

    def _found(self, owner: str, byte: int | None) -> Place | None:
        ref = Ref.parse(owner)
        item = ref and self.program.declaration(ref)
        if not (ref and item and isinstance(item.node, tree.Declaration)):
            return None
        head = Span.of(item.node.name)
        start = head.start if byte is None else self._index_of(ref.module).offset(byte) - item.offset
        code = item.chunk.text[start:].partition("\n")[0].rstrip()
        line = self.program.modules[ref.module].file.line_at(item.offset + start)[0] + 1
        return Place(ref, head if byte is None else Span(start, start + len(code)), item.path, line, code)
