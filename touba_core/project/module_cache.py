"""Hands a library on from one snapshot to the next."""

from __future__ import annotations

from collections.abc import Callable, Container, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from touba_core.base.cooperative import Steps, finished
from touba_core.base.spans import Ref
from touba_core.project.disk import Entry, Files, Unreadable
from touba_core.project.layout import Layout, Search, absence, search_among
from touba_core.project.module import Module
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Facts
from touba_core.semantics.header import Absence, Exports, check_header
from touba_core.semantics.link import Linked, LinkInput, Surroundings, check_links
from touba_core.semantics.outline import Outline, interfaces_of
from touba_core.semantics.scope import Environment, Scope
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import SourceFile

# MERGED: Results kept from one snapshot to the next. Nothing here is ever invalidated. Each result is
# MERGED: stored with its inputs, and is used again only if they are the same, so a snapshot of any age gets
# MERGED: right answers.


class ScopeInputs(NamedTuple):
    module: str
    outline: Outline
    imported: dict[str, Outline]
    absences: dict[str, Absence]
    exports: dict[str, Exports]


class Resolved(NamedTuple):
    inputs: ScopeInputs
    scope: Scope
    header: dict[int, Facts]


class _Checked(NamedTuple):
    module: Module
    # The scopes of the other modules whose symbols its declarations looked up.
    scopes_read: dict[str, Scope | None]


@dataclass
class Cache:
    _outlines: dict[Path, tuple[SourceFile, Outline]] = field(default_factory=dict)
    _resolved: dict[Path, Resolved] = field(default_factory=dict)
    _checked: dict[Path, _Checked] = field(default_factory=dict)

    def outline(self, path: Path, file: SourceFile) -> Outline:
        """The same object for as long as the file's interfaces stay the same."""
        last_file, outline = self._outlines.get(path, (None, None))
        if outline is None or (last_file is not file and outline.interfaces != interfaces_of(file)):
            outline = Outline(path, file)
        self._outlines[path] = (file, outline)
        return outline

    def resolved(self, inputs: ScopeInputs) -> Resolved:
        last = self._resolved.get(inputs.outline.path)
        if last and last.inputs == inputs:
            return last
        scope = Scope(inputs.module, inputs.outline, inputs.imported, last.scope if last else None)
        found = Resolved(inputs, scope, check_header(scope, inputs.absences, inputs.exports))
        self._resolved[inputs.outline.path] = found
        return found

    def checking(
        self, file: SourceFile, resolved: Resolved, scope_of: Callable[[str], Scope | None]
    ) -> Steps[Module]:
        scope = resolved.scope
        last = self._checked.get(scope.outline.path)
        same_surroundings = (
            last is not None
            and last.module.scope is scope
            and all(scope_of(name) is read for name, read in last.scopes_read.items())
        )
        if last and same_surroundings and last.module.file is file:
            return last.module
        environment = Environment(scope, scope_of)
        known = last.module.declarations if last else {}
        declarations: dict[Chunk, Facts] = {}
        for chunk in file.items:
            facts = known.get(chunk)
            if facts and (same_surroundings or facts.lookups.still_hold(environment)):
                declarations[chunk] = facts
            elif isinstance(chunk.item, tree.Declaration):
                yield
                declarations[chunk] = check_declaration(chunk, chunk.item, environment)
        read = {**last.scopes_read} if last and same_surroundings else {}
        module = Module(file, scope, resolved.header, declarations)
        self._checked[scope.outline.path] = _Checked(module, read | environment.scopes_read)
        return module

    def keep_only(self, paths: Set[Path]) -> None:
        for table in (self._outlines, self._resolved, self._checked):
            for path in table.keys() - paths:
                del table[path]


# MERGED: What a library has worked out, and what rests on what. All that is known of a module rests only on
# MERGED: the modules that it leads to. So whoever forgets a module must forget its importers too, and may
# MERGED: keep the rest.


@dataclass
class Known:
    """By the name of a module. Each holds only while nothing that the module imports has changed."""

    resolved: dict[str, Resolved] = field(default_factory=dict)
    modules: dict[str, Module] = field(default_factory=dict)
    links: dict[str, Linked] = field(default_factory=dict)
    # Its declarations that lead to nothing which a link check could object to.
    quiet: dict[str, frozenset[Ref]] = field(default_factory=dict)
    # It and all that it imports are checked, were found plainly or not at all, and form no cycle.
    orderly: set[str] = field(default_factory=set)
    # Besides, none of them has an error.
    sound: set[str] = field(default_factory=set)

    def copy(self) -> Known:
        return Known(*(table.copy() for table in vars(self).values()))

    def forget(self, names: Set[str]) -> None:
        self.orderly -= names
        self.sound -= names
        for table in (self.resolved, self.modules, self.links, self.quiet):
            for name in table.keys() & names:
                del table[name]


