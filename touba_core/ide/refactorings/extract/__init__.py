"""Extracts statements to a new declaration, an expression to a `bind`, and a literal to a constant."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from touba_core.base.spans import FileSpan, Span
from touba_core.ide.quick_fixes.site import EditSite, item_at
from touba_core.ide.refactorings.extract.to_bind import to_bind
from touba_core.ide.refactorings.extract.to_callable import to_callable
from touba_core.ide.refactorings.extract.to_constant import to_constant
from touba_core.ide.refactorings.refactoring import Refactoring
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree


def refactorings(
    snapshot: Snapshot, selection: FileSpan, folders: Sequence[Path] = ()
) -> Iterator[Refactoring]:
    program = snapshot.program(selection.path)
    text = program.entry.file.text[selection.start : selection.end]
    start = selection.start + (len(text) - len(text.lstrip()) if text.strip() else 0)
    item = item_at(program, start)
    if item.symbol is None or not isinstance(item.node, tree.Callable | tree.Trigger):
        return
    site = EditSite(snapshot, program, item)
    at = Span(start - item.offset, start - item.offset + len(text.strip()))
    yield from to_callable(site, at, folders)
    yield from to_bind(site, at, folders)
    yield from to_constant(site, at, folders)
