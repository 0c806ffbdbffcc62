"""Find references, highlights and go to type definition, and the project-wide search that rename shares."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from touba_core.base.cooperative import checkpoint
from touba_core.base.refs import Ref
from touba_core.base.spans import FileOffset, FileSpan, Member
from touba_core.ide.goto_definition import DefinitionLink
from touba_core.ide.host.json_files import host_file, host_files, scenarios_around
from touba_core.ide.names import MAX_DISTANCE, ResolvedName, declaring_item, name_at
from touba_core.ide.navigation.occurrences import (
    Occurrence,
    Target,
    nearest_modules,
    occurrences_in_item,
    occurrences_in_json,
    occurrences_in_module,
    plain_names,
    presumed_members,
    written_refs,
)
from touba_core.manifest.file_kinds import USER_EDITED
from touba_core.project.discovery import FoundFiles, project_root, project_sources
from touba_core.project.disk import is_json, real_path
from touba_core.project.module import Module
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile, program_of
from touba_core.semantics.facts import Local, ModuleName, Term
from touba_core.semantics.types import Type

_WORD = re.compile(r"\w+", re.ASCII)


def references(
    snapshot: Snapshot, at: FileOffset, folders: Sequence[Path] = (), *, with_declaration: bool = True
) -> list[FileSpan]:
    pointed = target_at(snapshot, at)
    found = ReferenceSearch(snapshot, at.path, pointed.target, folders).occurrences if pointed else []
    return [span for span, role in found if with_declaration or role != "declaration"]


def highlights(snapshot: Snapshot, at: FileOffset) -> list[Occurrence]:
    """The places in the current file that name what the cursor is on. An editor asks at every move."""
    pointed = target_at(snapshot, at)
    if pointed is None:
        return []
    if file := host_file(snapshot, at.path):
        return occurrences_in_json(snapshot, file, pointed.target)
    module = snapshot.program(at.path).entry
    # Every `Text` of a file would be thousands of ranges that tell nothing.
    if isinstance(pointed.target.meaning, Type | Term) and (item := module.item_at(at.offset)):
        return occurrences_in_item(item, pointed.target)
    return occurrences_in_module(module, pointed.target)


def type_definition(snapshot: Snapshot, at: FileOffset) -> DefinitionLink | None:
    """The record or enum under any `List` and `Optional`. For a callable, that of its result."""
    pointed = target_at(snapshot, at)
    found = _type_of(pointed.target) if pointed else None
    if not (pointed and pointed.target.home and found and (ref := found.innermost)):
        return None
    declared = checked(snapshot, pointed.target.home).program.locate(ref)
    return DefinitionLink(pointed.span, declared) if declared else None


def _type_of(target: Target) -> Type | None:
    meaning, symbol = target.meaning, target.item and target.item.symbol
    if isinstance(meaning, Local):
        return meaning.type
    if not symbol:
        return None
    if symbol.is_enum or (isinstance(meaning, Ref) and meaning.kind == "type"):
        return Type(symbol.ref.name, symbol.ref.module)
    if isinstance(meaning, Member):
        field = symbol.fields.get(meaning.name)
        return field.type if field else dict(symbol.parameters).get(meaning.name)
    return symbol.type


class CursorTarget(NamedTuple):
    """The thing under the cursor, and the span of its name."""

    # For a qualified ref, this is the whole ref.
    span: FileSpan
    target: Target


def target_at(snapshot: Snapshot, at: FileOffset) -> CursorTarget | None:
    if is_json(at.path):
        file = host_file(snapshot, at.path)
        return _in_json(snapshot, file, at.offset) if file else None
    name = name_at(snapshot, at) or _presumed_name(snapshot, at)
    return CursorTarget(name.span, _target_of(snapshot, name)) if name else None


def module_target(snapshot: Snapshot, named_in: Path, module: str) -> Target:
    meaning = ModuleName(module)
    if is_json(named_in):
        return Target(
            meaning, next((found.path for found in nearest_modules(snapshot, named_in, meaning)), None)
        )
    outline = snapshot.find_outline(snapshot.program(named_in), module)
    return Target(meaning, outline.path if outline else None)


def _presumed_name(snapshot: Snapshot, at: FileOffset) -> ResolvedName | None:
    item = snapshot.program(at.path).entry.item_at(at.offset)
    if item is None:
        return None
    offset = at.offset - item.offset
    leaves = [leaf for leaf in item.chunk.leaves if leaf.start <= offset <= leaf.end and leaf.kind == "lower"]
    return next(
        (ResolvedName(item.span(name), member, item) for name, member in presumed_members(item, leaves)), None
    )


def _target_of(snapshot: Snapshot, name: ResolvedName) -> Target:
    path = name.span.path
    match meaning := name.meaning:
        case Local():
            return Target(meaning, path, name.item, is_item_local=True)
        case Term(category="payload"):
            return Target(meaning, None, name.item, is_item_local=True)
        case ModuleName():
            return module_target(snapshot, path, meaning.name)
        case Ref() | Member() if item := declaring_item(snapshot, name, meaning):
            module = snapshot.program(path).entry
            first = module.declaration(item.symbol.ref.name) if item.path == path and item.symbol else None
            return Target(meaning, item.path, item, is_item_local=bool(first and first.offset != item.offset))
    return Target(meaning)


def _in_json(snapshot: Snapshot, file: HostFile, offset: int) -> CursorTarget | None:
    start = max(offset - MAX_DISTANCE, 0)
    near, column = file.text[start : offset + MAX_DISTANCE], offset - start
    for written in written_refs(near):
        if written.found.start() <= column <= written.found.end():
            span = FileSpan(file.path, start + written.found.start(), start + written.found.end())
            if isinstance(ref := written.meaning, ModuleName):
                return CursorTarget(span, module_target(snapshot, file.path, ref.name))
            item = next((module.declared(ref) for module in nearest_modules(snapshot, file.path, ref)), None)
            return CursorTarget(span, Target(ref, item.path if item else None, item))
    word = next(
        (found.group() for found in _WORD.finditer(near) if found.start() <= column <= found.end()), ""
    )
    for span, meaning, home in plain_names(snapshot, file, word):
        if span.start <= offset <= span.end:
            owner = Target(meaning).owner
            item = snapshot.program(home).entry.declared(owner) if home and owner else None
            return CursorTarget(span, Target(meaning, home, item))
    return None


class CheckedModule(NamedTuple):
    program: Program
    module: Module


def checked(snapshot: Snapshot, path: Path) -> CheckedModule:
    """A file's module, in a program where its imports are found.

    Without a `src` folder, `a/b.tb` finds `a.c` only when it is loaded by an entry that lies beside `a`.
    """
    checkpoint()
    program = snapshot.program(path)
    root = project_root(snapshot, path) if program.has_absences else None
    if root and root != path.parent:
        for entry in filter(snapshot.outline, snapshot.files.sources_in(root)):
            wider = snapshot.program(entry)
            if (module := wider.modules.get(program.entry.name)) and module.path == path:
                return CheckedModule(wider, module)
    return CheckedModule(program, program.entry)


def text_of(snapshot: Snapshot, path: Path) -> str:
    """A file's text, without parsing it. Empty if it cannot be read."""
    checkpoint()
    buffer = snapshot.files.buffers.get(path)
    text = buffer.text if buffer else snapshot.files.disk[path].text
    return text if isinstance(text, str) else ""


