"""Gathers the input of a review, and defines the summary that the reviewing process sends back.

The server imports this at start-up, so it must not load AIR.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple
from weakref import WeakKeyDictionary

from touba_core.base.refs import Ref
from touba_core.project.discovery import FoundFiles, files_under, project_using
from touba_core.project.disk import Unreadable, is_json
from touba_core.project.host_files import host_root
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE, nearest_src
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.review.places import LocatedFinding, SourcePlace
from touba_core.review.settings import AssumedLimits, assumed_limits
from touba_core.runner.errors import CannotRunError
from touba_core.runner.setup import find_setup
from touba_core.semantics.outline import Outline
from touba_core.syntax.source_file import SourceFile

# More is reviewed or verified only on request, since a helper process holds a second copy of what it reads.
MAX_AUTOMATIC_LINES = 30_000
# Each of these files is compiled again whenever a file that it imports has changed.
_MAX_SEARCHED = 20
# No route to a tool or a memory leads through an import of these kinds.
_PURE_IMPORTS = ("type", "define", "function")
_REACHED_KINDS = ("tool", "memory", "agent")
# Each lens is a title, and whether it is about changes.
Lenses = tuple[tuple[str, bool], ...]
# The names along a route, each with the statement that calls the next.
Route = tuple[tuple[str, SourcePlace | None], ...]


class HoverLine(NamedTuple):
    """One line of a hover, which may end in a route."""

    words: str
    route: Route = ()

    def text(self, link: Callable[[str, SourcePlace | None], str]) -> str:
        return self.words + " → ".join(link(name, place) for name, place in self.route)


class ReviewSummary(NamedTuple):
    """What the server keeps of a review, so that lenses and hovers never wait for one."""

    # By a declaration's name, or by "" for the module.
    lenses: dict[str, Lenses]
    findings: list[LocatedFinding]
    # By a ref or a secret's handle. Unpickling them all at once would delay a keystroke.
    pickled_hovers: dict[str, bytes]
    # The files of the repository that change when the compared ref may have.
    git_files: list[Path]
    # Why the summary is empty, if the program could not be reviewed.
    unavailable: str | None = None

    def hover(self, subject: str) -> list[HoverLine]:
        return pickle.loads(self.pickled_hovers[subject]) if subject in self.pickled_hovers else []


class UnsearchedFiles(NamedTuple):
    """The files that may hold callers but were not searched."""

    # File names.
    with_errors: tuple[str, ...]
    over_the_limit: int

    def count_files(self) -> int:
        return len(self.with_errors) + self.over_the_limit


@dataclass(frozen=True)
class SearchGaps:
    """What the search for callers in other files did not cover."""

    # By `search_key`.
    left_out: dict[str, UnsearchedFiles] = field(default_factory=dict)
    # Whether some files may not even have been found, as in a folder that is too large to list.
    has_unlisted_files: bool = False

    def of(self, subject: str) -> UnsearchedFiles:
        return self.left_out.get(search_key(subject), UnsearchedFiles((), 0))

    def concern(self, subject: str) -> bool:
        """Whether callers of this ref or secret may have been missed."""
        return self.has_unlisted_files or search_key(subject) in self.left_out


def search_key(subject: str) -> str:
    """The key by which callers are searched for: a ref's module, or a secret's handle."""
    ref = Ref.parse(subject)
    return ref.module if ref else subject


@dataclass(frozen=True)
class ReviewInput:
    """Everything that a file's authority depends on. Equal inputs give the same review."""

    # Each snapshot has its own `Program`, but the same sources give the same AIR.
    program: Program = field(compare=False)
    sources: tuple[tuple[Path, SourceFile], ...]
    root: Path
    manifest: Path | None
    manifest_text: str | Unreadable | None
    limits: AssumedLimits = ()
    # The other programs from which its tools, memories, agents and secrets may be reached.
    related: tuple[ReviewInput, ...] = ()
    gaps: SearchGaps = field(default_factory=SearchGaps)


class PackedInput(NamedTuple):
    """A `ReviewInput` as plain text, from which another process can rebuild it."""

    entry: Path
    # Its sources, and the unsaved files that say where modules lie.
    texts: dict[Path, str]
    scratch_folder: Path | None
    root: Path
    manifest: Path | None
    manifest_text: str | Unreadable | None
    limits: AssumedLimits
    related: tuple[PackedInput, ...]
    gaps: SearchGaps


def packed(snapshot: Snapshot, given: ReviewInput) -> PackedInput:
    layout = (one for one in snapshot.files.buffers.items() if one[0].name in (PROJECT_FILE, PACKAGE_FILE))
    return PackedInput(
        given.program.entry.path,
        {path: file.text for path, file in (*layout, *given.sources)},
        snapshot.scratch_folder,
        given.root,
        given.manifest,
        given.manifest_text,
        given.limits,
        tuple(packed(snapshot, other) for other in given.related),
        given.gaps,
    )


