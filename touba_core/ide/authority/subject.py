"""All that a file's authority depends on. Finding it needs no AIR."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import root_above
from touba_core.ide.running.setup import find_setup
from touba_core.project.discovery import files_under
from touba_core.project.disk import Unreadable
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.outline import kind_of
from touba_core.syntax.source_file import SourceFile

# Each is compiled again at every pause.
_MOST_IMPORTERS = 20
# No route to a tool or a memory leads through one of these.
_PURE_IMPORTS = ("type", "define", "function")


@dataclass(frozen=True)
class Subject:
    # Each snapshot has its own `Program`, but the same sources give the same AIR.
    program: Program = field(compare=False)
    sources: tuple[tuple[Path, SourceFile], ...]
    root: Path
    manifest: Path | None
    manifest_text: str | Unreadable | None
    # The programs from which its tools and memories may be reached too, and how many more there are.
    importers: tuple[Subject, ...] = ()
    importers_left_out: int = 0


class Packed(NamedTuple):
    """A subject as plain text, from which another process can make it again."""

    entry: Path
    # Its sources, and the unsaved files that say where modules lie.
    texts: dict[Path, str]
    scratch_folder: Path | None
    root: Path
    manifest: Path | None
    manifest_text: str | Unreadable | None
    importers: tuple[Packed, ...]
    importers_left_out: int


def packed(snapshot: Snapshot, subject: Subject) -> Packed:
    layout = (one for one in snapshot.files.buffers.items() if one[0].name in (PROJECT_FILE, PACKAGE_FILE))
    return Packed(
        subject.program.entry.path,
        {path: file.text for path, file in (*layout, *subject.sources)},
        snapshot.scratch_folder,
        subject.root,
        subject.manifest,
        subject.manifest_text,
        tuple(packed(snapshot, importer) for importer in subject.importers),
        subject.importers_left_out,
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
    files = {file for one in (subject, *subject.importers) for _, file in one.sources}
    return sum(file.first_lines[-1] for file in files)


def with_importers(snapshot: Snapshot, subject: Subject) -> Subject:
    entry = subject.program.entry
    if not any(kind_of(node) in ("tool", "memory") for _, node in entry.scope.outline.declarations.values()):
        return subject
    importing: dict[str, list[tuple[Path, str]]] = {}
    for path in files_under(snapshot, subject.program.layout.roots).paths:
        if outline := snapshot.outline(path):
            for line in outline.imports.values():
                if line.kind.text not in _PURE_IMPORTS:
                    importing.setdefault(line.module.text, []).append((path, outline.module or ""))
    seen, names = {entry.path: None}, [entry.name]
    for name in names:
        for path, module in importing.pop(name, ()):
            seen[path] = None
            names.append(module)
    paths = list(seen)[1:]
    programs = [snapshot.program(path) for path in paths[:_MOST_IMPORTERS]]
    valid = [program for program in programs if not program.errors]
    # Two files may declare one module.
    found = (one for one in valid if any(module.path == entry.path for module in one.modules.values()))
    importers = tuple(subject_of(snapshot, program) for program in found)
    return replace(subject, importers=importers, importers_left_out=len(paths) - len(valid))
