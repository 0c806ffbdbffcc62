"""What a comparison finds, and its forms as Markdown and as JSON."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from touba_core.authority.findings import ChangeCode, ChangeKind, Finding, quoted
from touba_core.project.host_files import display_path
from touba_core.review import reports
from touba_core.review.places import SourcePlace
from touba_core.review.reports import Row

_SECTIONS = {
    ChangeCode.AuthorityGained: "Gains",
    ChangeCode.AuthorityLost: "Losses",
    ChangeCode.AuthorityNote: "Also changed",
}


class ChangedLine(NamedTuple):
    """A line of code that only one of the versions has."""

    is_new: bool
    # In that version.
    place: SourcePlace


class Change(NamedTuple):
    """One difference between the two versions."""

    finding: Finding
    # The finding in words, with its explanation nested under it.
    row: Row
    # The file that it is about, and a line in it, counted from 1. The file may have been deleted.
    path: Path
    line: int
    # The declarations that it concerns besides its subject: the entry, and those that were edited.
    about: frozenset[str] = frozenset()
    statements: tuple[ChangedLine, ...] = ()

    @property
    def is_note(self) -> bool:
        return self.finding.code is ChangeCode.AuthorityNote

    def concerns(self, ref: str) -> bool:
        return ref == self.finding.subject or ref in self.about


def note_on(subject: str, kind: ChangeKind, text: str) -> Finding:
    """A change that is listed for the reader, and fails nothing."""
    return Finding(ChangeCode.AuthorityNote, subject, text, kind=kind)


def as_code(message: str) -> str:
    """Quotes a whole error message, since it may hold an author's text outside its own code spans."""
    return quoted(message.replace("`", "'"))


@dataclass
class Comparison:
    """The changes since a git ref."""

    ref: str
    # The folder that the paths in JSON are relative to.
    root: Path = Path()
    changes: list[Change] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # Why the manifest that a run would use is not compared.
    manifest_left_out: str | None = None

    @property
    def has_widened(self) -> bool:
        return any(change.finding.is_gain for change in self.changes)

    @property
    def gains_and_losses(self) -> list[Change]:
        return [change for change in self.changes if not change.is_note]

    @property
    def title(self) -> str:
        if self.has_widened:
            verb = "widened"
        elif self.gains_and_losses:
            verb = "narrowed"
        else:
            is_same = all(change.finding.kind == "rename" for change in self.changes)
            verb = "is unchanged" if is_same and not self.manifest_left_out else "has not widened"
        left_out = " (the manifest is not compared)" if self.manifest_left_out else ""
        return f"Authority {verb} since {quoted(self.ref)}{left_out}"

    @property
    def sections(self) -> list[Row]:
        groups = {
            title: [change.row for change in self.changes if change.finding.code is code]
            for code, title in _SECTIONS.items()
        }
        return [Row(title, rows=rows) for title, rows in groups.items() if rows]

    def markdown(self, locate: Callable[[SourcePlace], str]) -> str:
        return reports.markdown(self.title, self.sections, self.notes, locate)

    def as_json(self) -> dict[str, object]:
        return {
            "against": self.ref,
            "widened": self.has_widened,
            "changes": list(map(self._change_json, self.gains_and_losses)),
            "also_changed": [self._change_json(change) for change in self.changes if change.is_note],
            "notes": self.notes,
        }

    def _change_json(self, change: Change) -> dict[str, object]:
        finding = change.finding
        statements = [
            {"side": "new" if is_new else "old", **self._place_json(at.path, at.line), "text": at.code}
            for is_new, at in change.statements
        ]
        return {
            "gain": finding.is_gain,
            "kind": finding.kind,
            "ref": finding.subject,
            "text": finding.text,
            **self._place_json(change.path, change.line),
            "statements": statements,
            "witness": finding.witness and finding.witness.saved_in(self.root),
        }

    def _place_json(self, path: Path, line: int) -> dict[str, object]:
        return {"path": display_path(path, self.root), "line": line}