def review_input(snapshot: Snapshot, program: Program) -> ReviewInput:
    """Pairs a program with the manifest that a run of it in the editor would use."""
    path = program.entry.path
    root = host_root(snapshot, path) if path.is_absolute() else Path()
    try:
        manifest = find_setup(snapshot, root).manifest if path.is_absolute() else None
    except CannotRunError:
        manifest = None
    text = snapshot.files.text(manifest) if manifest else None
    limits = assumed_limits(snapshot, root) if path.is_absolute() else ()
    return ReviewInput(program, sources_of(program), root, manifest, text, limits)


def sources_of(program: Program) -> tuple[tuple[Path, SourceFile], ...]:
    return tuple((module.path, module.file) for module in program.modules.values())


def line_count(given: ReviewInput) -> int:
    files = {file for one in (given, *given.related) for _, file in one.sources}
    return sum(file.first_lines[-1] for file in files)


class _ImportIndex:
    """A project's files, indexed by the modules that they import and the secrets that their tools need."""

    def __init__(self, snapshot: Snapshot, sources: FoundFiles) -> None:
        self.is_complete = sources.is_complete
        self.needing: dict[str, list[Outline]] = {}
        self._importing: dict[str, list[Outline]] = {}
        # If not all can be searched, those that import a tool itself are the likeliest to call it openly.
        outlines = filter(None, map(snapshot.outline, sources.paths))
        for outline in sorted(outlines, key=lambda one: not _imports_a_tool(one)):
            for line in outline.imports.values():
                if line.kind.text not in _PURE_IMPORTS:
                    self._importing.setdefault(line.module.text, []).append(outline)
            for handle in outline.secrets:
                self.needing.setdefault(handle, []).append(outline)

    def with_importers(self, starts: Iterable[Outline]) -> list[Path]:
        """Lists these files and their direct and indirect importers, nearest first."""
        pending = list(starts)
        found = {outline.path: None for outline in pending}
        for outline in pending:
            for importer in self._importing.get(outline.module or "", ()):
                if importer.path not in found:
                    found[importer.path] = None
                    pending.append(importer)
        return list(found)


# All the open files of a project are reviewed on one snapshot.
_indexes: WeakKeyDictionary[Snapshot, dict[Hashable, _ImportIndex]] = WeakKeyDictionary()


def with_callers(
    snapshot: Snapshot,
    given: ReviewInput,
    workspace: list[Path],
    *,
    focus: str | None = None,
    max_lines: int | None = None,
) -> ReviewInput:
    """Adds the other programs that may reach this one's tools, and records those that were skipped.

    A program's AIR holds only what its entry links, so each such file is compiled as a program of its own.
    `focus` is the module or secret whose callers are searched first. By default it is the entry.
    """
    entry = given.program.entry
    outlines = {module.name: module.scope.outline for module in given.program.modules.values()}
    starts = {name: [outline] for name, outline in outlines.items() if _declares_reached(outline)}
    # Whether an approval can come before one that excludes previous signers also depends on the callers.
    if 'previous"' in entry.file.text:
        starts[entry.name] = [entry.scope.outline]
    if not starts or (max_lines is not None and line_count(given) > max_lines):
        return given
    index = _index(snapshot, given, workspace)
    handles = dict.fromkeys(handle for outline in outlines.values() for handle in outline.secrets)
    starts |= {handle: index.needing.get(handle, []) for handle in handles}
    order = sorted(starts, key=lambda key: (key != focus, key != entry.name))
    wanted = {key: index.with_importers(starts[key]) for key in order}
    declaring = {outline.path for some in starts.values() for outline in some}

    paths = list(dict.fromkeys(path for some in wanted.values() for path in some if path != entry.path))
    broken, too_many = set(), set(paths[_MAX_SEARCHED:])
    for path in paths[:_MAX_SEARCHED]:
        program = snapshot.program(path)
        if program.errors:
            broken.add(path)
        # Two files may declare one module, and this program may import the other.
        elif any(module.path in declaring for module in program.modules.values()):
            wider = replace(given, related=(*given.related, review_input(snapshot, program)))
            if max_lines is None or line_count(wider) <= max_lines:
                given = wider
            else:
                too_many.add(path)
    left_out = {
        key: UnsearchedFiles(
            tuple(path.name for path in some if path in broken), len(too_many.intersection(some))
        )
        for key, some in wanted.items()
    }
    gaps = SearchGaps({key: one for key, one in left_out.items() if one.count_files()}, not index.is_complete)
    return replace(given, gaps=gaps)


def _imports_a_tool(outline: Outline) -> bool:
    return any(line.kind.text == "tool" for line in outline.imports.values())


def _declares_reached(outline: Outline) -> bool:
    return any(kind in _REACHED_KINDS for _, kind in outline.declarations.values())


def _index(snapshot: Snapshot, given: ReviewInput, workspace: list[Path]) -> _ImportIndex:
    entry, layout = given.program.entry, given.program.layout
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
        known[key] = _ImportIndex(snapshot, found._replace(paths=[*found.paths, *unsaved]))
    return known[key]


def _around(snapshot: Snapshot, folders: list[Path]) -> FoundFiles:
    """Finds the sources directly in these folders, and those that they import.

    A file that belongs to no project may lie in a huge folder, such as a home folder, so that is not walked.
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
    return FoundFiles(paths, is_complete=True)
