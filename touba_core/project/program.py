"""A program: an entry file with the modules that it loads, and their diagnostics as file positions."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.cooperative import finished
from touba_core.base.diagnostic import Diagnostic, Remedy
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.base.spans import Anchor, FileSpan, InItem, Member, Mention, Span
from touba_core.project.disk import Unreadable
from touba_core.project.module import Item, Module
from touba_core.project.module_cache import ModuleResolver
from touba_core.semantics.fix_hints import UnknownName
from touba_core.semantics.link import LinkResult, linked_refs
from touba_core.semantics.outline import Outline
from touba_core.semantics.scope import Scope
from touba_core.semantics.vocabulary import import_word
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile


@light_dataclass(eq=False)
class Load:
    """The files of a program, found by following imports in the order that the language defines."""

    # By name, in the order of loading, so the entry is first.
    modules: dict[str, Outline] = field(default_factory=dict)
    # Files whose module name was taken by an earlier one.
    duplicates: list[Outline] = field(default_factory=list)
    # The modules that are imported and were not found.
    absences: set[str] = field(default_factory=set)
    unreadable: list[Unreadable] = field(default_factory=list)
    # For each file, the module that the entry imports and that first led to it.
    reached_through: dict[Path, str] = field(default_factory=dict)


def load_in_order(
    resolver: ModuleResolver, entry: Path, module_sources: Iterable[Path] = ()
) -> tuple[ModuleResolver, Load]:
    """Loads a program, and returns a resolver in which each name means the file that this load chose."""
    load = _ImportLoader(resolver).load(entry, module_sources)
    overrides = {
        name: one.path for name, one in load.modules.items() if resolver.search(name).outline is not one
    }
    return resolver.with_overrides(overrides) if overrides else resolver, load


class _ImportLoader:
    def __init__(self, resolver: ModuleResolver) -> None:
        self._load = Load()
        self._resolver = resolver
        self._seen: set[Path] = set()
        self._queue: deque[Outline] = deque()

    def load(self, entry: Path, module_sources: Iterable[Path] = ()) -> Load:
        load, resolver = self._load, self._resolver
        for path in (entry, *module_sources):
            self._add(resolver.read(path), path.stem)
        searched: set[str] = set()
        while self._queue:
            importer = self._queue.popleft()
            wanted, is_entry = importer.imported_modules, importer.path == entry
            for name in [*wanted, *resolver.layout.preloaded] if is_entry else wanted:
                if name not in load.modules and name not in searched:
                    searched.add(name)
                    self._search(name, name if is_entry else load.reached_through.get(importer.path, ""))
        load.absences = searched - load.modules.keys()
        return load

    def _search(self, name: str, reached_through: str) -> None:
        for path, found in self._resolver.search(name).hits.items():
            self._load.reached_through.setdefault(path, reached_through)
            self._add(found, name)

    def _add(self, found: Outline | Unreadable, name_if_unnamed: str) -> None:
        if found.path in self._seen:
            return
        self._seen.add(found.path)
        if isinstance(found, Unreadable):
            self._load.unreadable.append(found)
        elif self._load.modules.setdefault(found.module or name_if_unnamed, found) is found:
            self._queue.append(found)
        else:
            self._load.duplicates.append(found)


class ProgramModules(Mapping[str, Module]):
    """The modules of one program, in the order of loading. Imports are followed only as far as needed."""

    def __init__(self, resolver: ModuleResolver, entry: str, loaded: Iterable[str] | None) -> None:
        self._resolver = resolver
        self._entry = entry
        # Set only once it is complete, since a thread that compiles may ask at the same time.
        self._names = dict.fromkeys(loaded) if loaded else None
        # The modules from which imports lead to all the others.
        self.roots = [*(self._names or [entry]), *resolver.layout.preloaded]

    def __contains__(self, name: object) -> bool:
        if self._names:
            return name in self._names
        is_known = self._resolver.leads_to(self.roots, name) if isinstance(name, str) else False
        return any(one == name for one in self._walk()) if is_known is None else is_known

    def __getitem__(self, name: str) -> Module:
        if name not in self:
            raise KeyError(name)
        return self._resolver.module(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names or list(self._walk()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _walk(self) -> Iterator[str]:
        resolver, entry = self._resolver, self._entry
        order, seen = [entry], {entry}
        yield entry
        for importer in order:
            outline = resolver.search(importer).outline
            assert outline is not None
            preloaded = resolver.layout.preloaded if importer == entry else ()
            for name in [*outline.imported_modules, *preloaded]:
                if name not in seen and resolver.search(name).outline:
                    seen.add(name)
                    order.append(name)
                    yield name
        self._names = dict.fromkeys(order)


# By layout, the declarations whose warnings a command has printed, so that each is visited once.
ReportedWarnings = dict[Hashable, set[Ref]]


class Related(NamedTuple):
    span: FileSpan
    message: str


class Report(NamedTuple):
    """A diagnostic whose places are spans of files as they are now."""

    span: FileSpan
    code: Code
    message: str
    help: str | None = None
    related: tuple[Related, ...] = ()
    remedy: Remedy | None = None

    @property
    def sentences(self) -> str:
        return f"{self.message} {self.help}" if self.help else self.message


def in_file_order(reports: Iterable[Report]) -> list[Report]:
    """Sorts reports and drops duplicates, since programs that share a module share its diagnostics."""
    distinct = {(report.span, report.code, report.message): report for report in reports}
    return [distinct[key] for key in sorted(distinct)]


class Program:
    """An entry file and its imports. Only the entry is checked at once, and the rest on demand.

    `load` is given if the program has a file that an ordinary search for a module would not find.
    """

    def __init__(self, resolver: ModuleResolver, name: str, load: Load | None = None) -> None:
        self._resolver = resolver
        self._explicit_load = load or Load()
        self.layout = resolver.layout
        self.entry = resolver.module(name)
        self.modules = ProgramModules(resolver, name, load.modules if load else None)

    @property
    def resolver(self) -> ModuleResolver:
        """What finds its modules. In programs with the same resolver, each name means the same file."""
        return self._resolver

    @property
    def unreadable(self) -> list[Unreadable]:
        return self._explicit_load.unreadable

    @cached_property
    def load(self) -> Load:
        """The files of the program. Computing this walks all the imports."""
        given = self._explicit_load
        return given if given.modules else _ImportLoader(self._resolver).load(self.entry.path)

    def name_of(self, path: Path) -> str | None:
        """The name under which the program loads a file, if it does.

        A search asks this of every module's program, so it seldom walks the imports.
        """
        if self._is_ordinary:
            self._resolver.summarize(self.modules.roots)
            names = [name for name in self._resolver.names_of(path) if name in self.modules]
            if len(names) < 2:
                return next(iter(names), None)
        return next((name for name, outline in self.load.modules.items() if outline.path == path), None)

    @property
    def has_absences(self) -> bool:
        """Whether an import finds no module. That is an error, so most programs need no walk to tell."""
        is_sound = self._is_ordinary and not self._resolver.modules_with_errors(self.modules.roots)
        return bool((self.layout.preloaded or not is_sound) and self.load.absences)

    @property
    def _is_ordinary(self) -> bool:
        """Whether its modules are known to be just those that searches for their names find."""
        return not self._explicit_load.modules and self._resolver.are_settled(self.modules.roots)

    @cached_property
    def linked_refs(self) -> set[Ref]:
        return linked_refs(self.entry.name, self._resolver.link_input)

    @cached_property
    def links(self) -> LinkResult:
        """The result of the link checks, which is the same object until their inputs change."""
        finished(self._resolver.checking_imports(self.modules.roots))
        return self._resolver.linked(self.entry.name, self.modules.__contains__)

    def declaration(self, ref: Ref) -> Item | None:
        module = self.modules.get(ref.module)
        return module.declaration(ref.name) if module else None

    def declared(self, ref: Ref) -> Item | None:
        module = self.modules.get(ref.module)
        return module.declared(ref) if module else None

    def outline(self, module: str) -> Outline | None:
        """The outline of a module of the program, or else of the one that an import would find."""
        return self._resolver.search(module).outline

    @cached_property
    def errors(self) -> list[Report]:
        """Every error, in whichever file. The program compiles if there is none."""
        resolver = self._resolver
        is_unambiguous = finished(resolver.checking_imports(self.modules.roots))
        if not (is_unambiguous or self._explicit_load.modules):
            # Only a draft can have missed such a file.
            resolver, load = load_in_order(resolver, self.entry.path)
            return Program(resolver, self.entry.name, load).errors
        modules = resolver.modules_with_errors(self.modules.roots)
        found = [report for module in modules for report in self.placed(module, module.errors)]
        return [*found, *self.link_errors]

    @property
    def link_errors(self) -> list[Report]:
        """The errors of the program as a whole, which no module has by itself."""
        found = (report for report in self._link_reports if isinstance(report.code, Error))
        return [*found, *map(self._duplicate_module, self._explicit_load.duplicates)]

    def own_reports(self) -> list[Report]:
        """The entry's diagnostics without the link checks. It reads only the modules that it refers to."""
        entry = self.entry
        return list(self.placed(entry, [*entry.diagnostics, *entry.unused_imports()]))

    def advice(self) -> list[Report]:
        """The warnings and hints of the entry file."""
        entry = self.entry
        own = [found for found in entry.diagnostics if not isinstance(found[1].code, Error)]
        found = list(self.placed(entry, [*own, *entry.unused_imports()]))
        found += (report for report in self._link_reports if not isinstance(report.code, Error))
        code, help = Warn.ProjectConfigInvalid, "Until it is fixed, packages may be missing."
        found += (Report(entry.name_span, code, f"{problem}.", help) for problem in self.layout.problems)
        return found

    def linked_warnings(self, reported: ReportedWarnings | None = None) -> Iterator[Report]:
        """The warnings on declarations linked from other modules, except those already `reported`."""
        known = set() if reported is None else reported.setdefault(self.layout.key, set())
        entry = self.entry.name
        # Another entry may declare the same module, so its own refs do not become known.
        refs = [ref for ref in linked_refs(entry, self._resolver.link_input, known) if ref.module != entry]
        known.update(refs)
        for ref in sorted(refs):
            module = self._resolver.module(ref.module)
            if (item := module.declaration(ref.name)) and item.facts and item.facts.diagnostics:
                warnings = [(item.offset, d) for d in item.facts.diagnostics if isinstance(d.code, Warn)]
                yield from self.placed(module, warnings)

    @cached_property
    def _link_reports(self) -> list[Report]:
        return list(self.placed(self.entry, [(0, diagnostic) for diagnostic in self.links.diagnostics]))

    def _duplicate_module(self, outline: Outline) -> Report:
        file = self._resolver.files.source(outline.path)
        assert isinstance(file, SourceFile)
        later = Module(file, Scope(outline.module or outline.path.stem, outline, {}), {}, {})
        first = Related(self.modules[later.name].name_span, "The other one is here.")
        message = f"Two files of this program declare the module `{later.name}`."
        return Report(later.name_span, Error.DuplicateProjectModule, message, related=(first,))

    def placed(self, module: Module, diagnostics: Iterable[tuple[int, Diagnostic]]) -> Iterator[Report]:
        def span(offset: int, place: Span | Anchor) -> FileSpan | None:
            if isinstance(place, Span):
                return FileSpan(module.path, offset + place.start, offset + place.end)
            return self.locate(place)

        for offset, diagnostic in diagnostics:
            related = tuple(Related(at, n.message) for n in diagnostic.notes if (at := span(offset, n.place)))
            primary = span(offset, diagnostic.place) or module.name_span
            help = self._import_help(module, primary, diagnostic.remedy) or diagnostic.help
            yield Report(primary, diagnostic.code, diagnostic.message, help, related, diagnostic.remedy)

    def _import_help(self, module: Module, at: FileSpan, remedy: Remedy | None) -> str | None:
        """The missing import of an unknown name, if a module that is already imported from declares it."""
        if not isinstance(remedy, UnknownName):
            return None
        name = module.file.text[at.start : at.end]
        for other in module.scope.outline.imported_modules:
            kind = outline.kind(name) if (outline := self.outline(other)) else None
            if kind and kind in remedy.kinds:
                return f"Add `import {import_word(kind)} {name} from {other}`."
        return None

    def locate(self, anchor: Anchor) -> FileSpan | None:
        if isinstance(anchor, InItem):
            return self._module_at(anchor.path).item(anchor.ordinal).span(anchor.span)
        item = self.declaration(anchor if isinstance(anchor, Ref) else anchor.owner)
        return item and locate_in(item, anchor)

    def _module_at(self, path: Path) -> Module:
        outline = self._resolver.read(path)
        name = outline.module if isinstance(outline, Outline) else None
        if name and self.outline(name) is outline:
            return self._resolver.module(name)
        return next(module for module in self.modules.values() if module.path == path)


def locate_in(item: Item, anchor: Ref | Member | Mention) -> FileSpan | None:
    if item.facts is None or not isinstance(item.node, tree.Declaration):
        return None
    if isinstance(anchor, Mention):
        site = item.facts.sites.get(anchor.site)
        return item.span(site) if site else None
    if isinstance(anchor, Member):
        names = [name for name in tree.member_names(item.node) if name.text == anchor.name]
        # Of two members with one name, the last holds.
        return item.span(names[-1]) if names else None
    return item.span(item.node.name)
