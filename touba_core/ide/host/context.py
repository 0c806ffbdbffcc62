"""Works out which programs a host file belongs to, and what they need from a host.

A manifest does not name its program, so that is inferred from run plans, the project file and its refs.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from heapq import heappop, heappush
from pathlib import Path
from typing import TYPE_CHECKING

from touba_core.air.traversal import reachable
from touba_core.base.codes import Error
from touba_core.base.cooperative import finished
from touba_core.base.refs import REF_PATTERN, Ref
from touba_core.ide.host.json_files import host_file, host_files, own_files, sources_of
from touba_core.manifest.file_kinds import MANIFEST_FILE, profile_file
from touba_core.manifest.requirements import Needs
from touba_core.project.discovery import project_root
from touba_core.project.disk import Disk, is_json
from touba_core.project.host_files import DEFAULT_PROFILE, build_folder, display_path
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile
from touba_core.runner.needs import needs_in
from touba_core.semantics.outline import Outline
from touba_core.syntax.source_file import SourceFile

if TYPE_CHECKING:
    from touba_core.manifest.handler_code.interface import Interface
    from touba_core.runner.handler_code import ModulePlace, TypedScript

_ENTRY_REF = re.compile(r'"entry_ref"\s*:\s*"([^"]*)"')


def _has_no_errors(item: Item) -> bool:
    return not any(isinstance(diagnostic.code, Error) for diagnostic in item.diagnostics)


class HostContext:
    """A host file together with the sources and programs that it refers to."""

    def __init__(self, snapshot: Snapshot, file: HostFile, only: Path | None = None) -> None:
        """Builds the context. With `only`, it has the needs of just that source's program."""
        self.snapshot = snapshot
        self.file = file
        self.root = project_root(snapshot, file.path) or file.path.parent
        self._only = only
        self._cache = cache_for(snapshot)
        # The sources around an unsaved buffer depend on the workspace's folders too.
        if file.path not in self._cache.sources or not file.path.is_absolute():
            self._cache.sources[file.path] = NearbySources(snapshot, file.path)
        self.sources = self._cache.sources[file.path]

    @cached_property
    def entries(self) -> list[Outline]:
        return [entry for entry in all_entries(self.snapshot, self.file, self.sources) if entry.module]

    @property
    def unchecked_entries(self) -> list[Path]:
        return [entry.path for entry in self.entries if entry.path not in self._cache.programs]

    def program(self, entry: Path) -> Program:
        if entry not in self._cache.programs:
            self._cache.programs[entry] = finished(self.snapshot.settling(entry))
        return self._cache.programs[entry]

    @cached_property
    def programs(self) -> list[Program]:
        paths = [self._only] if self._only else [entry.path for entry in self.entries]
        return [self.program(path) for path in paths]

    @cached_property
    def modules(self) -> dict[Outline, Module]:
        """The modules of all its programs, each once."""
        found: dict[Outline, Module] = {}
        for program in self.programs:
            for module in program.modules.values():
                found.setdefault(module.scope.outline, module)
        return found

    @cached_property
    def needs(self) -> Needs:
        if self._only:
            return needs_in(self.programs)
        src = covered_folder(self.snapshot, self.file)
        covered = (module for module in self.modules.values() if src and src in module.path.parents)
        declared = [
            module.declaration(name) for module in covered for name in module.scope.outline.declarations
        ]
        return needs_in(self.programs, filter(None, [*declared, *map(self.declaration, refs_in(self.file))]))

    @cached_property
    def certain_needs(self) -> Needs:
        """The needs of the tools and agents that the file names, where no error can have hidden one."""
        sure = Needs()
        whole: dict[Path, Needs] = {}
        for ref in refs_in(self.file):
            key = str(ref)
            if key in self.needs.tools and (item := self.declaration(ref)) and _has_no_errors(item):
                sure.tools[key] = self.needs.tools[key]
            elif key in self.needs.agents and (item := self.declaration(ref)):
                # Its own module's program links all that it uses, which another's may not.
                if item.path not in whole:
                    program = self.program(item.path)
                    whole[item.path] = Needs() if program.errors else needs_in([program])
                if key in whole[item.path].agents:
                    sure.agents[key] = whole[item.path].agents[key]
        return sure

    @property
    def is_for_one_source(self) -> bool:
        return self._only is not None

    @property
    def name(self) -> str:
        return display_path(self.file.path, self.root)

    def covers(self, source: Path) -> bool:
        return any(outline.path == source for outline in self.sources.loaded_by(*self.entries))

    def declaration(self, ref: Ref) -> Item | None:
        outline = self.sources.declaring(ref)
        if outline is None:
            return None
        return (self.modules.get(outline) or self.program(outline.path).entry).declaration(ref.name)

    def may_exist(self, written: str) -> bool:
        """Whether a ref is declared, may be hidden by an error, or cannot be judged for lack of sources."""
        if not self.sources.own:
            return True
        ref = Ref.parse(written)
        if ref is None:
            return False
        # A file whose `module` line is being typed may be any module.
        nameless = self.sources.by_module.get("", ())
        return (
            self.sources.declaring(ref) is not None
            or any(home.may_declare(ref.name) for home in self.sources.by_module.get(ref.module, ()))
            or any(ref.name in home.declarations for home in nameless)
            or ref.module in self._absent_modules
        )

    @cached_property
    def _absent_modules(self) -> set[str]:
        return {name for program in self.programs for name in program.load.absences}

    @property
    def handler_folders(self) -> list[Path]:
        """The folders that a handler's path may be relative to: the file's own, then the project's root."""
        return list(dict.fromkeys([self.file.path.parent, self.root]))

    @cached_property
    def profiles(self) -> list[Path]:
        """The secrets profiles that go with a manifest. If there is none, where the usual one would be."""
        named = (
            named_path(self.snapshot, plan, "secrets_profile") for plan in plans_of(self.snapshot, self.file)
        )
        if planned := list(dict.fromkeys(filter(None, named))):
            return planned
        folder = self.file.path.parent
        if folder == build_folder(self.root, folder.name):
            return [self.root / profile_file(folder.name)]
        found = [other.path for other in own_files(self.snapshot, self.file.path, "secrets")]
        for place in self.handler_folders:
            if near := [path for path in found if path.parent == place]:
                return near
        return found or [self.root / profile_file(DEFAULT_PROFILE)]


