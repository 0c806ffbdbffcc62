"""An immutable view of the project's files at one moment. Editor features are pure functions of it."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Mapping, Set
from itertools import islice
from pathlib import Path

from touba_core.base.codes import Warn
from touba_core.base.cooperative import Steps, finished
from touba_core.base.diagnostic import respelt, with_article
from touba_core.base.refs import Ref
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.project.disk import Disk, Files, Unreadable, file_of
from touba_core.project.layout import Layout, LookupOptions, layout_for
from touba_core.project.module import Item, Module
from touba_core.project.module_cache import ModuleCache, ModuleResolver
from touba_core.project.program import Program, ProgramModules, Report, load_in_order
from touba_core.semantics.outline import Outline
from touba_core.semantics.scope import Environment
from touba_core.syntax.source_file import SourceFile

# A step parses or checks one declaration. This many take too little time for a user to notice.
_MAX_STEPS_AT_ONCE = 500


class UnreadableError(Exception):
    """A file that was asked for by name cannot be read. The message says which, and why."""


def _finds(resolver: ModuleResolver, outline: Outline) -> bool:
    """Whether a search for this file's module finds it, and nothing else."""
    return outline.module is not None and resolver.search(outline.module).hits.keys() == {outline.path}


class Snapshot:
    def __init__(
        self,
        files: Files,
        options: LookupOptions,
        scratch_folder: Path | None,
        module_cache: ModuleCache,
        *,
        defers: bool = False,
    ) -> None:
        self.files = files
        self._options = options
        self.scratch_folder = scratch_folder
        self._module_cache = module_cache
        self._defers = defers
        self._layouts: dict[Path | None, Layout] = {}
        self._shared: dict[Hashable, ModuleResolver] = {}
        self._resolvers: dict[Path, tuple[ModuleResolver, str]] = {}
        self._programs: dict[Path, Program] = {}
        self._drafts: dict[Path, Program] = {}

    def source(self, path: Path) -> SourceFile:
        source = self.files.source(path)
        if isinstance(source, Unreadable):
            raise UnreadableError(str(source))
        return source

    def outline(self, path: Path) -> Outline | None:
        """What a file declares and imports, without checking it. None if it cannot be read."""
        source = self.files.source(path)
        return self._module_cache.cache.outline(path, source) if isinstance(source, SourceFile) else None

    def layout(self, path: Path) -> Layout:
        folder = path.parent if path.is_absolute() else self.scratch_folder
        if folder not in self._layouts:
            self._layouts[folder] = layout_for(folder, self._options, self.files)
        return self._layouts[folder]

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
            Files(buffers, files.disk, frozenset(removed)),
            self._options,
            self.scratch_folder,
            self._module_cache,
        )

    def of_disk(self, disk: Disk) -> Snapshot:
        """Another version of the project, with no buffers, whose modules are looked up in the same way."""
        return Snapshot(Files({}, disk), self._options, None, ModuleCache())

    def program(self, entry: Path) -> Program:
        """The program of which this file is the entry.

        In an editor, an open file with many imports that are not checked yet gets a draft, until `settling`
        has been through them. Asking for a draft's `errors` does that work at once, and gives the same.
        """
        if self.is_settled(entry):
            return self._programs[entry]
        if entry not in self._drafts:
            self._drafts[entry] = Program(*self._resolver(entry))
        return self._drafts[entry]

    def is_settled(self, entry: Path) -> bool:
        """Whether this entry's program is complete, not a draft. It finishes the work if little is left."""
        if entry in self._programs:
            return True
        if not (self._defers and entry in self.files.buffers):
            finished(self.settling(entry))
        elif entry not in self._module_cache.unsettled:
            resolver, name = self._resolver(entry)
            resolver.module(name)
            if any(True for _ in islice(self.settling(entry), _MAX_STEPS_AT_ONCE, None)):
                self._module_cache.unsettled.add(entry)
        return entry in self._programs

    def settling(self, entry: Path) -> Steps[Program]:
        """Checks the file and all that it imports."""
        if entry not in self._programs:
            yield from self.files.parsing(entry)
            yield from self._sharing_imports(entry)
            resolver, name = self._resolver(entry)
            is_unambiguous = yield from resolver.checking_imports([name, *resolver.layout.preloaded])
            load = None
            if self._options.module_sources or not is_unambiguous:
                resolver, load = load_in_order(resolver, entry, self._options.module_sources)
            self._programs.setdefault(entry, Program(resolver, name, load))
            self._module_cache.unsettled.discard(entry)
        return self._programs[entry]

    def _sharing_imports(self, entry: Path) -> Steps[None]:
        """Checks an entry's imports in the shared resolver, before it is copied, so others reuse them."""
        if entry not in self._resolvers and (outline := self.outline(entry)):
            shared = self._shared_resolver(self.layout(entry))
            if not _finds(shared, outline):
                yield from shared.checking_imports(outline.imported_modules)
                for name in filter(shared.scope, outline.imported_modules):
                    shared.linked(name, ProgramModules(shared, name, None).__contains__)

    def _shared_resolver(self, layout: Layout) -> ModuleResolver:
        """The resolver of all entries with this layout.

        A refactoring compares two snapshots program by program. If each took over from the other's resolver,
        it would check all the edited modules again at every turn.
        """
        found = self._module_cache.shared(layout, self.files, self._shared.get(layout.key))
        self._shared[layout.key] = found
        return found

    def _resolver(self, entry: Path) -> tuple[ModuleResolver, str]:
        """A resolver in which the entry's module name means the entry, and that name."""
        if entry not in self._resolvers:
            outline = self._module_cache.cache.outline(entry, self.source(entry))
            name = outline.module or entry.stem
            resolver = self._shared_resolver(self.layout(entry))
            if not _finds(resolver, outline):
                resolver = self._module_cache.own(entry, name, resolver)
            self._resolvers[entry] = resolver, name
        return self._resolvers[entry]

    def environment(self, entry: Path) -> Environment:
        """The names and symbols that the checker can look up from this file. No body is checked."""
        resolver, name = self._resolver(entry)
        scope = resolver.scope(name)
        assert scope is not None
        return Environment(scope, resolver.scope)

    def imports(self, entry: Path, module: str) -> bool:
        """Whether this file is that module or leads to it. No body is checked for it."""
        return module in ProgramModules(*self._resolver(entry), None)

    def advice(self, entry: Path) -> list[Report]:
        """The warnings and hints of a file."""
        program = self.program(entry)
        return [*program.advice(), *self._unknown_callers(program)]

    def _unknown_callers(self, program: Program) -> Iterator[Report]:
        """Warns of qualified callers that do not exist. That needs modules from outside the program."""
        for item, caller, at in program.entry.qualified_callers():
            outline = self.find_outline(program, caller.module)
            kind = outline.kind(caller.name) if outline else None
            meant = None
            if outline is None:
                help: str | None = f"No module `{caller.module}` was found in this project."
            elif kind is None and not outline.may_declare(caller.name):
                near = nearest(caller.name, outline.declarations)
                help, meant = did_you_mean(near), near and f"{caller.module}.{near}"
            elif kind and kind != caller.kind:
                help = f"`{caller.name}` is {with_article(kind)}."
            else:
                continue
            message = (
                f"There is no {caller.kind} `{caller.module}.{caller.name}`, so this line allows nobody."
            )
            yield Report(item.span(at), Warn.UnknownQualifiedCaller, message, help, remedy=respelt(meant))

    def release(self, entry: Path) -> None:
        """Frees what is kept for this entry alone. Its modules stay checked for other entries."""
        self._programs.pop(entry, None)
        self._resolvers.pop(entry, None)
        self._module_cache.release(entry)

    def keep_only(self, others: Set[Path]) -> None:
        """Frees the cached results that neither the open buffers nor these files need."""
        self._shared.clear()
        self._module_cache.keep_only(self.files.buffers.keys(), others, self._layouts.values())

    def find_outline(self, program: Program, module: str) -> Outline | None:
        """A module by name, in the program or beside it. A qualified ref names one without loading it."""
        if (outline := program.outline(module)) and (outline.module or module in program.modules):
            return outline
        for path in self._possible_files(program, module):
            if (outline := self.outline(path)) and outline.module == module:
                return outline
        return None

    def _possible_files(self, program: Program, module: str) -> Iterator[Path]:
        files, layout = self.files, program.layout
        yield from filter(None, map(files.find, layout.candidates(module)))
        # An entry file may have any name, but it lies in a root or beside the file that names it.
        beside = [program.entry.path.parent] if program.entry.path.is_absolute() else []
        for folder in dict.fromkeys([*layout.roots, *beside]):
            yield from files.sources_that_may_be(module, folder)

    def find_module(self, program: Program, name: str) -> Module | None:
        if name in program.modules:
            return program.modules[name]
        outline = self.find_outline(program, name)
        return self.program(outline.path).entry if outline else None

    def find_declaration(self, program: Program, ref: Ref) -> Item | None:
        module = self.find_module(program, ref.module)
        return module.declared(ref) if module else None
