"""Finds, checks and caches modules, and carries the results from one snapshot to the next.

`ModuleCache` lives as long as the workspace. It holds one `CheckCache` of results by file, and the latest
`ModuleResolver` for each layout.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Set
from dataclasses import field
from pathlib import Path
from typing import NamedTuple

from touba_core.base.cooperative import Steps, checkpoint, finished
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.project.disk import DiskEntry, Files, Unreadable
from touba_core.project.layout import Layout, ModuleSearch, search_among
from touba_core.project.missing_modules import missing_module
from touba_core.project.module import Module
from touba_core.project.tree_cache import EvictableChunk
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Facts
from touba_core.semantics.header import Exports, MissingModule, check_header
from touba_core.semantics.link import LinkContext, LinkInput, LinkResult, LinkSummaries, check_links
from touba_core.semantics.outline import Outline, interfaces_of
from touba_core.semantics.reach import components, depth_first, stops_of
from touba_core.semantics.scope import Environment, Scope
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import SourceFile

# A module is checked once the walk of imports is this far below it. Few of its lookups lead any deeper.
_MAX_UNCHECKED_DEPTH = 8


class ScopeInputs(NamedTuple):
    module: str
    outline: Outline
    imported: dict[str, Outline]
    missing_modules: dict[str, MissingModule]
    exports: dict[str, Exports]


class ResolvedModule(NamedTuple):
    inputs: ScopeInputs
    scope: Scope
    header: dict[int, Facts]


def _are_same(first: dict[int, Facts], second: dict[int, Facts]) -> bool:
    """Whether two checks of one header have found no fault, and the same meanings."""
    pairs = ((first[ordinal], second[ordinal]) for ordinal in first)
    return first.keys() == second.keys() and all(
        one.meanings == other.meanings and not (one.diagnostics or other.diagnostics) for one, other in pairs
    )


class _CheckedModule(NamedTuple):
    module: Module
    # The scopes of the other modules whose symbols its declarations looked up.
    scopes_read: dict[str, Scope | None]


@light_dataclass()
class CheckCache:
    """The outline, scope and facts last computed for each file.

    Nothing here is invalidated. Each result is stored with its inputs, and is reused only if they are the
    same, so a snapshot of any age gets right answers.
    """

    _outlines: dict[Path, tuple[SourceFile, Outline]] = field(default_factory=dict)
    _resolved: dict[Path, ResolvedModule] = field(default_factory=dict)
    _checked: dict[Path, _CheckedModule] = field(default_factory=dict)

    def outline(self, path: Path, file: SourceFile) -> Outline:
        """The file's outline, which is the same object for as long as its interfaces are the same."""
        last_file, outline = self._outlines.get(path, (None, None))
        if outline is None or (last_file is not file and outline.interfaces != interfaces_of(file)):
            outline = Outline(path, file)
        self._outlines[path] = (file, outline)
        return outline

    def resolved(self, inputs: ScopeInputs) -> ResolvedModule:
        last = self._resolved.get(inputs.outline.path)
        if last and last.inputs == inputs:
            return last
        scope = Scope(inputs.module, inputs.outline, inputs.imported, last.scope if last else None)
        header = check_header(scope, inputs.missing_modules, inputs.exports)
        # An edit to one interface comes here for every importer, while older snapshots keep their results.
        if last and last.scope.names == scope.names:
            scope.names = last.scope.names
            if last.scope.outline is scope.outline and _are_same(last.header, header):
                header = last.header
        found = ResolvedModule(inputs, scope, header)
        self._resolved[inputs.outline.path] = found
        return found

    def checking(
        self, file: SourceFile, resolved: ResolvedModule, scope_of: Callable[[str], Scope | None]
    ) -> Steps[Module]:
        scope = resolved.scope
        last = self._checked.get(scope.outline.path)
        same_scopes = (
            last is not None
            and last.module.scope is scope
            and all(scope_of(name) is read for name, read in last.scopes_read.items())
        )
        if last and same_scopes and last.module.file is file:
            return last.module
        environment = Environment(scope, scope_of)
        cached = last.module.declarations if last else {}
        declarations: dict[Chunk, Facts] = {}
        for chunk in file.items:
            facts = cached.get(chunk)
            if facts and (same_scopes or facts.lookups.still_hold(environment)):
                declarations[chunk] = facts
            elif isinstance(chunk, EvictableChunk):
                yield
                declarations[chunk] = chunk.check(environment)
            elif isinstance(chunk.item, tree.Declaration):
                yield
                declarations[chunk] = check_declaration(chunk, chunk.item, environment)
        read = {**last.scopes_read} if last and same_scopes else {}
        module = Module(file, scope, resolved.header, declarations)
        self._checked[scope.outline.path] = _CheckedModule(module, read | environment.scopes_read)
        return module

    def keep_only(self, paths: Set[Path]) -> None:
        for table in (self._outlines, self._resolved, self._checked):
            for path in table.keys() - paths:
                del table[path]