def loads(program: Program, path: Path) -> bool:
    return program.name_of(path) is not None


def whole_word(word: str) -> re.Pattern[str]:
    # With the literal first, the engine can skip ahead to it.
    return re.compile(rf"{re.escape(word)}(?<!\w.{{{len(word)}}})(?!\w)", re.ASCII)


class ReferenceSearch:
    """A search of a whole project for one target. Each result is worked out when it is first read."""

    def __init__(
        self,
        snapshot: Snapshot,
        origin: Path,
        target: Target,
        folders: Sequence[Path] = (),
        *,
        looks_outside: bool = True,
    ) -> None:
        """`origin` is the file that asks. It may lie in another project, if the target is in a package.

        If it `looks_outside` the project, it finds the scenarios nearby and in the workspace's `folders`.
        """
        self.folders = folders
        self._looks_outside = looks_outside
        self.snapshot = snapshot
        self.origin = origin
        self.target = target
        self.starts = list(dict.fromkeys([origin, target.home or origin]))
        # These take long, and work cannot pause inside a `cached_property`.
        self._sources: FoundFiles | None = None
        self._occurrences: list[Occurrence] | None = None

    @property
    def sources(self) -> FoundFiles:
        if self._sources is None:
            self._sources = self._find_sources()
        return self._sources

    def _find_sources(self) -> FoundFiles:
        if self.target.is_item_local and self.target.item:
            return FoundFiles([self.target.item.path], is_complete=True)
        found = [project_sources(self.snapshot, start) for start in self.starts]
        paths = sorted({path for each in found for path in each.paths}, key=attrgetter("parts"))
        return FoundFiles(paths, all(each.is_complete for each in found))

    def modules_with(self, word: str) -> Iterator[CheckedModule]:
        """The sources that contain this word. The others are neither parsed nor checked."""
        pattern = whole_word(word)
        for path in self.sources.paths:
            if pattern.search(text_of(self.snapshot, path)):
                yield checked(self.snapshot, path)

    @cached_property
    def _inside(self) -> dict[Path, HostFile]:
        return {file.path: file for start in self.starts for file in host_files(self.snapshot, start)}

    @cached_property
    def _outside(self) -> dict[HostFile, Path]:
        """The outside scenarios that run the target's module, and their manifests, each with its scenario."""
        snapshot, home = self.snapshot, self.target.home
        found: dict[HostFile, Path] = {}
        for scenario in (
            scenarios_around(snapshot, home, self.folders) if home and self._looks_outside else ()
        ):
            named = scenario.path_at("manifest")
            manifest = host_file(snapshot, real_path(named)) if named else None
            files = [file for file in (scenario, manifest) if file and file.path not in self._inside]
            played = scenario.path_at("program")
            # Only a source of this project can load the target, and no other is worth checking.
            if files and played and real_path(played) in self.sources.paths:
                program = program_of(snapshot, scenario)
                if program and home and loads(program, home):
                    found |= dict.fromkeys(files, scenario.path)
        return found

    @property
    def all_host_files(self) -> list[HostFile]:
        return [*self._inside.values(), *self._outside]

    @cached_property
    def host_files(self) -> list[HostFile]:
        """The handwritten JSON files that contain the name. AIR and traces would bury every other result."""
        if self.target.is_item_local:
            return []
        kinds = {*USER_EDITED, "secrets"} if isinstance(self.target.meaning, Term) else USER_EDITED
        kept = [file for file in self.all_host_files if file.kind in kinds]
        if (asking := host_file(self.snapshot, self.origin)) and asking not in kept:
            kept.append(asking)
        return [file for file in kept if self.target.name in file.text]

    @property
    def occurrences(self) -> list[Occurrence]:
        """Every place that names the target: in sources first, and then in JSON files."""
        if self._occurrences is None:
            self._occurrences = self._find_occurrences()
        return self._occurrences

    def _find_occurrences(self) -> list[Occurrence]:
        found = []
        for source in self.modules_with(self.target.name):
            if target := self.seen_from(source):
                found += occurrences_in_module(source.module, target)
        for file in self.host_files:
            checkpoint()
            found += occurrences_in_json(self.snapshot, file, self.target, self._outside.get(file))
        return found

    def seen_from(self, source: CheckedModule) -> Target | None:
        """The target as this file knows it. None if the file would mean something else by its name."""
        snapshot, target, path = self.snapshot, self.target, source.module.path
        if target.is_item_local or target.home is None or target.module is None:
            return target
        if name := source.program.name_of(target.home):
            return _in_module(target, name)
        if target.module in source.program.modules:
            return None
        # Only a qualified ref can name a module that is not loaded.
        if loads(snapshot.program(target.home), path):
            return target
        if beside := snapshot.find_outline(source.program, target.module):
            return target if beside.path == target.home else None
        is_same_project = snapshot.layout(path).project_root == snapshot.layout(target.home).project_root
        return target if is_same_project else None


def _in_module(target: Target, module: str) -> Target:
    """The target under another module name. Importers know a file with no `module` line by its path."""
    match meaning := target.meaning:
        case Ref():
            return target._replace(meaning=meaning._replace(module=module))
        case Member():
            return target._replace(meaning=Member(meaning.owner._replace(module=module), meaning.name))
    return target
