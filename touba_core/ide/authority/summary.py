"""What an editor keeps of a review. It needs no AIR, and can be sent to another process."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from touba_core.base.codes import Warn
from touba_core.base.spans import Ref, Span
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.program import Program, Report
from touba_core.syntax import tree

if TYPE_CHECKING:
    from touba_core.air.model import SourceRef


# MERGED: From a place in AIR to the line of source that it stands for.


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


# MERGED: What an editor keeps of a review. It needs no AIR, and can be sent to another process.


# Each is a title, and whether it tells of changes.
Lenses = tuple[tuple[str, bool], ...]
# Names, each with the statement that goes on from it.
Route = tuple[tuple[str, Place | None], ...]


class Fact(NamedTuple):
    words: str
    route: Route = ()

    def text(self, link: Callable[[str, Place | None], str]) -> str:
        return self.words + " → ".join(link(name, place) for name, place in self.route)


class Unaffordable(NamedTuple):
    ref: str
    message: str

    def warning(self, program: Program) -> Report | None:
        """None if the program no longer has the declaration."""
        ref = Ref.parse(self.ref)
        span = ref and program.locate(ref)
        help = "Raise the budget, or do less in one run."
        return Report(span, Warn.BudgetTooSmall, self.message, help) if span else None


class Digest(NamedTuple):
    # By a declaration's name, or by "" for the module.
    lenses: dict[str, Lenses]
    unaffordable: list[Unaffordable]
    # By a ref or a secret's handle. To unpickle them all at once would hold up a keystroke.
    pickled_facts: dict[str, bytes]
    # The files of the repository that change when the compared ref may have.
    signs: list[Path]
    # Why there are no facts at all, if the program could not be reviewed.
    excuse: str | None = None

    def facts(self, subject: str) -> list[Fact]:
        return pickle.loads(self.pickled_facts[subject]) if subject in self.pickled_facts else []
