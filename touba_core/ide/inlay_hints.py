"""Inlay hints, which show the type of each local whose type is not written."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from touba_core.base.spans import FileOffset, FileSpan
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.facts import Local
from touba_core.semantics.types import UNKNOWN, Type

_WRITTEN = ("takes", "bind")


class TypeHint(NamedTuple):
    # The end of the local's name.
    at: FileOffset
    type: Type
    # Where the record or enum in the type is declared.
    declared: FileSpan | None


def type_hints(snapshot: Snapshot, span: FileSpan) -> list[TypeHint]:
    program = snapshot.program(span.path)
    return [
        TypeHint(FileOffset(span.path, end), of_type, of_type.innermost and program.locate(of_type.innermost))
        for end, of_type in sorted(_unwritten(snapshot, span))
        if span.start <= end <= span.end
    ]


def _unwritten(snapshot: Snapshot, span: FileSpan) -> Iterator[tuple[int, Type]]:
    module = snapshot.program(span.path).entry
    file = module.file
    for index in range(file.index_at(span.start), file.index_at(span.end) + 1):
        facts = module.declarations.get(file.chunks[index])
        for name, local in facts.meanings.items() if facts else ():
            if not isinstance(local, Local) or local.name is not name:
                continue
            if local.origin not in _WRITTEN and local.type is not UNKNOWN:
                yield file.offsets[index] + name.end, local.type