@dataclass
class Dependents:
    """It only grows and is shared by a library's successors. An entry too many costs work, but is safe."""

    of_path: dict[Path, set[str]] = field(default_factory=dict)
    of_module: dict[str, set[str]] = field(default_factory=dict)

    def with_importers(self, names: Iterable[str]) -> set[str]:
        pending = list(names)
        found = set(pending)
        for name in pending:
            importers = self.of_module.get(name, set()) - found
            found |= importers
            pending += importers
        return found


# MERGED: The modules that imports find in one snapshot. Each is read and checked when it is first asked
# MERGED: for. All the programs with one layout share a library, so a module costs the same however many of
# MERGED: them import it.


_module_of = attrgetter("module")


class Library:
    def __init__(self, layout: Layout, given: Mapping[str, Path], files: Files, cache: Cache) -> None:
        """The modules that are `given` are not searched for."""
        self.layout = layout
        self.given = given
        self.files = files
        self.cache = cache
        self._searches: dict[str, Search] = {}
        self._known = Known()
        self._looked_at: dict[Path, Entry] = {}
        self._dependents = Dependents()

    def read(self, path: Path) -> Outline | Unreadable:
        source = self.files.source(path)
        return source if isinstance(source, Unreadable) else self.cache.outline(path, source)

    def _places(self, name: str) -> list[Path]:
        """The files that there are where this module may be."""
        if name in self.given:
            candidates = found = [self.given[name]]
        else:
            candidates = self.layout.candidates(name)
            found = list(filter(None, map(self.files.find, candidates)))
        for path in {*candidates, *found}:
            self._dependents.of_path.setdefault(path, set()).add(name)
            if path.is_absolute():
                self._looked_at[path] = entry = self.files.disk[path]
                # A buffer that is opened there is known by its real path.
                self._dependents.of_path.setdefault(entry.real, set()).add(name)
        return found

    def search(self, name: str) -> Search:
        if name not in self._searches:
            self._searches[name] = search_among(name, {path: self.read(path) for path in self._places(name)})
        return self._searches[name]

    def paths(self) -> Iterator[Path]:
        """Of the files that were read."""
        return (path for search in self._searches.values() for path in search.hits)

    def scope(self, name: str) -> Scope | None:
        return self._resolved(name).scope if self.search(name).outline else None

    def module(self, name: str) -> Module:
        """The module must be there."""
        return self._known.modules.get(name) or finished(self._checking(name))

    def link_input(self, name: str) -> LinkInput:
        module = self.module(name)
        return LinkInput(module.scope, module.references)

    def linked(self, entry: str, has_module: Callable[[str], bool]) -> Linked:
        known = self._known
        if entry not in known.links:
            for name in self.layout.preloaded:
                self._dependents.of_module.setdefault(name, set()).add(entry)
            around = Surroundings(
                self.link_input, has_module, known.orderly, lambda ref: ref in known.quiet.get(ref.module, ())
            )
            known.links[entry], quiet = check_links(entry, around)
            for name, refs in groupby(sorted(quiet, key=_module_of), _module_of):
                known.quiet[name] = known.quiet.get(name, frozenset()).union(refs)
        return known.links[entry]

    def checking_imports(self, roots: Iterable[str]) -> Steps[bool]:
        """Checks these modules and all that they import. Returns whether each was found plainly."""
        visited = yield from self._walking(roots, self._known.orderly)
        return all(self.search(name).is_plain for name in visited)

    def faulty(self, roots: Iterable[str]) -> list[Module]:
        """The modules with errors, among these and all that they import."""
        visited = finished(self._walking(roots, self._known.sound))
        modules = (self.module(name) for name in visited if self.search(name).outline)
        return [module for module in modules if module.errors]

    def _walking(self, roots: Iterable[str], stops: Container[str]) -> Steps[Iterable[str]]:
        """Depth first, so that a module is judged after its imports. It yields only at work still to do."""
        visited: dict[str, None] = {}
        path: list[str] = []
        pending = [iter(roots)]
        while pending:
            name = next(pending[-1], None)
            if name is None:
                pending.pop()
                if path:
                    yield from self._judging(path.pop())
            elif name not in stops and name not in visited:
                visited[name] = None
                if name not in self._searches:
                    for place in self._places(name):
                        yield from self.files.parsing(place)
                if outline := self.search(name).outline:
                    path.append(name)
                    pending.append(iter(outline.imported_modules))
                    if name not in self._known.modules:
                        yield
                elif self.search(name).is_plain:
                    self._known.orderly.add(name)
        return visited

    def _judging(self, name: str) -> Steps[None]:
        known = self._known
        if name not in known.modules:
            yield from self._checking(name)
            yield
        module = self.module(name)
        imports = module.scope.outline.imported_modules
        if known.orderly.issuperset(imports) and self.search(name).is_plain:
            known.orderly.add(name)
            if known.sound.issuperset(imports) and not module.errors:
                known.sound.add(name)

    def _checking(self, name: str) -> Steps[Module]:
        resolved = self._resolved(name)
        source = self.files.source(resolved.scope.outline.path)
        assert isinstance(source, SourceFile)
        module = yield from self.cache.checking(source, resolved, self.scope)
        return self._known.modules.setdefault(name, module)

    def _resolved(self, name: str) -> Resolved:
        if name not in self._known.resolved:
            self._known.resolved[name] = self.cache.resolved(self._scope_inputs(name))
        return self._known.resolved[name]

    def _scope_inputs(self, name: str) -> ScopeInputs:
        outline, layout = self.search(name).outline, self.layout
        assert outline is not None
        inputs = ScopeInputs(name, outline, {}, {}, {})
        for wanted in outline.imported_modules:
            self._dependents.of_module.setdefault(wanted, set()).add(name)
            search = self.search(wanted)
            if found := search.outline:
                inputs.imported[wanted] = found
                package = layout.package_of(found.path) if layout.packages else None
                if package and package is not layout.package_of(outline.path):
                    inputs.exports[wanted] = Exports(package.name, package.exports)
            else:
                inputs.absences[wanted] = absence(wanted, search, layout, self.files)
        return inputs

    def successor(self, files: Files) -> Library:
        """The library of other files. It starts with all that their differences leave true."""
        later = self._copy(self.given, files)
        later._catch_up(set(later._touched_since(self.files)))
        return later

    def giving(self, given: Mapping[str, Path]) -> Library:
        """One in which these names mean these files."""
        other = self._copy({**self.given, **given}, self.files)
        other._known.forget(self._dependents.with_importers(given))
        # A link check may have asked whether one of them is in its program.
        other._known.links.clear()
        for name in given:
            other._searches.pop(name, None)
        return other

    def _copy(self, given: Mapping[str, Path], files: Files) -> Library:
        copy = Library(self.layout, given, files, self.cache)
        copy._searches, copy._looked_at = self._searches.copy(), self._looked_at.copy()
        copy._known, copy._dependents = self._known.copy(), self._dependents
        return copy

    def _touched_since(self, before: Files) -> Iterator[str]:
        files = self.files
        buffers = {*before.buffers, *files.buffers}
        paths = {path for path in buffers if before.buffers.get(path) is not files.buffers.get(path)}
        paths |= before.removed ^ files.removed
        if files.disk is not before.disk:
            for path in [path for path, entry in self._looked_at.items() if files.disk[path] is not entry]:
                del self._looked_at[path]
                paths.add(path)
            # The help for a missing module comes from the listings of folders.
            yield from (name for name, search in self._searches.items() if search.outline is None)
        for path in paths:
            yield from self._dependents.of_path.get(path, ())

    def _catch_up(self, touched: set[str]) -> None:
        """An edit to a body stops at its module, unless it changes what is referred to, or the verdict."""
        known, with_importers = self._known, self._dependents.with_importers
        searches = {name: self._searches.pop(name) for name in touched if name in self._searches}
        known.forget(with_importers(name for name in searches if self._may_differ(name, searches[name])))
        edited = {name: known.modules.pop(name) for name in searches if name in known.modules}
        for name, before in edited.items():
            now = self.module(name)
            if now.references != before.references:
                known.forget(with_importers([name]))
            elif now.errors and not before.errors:
                known.sound -= with_importers([name])

    def _may_differ(self, name: str, before: Search) -> bool:
        # A file on the disk is not read again until it is needed.
        is_open = before.outline is not None and before.outline.path in self.files.buffers
        return not is_open or self.search(name) != before