class _ImportSummary(NamedTuple):
    """What a module's imports lead to, itself included."""

    # A set of modules, with a bit for each. Sets of names would take quadratic memory on a chain.
    modules: int
    # The stops of a walk to the import cycles, and of one to the modules with errors.
    to_cycles: tuple[str, ...]
    to_errors: tuple[str, ...]


_OF_MISSING_MODULE = _ImportSummary(0, (), ())


@light_dataclass()
class ModuleResults:
    """A resolver's results, by module name.

    Each depends on the modules that its module imports, directly or not. So forgetting a module requires
    forgetting its importers too, and nothing else.
    """

    resolved: dict[str, ResolvedModule] = field(default_factory=dict)
    modules: dict[str, Module] = field(default_factory=dict)
    links: dict[str, LinkResult] = field(default_factory=dict)
    link_summaries: dict[str, LinkSummaries] = field(default_factory=dict)
    import_summaries: dict[str, _ImportSummary] = field(default_factory=dict)
    # The modules that, with all their imports, are checked, and are unambiguous or missing.
    settled: set[str] = field(default_factory=set)

    def copy(self) -> ModuleResults:
        return ModuleResults(*(table.copy() for table in vars(self).values()))

    def forget(self, names: Set[str]) -> None:
        self.settled -= names
        for table in (self.resolved, self.modules, self.links, self.link_summaries, self.import_summaries):
            for name in table.keys() & names:
                del table[name]


@light_dataclass()
class Dependents:
    """The modules that depend on each path and module.

    It only grows, and a resolver shares it with its successors. A stale entry costs work, but is safe.
    """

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


