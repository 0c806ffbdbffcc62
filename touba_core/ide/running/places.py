"""From a statement of the AIR that ran to the source as it is now."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from touba_core.base.spans import FileSpan, Ref
from touba_core.ide.host.trace_navigation import statement_of
from touba_core.ide.running.compiled import Air
from touba_core.manifest.json_values import string_at
from touba_core.project.program import locate_in
from touba_core.project.snapshot import Snapshot


class Place(NamedTuple):
    span: FileSpan
    # The declaration has changed or gone since the run began, so the span is only the nearest that is sure.
    is_stale: bool = False


class Places:
    def __init__(self, snapshot: Snapshot, source: Path, air: Air) -> None:
        self._snapshot = snapshot
        self._program = snapshot.program(source)
        self._air = air
        # The branches of a group may wait at one statement by the thousand.
        self._statements: dict[str, FileSpan | None] = {}

    def declaration(self, written: str) -> FileSpan | None:
        ref = Ref.parse(written)
        item = ref and self._program.declaration(ref)
        return locate_in(item, ref) if item and ref else None

    def of(self, air_ref: object, entry: str) -> Place:
        """With no `air_ref`, it is the name of the entry."""
        owner, node = string_at(air_ref, "owner_ref") or entry, string_at(air_ref, "node_id")
        if node and node not in self._statements:
            ref, graph = Ref.parse(owner), self._air.graphs.get(owner)
            self._statements[node] = ref and statement_of(self._snapshot, self._program, ref, node, graph)
        if node and (statement := self._statements[node]):
            return Place(statement)
        name = self.declaration(owner)
        return Place(name or self._program.entry.name_span, is_stale=bool(node) or name is None)


def first_line(snapshot: Snapshot, span: FileSpan) -> FileSpan:
    file = snapshot.source(span.path)
    start, line = file.line(file.line_at(span.start)[0])
    return span._replace(end=min(span.end, start + len(line.rstrip())))
