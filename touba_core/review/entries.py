"""The entries of a project: where its runs can start, from which source, and under which manifest.

Everything is read through a snapshot, so it works on unsaved buffers and on a git revision. AIR is not
loaded.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.air.traversal import reachable
from touba_core.base.codes import HostWarn
from touba_core.base.printable import is_plain
from touba_core.base.refs import Ref, ref_kind
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest import json_values
from touba_core.manifest.file_kinds import MANIFEST_FILE
from touba_core.manifest.json_values import JsonPath, Problem
from touba_core.project.discovery import files_under
from touba_core.project.disk import Unreadable
from touba_core.project.host_files import (
    PLAN_FILE,
    RULES_FILE,
    build_folder,
    find_host_file,
    host_root,
    path_from,
)
from touba_core.project.layout import PROJECT_FILE, nearest_src
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.literals import safe_integer
from touba_core.semantics.outline import Outline
from touba_core.semantics.vocabulary import CALLABLE_KINDS


class Entry(NamedTuple):
    ref: str
    # The file that declares it, from which its program is loaded.
    source: Path
    # The run plan that names it, if nothing else makes it an entry. Git may not track that file.
    plan: Path | None = None


def root_of(snapshot: Snapshot, file: Path) -> Path:
    """The project that a source or a JSON file belongs to. With no project file, a rules file marks it."""
    if file.name == RULES_FILE and snapshot.files.exists(file) and not snapshot.layout(file).project_root:
        return src.parent if (src := nearest_src(file.parent)) else file.parent
    return host_root(snapshot, file)


def planned_entries(plan: object) -> list[tuple[str, str]]:
    """The entries in a run plan's JSON, each with its AIR file. The default one may be listed twice."""
    others = json_values.value_at(plan, "entries")
    return [
        (ref, json_values.string_at(one, "air") or "")
        for one in (plan, *(others if isinstance(others, list) else ()))
        if (ref := json_values.string_at(one, "entry_ref"))
    ]