# MERGED: Hands a library on from one snapshot to the next.


class Shelves:
    def __init__(self) -> None:
        self.cache = Cache()
        # The entries whose imports were too many to check at once, and are not all checked yet.
        self.unsettled: set[Path] = set()
        self._shared: dict[Hashable, Library] = {}
        self._own: dict[Path, Library] = {}

    def shared(self, layout: Layout, files: Files) -> Library:
        last = self._shared.get(layout.key)
        library = self._shared[layout.key] = (
            _moved(last, files) if last else Library(layout, {}, files, self.cache)
        )
        return library

    def own(self, entry: Path, name: str, shared: Library) -> Library:
        """For an entry that a search for its name would not find, such as a `main.tb`."""
        last = self._own.get(entry)
        if last and (last.layout, last.given) == (shared.layout, {name: entry}):
            self._own[entry] = _moved(last, shared.files)
        else:
            self._own[entry] = shared.giving({name: entry})
        return self._own[entry]

    def release(self, entry: Path) -> None:
        self._own.pop(entry, None)

    def keep_only(self, entries: Set[Path], others: Set[Path], layouts: Iterable[Layout]) -> None:
        """Frees all but these files, and the libraries of these layouts in which one of them is."""
        self.unsettled &= entries
        wanted, keys = {*entries, *others}, {layout.key for layout in layouts}
        self._own = {key: one for key, one in self._own.items() if key in entries}
        self._shared = {
            key: one
            for key, one in self._shared.items()
            if key in keys and not wanted.isdisjoint(one.paths())
        }
        libraries = [*self._own.values(), *self._shared.values()]
        self.cache.keep_only(wanted.union(*(library.paths() for library in libraries)))


def _moved(library: Library, files: Files) -> Library:
    return library if library.files is files else library.successor(files)
