"""Lowers the declarations of many programs once each, and links any of them into a document to analyse."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from weakref import WeakKeyDictionary

from touba_core.air import model as air
from touba_core.air.traversal import reachable
from touba_core.base.refs import Ref, module_of, name_of, ref_kind
from touba_core.compiler.linker import definitions_of, dependencies
from touba_core.compiler.lower_declarations import Lowered, ModuleLowering
from touba_core.project.module import Item, Module
from touba_core.project.module_cache import ModuleResolver
from touba_core.project.program import Program


class SharedLinker:
    """The modules of some programs, which all agree on the file that each module's name means."""

    def __init__(self) -> None:
        self.modules: dict[str, Module] = {}
        # The names that are known to mean the same to a resolver as here, as do all that they import.
        self._agreed: WeakKeyDictionary[ModuleResolver, set[str]] = WeakKeyDictionary()
        self._lowerings: dict[str, ModuleLowering] = {}
        self._lowered: dict[str, Lowered] = {}
        self._needs: dict[str, list[str]] = {}

    def admit(self, program: Program) -> bool:
        """Adds a program that has no errors, unless one of its names already means another file."""
        resolver = program.resolver
        agreed = self._agreed.get(resolver, set())

        def conflicts(name: str) -> bool:
            return name in self.modules and self.modules[name].path != resolver.module(name).path

        def imports(name: str) -> list[str]:
            wanted = () if conflicts(name) else resolver.module(name).scope.outline.imported_modules
            return [one for one in wanted if one not in agreed]

        names = reachable([program.entry.name], imports)
        if any(map(conflicts, names)):
            return False
        for name in names:
            if name not in self.modules:
                self.modules[name] = resolver.module(name)
                self._lowerings[name] = ModuleLowering(self.modules[name], Path())
        self._agreed.setdefault(resolver, agreed).update(names)
        return True

    def declaration(self, ref: Ref) -> Item | None:
        module = self.modules.get(ref.module)
        return module.declaration(ref.name) if module else None

    def own_refs(self, module: str) -> list[str]:
        return list(map(str, self.modules[module].scope.outline.refs))

    def imported_refs(self, module: str) -> list[str]:
        """What a module imports. Its program links these, its own declarations, and what they need."""
        return [line.target_ref for line in self._lowerings[module].imports()]

    def budgets(self, module: str) -> dict[str, int]:
        """The values of the module's own `limits run`."""
        return {kind: limit.value for kind, limit in self._lowerings[module].limits().items()}

    def lowered(self, ref: str) -> Lowered:
        if ref not in self._lowered:
            definition, graph, _ = self._lowerings[module_of(ref)].declaration(name_of(ref))
            self._lowered[ref] = Lowered(definition, graph)
        return self._lowered[ref]

    def needs(self, ref: str) -> list[str]:
        """The declarations that must be linked with this one."""
        if ref not in self._needs:
            # `uses` may name a trigger, but that does not link it.
            wanted = dict.fromkeys(dependencies(self.lowered(ref)))
            self._needs[ref] = [one for one in wanted if ref_kind(one) != "trigger"]
        return self._needs[ref]

    def link_order(self, refs: Iterable[str], skips: Callable[[str], bool] = lambda _: False) -> list[str]:
        """Lists these declarations, each after all that it needs. It does not go into those that it skips."""
        order: list[str] = []
        seen: set[str] = set()
        stack = [("", iter(refs))]
        while stack:
            need = next((one for one in stack[-1][1] if one not in seen and not skips(one)), None)
            if need is None:
                order.append(stack.pop()[0])
            else:
                seen.add(need)
                stack.append((need, iter(self.needs(need))))
        return order[:-1]

    def document(self, module: str, refs: Iterable[str]) -> air.Document:
        """Links declarations and all that they need. It lacks budgets and trace points, so do not run it."""
        linked = [self.lowered(ref) for ref in self.link_order(refs)]
        return air.Document(
            module=self._lowerings[module].identity(),
            definitions=definitions_of(linked),
            execution_graphs=[lowered.graph for lowered in linked if lowered.graph],
            trace_points=[],
        )
