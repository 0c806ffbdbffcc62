"""A file's imports and declarations, before any name in it is resolved."""

from __future__ import annotations

from functools import cached_property
from pathlib import Path
from typing import assert_never

from touba_core.base.refs import DeclarationKind, Ref
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import SourceFile


def kind_of(declaration: tree.Declaration) -> DeclarationKind:
    match declaration:
        case tree.Callable():
            return declaration.kind
        case tree.RecordType() | tree.Enum():
            return "type"
        case tree.Constant():
            return "constant"
        case tree.Memory():
            return "memory"
        case tree.Trigger():
            return "trigger"
        case _:
            assert_never(declaration)


def interfaces_of(file: SourceFile) -> list[str] | None:
    return None if file.is_refused else [chunk.interface for chunk in file.items]


class Outline:
    """An index of a file's top-level items.

    It is reused after edits to bodies and to the lines between items, so nothing may read a body from it.
    """

    def __init__(self, path: Path, file: SourceFile) -> None:
        self.path = path
        self.interfaces = interfaces_of(file)
        # The top-level items. An item's ordinal is its index here.
        self.chunks = file.items
        self.module_lines: dict[int, tree.ModuleLine] = {}
        self.imports: dict[int, tree.Import] = {}
        self.limits: dict[int, tree.Limits] = {}
        # Each ordinal and kind. It holds no node, so that an editor can free the trees of closed files.
        self.declarations: dict[str, tuple[int, DeclarationKind]] = {}
        self.enums: list[str] = []
        self.repeats: dict[int, tree.Declaration] = {}
        self.repeated_names: set[str] = set()
        self.agents_with_qualified_callers: list[int] = []
        self._doubtful_words: set[str] = set()
        for ordinal, chunk in enumerate(self.chunks):
            self._add(ordinal, chunk)
        # No line that could not be read may have been meant to bring in a name.
        self.has_all_names = not (self.is_refused or self._doubtful_words)

    @property
    def is_refused(self) -> bool:
        return self.interfaces is None

    @cached_property
    def module(self) -> str | None:
        line = next(iter(self.module_lines.values()), None)
        return line.name.text if line and line.name.is_complete else None

    @cached_property
    def imported_modules(self) -> list[str]:
        names = (line.module.text for line in self.imports.values() if line.module.is_complete)
        return list(dict.fromkeys(names))

    @cached_property
    def refs(self) -> list[Ref]:
        """The refs of the file's declarations. A file with no `module` line has none."""
        module, declared = self.module, self.declarations.items()
        return [Ref(kind, module, name) for name, (_, kind) in declared] if module else []

    @cached_property
    def secrets(self) -> list[str]:
        """The secret handles that its tools name."""
        names = (
            name for name in self.names_of("tool") if "secret" in self.chunks[self.declarations[name][0]].text
        )
        tools = (node for node in map(self.node, names) if isinstance(node, tree.Callable))
        return [handle.text for tool in tools for line in tool.every(tree.Secrets) for handle in line.handles]

    def node(self, name: str) -> tree.Declaration:
        node = self.chunks[self.declarations[name][0]].item
        assert isinstance(node, tree.Declaration)
        return node

    def names_of(self, *kinds: DeclarationKind) -> list[str]:
        return [name for name, (_, kind) in self.declarations.items() if kind in kinds]

    def kind(self, name: str) -> DeclarationKind | None:
        return self.declarations[name][1] if name in self.declarations else None

    def may_declare(self, name: str) -> bool:
        """Whether a line that could not be read may have been meant to bring in this name."""
        return self.is_refused or name.lower() in self._doubtful_words

    def _add(self, ordinal: int, chunk: Chunk) -> None:
        item = chunk.item
        if isinstance(item, tree.Declaration):
            self._declare(ordinal, item)
        elif isinstance(item, tree.Import):
            self.imports[ordinal] = item
        elif isinstance(item, tree.ModuleLine):
            self.module_lines[ordinal] = item
        elif isinstance(item, tree.Limits):
            self.limits[ordinal] = item
        elif item is not None and not isinstance(item, tree.ErrorNode):
            assert_never(item)
        if chunk.damage.header_words:
            self._doubtful_words |= chunk.damage.header_words

    def _declare(self, ordinal: int, item: tree.Declaration) -> None:
        name, kind = item.name.text, kind_of(item)
        if name in self.declarations:
            self.repeats[ordinal] = item
            self.repeated_names.add(name)
        elif name:
            self.declarations[name] = (ordinal, kind)
            if kind == "type" and isinstance(item, tree.Enum):
                self.enums.append(name)
        callers = item.every(tree.CallableBy) if kind == "agent" and isinstance(item, tree.Callable) else ()
        if callers and any(len(line.caller.parts) > 1 for line in callers):
            self.agents_with_qualified_callers.append(ordinal)