class NearbySources:
    """The sources around a JSON file, nearest first. It reads their outlines and checks nothing."""

    def __init__(self, snapshot: Snapshot, json_path: Path) -> None:
        home = snapshot.layout(json_path)
        self.own: list[Outline] = []
        self.by_module: dict[str, list[Outline]] = {}
        projects: dict[Path, Path | None] = {}
        for path in sources_of(snapshot, json_path):
            if not path.is_absolute() or not (outline := snapshot.outline(path)):
                continue
            if path.parent not in projects:
                projects[path.parent] = snapshot.layout(path).project_root
            # A package's modules can be imported. Those of another project inside this one cannot.
            if projects[path.parent] == home.project_root:
                self.own.append(outline)
            elif not home.package_of(path):
                continue
            self.by_module.setdefault(outline.module or "", []).append(outline)

    def declaring(self, ref: Ref) -> Outline | None:
        homes = self.by_module.get(ref.module, ())
        return next((home for home in homes if home.kind(ref.name) == ref.kind), None)

    def home_of(self, ref: Ref) -> Outline | None:
        """The file that declares it, or else the one that should."""
        return self.declaring(ref) or next(iter(self.by_module.get(ref.module, ())), None)

    def roots(self) -> list[Outline]:
        """The sources that no other source imports."""
        imported = {line.module.text for outline in self.own for line in outline.imports.values()}
        return [outline for outline in self.own if outline.module not in imported]

    def loaded_by(self, *entries: Outline) -> set[Outline]:
        def imports_of(outline: Outline) -> list[Outline]:
            names = (line.module.text for line in outline.imports.values())
            return [found for name in names for found in self.by_module.get(name, ())[:1]]

        return set(reachable(entries, imports_of))


def _tool_count(outlines: Iterable[Outline]) -> int:
    return sum(len(outline.names_of("tool")) for outline in outlines)


def _stated_entries(snapshot: Snapshot, file: HostFile, sources: NearbySources) -> list[Outline]:
    """The entry sources that the file, its run plan or its project file names."""
    homes = (sources.home_of(ref) for text in _stated_refs(snapshot, file) if (ref := Ref.parse(text)))
    return list(dict.fromkeys(filter(None, homes)))


def all_entries(snapshot: Snapshot, file: HostFile, sources: NearbySources) -> list[Outline]:
    """The entry sources that a JSON file refers to, the most certain first. It works on half-typed JSON."""
    entries = _stated_entries(snapshot, file, sources)
    if entries and file.kind == "run_plan":
        return entries
    if src := covered_folder(snapshot, file):
        entries += (root for root in sources.roots() if root.path.is_relative_to(src))
    entries += _explaining(refs_in(file), entries, sources)
    return list(dict.fromkeys(entries or _fallback(snapshot, file, sources)))


def refs_by_kind(outlines: Iterable[Outline], kinds: Iterable[str]) -> list[str]:
    declared = [ref for outline in outlines for ref in outline.refs]
    return [str(ref) for kind in kinds for ref in declared if ref.kind == kind]


def refs_in(file: HostFile) -> list[Ref]:
    written = dict.fromkeys(found.group() for found in REF_PATTERN.finditer(file.text))
    return [ref for text in written if (ref := Ref.parse(text))]


def covered_folder(snapshot: Snapshot, file: HostFile) -> Path | None:
    """The project's `src`, if this is its project file or main manifest, which cover every module there."""
    root = project_root(snapshot, file.path)
    if root is None or not snapshot.files.exists(root / PROJECT_FILE):
        return None
    is_in_place = file.path.parent == root or file.path.parent.parent == build_folder(root).parent
    return root / "src" if is_in_place and file.path.name in (PROJECT_FILE, MANIFEST_FILE) else None


