"""All the code actions of a source, worked out only for the kinds that are wanted."""

from __future__ import annotations

from collections.abc import Callable

from touba_core.base.places import FileSpan
from touba_core.ide.edits import Action, ActionKind
from touba_core.ide.fixes.extract import extract_to_bind
from touba_core.ide.fixes.fix_all import fix_all
from touba_core.ide.fixes.organize import organize_imports
from touba_core.ide.fixes.quick import quick_fixes
from touba_core.project.snapshot import Snapshot


def source_actions(snapshot: Snapshot, span: FileSpan, wants: Callable[[ActionKind], bool]) -> list[Action]:
    """The first two kinds cost about one declaration, and the other two the file."""
    if snapshot.source(span.path).is_refused:
        return []
    others = [
        extract_to_bind(snapshot, span) if wants("refactor.extract") else None,
        organize_imports(snapshot, span.path) if wants("source.organizeImports") else None,
        fix_all(snapshot, span.path) if wants("source.fixAll") else None,
    ]
    return [*(quick_fixes(snapshot, span) if wants("quickfix") else ()), *filter(None, others)]
