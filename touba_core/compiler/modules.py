"""Lowers the parts of one module as they are asked for."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path

from touba_core.air import model as air
from touba_core.base.places import Spanned
from touba_core.compiler.declarations import Lowered, lower_declaration
from touba_core.compiler.locations import Locator
from touba_core.compiler.source import Source, written_out
from touba_core.project.module import Module
from touba_core.syntax import tree


class ModuleLowering:
    def __init__(self, module: Module, root: Path) -> None:
        self._module = module
        self._outline = module.scope.outline
        self._root = root

    @cached_property
    def _locator(self) -> Locator:
        return Locator(self._module, self._root)

    def _loc(self, ordinal: int, at: Spanned) -> air.SourceRef:
        _, start, end = self._module.item(ordinal).span(at)
        return self._locator.source_ref(start, end)

    def identity(self) -> air.ModuleIdentity:
        ((ordinal, line),) = self._outline.module_lines.items()
        name = self._module.name
        return air.ModuleIdentity(id=f"module:{name}", name=name, source_ref=self._loc(ordinal, line))

    def imports(self) -> list[air.Import]:
        return [
            air.Import(
                kind=line.kind.text,
                name=name.text,
                from_module=line.module.text,
                target_ref=str(self._module.scope.resolve(name.text).ref),
                source_ref=self._loc(ordinal, line),
            )
            for ordinal, line in self._outline.imports.items()
            for name in line.names
        ]

    def limits(self) -> dict[str, air.Limit]:
        return {
            setting.name.text: air.Limit(
                value=int(written_out(setting.value)), source_ref=self._loc(ordinal, setting)
            )
            for ordinal, limits in self._outline.limits.items()
            for setting in limits.settings
        }

    def declaration(self, name: str) -> Lowered:
        # The outline's own nodes may predate an edit to a body, so the node comes from the item.
        item = self._module.declaration(name)
        assert item is not None
        assert isinstance(item.node, tree.Declaration)
        return lower_declaration(Source(item, self._locator), item.node)

    def declarations(self) -> list[Lowered]:
        return [self.declaration(name) for name in self._outline.declarations]