class ModuleResolver:
    """The modules that imports find in one snapshot, each read and checked when it is first asked for.

    All the programs with one layout share a resolver, so a module costs the same however many import it.
    `overrides` gives the files of modules that are not to be searched for.
    """

    def __init__(
        self, layout: Layout, overrides: Mapping[str, Path], files: Files, cache: CheckCache
    ) -> None:
        self.layout = layout
        self.overrides = overrides
        self.files = files
        self.cache = cache
        self._searches: dict[str, ModuleSearch] = {}
        self._results = ModuleResults()
        self._looked_at: dict[Path, DiskEntry] = {}
        self._dependents = Dependents()
        # Each module's bit in the import summaries. It only grows, and copies share it.
        self._bits: dict[str, int] = {}

    def read(self, path: Path) -> Outline | Unreadable:
        source = self.files.source(path)
        return source if isinstance(source, Unreadable) else self.cache.outline(path, source)

    def _files_for(self, name: str) -> list[Path]:
        """The existing files among this module's candidate paths."""
        if name in self.overrides:
            candidates = found = [self.overrides[name]]
        else:
            candidates = self.layout.candidates(name)
            found = list(filter(None, map(self.files.find, candidates)))
        for path in {*candidates, *found}:
            self._dependents.of_path.setdefault(path, set()).add(name)
            if path.is_absolute():
                self._looked_at[path] = entry = self.files.disk[path]
                # A buffer that is opened there is identified by its real path.
                self._dependents.of_path.setdefault(entry.real, set()).add(name)
        return found

    def search(self, name: str) -> ModuleSearch:
        if name not in self._searches:
            self._searches[name] = search_among(
                name, {path: self.read(path) for path in self._files_for(name)}
            )
        return self._searches[name]

    def paths(self) -> Iterator[Path]:
        """The paths of the files that were read."""
        return (path for search in self._searches.values() for path in search.hits)

    def names_of(self, path: Path) -> Iterator[str]:
        """The names for which a search has found this file."""
        for name in self._dependents.of_path.get(path, ()):
            if (search := self._searches.get(name)) and search.outline and search.outline.path == path:
                yield name

    def scope(self, name: str) -> Scope | None:
        return self._resolved(name).scope if self.search(name).outline else None

    def module(self, name: str) -> Module:
        """The checked module of this name, which must exist."""
        return self._results.modules.get(name) or finished(self._checking(name))

    def link_input(self, name: str) -> LinkInput:
        module = self.module(name)
        return LinkInput(module.scope, module.references)

    def linked(self, entry: str, has_module: Callable[[str], bool]) -> LinkResult:
        results = self._results
        if entry not in results.links:
            for name in self.layout.preloaded:
                self._dependents.of_module.setdefault(name, set()).add(entry)
            context = LinkContext(
                self.link_input,
                has_module,
                lambda name: self._import_summary(name).to_cycles,
                lambda name: results.link_summaries.setdefault(name, LinkSummaries()),
            )
            results.links[entry] = check_links(entry, context)
        return results.links[entry]

    def checking_imports(self, roots: Iterable[str]) -> Steps[bool]:
        """Checks these modules and all that they import. Returns whether each search was unambiguous.

        It goes depth first, settles each module after its imports, and yields only where work remains.
        """
        settled = self._results.settled
        visited: set[str] = set()
        path: list[str] = []
        pending = [iter(roots)]
        while pending:
            name = next(pending[-1], None)
            if name is None:
                pending.pop()
                if path:
                    yield from self._settling(path.pop())
            elif name not in settled and name not in visited:
                visited.add(name)
                yield from self._parsing(name)
                if outline := self.search(name).outline:
                    path.append(name)
                    pending.append(iter(outline.imported_modules))
                    if name not in self._results.modules:
                        yield
                    if len(path) >= _MAX_UNCHECKED_DEPTH:
                        yield from self._checking_early(path[-_MAX_UNCHECKED_DEPTH])
                elif self.search(name).is_unambiguous:
                    settled.add(name)
        if not all(self.search(name).is_unambiguous for name in visited):
            return False
        # Those on and above an import cycle could not be settled one by one.
        settled |= visited
        return True

    def _checking_early(self, name: str) -> Steps[None]:
        """Checks a module high in a long chain of imports, before a `TreeCache` has dropped its trees."""
        if name not in self._results.modules:
            for imported in self._imports(name):
                yield from self._parsing(imported)
            yield from self._checking(name)

    def _parsing(self, name: str) -> Steps[None]:
        if name not in self._searches:
            for place in self._files_for(name):
                yield from self.files.parsing(place)

    def _settling(self, name: str) -> Steps[None]:
        results = self._results
        if name not in results.modules:
            yield from self._checking(name)
            yield
        if results.settled.issuperset(self._imports(name)) and self.search(name).is_unambiguous:
            results.settled.add(name)

    def modules_with_errors(self, roots: Iterable[str]) -> list[Module]:
        """The modules with errors, among these and all that they import."""

        def to_walk(names: Iterable[str]) -> list[str]:
            return [stop for name in names for stop in self._import_summary(name).to_errors]

        names = depth_first(to_walk(roots), lambda name: to_walk(self._imports(name)))
        return [module for module in map(self.module, names) if module.errors]

    def are_settled(self, roots: Iterable[str]) -> bool:
        """Whether these modules and all that they import are checked, and no search for one was ambiguous."""
        return self._results.settled.issuperset(roots)

    def summarize(self, roots: Iterable[str]) -> None:
        """Makes sure that `leads_to` has an answer for these modules."""
        for root in roots:
            self._import_summary(root)

    def leads_to(self, roots: Iterable[str], name: str) -> bool | None:
        """Whether this module is among these and all that they import, or None if only a walk can tell."""
        modules = 0
        for root in roots:
            if (summary := self._results.import_summaries.get(root)) is None:
                return None
            modules |= summary.modules
        return name in self._bits and bool(modules >> self._bits[name] & 1)

    def _imports(self, name: str) -> list[str]:
        outline = self.search(name).outline
        return list(outline.imported_modules) if outline else []

    def _import_summary(self, root: str) -> _ImportSummary:
        known = self._results.import_summaries
        if root in known:
            return known[root]
        for members, imported, is_cycle in components(root, self._imports, known.__contains__):
            if not self.search(members[0]).outline:
                known[members[0]] = _OF_MISSING_MODULE
                continue
            below = [known[name] for name in imported]
            modules = sum(1 << self._bits.setdefault(name, len(self._bits)) for name in members)
            for summary in below:
                modules |= summary.modules
            for name in members:
                has_errors = bool(self.module(name).errors)
                to_cycles = stops_of(name, is_cycle, (summary.to_cycles for summary in below))
                to_errors = stops_of(name, is_cycle or has_errors, (summary.to_errors for summary in below))
                known[name] = _ImportSummary(modules, to_cycles, to_errors)
        return known[root]

    def _checking(self, name: str) -> Steps[Module]:
        resolved = self._resolved(name)
        source = self.files.source(resolved.scope.outline.path)
        assert isinstance(source, SourceFile)
        module = yield from self.cache.checking(source, resolved, self.scope)
        return self._results.modules.setdefault(name, module)

    def _resolved(self, name: str) -> ResolvedModule:
        if name not in self._results.resolved:
            self._results.resolved[name] = self.cache.resolved(self._scope_inputs(name))
        return self._results.resolved[name]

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
                inputs.missing_modules[wanted] = missing_module(wanted, outline, search, layout, self.files)
        return inputs

    def successor(self, files: Files) -> ModuleResolver:
        """A resolver for a later version of the files, with every result that is still valid."""
        later = self._copy(self.overrides, files)
        later._invalidate(set(later._touched_since(self.files)))
        return later

    def with_overrides(self, overrides: Mapping[str, Path]) -> ModuleResolver:
        """A copy of this resolver in which these module names mean these files."""
        other = self._copy({**self.overrides, **overrides}, self.files)
        other._results.forget(self._dependents.with_importers(overrides))
        # A link check may have asked whether one of them is in its program.
        other._results.links.clear()
        for name in overrides:
            other._searches.pop(name, None)
        return other

    def _copy(self, overrides: Mapping[str, Path], files: Files) -> ModuleResolver:
        copy = ModuleResolver(self.layout, overrides, files, self.cache)
        copy._searches, copy._looked_at = self._searches.copy(), self._looked_at.copy()
        copy._results, copy._dependents = self._results.copy(), self._dependents
        copy._bits = self._bits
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

    def _invalidate(self, touched: set[str]) -> None:
        """Forgets the results that changes to these modules may affect.

        An edit to a body affects importers only if it changes what the body refers to, or brings the first
        error.
        """
        results, with_importers = self._results, self._dependents.with_importers
        searches = {name: self._searches.pop(name) for name in touched if name in self._searches}
        results.forget(with_importers(name for name in searches if self._may_differ(name, searches[name])))
        edited = {name: results.modules.pop(name) for name in searches if name in results.modules}
        for name, before in edited.items():
            now = self.module(name)
            if now.references != before.references:
                results.forget(with_importers([name]))
            elif now.errors and not before.errors:
                for importer in with_importers([name]):
                    results.import_summaries.pop(importer, None)

    def _may_differ(self, name: str, before: ModuleSearch) -> bool:
        checkpoint()
        # A file on the disk is not read again until it is needed.
        is_open = before.outline is not None and before.outline.path in self.files.buffers
        return not is_open or self.search(name) != before


