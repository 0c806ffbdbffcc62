"""Tries edits on one item without touching the project's cache, and collects the imports that they need."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from pathlib import Path

from touba_core.air.traversal import reachable
from touba_core.base.codes import Code, Error
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.refs import Ref
from touba_core.base.spans import Span
from touba_core.ide.edits import Edit, add_imports, joined
from touba_core.ide.quick_fixes.site import Confidence, EditSite, Fix, SourceProblem
from touba_core.project.layout import Layout
from touba_core.project.program import Program
from touba_core.semantics.declarations.check import check_declaration
from touba_core.semantics.facts import Facts
from touba_core.semantics.outline import kind_of
from touba_core.semantics.scope import Environment
from touba_core.semantics.symbols import Resolution, Symbol, symbol_for
from touba_core.semantics.types import BUILTINS, UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.chunk import parse_chunk, split


class Trial:
    def __init__(
        self, site: EditSite, edits: Iterable[Edit], imported: Collection[Ref] = (), declared: str = ""
    ) -> None:
        """Checks the edited item as if its module also had these imports and the text `declared`."""
        items = (chunk.item for chunk in map(parse_chunk, split(declared)))
        self._declared = [node for node in items if isinstance(node, tree.Declaration)]
        self._site = site
        self._imported = imported
        item = site.item
        text = item.chunk.text
        for span, new in reversed(joined(edits)):
            text = text[: max(span.start - item.offset, 0)] + new + text[span.end - item.offset :]
        self.chunk = parse_chunk(text)

    @cached_property
    def facts(self) -> Facts | None:
        node = self.chunk.item
        if not isinstance(node, tree.Declaration):
            return None
        environment = self._site.environment
        if self._imported or self._declared:
            environment = _Extended(environment, self._imported, self._declared)
        return check_declaration(self.chunk, node, environment)

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.chunk.diagnostics, *(self.facts.diagnostics if self.facts else ())]

    @property
    def added_errors(self) -> list[Error]:
        return [code for code, _ in _counted(self.diagnostics) - self._before if isinstance(code, Error)]

    @property
    def adds_grant(self) -> bool:
        return not set(_grants(self.chunk.item)) <= set(_grants(self._site.item.node))

    def removes(self, code: Code, message: str) -> bool:
        return _counted(self.diagnostics)[code, message] < self._before[code, message]

    def has_at(self, codes: Collection[Code], span: Span) -> bool:
        starts = (d.place.start for d in self.diagnostics if d.code in codes and isinstance(d.place, Span))
        return any(start == span.start or span.start < start < span.end for start in starts)

    @cached_property
    def _before(self) -> Counter[tuple[Code, str]]:
        return _counted(self._site.item.diagnostics)


class _Extended(Environment):
    """A module with a few more names. Its other symbols stay the real ones, so none is worked out again."""

    def __init__(self, real: Environment, imported: Iterable[Ref], declared: list[tree.Declaration]) -> None:
        scope = copy(real.scope)
        super().__init__(scope)
        refs = [*imported, *(Ref(kind_of(node), scope.module, node.name.text) for node in declared)]
        scope.names = scope.names | {ref.name: Resolution(ref) for ref in refs}
        symbols = (symbol_for(scope.module, scope.resolve, node, set()) for node in declared)
        self._added = {symbol.ref: symbol for symbol in symbols}
        self._real = real

    def symbol(self, ref: Ref) -> Symbol | None:
        return self._added.get(ref) or self._real.symbol(ref)

    def own_symbol(self, name: str, interface: str) -> Symbol | None:
        # With more names, the same interface may mean something else.
        return None


def if_it_fixes(
    p: SourceProblem,
    title: str,
    edits: Sequence[Edit],
    confidence: Confidence = Confidence.POSSIBLE,
    importer: Importer | None = None,
) -> Iterator[Fix]:
    """The fix, if it removes the problem and adds no error. Its edits lie within the item."""
    trial = Trial(p, edits, importer.imported if importer else ())
    if trial.removes(p.report.code, p.report.message) and not trial.added_errors:
        yield Fix(title, [*(importer.imports() if importer else ()), *edits], confidence, trial.adds_grant)


def _counted(diagnostics: list[Diagnostic]) -> Counter[tuple[Code, str]]:
    return Counter((diagnostic.code, diagnostic.message) for diagnostic in diagnostics)


def _grants(item: tree.Item | None) -> Iterator[tuple[str, ...]]:
    """What the item's clauses grant. Correcting a typo in one of them grants something new."""
    for clause in item.clauses if isinstance(item, tree.WithClauses) else ():
        match clause:
            case tree.Uses():
                yield "uses", clause.name.text
            case tree.MemoryLine():
                yield "memory", clause.memory.text, clause.access.text
            case tree.CallableBy():
                yield "callable_by", clause.kind.text, clause.caller.text
            case tree.Runs():
                yield "runs", clause.kind.text, clause.target.text
            case tree.Requires(labels=words) | tree.Secrets(handles=words):
                yield from ((clause.keyword.text, word.text) for word in words)


class Importer:
    """Collects the imports that new code needs, in the entry or in another module that may not exist yet."""

    def __init__(self, site: EditSite, module: str | None = None, path: Path | None = None) -> None:
        self.site = site
        self._name = module or site.program.entry.name
        self._module = site.program.modules.get(self._name)
        self._path = path or site.item.path
        self.imported: list[Ref] = []

    def make_visible(self, ref: Ref) -> bool:
        """Makes the declaration's name usable, by one more import if needed. False if that is impossible."""
        if ref.module == self._name or ref in self.imported:
            return True
        if self._module and ref.name in self._module.scope.names:
            return self._module.scope.resolve(ref.name).certain == ref
        if not (self.is_free(ref.name) and self.may_import(ref)):
            return False
        self.imported.append(ref)
        return True

    def is_free(self, name: str) -> bool:
        is_in_scope = self._module is not None and name in self._module.scope.names
        return not (is_in_scope or name in BUILTINS or any(ref.name == name for ref in self.imported))

    def type(self, of_type: Type) -> str | None:
        if ref := of_type.innermost:
            return str(of_type) if self.make_visible(ref) else None
        same_name = self._module and self._module.scope.resolve(of_type.name).ref
        return None if of_type is UNKNOWN or (same_name and same_name.kind == "type") else str(of_type)

    def imports(self) -> list[Edit]:
        if not (self._module and self.imported):
            return []
        return add_imports(self.site.snapshot, self._module, self.imported)

    def may_import(self, ref: Ref) -> bool:
        program = self.site.program
        source = self.site.snapshot.find_outline(program, ref.module)
        if source is None or not is_exported(program.layout, ref, source.path, self._path):
            return False
        if ref.module not in program.modules:
            return not self.site.snapshot.imports(source.path, self._name)
        return not _leads_to(program, ref.module, self._name)


def is_exported(layout: Layout, ref: Ref, declared_in: Path, used_in: Path) -> bool:
    package = layout.package_of(declared_in)
    return package is None or package is layout.package_of(used_in) or str(ref) in package.exports


def _leads_to(program: Program, start: str, goal: str) -> bool:
    def imports_of(name: str) -> list[str]:
        module = program.modules.get(name)
        return [line.module.text for line in module.scope.outline.imports.values()] if module else []

    return goal in reachable([start], imports_of)
