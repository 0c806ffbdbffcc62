"""Links a program into one AIR document: its entry module, then all that it needs from the others."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from touba_core.air import model as air
from touba_core.air.digest import render
from touba_core.base.refs import Ref, TypeRef, ref_kind
from touba_core.compiler.checked_item import SourceLocator, source_root
from touba_core.compiler.lower_declarations import Lowered, ModuleLowering
from touba_core.project.module import Module
from touba_core.project.program import Program
from touba_core.semantics.vocabulary import CALLABLE_KINDS

_ARRAYS = {
    "type": "types",
    "memory": "memories",
    "constant": "constants",
    "function": "functions",
    "tool": "tools",
    "skill": "skills",
    "agent": "agents",
    "strategy": "strategies",
    "trigger": "triggers",
}


class _ImportedModule:
    """What linking takes from a module that is not the entry. Each part is lowered once."""

    def __init__(self, module: Module, root: Path) -> None:
        self._lowering = ModuleLowering(module, root)
        self._declarations: dict[str, tuple[Lowered, list[str]]] = {}

    @cached_property
    def imports(self) -> list[air.Import]:
        return self._lowering.imports()

    @cached_property
    def limits(self) -> dict[str, air.Limit]:
        return self._lowering.limits()

    def declaration(self, name: str) -> tuple[Lowered, list[str]]:
        """A declaration, and its dependencies."""
        if name not in self._declarations:
            lowered = self._lowering.declaration(name)
            self._declarations[name] = lowered, list(dict.fromkeys(dependencies(lowered)))
        return self._declarations[name]


class LoweringCache:
    """Lets programs that are compiled one after another share the lowering of what they import."""

    def __init__(self) -> None:
        self._modules: dict[tuple[Module, Path], _ImportedModule] = {}

    def imported(self, module: Module, root: Path) -> _ImportedModule:
        if (key := (module, root)) not in self._modules:
            self._modules[key] = _ImportedModule(module, root)
        return self._modules[key]


def compile_program(
    program: Program, shared: LoweringCache | None = None, *, extra: Iterable[str] = ()
) -> air.Document:
    """The program's AIR. `extra` are declarations of its modules to link even if nothing uses them."""
    if program.errors:
        raise ValueError("A program with errors has no AIR.")
    return _DocumentLinker(program, shared or LoweringCache()).document(extra)


def _ref(identity: str) -> Ref:
    ref = Ref.parse(identity)
    assert ref is not None
    return ref


def definitions_of(declarations: Iterable[Lowered]) -> air.Definitions:
    arrays: dict[str, list[Any]] = {name: [] for name in _ARRAYS.values()}
    for lowered in declarations:
        arrays[_ARRAYS[ref_kind(lowered.definition.id)]].append(lowered.definition)
    return air.Definitions(**arrays)


