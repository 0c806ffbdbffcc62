"""One item of the file that is being edited, with ways to read and change its text."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeVar

from touba_core.base.places import FileSpan, Span, Spanned
from touba_core.ide.edits import Edit, replacement
from touba_core.ide.fixes.comments import comments_of, first_comment_above, indent_of
from touba_core.ide.insertions import after_line, indent_step
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.semantics.lookups import Environment
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import UNKNOWN, Type
from touba_core.syntax import tree
from touba_core.syntax.source_file import SourceFile

N = TypeVar("N", bound=tree.Node)

_WITH_BODY = (tree.Do, tree.Arm, tree.Case, tree.For, tree.While, tree.Outcome, tree.UnknownStatement)


@dataclass(frozen=True)
class Site:
    """Offsets count from the start of the item, as those of its nodes do."""

    snapshot: Snapshot
    program: Program
    item: Item

    @property
    def file(self) -> SourceFile:
        return self.program.entry.file

    @property
    def environment(self) -> Environment:
        return self.snapshot.environment(self.item.path)

    @property
    def step(self) -> str:
        return indent_step(self.item)

    def named(self, name: str) -> Symbol | None:
        ref = self.program.entry.scope.resolve(name).certain
        return ref and self.environment.symbol(ref)

    def type_of(self, expression: tree.Expression) -> Type:
        return self.item.facts.types.get(expression, UNKNOWN) if self.item.facts else UNKNOWN

    def text(self, at: Spanned) -> str:
        return self.item.chunk.text[at.start : at.end]

    def nodes_around(self, at: Spanned) -> list[tree.Node]:
        """From the item inwards."""
        return tree.nodes_around(self.item.node, at)

    def innermost(self, kind: type[N], at: Spanned) -> N | None:
        return next((node for node in reversed(self.nodes_around(at)) if isinstance(node, kind)), None)

    def blocks_around(self, at: Spanned) -> list[tuple[list[tree.Statement], int]]:
        """From the outermost inwards, each with the index of the statement that holds the span."""
        return [
            (block, index)
            for block in map(block_of, self.nodes_around(at))
            for index, statement in enumerate(block)
            if holds(statement, at)
        ]

    def indent_at(self, offset: int) -> str:
        return indent_of(self.file, self.line_number(offset))

    def line_number(self, offset: int) -> int:
        return self.file.line_at(self.item.offset + offset)[0]

    def replace(self, at: Spanned, text: str) -> Edit:
        return replacement(self.snapshot, self.item.span(at), text)

    def insert(self, offset: int, text: str) -> Edit:
        return self.replace(Span(offset, offset), text)

    def add_under(self, parent: Spanned, after: int, lines: Iterable[str]) -> Edit:
        """Adds lines to the block of `parent`, below the line that holds the offset `after`."""
        indent = self.indent_at(parent.start) + self.step
        return after_line(self.snapshot, self.item, after, "\n".join(indent + line for line in lines))

    def comments(self, at: Spanned) -> list[str]:
        """Those that belong to the lines of this span."""
        return comments_of(self.file, self.line_number(at.start), self.line_number(at.end))

    def remove_lines(self, at: Spanned) -> Edit:
        """Removes their code. Their comments stay, above a blank line so that no other line gets them."""
        first, last = self.line_number(at.start), self.line_number(at.end)
        comments = self.comments(at)
        if not comments:
            return lines_removed(self, first, last)
        start = self.file.line(first_comment_above(self.file, first))[0]
        end, below = self.file.line(last + 1)
        text = "".join(f"{self.indent_at(at.start)}{comment}\n" for comment in comments)
        span = FileSpan(self.item.path, start, end)
        return replacement(self.snapshot, span, f"{text}\n" if below.strip() else text)

    def remove_element(self, elements: Iterable[Spanned], unwanted: Spanned) -> Edit:
        """Takes one out of a list, with its comma."""
        spans = [Span.of(element) for element in elements]
        index = spans.index(Span.of(unwanted))
        if index:
            return self.replace(Span(spans[index - 1].end, unwanted.end), "")
        return self.replace(Span(unwanted.start, spans[1].start if spans[1:] else unwanted.end), "")


def item_at(program: Program, offset: int) -> Item:
    """Between items it is an empty one, since a comment can hold an error too."""
    module = program.entry
    index = module.file.index_at(offset)
    start, chunk = module.file.offsets[index], module.file.chunks[index]
    return module.item_at(offset) or Item(module.path, start, chunk, tree.ErrorNode(0, 0), None)


def holds(outer: Spanned, inner: Spanned) -> bool:
    return outer.start <= inner.start and inner.end <= outer.end


def block_of(node: tree.Node) -> list[tree.Statement]:
    if isinstance(node, tree.If):
        return node.otherwise or []
    return node.body if isinstance(node, _WITH_BODY) else []


def lines_removed(site: Site, first: int, last: int) -> Edit:
    """Removes whole lines, comments included. Between two blank lines, they take one of those along."""
    file = site.file
    start, (end, below) = file.line(first)[0], file.line(last + 1)
    if first and not file.line(first - 1)[1].strip() and not below.strip():
        start = file.line(first - 1)[0]
    return Edit(FileSpan(site.item.path, start, end), "")
