"""Finds the other files of a project from which a program's tools, memories, agents and secrets are reached.

A program's AIR holds only what its entry links, so each such file has to be compiled as a program of its own.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from touba_core.base.spans import Ref
from touba_core.ide.running.entries import CannotRunError
from touba_core.ide.running.roots import root_above
from touba_core.ide.running.setup import find_setup
from touba_core.project.discovery import Found, files_under, project_using
from touba_core.project.disk import Unreadable, is_json
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE, nearest_src
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.outline import Outline, kind_of
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile

# MERGED: All that a file's authority depends on. Finding it needs no AIR.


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


# MERGED: Finds the other files of a project from which a program's tools, memories, agents and secrets are
# MERGED: reached. A program's AIR holds only what its entry links, so each such file has to be compiled as
# MERGED: a program of its own.


# Each is compiled again whenever a file that it imports has changed.
_MOST_SEARCHED = 20
# No route to a tool or a memory leads through one of these.
_PURE_IMPORTS = ("type", "define", "function")
_REACHED_KINDS = ("tool", "memory", "agent")


class _Index:
    """Which files of a project import each module, and which declare a tool that needs each secret."""

    def __init__(self, snapshot: Snapshot, sources: Found) -> None:
        self.is_complete = sources.is_complete
        self.needing: dict[str, list[Outline]] = {}
        self._importing: dict[str, list[Outline]] = {}
        # If not all can be searched, those that import a tool itself are the likeliest to call it openly.
        outlines = filter(None, map(snapshot.outline, sources.paths))
        for outline in sorted(outlines, key=lambda one: not _imports_a_tool(one)):
            for line in outline.imports.values():
                if line.kind.text not in _PURE_IMPORTS:
                    self._importing.setdefault(line.module.text, []).append(outline)
            for handle in _secrets_in(outline):
                self.needing.setdefault(handle, []).append(outline)

    def with_importers(self, starts: Iterable[Outline]) -> list[Path]:
        """Those files and all that import them, directly or not, the nearest first."""
        pending = list(starts)
        found = {outline.path: None for outline in pending}
        for outline in pending:
            for importer in self._importing.get(outline.module or "", ()):
                if importer.path not in found:
                    found[importer.path] = None
                    pending.append(importer)
        return list(found)


# All the open files of a project are reviewed on one snapshot.
_indexes: WeakKeyDictionary[Snapshot, dict[Hashable, _Index]] = WeakKeyDictionary()


def with_callers(
    snapshot: Snapshot,
    subject: Subject,
    workspace: list[Path],
    *,
    focus: str | None = None,
    most_lines: int | None = None,
) -> Subject:
    """Adds the related programs to a subject, and a record of those that had to be left out.

    `focus` is the module or secret whose callers are searched first. By default it is the entry.
    """
    entry = subject.program.entry
    outlines = {module.name: module.scope.outline for module in subject.program.modules.values()}
    starts = {name: [outline] for name, outline in outlines.items() if _declares_reached(outline)}
    if not starts or (most_lines is not None and line_count(subject) > most_lines):
        return subject
    index = _index(snapshot, subject, workspace)
    handles = dict.fromkeys(handle for outline in outlines.values() for handle in _secrets_in(outline))
    starts |= {handle: index.needing.get(handle, []) for handle in handles}
    order = sorted(starts, key=lambda key: (key != focus, key != entry.name))
    wanted = {key: index.with_importers(starts[key]) for key in order}
    declaring = {outline.path for some in starts.values() for outline in some}

    paths = list(dict.fromkeys(path for some in wanted.values() for path in some if path != entry.path))
    broken, too_many = set(), set(paths[_MOST_SEARCHED:])
    for path in paths[:_MOST_SEARCHED]:
        program = snapshot.program(path)
        if program.errors:
            broken.add(path)
        # Two files may declare one module, and this program may import the other.
        elif any(module.path in declaring for module in program.modules.values()):
            wider = replace(subject, related=(*subject.related, subject_of(snapshot, program)))
            if most_lines is None or line_count(wider) <= most_lines:
                subject = wider
            else:
                too_many.add(path)
    left_out = {
        key: LeftOut(tuple(path.name for path in some if path in broken), len(too_many.intersection(some)))
        for key, some in wanted.items()
    }
    gaps = Gaps({key: one for key, one in left_out.items() if one.count_files()}, not index.is_complete)
    return replace(subject, gaps=gaps)


def _imports_a_tool(outline: Outline) -> bool:
    return any(line.kind.text == "tool" for line in outline.imports.values())


def _declares_reached(outline: Outline) -> bool:
    return any(kind_of(node) in _REACHED_KINDS for _, node in outline.declarations.values())


def _secrets_in(outline: Outline) -> Iterator[str]:
    for _, node in outline.declarations.values():
        if isinstance(node, tree.Callable):
            yield from (handle.text for line in node.every(tree.Secrets) for handle in line.handles)


def _index(snapshot: Snapshot, subject: Subject, workspace: list[Path]) -> _Index:
    entry, layout = subject.program.entry, subject.program.layout
    path, folders = entry.path, list(layout.roots)
    # An entry file may lie anywhere in a project, and a package is used by the project around it.
    using = project_using(snapshot, path)
    folders += filter(None, [layout.project_root, using and using.parent])
    # The module `a.b` in `lib/a/b.tb` is imported from `lib`.
    packages = tuple(entry.name.split(".")[:-1])
    if packages and path.parent.parts[-len(packages) :] == packages:
        folders.append(path.parents[len(packages)])
    is_loose = path.is_absolute() and not (
        layout.project_root or nearest_src(path.parent) or any(map(path.is_relative_to, workspace))
    )
    known, key = _indexes.setdefault(snapshot, {}), (is_loose, tuple(dict.fromkeys(folders)))
    if key not in known:
        found = _around(snapshot, folders) if is_loose else files_under(snapshot, folders)
        unsaved = (one for one in snapshot.files.buffers if not one.is_absolute() and not is_json(one))
        known[key] = _Index(snapshot, found._replace(paths=[*found.paths, *unsaved]))
    return known[key]


def _around(snapshot: Snapshot, folders: list[Path]) -> Found:
    """The sources directly in these folders, and those that they import.

    A file that belongs to no project may lie in a huge folder, such as a home, so that is not walked.
    """
    paths = [path for folder in folders for path in snapshot.files.sources_in(folder)]
    seen = set(paths)
    for path in paths:
        outline = snapshot.outline(path)
        for module in outline.imported_modules if outline else ():
            for folder in folders:
                found = snapshot.files.find(folder / f"{module.replace('.', '/')}.tb")
                if found and found not in seen:
                    seen.add(found)
                    paths.append(found)
    return Found(paths, is_complete=True)
