"""Everything as it was at one moment. Features are pure functions of this."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import cached_property
from pathlib import Path

from touba_core.base.codes import Warn
from touba_core.base.diagnostic import with_article
from touba_core.base.places import Ref
from touba_core.base.remedies import respelt
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.project.cache import Cache, Loaded, Resolved, ScopeInputs
from touba_core.project.disk import Disk, Unreadable, file_of
from touba_core.project.files import Files
from touba_core.project.layout import PACKAGE_FILE, PROJECT_FILE, Layout, Options, layout_for
from touba_core.project.loading import Load, Loader
from touba_core.project.module import Item, Module
from touba_core.project.program import Program, Report
from touba_core.semantics.header import Exports
from touba_core.semantics.lookups import Environment
from touba_core.semantics.outline import Outline, kind_of
from touba_core.semantics.scope import Scope
from touba_core.syntax.source_file import SourceFile


class UnreadableError(Exception):
    """A file that was asked for by name cannot be read. The message says which, and why."""


class Snapshot:
    def __init__(self, files: Files, options: Options, scratch_folder: Path | None, cache: Cache) -> None:
        self.files = files
        self._options = options
        self.scratch_folder = scratch_folder
        self._cache = cache
        self._programs: dict[Path, Program] = {}

    def source(self, path: Path) -> SourceFile:
        source = self.files.source(path)
        if isinstance(source, Unreadable):
            raise UnreadableError(str(source))
        return source

    def outline(self, path: Path) -> Outline | None:
        """What a file declares and imports, without checking it. None if it cannot be read."""
        source = self.files.source(path)
        return self._cache.outline(path, source) if isinstance(source, SourceFile) else None

    def layout(self, path: Path) -> Layout:
        return layout_for(
            path.parent if path.is_absolute() else self.scratch_folder, self._options, self.files
        )

    def with_texts(self, texts: Mapping[Path, str | None]) -> Snapshot:
        """The project as it would be with these files changed or added, or for None, removed."""
        files = self.files
        buffers = {path: buffer for path, buffer in files.buffers.items() if path not in texts}
        for path, text in texts.items():
            if text is not None:
                previous = files.source(path)
                buffers[path] = file_of(path, text, previous if isinstance(previous, SourceFile) else None)
        removed = (files.removed | texts.keys()) - buffers.keys()
        return Snapshot(
            Files(buffers, files.disk, frozenset(removed)), self._options, self.scratch_folder, self._cache
        )

    def of_disk(self, disk: Disk) -> Snapshot:
        """Another version of the project, with no buffers, whose modules are looked up in the same way."""
        return Snapshot(Files({}, disk), self._options, None, Cache())

    def program(self, entry: Path) -> Program:
        """The program of which this file is the entry."""
        program = self._programs.get(entry)
        if program is None:
            program = self._programs[entry] = self._check(entry)
        return program

    def environment(self, entry: Path) -> Environment:
        """What the checker can look up from this file. No body is checked for it."""
        scopes = self._loaded(entry).scopes
        return Environment(next(iter(scopes.values())), scopes)

    def advice(self, entry: Path) -> list[Report]:
        """The warnings and hints of a file."""
        program = self.program(entry)
        return [*program.advice(), *self._unknown_callers(program)]

    def _unknown_callers(self, program: Program) -> Iterator[Report]:
        """The language never checks these, and telling needs modules from outside the program."""
        for item, caller, at in program.entry.qualified_callers():
            outline = self.find_outline(program, caller.module)
            declared = outline.declarations.get(caller.name) if outline else None
            meant = None
            if outline is None:
                help: str | None = f"No module `{caller.module}` was found in this project."
            elif declared is None and not outline.may_declare(caller.name):
                near = nearest(caller.name, outline.declarations)
                help, meant = did_you_mean(near), near and f"{caller.module}.{near}"
            elif declared and kind_of(declared[1]) != caller.kind:
                help = f"`{caller.name}` is {with_article(kind_of(declared[1]))}."
            else:
                continue
            message = (
                f"There is no {caller.kind} `{caller.module}.{caller.name}`, so this line allows nobody."
            )
            yield Report(item.span(at), Warn.UnknownQualifiedCaller, message, help, remedy=respelt(meant))

    def release(self, entry: Path) -> None:
        """Frees what is kept for this entry alone. Its modules stay checked for other entries."""
        self._programs.pop(entry, None)
        self._cache.forget_entry(entry)

    def _check(self, entry: Path) -> Program:
        loaded = self._loaded(entry)
        modules = {
            name: self._cache.module(self.source(resolved.scope.outline.path), resolved, loaded.scopes)
            for name, resolved in loaded.resolved.items()
        }
        duplicates = [
            Module(self.source(outline.path), Scope(outline.module or outline.path.stem, outline, {}), {}, {})
            for outline in loaded.load.duplicates
        ]
        first = next(iter(modules.values()))
        return Program(first, modules, loaded.load, self._cache.linked(first, modules), duplicates)

    @cached_property
    def _load_inputs(self) -> object:
        """All that finding a program's modules depends on. Edits to bodies leave it equal."""
        files = self.files
        buffers = {
            path: buffer if path.name in (PROJECT_FILE, PACKAGE_FILE) else self._cache.outline(path, buffer)
            for path, buffer in files.buffers.items()
        }
        return files.disk, files.removed, buffers, self.scratch_folder

    def _loaded(self, entry: Path) -> Loaded:
        self.source(entry)
        files, cache = self.files, self._cache
        inputs = self._load_inputs
        loaded = cache.loads.get(entry)
        if loaded is None or loaded.inputs != inputs:
            load = Loader(self.layout(entry), files, cache.outline).load(entry, self._options.module_sources)
            resolved = {name: self._resolved(name, outline, load) for name, outline in load.modules.items()}
            scopes = {name: found.scope for name, found in resolved.items()}
            loaded = cache.loads[entry] = Loaded(inputs, load, resolved, scopes)
        return loaded

    def _resolved(self, name: str, outline: Outline, load: Load) -> Resolved:
        inputs = ScopeInputs(name, outline, {}, {}, {})
        layout = load.layout
        for line in outline.imports.values():
            wanted = line.module.text
            if found := load.modules.get(wanted):
                inputs.imported[wanted] = found
                package = layout.package_of(found.path) if layout.packages else None
                if package and package is not layout.package_of(outline.path):
                    inputs.exports[wanted] = Exports(package.name, package.exports)
            elif wanted in load.absences:
                inputs.absences[wanted] = load.absences[wanted]
        return self._cache.resolved(inputs)

    def find_outline(self, program: Program, module: str) -> Outline | None:
        """A module by name, in the program or beside it. A qualified ref names one without loading it."""
        if module in program.modules:
            return program.modules[module].scope.outline
        for path in self._possible_files(program, module):
            if (outline := self.outline(path)) and outline.module == module:
                return outline
        return None

    def _possible_files(self, program: Program, module: str) -> Iterator[Path]:
        files, layout = self.files, program.load.layout
        yield from filter(None, map(files.find, layout.candidates(module)))
        # An entry file may have any name, but it lies in a root or beside the file that names it.
        beside = [program.entry.path.parent] if program.entry.path.is_absolute() else []
        for folder in dict.fromkeys([*layout.roots, *beside]):
            for path in files.sources_in(folder):
                if path in files.buffers or files.disk[path].module_name == module:
                    yield path

    def find_module(self, program: Program, name: str) -> Module | None:
        if name in program.modules:
            return program.modules[name]
        outline = self.find_outline(program, name)
        return self.program(outline.path).entry if outline else None

    def find_declaration(self, program: Program, ref: Ref) -> Item | None:
        module = self.find_module(program, ref.module)
        declared = module and module.scope.outline.declarations.get(ref.name)
        return module.item(declared[0]) if module and declared and kind_of(declared[1]) == ref.kind else None