class ProjectEntries:
    """The sources, entries and host files of the project in a folder, which `root_of` gives."""

    def __init__(self, snapshot: Snapshot, root: Path, files: Collection[Path] = ()) -> None:
        """`files` are sources that belong to it even if a search of its folder would skip them."""
        self.snapshot, self.root = snapshot, root
        self.project_file = root / PROJECT_FILE
        self.layout = snapshot.layout(self.project_file)
        self._compiles: dict[Path, bool] = {}
        found = files_under(snapshot, [root])
        # False if the folder is too large to search, so that sources and entries may be missing.
        self.is_complete = found.is_complete
        # Its own sources, without those of its packages and of the projects inside it.
        self.sources = [path for path in dict.fromkeys([*found.paths, *files]) if self._is_own(path)]
        if files and not (self._is_marked or set(files).issuperset(self.sources)):
            # A mere folder may hold unrelated programs. Only those that share a file with these count.
            shared = {path for file in files for path in (file, *self.files_of(file))}
            self.sources = [
                path for path in self.sources if path in shared or not shared.isdisjoint(self.files_of(path))
            ]

    def _is_own(self, path: Path) -> bool:
        return host_root(self.snapshot, path) == self.root and not self.layout.package_of(path)

    @property
    def _is_marked(self) -> bool:
        """Whether anything says that the folder's sources are one project."""
        has_src = "src" in self.snapshot.files.disk[self.root].names
        return bool(has_src or self.layout.project_root or self.rules)

    @cached_property
    def entries(self) -> list[Entry]:
        """The entries, with those of one source next to each other and its triggers last.

        They are the declared ones and the triggers, or else every strategy and trigger, or else every skill
        and tool. A run plan can add to them, since it starts a run whatever the project file says.
        """
        own = [Entry(str(ref), path) for path in self.sources for ref in self._refs_in(path)]

        def of_kinds(*kinds: str) -> list[Entry]:
            return [entry for entry in own if ref_kind(entry.ref) in kinds]

        if self.declared:
            found = [entry for ref in self.declared.values() for entry in self.named(ref)]
            found += of_kinds("trigger")
        else:
            found = of_kinds("strategy", "trigger") or of_kinds("skill", "tool")
        distinct = {entry[:2]: entry for entry in found}
        for plan in self.plans:
            for entry in (one for ref, _ in planned_entries(self._json(plan)) for one in self.named(ref)):
                distinct.setdefault(entry[:2], entry._replace(plan=plan))
        return sorted(distinct.values(), key=lambda entry: (entry.source, ref_kind(entry.ref) == "trigger"))

    @cached_property
    def by_source(self) -> dict[Path, list[str]]:
        """The refs of the entries, by the source that runs them."""
        grouped: dict[Path, list[str]] = {}
        for entry in self.entries:
            grouped.setdefault(entry.source, []).append(entry.ref)
        return grouped

    @cached_property
    def declared(self) -> dict[JsonPath, str]:
        """The project file's `entry` and `entrypoints`, by their places in it. It is not validated here."""
        project = self._json(self.project_file)
        first = json_values.string_at(project, "entry")
        others = dict(json_values.strings_at(project, "entrypoints"))
        return {("entry",): first, **others} if first else others

    def missing(self) -> Iterator[Problem]:
        """The project file's entries that no source declares."""
        for path, ref in self.declared.items():
            if not self.named(ref):
                help = did_you_mean(nearest(ref, self.declarations))
                yield Problem(HostWarn.ProjectEntryMissing, path, "No source declares this entry.", help)

    def named(self, ref: str) -> list[Entry]:
        """A declaration as an entry. There are several if several files declare its module."""
        return [Entry(ref, path) for path in self.declarations.get(ref, ())]

    @cached_property
    def declarations(self) -> dict[str, list[Path]]:
        """The refs of all declarations, those of packages too, each with the files that declare it."""
        packages = [package.source_root for package in self.layout.packages]
        outside = [root for root in self.layout.roots if not root.is_relative_to(self.root)]
        imported = files_under(self.snapshot, [*packages, *outside]).paths
        found: dict[str, list[Path]] = {}
        # With no project file, a module in a subfolder may seem to be a project of its own.
        loaded = () if self.layout.project_root else self._loaded
        for path in dict.fromkeys([*self.sources, *imported, *loaded]):
            for ref in self._refs_in(path):
                found.setdefault(str(ref), []).append(path)
        return found

    @property
    def _loaded(self) -> Iterator[Path]:
        imported = {name for outline in self._outlines for name in outline.imported_modules}
        is_closed = imported <= {outline.module for outline in self._outlines}
        return (path for source in (() if is_closed else self.sources) for path in self.files_of(source))

    @cached_property
    def _outlines(self) -> list[Outline]:
        return list(filter(None, map(self.snapshot.outline, self.sources)))

    def may_declare(self, written: str) -> bool:
        """Whether a syntax error may hide the declaration of a ref that was not found."""
        ref = Ref.parse(written)
        return ref is not None and any(
            one.may_declare(ref.name)
            if one.module == ref.module
            else not one.module and ref.name in one.declarations
            for one in self._outlines
        )

    # Programs

    def files_of(self, source: Path) -> list[Path]:
        """The files of the program that a source is the entry of. It is empty if that cannot be read."""
        if self.snapshot.outline(source) is None:
            return []
        program = self.snapshot.program(source)
        self.release(source)
        return [outline.path for outline in program.load.modules.values()]

    def with_importers(self, files: Iterable[Path]) -> set[Path]:
        """These files, and those that import one of their modules, directly or not. Nothing is checked."""
        importers: dict[str | None, list[Path]] = {}
        known = dict.fromkeys(
            [*self.sources, *(path for paths in self.declarations.values() for path in paths)]
        )
        for outline in filter(None, map(self.snapshot.outline, known)):
            for name in outline.imported_modules:
                importers.setdefault(name, []).append(outline.path)

        def importers_of(path: Path) -> list[Path]:
            outline = self.snapshot.outline(path)
            return importers.get(outline.module, []) if outline else []

        return set(reachable(list(files), importers_of))

    def compiles(self, source: Path) -> bool:
        if source not in self._compiles:
            program = self.snapshot.outline(source) and self.snapshot.program(source)
            self._compiles[source] = bool(program and not (program.errors or program.unreadable))
            self.release(source)
        return self._compiles[source]

    def release(self, source: Path) -> None:
        """Frees a source's program, unless it is open in an editor."""
        if source not in self.snapshot.files.buffers:
            self.snapshot.release(source)

    def runner_of(self, source: Path, refs: Iterable[str] = ()) -> Path | None:
        """The file from which a source's declarations can be run, or None if no such program compiles.

        It is the source itself if possible. But some modules compile only when another imports them, as when
        a `callable_by` names the importer.
        """
        if self.compiles(source):
            return source
        wanted = set(map(Ref.parse, refs))
        # A module's triggers are only in its own program, and a syntax error is the same in any.
        file = self.snapshot.files.source(source)
        if isinstance(file, Unreadable) or any(chunk.diagnostics for chunk in file.chunks):
            return None
        if any(ref and ref.kind == "trigger" for ref in wanted):
            return None
        importers = (other for other in self._importers if source in self.files_of(other))
        return next((one for one in importers if wanted <= self.snapshot.program(one).linked_refs), None)

    @cached_property
    def _importers(self) -> list[Path]:
        """The sources that compile, and that no other source which compiles imports."""
        sound = [outline for outline in self._outlines if self.compiles(outline.path)]
        imported = {name for outline in sound for name in outline.imported_modules}
        return [outline.path for outline in sound if outline.module not in imported]

    def program_with(self, source: Path) -> Program:
        """A program that has a source as one of its modules, and that compiles if any does."""
        return self.snapshot.program(self.runner_of(source) or source)

    def with_higher_budgets(
        self, entries: Mapping[Path, Mapping[str, bool]]
    ) -> Iterator[tuple[Path, dict[str, bool]]]:
        """Finds the other sources that can run these entries with a higher budget than their own source.

        A source's program has the lowest budgets of all that it imports. Another file that imports just one
        of its strategies can leave such a module out.
        """
        if not any(outline.limits for outline in self._outlines) and not self.layout.packages:
            return
        budgets = cache(self._budgets_of)
        lowered: dict[str, tuple[dict[str, int], bool]] = {}
        for source, refs in entries.items():
            if (outline := self.snapshot.outline(source)) and budgets(source) != _limits(outline):
                lowered |= {ref: (budgets(source), flag) for ref, flag in refs.items()}
        others = self.with_importers(path for ref in lowered for path in self.declarations[ref])
        for other in filter(self.compiles, sorted(others.intersection(self.sources))):
            higher = {
                ref: flag
                for ref, (low, flag) in lowered.items()
                if any(budgets(other).get(kind, value + 1) > value for kind, value in low.items())
            }
            linked = self.snapshot.program(other).linked_refs if higher else ()
            self.release(other)
            if shared := sorted(higher.keys() & {str(ref) for ref in linked if ref.kind != "trigger"}):
                yield other, {ref: higher[ref] for ref in shared}

    def _budgets_of(self, source: Path) -> dict[str, int]:
        program = self.snapshot.program(source)
        self.release(source)
        return run_limits(program)

    # Host files

    @cached_property
    def plans(self) -> list[Path]:
        """The run plans at the root and in the build folder of each profile."""
        files, build = self.snapshot.files, build_folder(self.root).parent
        folders = [self.root, *(build / profile for profile in sorted(files.disk[build].names))]
        return [folder / PLAN_FILE for folder in folders if files.exists(folder / PLAN_FILE)]

    @cached_property
    def manifest(self) -> Path | None:
        """The manifest that a run uses by default: the run plan's, the built one, or the one at the root."""
        folder = build_folder(self.root)
        planned = json_values.string_at(self._json(folder / PLAN_FILE), "manifest")
        if planned and is_plain(planned):
            return path_from(folder, planned)
        return find_host_file(self.root, MANIFEST_FILE, self.snapshot.files.exists)

    @property
    def rules(self) -> Path | None:
        path = self.root / RULES_FILE
        return path if self.snapshot.files.exists(path) else None

    def _refs_in(self, path: Path) -> list[Ref]:
        outline = self.snapshot.outline(path)
        return outline.refs if outline else []

    def _json(self, path: Path) -> object:
        text = self.snapshot.files.text(path)
        return json_values.parse_or_none(text) if isinstance(text, str) else None


def run_limits(program: Program) -> dict[str, int]:
    """A program's run limits: the lowest of its entry's and of each module's with a linked callable."""
    names = {program.entry.name, *(ref.module for ref in program.linked_refs if ref.kind in CALLABLE_KINDS)}
    limits = (limit for one in filter(None, map(program.outline, names)) for limit in _limits(one).items())
    return dict(sorted(limits, key=lambda limit: -limit[1]))


def _limits(outline: Outline) -> dict[str, int]:
    settings = (setting for block in outline.limits.values() for setting in block.settings)
    return {one.name.text: value for one in settings if (value := safe_integer(one.value)) is not None}
