"""An entry file with all that is loaded for it, checked, and its diagnostics at their places."""

from __future__ import annotations

from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.cooperative import finished
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.fix_hints import Remedy
from touba_core.base.spans import Anchor, FileSpan, InItem, Member, Mention, Ref, Span
from touba_core.project.disk import Unreadable
from touba_core.project.module import Item, Module
from touba_core.project.module_cache import Library
from touba_core.semantics.link import Linked, linked_refs
from touba_core.semantics.outline import Outline
from touba_core.semantics.scope import Scope
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile

# MERGED: Follows imports from an entry file to find all the files of its program, in the language's order.


@dataclass(eq=False)
class Load:
    # By name, in the order of loading, so the entry is first.
    modules: dict[str, Outline] = field(default_factory=dict)
    # Files whose module name was taken by an earlier one.
    duplicates: list[Outline] = field(default_factory=list)
    # The modules that are imported and were not found.
    absences: set[str] = field(default_factory=set)
    unreadable: list[Unreadable] = field(default_factory=list)
    # For each file, the module that the entry imports and that first led to it.
    reached_through: dict[Path, str] = field(default_factory=dict)


def whole_load(library: Library, entry: Path, module_sources: Iterable[Path] = ()) -> tuple[Library, Load]:
    """With a library in which each name means the file that it does in this load."""
    load = Loader(library).load(entry, module_sources)
    unlike = {name: one.path for name, one in load.modules.items() if library.search(name).outline is not one}
    return library.giving(unlike) if unlike else library, load


class Loader:
    def __init__(self, library: Library) -> None:
        self._load = Load()
        self._library = library
        self._seen: set[Path] = set()
        self._queue: deque[Outline] = deque()

    def load(self, entry: Path, module_sources: Iterable[Path] = ()) -> Load:
        load, library = self._load, self._library
        for path in (entry, *module_sources):
            self._add(library.read(path), path.stem)
        searched: set[str] = set()
        while self._queue:
            importer = self._queue.popleft()
            wanted, is_entry = importer.imported_modules, importer.path == entry
            for name in [*wanted, *library.layout.preloaded] if is_entry else wanted:
                if name not in load.modules and name not in searched:
                    searched.add(name)
                    self._search(name, name if is_entry else load.reached_through.get(importer.path, ""))
        load.absences = searched - load.modules.keys()
        return load

    def _search(self, name: str, reached_through: str) -> None:
        for path, found in self._library.search(name).hits.items():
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


# MERGED: Which of a library's modules belong to one program.


class Modules(Mapping[str, Module]):
    """In the order of loading. Imports are followed only as far as a question needs."""

    def __init__(self, library: Library, entry: str, loaded: Iterable[str] | None) -> None:
        self._library = library
        self._entry = entry
        # Set only when it is whole, since a thread that compiles may ask at the same time.
        self._names = dict.fromkeys(loaded) if loaded else None
        # Those from which imports lead to all the others.
        self.roots = [*(self._names or [entry]), *library.layout.preloaded]

    def __contains__(self, name: object) -> bool:
        return name in (self._names or self._walk())

    def __getitem__(self, name: str) -> Module:
        if name not in self:
            raise KeyError(name)
        return self._library.module(name)

    def __iter__(self) -> Iterator[str]:
        return iter(self._names or list(self._walk()))

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def _walk(self) -> Iterator[str]:
        library, entry = self._library, self._entry
        order, seen = [entry], {entry}
        yield entry
        for importer in order:
            outline = library.search(importer).outline
            assert outline is not None
            for name in [*outline.imported_modules, *(library.layout.preloaded if importer == entry else ())]:
                if name not in seen and library.search(name).outline:
                    seen.add(name)
                    order.append(name)
                    yield name
        self._names = dict.fromkeys(order)


# MERGED: An entry file with all that is loaded for it, checked, and its diagnostics at their places.


# By layout, the declarations whose warnings a command has given, so that many entries walk each once.
Told = dict[Hashable, set[Ref]]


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
    """Without repeats, since programs that share a module share its faults."""
    distinct = {(report.span, report.code, report.message): report for report in reports}
    return [distinct[key] for key in sorted(distinct)]