class ModuleCache:
    def __init__(self) -> None:
        self.cache = CheckCache()
        # The entries whose imports were too many to check at once, and are not all checked yet.
        self.unsettled: set[Path] = set()
        self._shared: dict[Hashable, ModuleResolver] = {}
        self._own: dict[Path, ModuleResolver] = {}

    def shared(self, layout: Layout, files: Files, known: ModuleResolver | None = None) -> ModuleResolver:
        """A layout's resolver for these files. It is derived from `known`, or else from the last one used."""
        last = known or self._shared.get(layout.key)
        resolver = self._shared[layout.key] = (
            _updated(last, files) if last else ModuleResolver(layout, {}, files, self.cache)
        )
        return resolver

    def own(self, entry: Path, name: str, shared: ModuleResolver) -> ModuleResolver:
        """A private resolver for an entry that a search for its name would not find, such as `main.tb`."""
        last = self._own.get(entry)
        if last and (last.layout, last.overrides) == (shared.layout, {name: entry}):
            self._own[entry] = _updated(last, shared.files)
        else:
            self._own[entry] = shared.with_overrides({name: entry})
        return self._own[entry]

    def release(self, entry: Path) -> None:
        self._own.pop(entry, None)

    def keep_only(self, entries: Set[Path], others: Set[Path], layouts: Iterable[Layout]) -> None:
        """Frees everything but these files, and the resolvers of these layouts that hold one of them."""
        self.unsettled &= entries
        wanted, keys = {*entries, *others}, {layout.key for layout in layouts}
        self._own = {key: one for key, one in self._own.items() if key in entries}
        self._shared = {
            key: one
            for key, one in self._shared.items()
            if key in keys and not wanted.isdisjoint(one.paths())
        }
        resolvers = [*self._own.values(), *self._shared.values()]
        self.cache.keep_only(wanted.union(*(resolver.paths() for resolver in resolvers)))


def _updated(resolver: ModuleResolver, files: Files) -> ModuleResolver:
    return resolver if resolver.files is files else resolver.successor(files)
