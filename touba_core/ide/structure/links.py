"""The module on each `import` line, as a link to its file."""

from __future__ import annotations

from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import FileSpan
from touba_core.project.snapshot import Snapshot
from touba_core.syntax import tree


class ModuleLink(NamedTuple):
    span: FileSpan
    module: str
    target: Path


def links(snapshot: Snapshot, path: Path) -> list[ModuleLink]:
    program = snapshot.program(path)
    items = map(program.entry.item, program.entry.scope.outline.imports)
    return [
        ModuleLink(item.span(item.node.module), module.name, module.path)
        for item in items
        if isinstance(item.node, tree.Import) and (module := program.modules.get(item.node.module.text))
    ]
