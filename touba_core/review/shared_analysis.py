"""Analyses many programs together, so that a module costs the same however many of them import it.

Each file is the entry of its own program, and a declaration's authority is nearly the same in all that link
it. Three things depend on the program:

- Which file a module's name means. Programs that disagree get a `SharedLinker` each.
- The length of a list in a field, which is taken from all the linked fields of its name. Programs that would
  change that for each other are analysed apart.
- The budgets, which are the lowest of the linked modules'. They are applied to the shared counts afterwards.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.authority.analysis import ENTRY_KINDS, Analysis
from touba_core.authority.call_graph import Range, field_lengths, iterated_fields, widest
from touba_core.base.refs import module_of, ref_kind
from touba_core.compiler.shared_linker import SharedLinker
from touba_core.manifest.model import Manifest
from touba_core.project.program import Program
from touba_core.review.analyses import WarningSet
from touba_core.review.places import LocatedFinding
from touba_core.runtime.options import Options
from touba_core.semantics.vocabulary import CALLABLE_KINDS

_START_KINDS = (*ENTRY_KINDS, "tool")


class AnalysedEntry(NamedTuple):
    """A declaration at which a run can start, with an analysis that says what its program's would."""

    ref: str
    # The file that declares it.
    path: Path
    analysis: Analysis
    sources: SharedLinker


class SharedAnalysis(NamedTuple):
    # Program by program. One of a file that is no program's entry may appear again, under other budgets.
    entries: list[AnalysedEntry]
    warnings: list[LocatedFinding]
    # There is one at least, even if no program has an entry.
    analyses: list[Analysis]


def analyse_together(programs: Iterable[tuple[Program, Manifest | None]], options: Options) -> SharedAnalysis:
    """Analyses programs that have no errors, each under its manifest. It does not keep the programs."""
    linkers: list[SharedLinker] = []
    given: list[tuple[SharedLinker, str, Manifest | None]] = []
    for program, manifest in programs:
        if not (linker := next((one for one in linkers if one.admit(program)), None)):
            linkers.append(linker := SharedLinker())
            linker.admit(program)
        given.append((linker, program.entry.name, manifest))
    files = {linker.modules[module].path for linker, module, _ in given}
    entry_modules: dict[SharedLinker, list[str]] = {}
    for linker, module, _ in given:
        entry_modules.setdefault(linker, []).append(module)
    planners = {
        linker: _Planner(linker, modules, files, options) for linker, modules in entry_modules.items()
    }
    planned = [one for linker, module, manifest in given for one in planners[linker].plan(module, manifest)]

    analyses: dict[_View, Analysis] = {}
    warnings = WarningSet()
    for linker, planner in planners.items():
        for group in planner.groups:
            whole = Analysis(linker.document(group.module, group.roots), group.manifest, options)
            warnings.count_callers(whole, linker)
            for view in group.views.values():
                analyses[view] = whole.narrowed(view.starts, view.budgets)
                warnings.add(analyses[view], linker)
    entries = [
        AnalysedEntry(ref, view.linker.modules[module_of(ref)].path, analyses[view], view.linker)
        for ref, view in planned
    ]
    return SharedAnalysis(entries, list(warnings), list(analyses.values()))


class _Context(NamedTuple):
    """What some declarations, with all that they need, bring to a program that links them."""

    budgets: Mapping[str, int] = {}
    # These two hold only the names of fields that some body iterates over, and that differ in their bounds.
    lengths: Mapping[str, Range] = {}
    iterated: frozenset[str] = frozenset()
    # Whether one of them is in a file that is no program's entry.
    has_dependency: bool = False

    def merged(self, other: _Context) -> _Context:
        if other in (self, _NOTHING):
            return self
        if self == _NOTHING:
            return other
        budgets = {kind: min(value, self.budgets.get(kind, value)) for kind, value in other.budgets.items()}
        lengths = {name: widest([one, self.lengths.get(name, one)]) for name, one in other.lengths.items()}
        return _Context(
            {**self.budgets, **budgets},
            {**self.lengths, **lengths},
            self.iterated | other.iterated,
            self.has_dependency or other.has_dependency,
        )

    def is_unaffected_by(self, other: _Context) -> bool:
        """Whether its loops have the same bounds when the other's types are linked too."""
        return all(
            name in self.lengths and widest([self.lengths[name], other.lengths[name]]) == self.lengths[name]
            for name in self.iterated & other.lengths.keys()
        )


