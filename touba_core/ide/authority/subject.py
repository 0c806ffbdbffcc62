"""All that a file's authority depends on. Finding it needs no AIR."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import Ref
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import root_above
from touba_core.ide.running.setup import find_setup
from touba_core.project.disk import Unreadable
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile


class LeftOut(NamedTuple):
    """The files that may hold callers, and that were not searched."""

    # By name.
    with_errors: tuple[str, ...]
    over_the_limit: int

    def count_files(self) -> int:
        return len(self.with_errors) + self.over_the_limit


@dataclass(frozen=True)
class Gaps:
    """Where the search for callers in other files fell short."""

    # By `search_key`.
    left_out: dict[str, LeftOut] = field(default_factory=dict)
    # Whether some files may not even have been found, as in a folder that is too large to list.
    has_unlisted_files: bool = False

    def of(self, subject: str) -> LeftOut:
        return self.left_out.get(search_key(subject), LeftOut((), 0))

    def concern(self, subject: str) -> bool:
        return self.has_unlisted_files or search_key(subject) in self.left_out


def search_key(subject: str) -> str:
    """The module of a ref, or a secret's handle. Callers are searched for by these."""
    ref = Ref.parse(subject)
    return ref.module if ref else subject


@dataclass(frozen=True)
class Subject:
    # Each snapshot has its own `Program`, but the same sources give the same AIR.
    program: Program = field(compare=False)
    sources: tuple[tuple[Path, SourceFile], ...]
    root: Path
    manifest: Path | None
    manifest_text: str | Unreadable | None
    # The other programs from which its tools, memories, agents and secrets may be reached.
    related: tuple[Subject, ...] = ()
    gaps: Gaps = field(default_factory=Gaps)


class Packed(NamedTuple):
    """A subject as plain text, from which another process can make it again."""

    entry: Path
    # Its sources, and the unsaved files that say where modules lie.
    texts: dict[Path, str]
    scratch_folder: Path | None
    root: Path
    manifest: Path | None
    manifest_text: str | Unreadable | None
    related: tuple[Packed, ...]
    gaps: Gaps


def packed(snapshot: Snapshot, subject: Subject) -> Packed:
    layout = (one for one in snapshot.files.buffers.items() if one[0].name in (PROJECT_FILE, PACKAGE_FILE))
    return Packed(
        subject.program.entry.path,
        {path: file.text for path, file in (*layout, *subject.sources)},
        snapshot.scratch_folder,
        subject.root,
        subject.manifest,
        subject.manifest_text,
        tuple(packed(snapshot, other) for other in subject.related),
        subject.gaps,
    )


def subject_of(snapshot: Snapshot, program: Program) -> Subject:
    """The manifest is the one that a run in the editor would use."""
    path = program.entry.path
    root = root_above(path, snapshot.files.exists) if path.is_absolute() else Path()
    try:
        manifest = find_setup(snapshot, root).manifest if path.is_absolute() else None
    except CannotRunError:
        manifest = None
    return Subject(
        program, sources_of(program), root, manifest, snapshot.files.text(manifest) if manifest else None
    )


def sources_of(program: Program) -> tuple[tuple[Path, SourceFile], ...]:
    return tuple((module.path, module.file) for module in program.modules.values())


def line_count(subject: Subject) -> int:
    files = {file for one in (subject, *subject.related) for _, file in one.sources}
    return sum(file.first_lines[-1] for file in files)
