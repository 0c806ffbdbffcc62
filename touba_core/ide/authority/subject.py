"""All that a file's authority depends on. Finding it needs no AIR."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import root_above
from touba_core.ide.running.setup import find_setup
from touba_core.project.disk import Unreadable
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.syntax.source_file import SourceFile


@dataclass(frozen=True)
class Subject:
    # Each snapshot has its own `Program`, but the same sources give the same AIR.
    program: Program = field(compare=False)
    sources: tuple[tuple[Path, SourceFile], ...]
    root: Path
    manifest: Path | None
    manifest_text: str | Unreadable | None


def subject_of(snapshot: Snapshot, program: Program) -> Subject:
    """The manifest is the one that a run in the editor would use."""
    path = program.entry.path
    root = root_above(path, snapshot.files.exists) if path.is_absolute() else Path()
    try:
        manifest = find_setup(snapshot, root).manifest if path.is_absolute() else None
    except CannotRunError:
        manifest = None
    sources = tuple((module.path, module.file) for module in program.modules.values())
    return Subject(program, sources, root, manifest, snapshot.files.text(manifest) if manifest else None)