class _DocumentLinker:
    def __init__(self, program: Program, shared: LoweringCache) -> None:
        root = source_root(program)
        self._modules = {name: shared.imported(module, root) for name, module in program.modules.items()}
        self._entry = ModuleLowering(program.entry, root)
        self._linked = {lowered.definition.id: lowered for lowered in self._entry.declarations()}
        self._imports = {line.target_ref: line for line in self._entry.imports()}
        self._unlisted_imports: dict[str, list[air.Import]] = {}
        self._modules_with_callables: set[str] = set()

    def document(self, extra: Iterable[str]) -> air.Document:
        own_graphs = list(self._graphs())
        # A trigger's target and constants are the entry's own or among its imports.
        self._link(list(self._imports))
        self._link(need for graph in own_graphs for need in _graph_dependencies(graph))
        self._link(extra)
        # The reference omits an approval's context, and its output then does not load. Linking these
        # last leaves every document that it gets right as it is.
        approvals = [
            node for graph in self._graphs() for node in graph.nodes if node.kind == "human_approval"
        ]
        self._link(_constants(handle for node in approvals for handle in node.context_refs))
        definitions, limits = definitions_of(self._linked.values()), self._limits()
        has_tool_approval = any(tool.approval_policy is not None for tool in definitions.tools)
        return air.Document(
            required_features=[air.TOOL_APPROVAL_FEATURE] if has_tool_approval else [],
            module=self._entry.identity(),
            imports=list(self._imports.values()),
            budgets=air.Budgets(run=limits) if limits else None,
            definitions=definitions,
            execution_graphs=list(self._graphs()),
            trace_points=[point for lowered in self._linked.values() for point in lowered.trace_points],
        )

    def _graphs(self) -> Iterator[air.Graph]:
        return (lowered.graph for lowered in self._linked.values() if lowered.graph)

    def _link(self, identities: Iterable[str]) -> None:
        """Adds each declaration after its dependencies, without recursion since chains can be very long.

        The checker has refused every cycle outside the entry module.
        """
        waiting: list[tuple[Ref, Lowered]] = []
        pending = [iter(identities)]
        while pending:
            need = next(pending[-1], None)
            if need is None:
                pending.pop()
                if waiting:
                    self._append(*waiting.pop())
            # `uses` may name a trigger, but only the entry's triggers reach AIR.
            elif need not in self._linked and (ref := _ref(need)).kind != "trigger":
                lowered, needs = self._modules[ref.module].declaration(ref.name)
                waiting.append((ref, lowered))
                pending.append(iter(needs))

    def _append(self, ref: Ref, lowered: Lowered) -> None:
        self._linked[lowered.definition.id] = lowered
        if ref.kind in CALLABLE_KINDS:
            self._modules_with_callables.add(ref.module)
        if ref.module not in self._unlisted_imports:
            self._unlisted_imports[ref.module] = self._modules[ref.module].imports
        still_unlisted = []
        for line in self._unlisted_imports[ref.module]:
            if line.target_ref in self._linked:
                self._imports.setdefault(line.target_ref, line)
            else:
                still_unlisted.append(line)
        self._unlisted_imports[ref.module] = still_unlisted

    def _limits(self) -> dict[str, air.Limit]:
        """The run's budgets. The lowest wins, so an import can never raise one. A tie keeps the first."""
        limits = self._entry.limits()
        for module in sorted(self._modules_with_callables):
            for name, limit in self._modules[module].limits.items():
                if name not in limits or limit.value < limits[name].value:
                    limits[name] = limit
        return dict(sorted(limits.items()))


# What must be linked before a definition, in the order that fixes the bytes of the document


def dependencies(lowered: Lowered) -> Iterator[str]:
    match definition := lowered.definition:
        case air.TypeDefinition():
            yield from _types(field.type_ref for field in definition.fields)
        case air.Constant():
            yield from _types([definition.type_ref])
        case air.Function():
            yield from _signature(definition.signature)
        case air.Tool():
            yield from _signature(definition.signature)
            yield from (access.memory_ref for access in definition.memory_accesses)
        case air.Skill() | air.Strategy():
            yield from _signature(definition.signature)
            yield from _permissions(definition)
        case air.Agent():
            yield from _permissions(definition)
            yield from _signature(definition.signature)
    if lowered.graph:
        yield from _graph_dependencies(lowered.graph)


def _graph_dependencies(graph: air.Graph) -> Iterator[str]:
    for node in graph.nodes:
        if target := air.target_of(node):
            yield target
        yield from _constants(air.handles_of(node))
    for expression in graph.expressions:
        yield from _types([expression.type_ref])
        yield from _constants(
            [*expression.operands, *(field.value_ref for field in expression.record_fields)]
        )


def _constants(handles: Iterable[str]) -> Iterator[str]:
    return (handle for handle in handles if ref_kind(handle) == "constant")


def _permissions(owner: air.Skill | air.Strategy | air.Agent) -> list[str]:
    return [*owner.uses, *(scope.memory_ref for scope in owner.memory_scopes)]


def _signature(signature: air.Signature | None) -> Iterator[str]:
    if signature:
        yield from _types([signature.output_type, *(given.type_ref for given in signature.inputs)])


def _types(type_refs: Iterable[str | None]) -> Iterator[str]:
    bases = (TypeRef.parse(type_ref).base for type_ref in type_refs if type_ref)
    return (base for base in bases if ref_kind(base) == "type")


# AIR as text, for a file or a preview


def program_text(program: Program) -> str:
    return render(compile_program(program))


def modules_by_source_id(program: Program) -> dict[str, Module]:
    root = source_root(program)
    return {
        SourceLocator(module, root).source_ref(0, 0).source_id: module for module in program.modules.values()
    }
