"""Changes to a project, as plain data."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

from touba_core.base.places import FileSpan
from touba_core.project.program import Report
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile

_BARE_LINE_FEED = re.compile(r"(?<!\r)\n")
_WIDENS = " (widens authority)"

ActionKind = Literal["quickfix", "refactor.extract", "source", "source.organizeImports", "source.fixAll"]


class Edit(NamedTuple):
    span: FileSpan
    text: str


@dataclass(frozen=True)
class Change:
    """Edits do not overlap, and their spans and paths are those from before the change."""

    # Insertions at one place appear in this order.
    edits: Sequence[Edit] = ()
    created: Mapping[Path, str] = field(default_factory=dict)
    moved: Mapping[Path, Path] = field(default_factory=dict)


@dataclass(frozen=True)
class Action:
    title: str
    change: Change
    kind: ActionKind = "quickfix"
    # The diagnostic that it removes.
    fixes: Report | None = None
    # Editors apply a preferred fix with one key, and fix-all takes no other.
    is_preferred: bool = False
    # It lets something call, read, write or reach what it could not. The title then says so, and it is
    # never preferred, whatever was asked for.
    widens_authority: bool = False

    def __post_init__(self) -> None:
        if self.widens_authority:
            object.__setattr__(self, "title", self.title.removesuffix(_WIDENS) + _WIDENS)
            object.__setattr__(self, "is_preferred", False)


def replacement(snapshot: Snapshot, span: FileSpan, text: str) -> Edit:
    """An edit whose line breaks are those that the file already has."""
    file = snapshot.source(span.path)
    start, first_line = file.line(0)
    has_crlf = file.line(1)[0] - start - len(first_line) == len("\r\n")
    return Edit(span, _BARE_LINE_FEED.sub("\r\n", text) if has_crlf else text)


def insertion(snapshot: Snapshot, path: Path, offset: int, text: str) -> Edit:
    return replacement(snapshot, FileSpan(path, offset, offset), text)


def by_file(edits: Iterable[Edit]) -> dict[Path, list[Edit]]:
    """Each file's edits, from its start to its end."""
    grouped: dict[Path, list[Edit]] = {}
    for edit in sorted(edits, key=lambda edit: edit.span):
        grouped.setdefault(edit.span.path, []).append(edit)
    return grouped


def edited_text(file: SourceFile, edits: Iterable[Edit]) -> str:
    pieces, done = [], 0
    for span, text in sorted(edits, key=lambda edit: edit.span):
        if span.start < done:
            raise ValueError(f"Two edits overlap at offset {span.start} of {span.path}.")
        pieces += [file.text[done : span.start], text]
        done = span.end
    return "".join([*pieces, file.text[done:]])


def applied(snapshot: Snapshot, change: Change) -> Snapshot:
    """The project as it would be after the change. Nothing is written."""
    texts: dict[Path, str | None] = {
        path: edited_text(snapshot.source(path), edits) for path, edits in by_file(change.edits).items()
    }
    for old, new in change.moved.items():
        texts[new], texts[old] = texts.get(old, snapshot.source(old).text), None
    return snapshot.with_texts({**texts, **change.created})