def plans_of(snapshot: Snapshot, file: HostFile) -> list[HostFile]:
    """The run plans that name this file."""
    keys = ("manifest", "secrets_profile", "resource_bindings")
    plans = (other for other in host_files(snapshot, file.path) if other.kind == "run_plan")
    return [plan for plan in plans if any(named_path(snapshot, plan, key) == file.path for key in keys)]


def named_path(snapshot: Snapshot, plan: HostFile, key: str) -> Path | None:
    path = plan.path_at(key)
    return path and snapshot.files.disk[path].real


def project_file(snapshot: Snapshot, path: Path) -> HostFile | None:
    root = snapshot.layout(path).project_root
    found = root and snapshot.files.find(root / PROJECT_FILE)
    return host_file(snapshot, found) if found else None


def _stated_refs(snapshot: Snapshot, file: HostFile) -> Iterator[str]:
    if file.kind == "run_plan":
        yield from _ENTRY_REF.findall(file.text)
    elif file.kind == "project":
        listed = file.root and file.root.get("entrypoints")
        yield file.string_at("entry") or ""
        yield from (element.string or "" for element in (listed.elements if listed else ()))
    elif plans := plans_of(snapshot, file):
        yield from (ref for plan in plans for ref in _stated_refs(snapshot, plan))
    elif covered_folder(snapshot, file) and (project := project_file(snapshot, file.path)):
        yield from _stated_refs(snapshot, project)


def _explaining(refs: list[Ref], known: list[Outline], sources: NearbySources) -> list[Outline]:
    """The fewest further programs that load what the refs name."""
    homes = dict.fromkeys(filter(None, map(sources.home_of, refs)))
    left = set(homes) - sources.loaded_by(*known)
    roots = sources.roots() if left else []
    loads = [sources.loaded_by(root) for root in roots]
    # Of two programs that share a library, the one with no other tools fits a manifest better.
    ranking = sorted((-len(loaded & left), _tool_count(loaded), n) for n, loaded in enumerate(loads))
    chosen = []
    while ranking and left:
        # A choice can only lower what the others explain, so only the one at the top is counted again.
        counted, tools, n = heappop(ranking)
        if (explained := len(loads[n] & left)) and explained < -counted:
            heappush(ranking, (-explained, tools, n))
        elif explained:
            chosen.append(roots[n])
            left -= loads[n]
    # No root leads to the modules of an import cycle.
    return [*chosen, *(home for home in homes if home in left)]


def _fallback(snapshot: Snapshot, file: HostFile, sources: NearbySources) -> list[Outline]:
    """The entries of a file with no refs: the project's programs, or else the only nearby one with tools."""
    project, roots = project_file(snapshot, file.path), sources.roots()
    if project:
        return _stated_entries(snapshot, project, sources) or roots
    with_tools = [root for root in roots if _tool_count(sources.loaded_by(root))] or roots
    return with_tools if len(with_tools) == 1 else []


@dataclass
class ProgramCache:
    """Keeps programs between snapshots. A manifest may refer to hundreds, too many to rebuild per key."""

    # The cached values depend only on these and on the disk.
    buffers: dict[Path, SourceFile]
    removed: frozenset[Path]
    programs: dict[Path, Program] = field(default_factory=dict)
    sources: dict[Path, NearbySources] = field(default_factory=dict)
    # By the project's root and the script's path.
    scripts: dict[tuple[Path, Path], TypedScript | None] = field(default_factory=dict)
    # What each generated module should hold, and the new texts of its files that are out of date.
    generated: dict[ModulePlace, tuple[Interface, dict[Path, str]]] = field(default_factory=dict)


# It holds one entry at most. The programs refer to their disk, so a weak key would never expire.
_latest: dict[Disk, ProgramCache] = {}


def cache_for(snapshot: Snapshot) -> ProgramCache:
    files = snapshot.files
    buffers = {
        path: buffer
        for path, buffer in files.buffers.items()
        if not is_json(path) or path.name in (PROJECT_FILE, PACKAGE_FILE)
    }
    last, fresh = _latest.get(files.disk), ProgramCache(buffers, files.removed)
    if last and last.removed == files.removed and last.buffers.keys() == buffers.keys():
        edited = {path for path, buffer in buffers.items() if buffer is not last.buffers[path]}
        if not edited:
            return last
        if not any(map(is_json, edited)):
            fresh.programs = {
                entry: program for entry, program in last.programs.items() if not _reads(program, edited)
            }
    _latest.clear()
    _latest[files.disk] = fresh
    return fresh


def _reads(program: Program, edited: set[Path]) -> bool:
    # Each file that an import led to is listed there, also one that did not join the program.
    return program.entry.path in edited or not program.load.reached_through.keys().isdisjoint(edited)