class Program:
    """Only its entry is checked at once. The rest is read from the library when it is asked for."""

    def __init__(self, library: Library, name: str, load: Load | None = None) -> None:
        """`load` is for a program with a file that no plain search for a module would find."""
        self._library = library
        self._irregular = load or Load()
        self.layout = library.layout
        self.entry = library.module(name)
        self.modules = Modules(library, name, load.modules if load else None)

    @property
    def unreadable(self) -> list[Unreadable]:
        return self._irregular.unreadable

    @cached_property
    def load(self) -> Load:
        """It walks all the imports."""
        return self._irregular if self._irregular.modules else Loader(self._library).load(self.entry.path)

    @cached_property
    def linked_refs(self) -> set[Ref]:
        return linked_refs(self.entry.name, self._library.link_input)

    @cached_property
    def links(self) -> Linked:
        """The same object for as long as nothing that the link checks read has changed."""
        # The check stops at the modules that this has been through.
        finished(self._library.checking_imports(self.modules.roots))
        return self._library.linked(self.entry.name, self.modules.__contains__)

    def declaration(self, ref: Ref) -> Item | None:
        module = self.modules.get(ref.module)
        return module.declaration(ref.name) if module else None

    def outline(self, module: str) -> Outline | None:
        """Of a module of the program, or else of the one that an import would find."""
        return self._library.search(module).outline

    @cached_property
    def errors(self) -> list[Report]:
        """Every error, in whichever file. The program compiles if there is none."""
        library = self._library
        is_plain = finished(library.checking_imports(self.modules.roots))
        if not (is_plain or self._irregular.modules):
            # Only a draft can have missed such a file.
            library, load = whole_load(library, self.entry.path)
            return Program(library, self.entry.name, load).errors
        modules = library.faulty(self.modules.roots)
        found = [report for module in modules for report in self.placed(module, module.errors)]
        return [*found, *self.link_errors]

    @property
    def link_errors(self) -> list[Report]:
        """Those that no module has by itself."""
        found = (report for report in self._link_reports if isinstance(report.code, Error))
        return [*found, *map(self._duplicate_module, self._irregular.duplicates)]

    def own_reports(self) -> list[Report]:
        """All that the entry shows without the link checks. It reads only the modules that it looks into."""
        entry = self.entry
        return list(self.placed(entry, [*entry.diagnostics, *entry.unused_imports()]))

    def advice(self) -> list[Report]:
        """The warnings and hints of the entry file."""
        entry = self.entry
        own = [found for found in entry.diagnostics if not isinstance(found[1].code, Error)]
        found = list(self.placed(entry, [*own, *entry.unused_imports()]))
        found += (report for report in self._link_reports if not isinstance(report.code, Error))
        start = entry.name_span
        found += (
            Report(
                start,
                Warn.ProjectConfigInvalid,
                f"{problem}.",
                "Until it is mended, packages may be missing.",
            )
            for problem in self.layout.problems
        )
        return found

    def linked_warnings(self, told: Told | None = None) -> Iterator[Report]:
        """The warnings on what the entry links from other modules, but for those that were `told`."""
        known = set() if told is None else told.setdefault(self.layout.key, set())
        refs = linked_refs(self.entry.name, self._library.link_input, known)
        # Another entry may declare the same module.
        known.update(ref for ref in refs if ref.module != self.entry.name)
        for ref in sorted(refs):
            module = self._library.module(ref.module)
            if module is not self.entry and (item := module.declaration(ref.name)) and item.facts:
                warnings = [(item.offset, d) for d in item.facts.diagnostics if isinstance(d.code, Warn)]
                yield from self.placed(module, warnings)

    @cached_property
    def _link_reports(self) -> list[Report]:
        return list(self.placed(self.entry, [(0, diagnostic) for diagnostic in self.links.diagnostics]))

    def _duplicate_module(self, outline: Outline) -> Report:
        file = self._library.files.source(outline.path)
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
            yield Report(
                primary, diagnostic.code, diagnostic.message, diagnostic.help, related, diagnostic.remedy
            )

    def locate(self, anchor: Anchor) -> FileSpan | None:
        if isinstance(anchor, InItem):
            module = next(module for module in self.modules.values() if module.path == anchor.path)
            return module.item(anchor.ordinal).span(anchor.span)
        item = self.declaration(anchor if isinstance(anchor, Ref) else anchor.owner)
        return item and locate_in(item, anchor)


def locate_in(item: Item, anchor: Ref | Member | Mention) -> FileSpan | None:
    if item.facts is None or not isinstance(item.node, tree.Declaration):
        return None
    if isinstance(anchor, Mention):
        site = item.facts.sites.get(anchor.site)
        return site and item.span(site)
    if isinstance(anchor, Member):
        names = [name for name in tree.member_names(item.node) if name.text == anchor.name]
        # Of two members with one name, the last holds.
        return item.span(names[-1]) if names else None
    return item.span(item.node.name)
