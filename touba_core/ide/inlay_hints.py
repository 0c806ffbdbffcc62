"""Inlay hints, which show the type of each local whose type is not written."""

from __future__ import annotations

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
    program, hints = snapshot.program(span.path), []
    file = program.entry.file
    for index in range(file.index_at(span.start), file.index_at(span.end) + 1):
        facts = program.entry.declarations.get(file.chunks[index])
        for name, local in facts.meanings.items() if facts else ():
            if not isinstance(local, Local) or local.name is not name or local.origin in _WRITTEN:
                continue
            end, ref = file.offsets[index] + name.end, local.type.innermost
            if span.start <= end <= span.end and local.type is not UNKNOWN:
                hints.append(TypeHint(FileOffset(span.path, end), local.type, ref and program.locate(ref)))
    return sorted(hints, key=lambda hint: hint.at)
