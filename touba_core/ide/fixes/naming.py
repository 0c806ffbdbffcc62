"""Whether a module can write the name of a declaration, and the imports that this takes."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.places import Ref
from touba_core.ide.edits import Edit
from touba_core.ide.fixes.site import Site
from touba_core.ide.insertions import add_imports
from touba_core.project.layout import Layout
from touba_core.project.program import Program
from touba_core.semantics.types import BUILTINS, UNKNOWN, Type


class Naming:
    """For the entry, or for another module of its program, which need not exist yet."""

    def __init__(self, site: Site, module: str | None = None, path: Path | None = None) -> None:
        self.site = site
        self._name = module or site.program.entry.name
        self._module = site.program.modules.get(self._name)
        self._path = path or site.item.path
        self.imported: list[Ref] = []

    def bring(self, ref: Ref) -> bool:
        """Whether the name means this declaration, if need be through one more import."""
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
            return str(of_type) if self.bring(ref) else None
        namesake = self._module and self._module.scope.resolve(of_type.name).ref
        return None if of_type is UNKNOWN or (namesake and namesake.kind == "type") else str(of_type)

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


def is_exported(layout: Layout, ref: Ref, declared_in: Path, importer: Path) -> bool:
    package = layout.package_of(declared_in)
    return package is None or package is layout.package_of(importer) or str(ref) in package.exports


def may_edit(site: Site, path: Path) -> bool:
    """An installed package is not the author's to change."""
    layout = site.program.layout
    return layout.package_of(path) in (None, layout.package_of(site.item.path))


def _leads_to(program: Program, start: str, goal: str) -> bool:
    seen, pending = {start}, [start]
    while pending:
        module = program.modules.get(pending.pop())
        wanted = {line.module.text for line in module.scope.outline.imports.values()} if module else set()
        pending += wanted - seen
        seen |= wanted
    return goal in seen
