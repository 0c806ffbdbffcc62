"""What lowering reads: the checker's facts about one item, and source locations in AIR's units."""

from __future__ import annotations

import os
import re
from pathlib import Path

from touba_core.air.model import SourceRef
from touba_core.base.cooperative import checkpoint
from touba_core.base.refs import LiteralHandle, Ref, value_handle
from touba_core.base.spans import Spanned
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.layout import nearest_src
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_UP_TO_CODE = re.compile(r"(?:[ \t\r\n]++|#[^\n]*+)*+")
# Pydantic would give each location its own set of these, which is most of its size.
_SOURCE_REF_FIELDS = set(SourceRef.model_fields)


def source_root(program: Program) -> Path:
    """The folder that each `source_id` is relative to."""
    paths = [module.path for module in program.modules.values() if module.path.is_absolute()]
    if not paths:
        return Path()
    src = nearest_src(paths[0].parent)
    root = src.parent if src else paths[0].parent
    for path in paths:
        # This is `is_relative_to`, which takes ten times as long.
        while path.parts[: len(root.parts)] != root.parts and root != root.parent:
            root = root.parent
    return root


class SourceLocator:
    def __init__(self, module: Module, root: Path) -> None:
        path = module.path.relative_to(root) if module.path.is_relative_to(root) else module.path
        # JSON cannot hold a file name that is not Unicode.
        self._source_id = os.fsencode(path.as_posix()).decode(errors="replace")
        self._text = module.file.text
        self._index = ByteIndex(module.file)

    def source_ref(self, start: int, end: int) -> SourceRef:
        """The AIR location of a span. One that spans lines has a block, and extends to the next code."""
        checkpoint()
        if self._text.find("\n", start, end) >= 0 and (gap := _UP_TO_CODE.match(self._text, end)):
            end = gap.end()
        span = self._index.span(start, end)._asdict()
        return SourceRef.model_construct(_SOURCE_REF_FIELDS, source_id=self._source_id, **span)


def type_ref(of_type: Type) -> str:
    wrappers = "".join(f"{wrapper.lower()}:" for wrapper in of_type.wrappers)
    return f"{wrappers}{of_type.innermost or f'builtin:{of_type.name}'}"


class CheckedItem:
    """One item with its facts. The program has no errors, so every lookup succeeds."""

    def __init__(self, item: Item, locator: SourceLocator) -> None:
        assert item.facts is not None
        self.facts = item.facts
        self._offset = item.offset
        self._locator = locator

    @property
    def own_symbol(self) -> Symbol:
        assert self.facts.symbol is not None
        return self.facts.symbol

    def loc(self, at: Spanned) -> SourceRef:
        return self._locator.source_ref(self._offset + at.start, self._offset + at.end)

    def ref(self, name: Token | tree.DottedName) -> Ref:
        meaning = self.facts.meanings[name]
        assert isinstance(meaning, Ref)
        return meaning

    def symbol(self, ref: Ref | None) -> Symbol:
        symbol = ref and self.facts.lookups.symbols[ref]
        assert symbol is not None
        return symbol

    def written_type(self, written: tree.TypeName) -> Type:
        meaning = self.facts.meanings[written.name]
        return Type(written.name.text, meaning.module if isinstance(meaning, Ref) else None, written.wrappers)

    def handle(self, value: tree.Scalar | tree.Name) -> str:
        if isinstance(value, tree.Scalar):
            return str(LiteralHandle(value.kind, value.value))
        return value_handle(value.token.text) if value.token.kind == "lower" else str(self.ref(value.token))


def values_by_name(owner: tree.WithClauses) -> dict[str, tree.Expression]:
    return {line.name.text: line.value for line in owner.every(tree.With)}


def literal_text_of(value: tree.Expression) -> str:
    """The text of a value that the language requires to be a literal."""
    assert isinstance(value, tree.Scalar)
    return value.value
