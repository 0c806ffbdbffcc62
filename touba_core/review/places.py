"""Maps locations in AIR to lines of source. The language server imports this, so it must not load AIR."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from touba_core.base.codes import Code
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan, Span
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.module import Item, Module
from touba_core.project.program import Report
from touba_core.syntax import tree

if TYPE_CHECKING:
    from touba_core.air.model import SourceRef


class Sources(Protocol):
    """The modules that a document was compiled from: a `Program`, or a `SharedLinker` for several."""

    @property
    def modules(self) -> Mapping[str, Module]: ...

    def declaration(self, ref: Ref) -> Item | None: ...


class SourcePlace(NamedTuple):
    """The first line of a statement, or the name of a declaration."""

    owner: Ref
    # Relative to the start of the owner, so that it can be found again after later edits.
    head: Span
    path: Path
    # Counted from 1.
    line: int
    code: str


class PlaceFinder:
    """Finds places in the source of one program, and caches them."""

    def __init__(self, program: Sources) -> None:
        self.program = program
        self._index_of = cache(lambda name: ByteIndex(program.modules[name].file))
        self._places: dict[tuple[str, int | None], SourcePlace | None] = {}

    def place(self, owner: str, where: SourceRef | None = None) -> SourcePlace | None:
        """Finds a statement of `owner`, or else its name. None if the program has no such declaration."""
        key = owner, where.start_byte if where else None
        if key not in self._places:
            self._places[key] = self._find(*key)
        return self._places[key]

    def _find(self, owner: str, byte: int | None) -> SourcePlace | None:
        ref = Ref.parse(owner)
        item = ref and self.program.declaration(ref)
        if not (ref and item and isinstance(item.node, tree.Declaration)):
            return None
        head = Span.of(item.node.name)
        start = head.start if byte is None else self._index_of(ref.module).offset(byte) - item.offset
        code = item.chunk.text[start:].partition("\n")[0].rstrip()
        line = self.program.modules[ref.module].file.line_at(item.offset + start)[0] + 1
        return SourcePlace(
            ref, head if byte is None else Span(start, start + len(code)), item.path, line, code
        )


class LocatedFinding(NamedTuple):
    """A finding at its place in the source. It holds no AIR, so it can be sent to the language server."""

    place: SourcePlace
    span: FileSpan
    code: Code
    message: str
    help: str | None

    def report(self) -> Report:
        """The finding as a diagnostic, for a terminal or an editor."""
        return Report(self.span, self.code, self.message, self.help)
