"""Formats a file, a range or the line being typed, and returns the result as edits."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path

from touba_core.base.spans import FileOffset, FileSpan, Span
from touba_core.ide.edits import Edit, joined
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.formatter.format import format_file
from touba_core.syntax.formatter.on_type import after_typing
from touba_core.syntax.formatter.whitespace import WhitespaceEdit


def formatting(snapshot: Snapshot, path: Path, spans: Sequence[FileSpan] | None = None) -> list[Edit]:
    """The edits that format the whole file, or the lines that `spans` touch."""
    within = None if spans is None else [Span.of(span) for span in spans]
    return _edits(path, format_file(snapshot.source(path), within).changes)


def formatting_on_type(snapshot: Snapshot, at: FileOffset, character: str) -> list[Edit]:
    return _edits(at.path, after_typing(snapshot.source(at.path), at.offset, character))


def _edits(path: Path, changes: Iterable[WhitespaceEdit]) -> list[Edit]:
    return joined(Edit(FileSpan(path, start, end), text) for start, end, text, _ in changes)
