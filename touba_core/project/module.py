"""A checked source file, with its items, facts and diagnostics."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import compress, count
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import Error, Hint
from touba_core.base.diagnostic import Diagnostic
from touba_core.base.light_dataclasses import light_dataclass
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan, Span, Spanned
from touba_core.project.tree_cache import EvictableChunk, TreeHolder
from touba_core.semantics.facts import Facts, References
from touba_core.semantics.scope import Scope
from touba_core.semantics.symbols import Symbol
from touba_core.syntax import tree
from touba_core.syntax.chunk import Chunk
from touba_core.syntax.source_file import SourceFile, file_diagnostics

_NO_NODE = tree.ErrorNode(0, 0)


class Item(NamedTuple):
    """A top-level item with its facts, and its offset in this version of its file."""

    path: Path
    offset: int
    chunk: Chunk
    facts: Facts | None
    # While this is held, a `TreeCache` cannot replace the nodes that have been read from the item.
    holder: TreeHolder | None = None

    @property
    def node(self) -> tree.Item:
        """Its syntax tree, which for a closed file may have to be parsed again. A gap has an empty one."""
        return self.chunk.item or _NO_NODE

    @property
    def symbol(self) -> Symbol | None:
        """The symbol of a declaration. Other items have none."""
        return self.facts.symbol if self.facts else None

    @property
    def ref(self) -> Ref | None:
        """The ref of a declaration that has a name."""
        return self.symbol.ref if self.symbol and self.symbol.ref.name else None

    @property
    def diagnostics(self) -> list[Diagnostic]:
        return [*self.chunk.diagnostics, *(self.facts.diagnostics if self.facts else ())]

    def span(self, at: Spanned) -> FileSpan:
        return FileSpan(self.path, self.offset + at.start, self.offset + at.end)


@light_dataclass(frozen=True, eq=False)
class Module:
    file: SourceFile
    scope: Scope
    # By ordinal: the facts of the `module` line, imports and run limits, and errors on repeated names.
    header: Mapping[int, Facts]
    declarations: Mapping[Chunk, Facts]

    @property
    def name(self) -> str:
        return self.scope.module

    @property
    def path(self) -> Path:
        return self.scope.outline.path

    @property
    def name_span(self) -> FileSpan:
        """The name on the `module` line, or else the start of the file."""
        for ordinal, line in self.scope.outline.module_lines.items():
            return self.item(ordinal).span(line.name)
        return FileSpan(self.path, 0, 0)

    @cached_property
    def _chunk_indices(self) -> list[int]:
        return list(compress(count(), map(attrgetter("interface"), self.file.chunks)))

    def item(self, ordinal: int) -> Item:
        index = self._chunk_indices[ordinal]
        chunk = self.file.chunks[index]
        holder = chunk.holder() if isinstance(chunk, EvictableChunk) else None
        facts = self.declarations.get(chunk) or self.header.get(ordinal)
        return Item(self.path, self.file.offsets[index], chunk, facts, holder)

    def items(self) -> Iterator[Item]:
        return map(self.item, range(len(self._chunk_indices)))

    def item_at(self, offset: int) -> Item | None:
        index = self.file.index_at(offset)
        ordinal = bisect_left(self._chunk_indices, index)
        return self.item(ordinal) if self.file.chunks[index].interface else None

    def declaration(self, name: str) -> Item | None:
        found = self.scope.outline.declarations.get(name)
        return self.item(found[0]) if found else None

    def declared(self, ref: Ref) -> Item | None:
        """The declaration with the ref's name, if it is also of the ref's kind."""
        return self.declaration(ref.name) if self.scope.outline.kind(ref.name) == ref.kind else None

    def qualified_callers(self) -> Iterator[tuple[Item, Ref, tree.DottedName]]:
        for ordinal in self.scope.outline.agents_with_qualified_callers:
            item = self.item(ordinal)
            for name, meaning in item.facts.meanings.items() if item.facts else ():
                if isinstance(name, tree.DottedName) and isinstance(meaning, Ref):
                    yield item, meaning, name

    @cached_property
    def references(self) -> list[References]:
        nothing = References()
        return [
            facts.references if facts else nothing for facts in map(self.declarations.get, self.file.items)
        ]

    @cached_property
    def diagnostics(self) -> list[tuple[int, Diagnostic]]:
        """The diagnostics other than unused imports, each with the offset that its spans count from."""
        file = self.file
        found = list(file_diagnostics(file, has_module_line=self._may_have_module_line()))
        if faulty := {chunk: facts for chunk, facts in self.declarations.items() if facts.diagnostics}:
            for offset, chunk in compress(
                zip(file.offsets, file.chunks, strict=False), map(faulty.get, file.chunks)
            ):
                found += ((offset, diagnostic) for diagnostic in faulty[chunk].diagnostics)
        for ordinal, facts in self.header.items():
            found += ((self.item(ordinal).offset, diagnostic) for diagnostic in facts.diagnostics)
        return found

    @cached_property
    def errors(self) -> list[tuple[int, Diagnostic]]:
        return [found for found in self.diagnostics if isinstance(found[1].code, Error)]

    def _may_have_module_line(self) -> bool:
        outline = self.scope.outline
        if outline.module_lines or outline.is_refused:
            return True
        return bool(outline.chunks) and isinstance(outline.chunks[0].item, tree.ErrorNode)

    def unused_imports(self) -> Iterator[tuple[int, Diagnostic]]:
        imports = self.scope.outline.imports
        if not imports:
            return
        used: set[str] = set().union(*(facts.lookups.names for facts in self.declarations.values()))
        for ordinal, line in imports.items():
            unused = [
                name for name in line.names if name.text not in used and not self.is_in_damage(name.text)
            ]
            if not unused or self.header[ordinal].diagnostics:
                continue
            item = self.item(ordinal)
            if not item.chunk.diagnostics:
                for name in unused:
                    at = Span.of(line if len(line.names) == 1 else name)
                    yield item.offset, Diagnostic(Hint.UnusedImport, at, f"`{name.text}` is never used here.")

    def is_in_damage(self, name: str) -> bool:
        return name.lower() in self._damaged_words

    @cached_property
    def _damaged_words(self) -> set[str]:
        """The words that the checker may not have looked up, because an error is near them."""
        words: set[str] = set().union(
            *(chunk.damage.words for chunk in self.file.chunks if chunk.diagnostics)
        )
        for offset in {offset for offset, _ in self.errors}:
            chunk = self.file.chunks[self.file.index_at(offset)]
            if not isinstance(chunk.item, tree.Import):
                words.update(leaf.text.lower() for leaf in chunk.leaves if leaf.kind == "upper")
        return words