_NOTHING = _Context()


@dataclass(eq=False)
class _View:
    """The programs of a group that have the same budgets."""

    linker: SharedLinker
    budgets: Mapping[str, int]
    starts: list[str] = field(default_factory=list)
    # The imported declarations that have been searched for starts.
    searched: set[str] = field(default_factory=set)


@dataclass
class _Group:
    """Programs that are linked into one document."""

    module: str
    manifest: Manifest | None
    context: _Context = _NOTHING
    roots: list[str] = field(default_factory=list)
    views: dict[frozenset[tuple[str, int]], _View] = field(default_factory=dict)

    def accepts(self, context: _Context, manifest: Manifest | None) -> bool:
        own = self.context
        return manifest is self.manifest and own.is_unaffected_by(context) and context.is_unaffected_by(own)


class _Planner:
    """Sorts the programs of one linker into groups, and finds what each has to report."""

    def __init__(self, linker: SharedLinker, modules: list[str], files: Set[Path], options: Options) -> None:
        self.groups: list[_Group] = []
        self._linker, self._files = linker, files
        self._imports = {module: linker.imported_refs(module) for module in modules}
        self._budgets = {module: linker.budgets(module) for module in linker.modules}
        linked = linker.link_order(ref for module in modules for ref in self._roots(module))
        self._contexts = self._own_contexts(linked, options)
        # One pass is enough unless there is recursion, and the last pass shows that nothing is left.
        is_settled = False
        while not is_settled:
            is_settled = True
            for ref in linked:
                before = self._contexts[ref]
                self._contexts[ref] = self._merged(before, linker.needs(ref))
                is_settled &= self._contexts[ref] == before

    def plan(self, module: str, manifest: Manifest | None) -> Iterator[tuple[str, _View]]:
        """Puts a module's program in a group, and lists its starts that no other program reports."""
        roots = self._roots(module)
        context = self._merged(_Context(self._budgets[module]), roots)
        if not (group := next((one for one in self.groups if one.accepts(context, manifest)), None)):
            self.groups.append(group := _Group(module, manifest))
        group.context = group.context.merged(context)
        group.roots += roots
        view = group.views.setdefault(
            frozenset(context.budgets.items()), _View(self._linker, context.budgets)
        )
        imported = self._linker.link_order(
            self._imports[module], lambda ref: ref in view.searched or not self._contexts[ref].has_dependency
        )
        view.searched.update(imported)
        refs = [*self._linker.own_refs(module), *filter(self._is_dependency, imported)]
        starts = [ref for kind in _START_KINDS for ref in refs if ref_kind(ref) == kind]
        view.starts += starts
        return ((ref, view) for ref in starts)

    def _roots(self, module: str) -> list[str]:
        return [*self._linker.own_refs(module), *self._imports[module]]

    def _is_dependency(self, ref: str) -> bool:
        return self._linker.modules[module_of(ref)].path not in self._files

    def _merged(self, context: _Context, refs: Iterable[str]) -> _Context:
        for ref in refs:
            context = context.merged(self._contexts[ref])
        return context

    def _own_contexts(self, linked: list[str], options: Options) -> dict[str, _Context]:
        declared: dict[str, list[tuple[str, Range]]] = {}
        iterated: dict[str, set[str]] = {}
        bounds: dict[str, set[Range]] = {}
        for ref in linked:
            definition, graph, _ = self._linker.lowered(ref)
            if isinstance(definition, air.TypeDefinition):
                declared[ref] = list(field_lengths(definition))
                for name, length in declared[ref]:
                    bounds.setdefault(name, set()).add(length)
            elif graph and isinstance(definition, air.Function | air.Skill | air.Strategy):
                iterated[ref] = iterated_fields(definition, graph, options)
        contested = {name for names in iterated.values() for name in names if len(bounds.get(name, ())) > 1}

        def own(ref: str) -> _Context:
            fields = [(name, length) for name, length in declared.get(ref, ()) if name in contested]
            context = _Context(
                self._budgets[module_of(ref)] if ref_kind(ref) in CALLABLE_KINDS else {},
                {name: widest(one for its, one in fields if its == name) for name, _ in fields},
                frozenset(contested.intersection(iterated.get(ref, ()))),
                self._is_dependency(ref),
            )
            return _NOTHING.merged(context)

        return {ref: own(ref) for ref in linked}
