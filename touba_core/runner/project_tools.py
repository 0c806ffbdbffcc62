"""Reads the signatures of all of a project's tools from its sources. It checks no body, and needs no AIR."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from touba_core.air.traversal import reachable
from touba_core.base.refs import Ref
from touba_core.manifest.handler_code.interface import APPROVAL, Interface, Shape, ToolSignature
from touba_core.project.discovery import files_under
from touba_core.project.layout import PROJECT_FILE
from touba_core.project.snapshot import Snapshot
from touba_core.runner.imported_tools import is_imported
from touba_core.semantics.outline import Outline
from touba_core.semantics.scope import Environment
from touba_core.semantics.types import APPROVAL_FIELDS, Type
from touba_core.syntax import tree


def _type_ref(written: Type) -> str:
    """A type as AIR writes it. One that has an error names nothing."""
    base = str(written.innermost or f"builtin:{written.name}")
    return ":".join([*map(str.lower, written.wrappers), base])


class ProjectTools:
    """The modules under a project's root, and those that they import or that its packages export."""

    def __init__(self, snapshot: Snapshot, root: Path) -> None:
        self._snapshot = snapshot
        layout = snapshot.layout(root / PROJECT_FILE)
        found = files_under(snapshot, [root])
        own = [path for path in found.paths if snapshot.layout(path).project_root == layout.project_root]
        exported = (
            snapshot.files.find(path) for name in layout.preloaded for path in layout.candidates(name)
        )
        # Of two files with one module's name, the first counts, and that is the one that imports find.
        own.sort(key=lambda path: not path.is_relative_to(root / "src"))
        outlines = [snapshot.outline(path) for path in [*own, *filter(None, exported)]]
        self._is_complete = found.is_complete and all(outlines)
        self._outlines = reachable(filter(None, outlines), self._imports)
        self._modules: dict[str | None, list[Outline]] = {}
        for outline in self._outlines:
            self._modules.setdefault(outline.module, []).append(outline)
        self._imported = {name for outline in self._outlines for name in outline.imported_modules}

    def _imports(self, outline: Outline) -> list[Outline]:
        if not outline.imported_modules:
            return []
        return list(self._snapshot.environment(outline.path).scope.imported.values())

    def source_of(self, ref: Ref) -> Path | None:
        homes = self._modules.get(ref.module, ())
        return next((home.path for home in homes if home.kind(ref.name) == ref.kind), None)

    def interface(self, earlier: Interface) -> Interface:
        """The project's interface. A tool that an error hides or leaves in doubt stays as it was `earlier`.

        So a mistake in one source never takes a name away from the handlers. A tool of an MCP server needs no
        handler, so it is left out unless a stub has been written for it.
        """
        tools: dict[str, ToolSignature] = {}
        types: dict[str, Shape] = {}
        for found in self._sure_tools():
            if imported := set(filter(self._is_imported, found.tools)):
                stubbed = {
                    ref: found.tools[ref]._replace(is_external=earlier.tools[ref].is_external)
                    for ref in imported & earlier.tools.keys()
                }
                found = found.only(found.tools.keys() - imported).updated(Interface(stubbed, found.types))
            tools.update((ref, tool) for ref, tool in found.tools.items() if ref not in tools)
            types.update((ref, shape) for ref, shape in found.types.items() if ref not in types)
        kept = [ref for ref, tool in earlier.tools.items() if ref not in tools and self._may_exist(ref, tool)]
        return earlier.only(kept).updated(Interface(tools, types))

    def doubtful_tools(self) -> list[str]:
        """The declared tools that have an error in their signatures or types."""
        sure = {ref for found in self._sure_tools() for ref in found.tools}
        declared = (str(ref) for outline in self._outlines for ref in outline.refs if ref.kind == "tool")
        return [ref for ref in declared if ref not in sure]

    def _is_imported(self, written: str) -> bool:
        ref = Ref.parse(written)
        source = ref and self.source_of(ref)
        return bool(ref and source and is_imported(self._snapshot, source, ref))

    def _may_exist(self, written: str, tool: ToolSignature) -> bool:
        ref = Ref.parse(written)
        assert ref
        homes, nameless = self._modules.get(ref.module, []), self._modules.get(None, [])
        if not homes and (tool.is_external or not self._is_complete or ref.module in self._imported):
            return True
        return any(home.kind(ref.name) == "tool" or home.may_declare(ref.name) for home in homes + nameless)

    def _sure_tools(self) -> Iterator[Interface]:
        """For each module, its tools whose signatures and types have no error."""
        for outline in self._outlines:
            refs = [ref for ref in outline.refs if ref.kind == "tool"]
            if not refs:
                continue
            environment = self._snapshot.environment(outline.path)
            tools = {str(ref): tool for ref in refs if (tool := _signature(environment, outline, ref))}
            found = Interface(tools, _shapes(environment, refs))
            if any(found.faults()):
                found = found.only(ref for ref in tools if not any(found.only([ref]).faults()))
            yield found


def _signature(environment: Environment, outline: Outline, ref: Ref) -> ToolSignature | None:
    symbol, node = environment.symbol(ref), outline.node(ref.name)
    assert isinstance(node, tree.Callable)
    if not (symbol and symbol.type) or any(map(symbol.is_unsure_of, ("takes", "gives", "secrets"))):
        return None
    takes = {parameter.name: _type_ref(parameter.type) for parameter in symbol.parameters}
    handles = {handle.text for line in node.every(tree.Secrets) for handle in line.handles}
    return ToolSignature(takes, _type_ref(symbol.type), tuple(sorted(handles)))


def _shapes(environment: Environment, tools: list[Ref]) -> dict[str, Shape]:
    """The records and enums that the tools lead to, without those whose declarations are damaged."""

    def named_by(ref: Ref) -> Iterator[Ref]:
        if symbol := environment.symbol(ref):
            held = [symbol.type, *(parameter.type for parameter in symbol.parameters)]
            held += (field.type for field in symbol.fields.values())
            yield from (one.innermost for one in held if one and one.innermost)

    shapes = {APPROVAL: Shape({name: _type_ref(APPROVAL_FIELDS[name]) for name in sorted(APPROVAL_FIELDS)})}
    for ref in reachable(tools, named_by):
        if ref.kind == "type" and (symbol := environment.symbol(ref)) and not symbol.doubts:
            fields = {name: _type_ref(field.type) for name, field in symbol.fields.items()}
            shapes[str(ref)] = Shape(fields, symbol.members or ())
    return shapes
