"""A drawing as plain data, with no layout, and where its nodes are in a source that has since been edited."""

from __future__ import annotations

from typing import Literal, NamedTuple

from touba_core.base.refs import Ref
from touba_core.base.sequences import common_prefix_length
from touba_core.base.spans import FileOffset, FileSpan, Span
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.syntax import tree

MAPPED_KINDS = ("trigger", "strategy", "agent", "skill", "tool", "memory")
KINDS_WITH_A_BODY = ("strategy", "skill", "function")


class DrawnNode(NamedTuple):
    # A statement has the id and the kind of its AIR node, and a declaration has its ref and its kind.
    # The kind `end` stands for going past the last statement.
    id: str
    kind: str
    label: str
    # The declaration that it is, or is in. Both spans count from that declaration's start.
    owner: Ref
    # The name, or the statement's first line.
    head: Span
    # The whole lines that it stands for.
    extent: Span
    note: str | None = None
    details: tuple[str, ...] = ()
    # The declaration that it calls, or is.
    target: Ref | None = None
    needs_approval: bool = False


class DrawnEdge(NamedTuple):
    source: str
    target: str
    role: str
    label: str | None = None
    # For a map's edge that leads to a tool: whether some route through it passes no approval.
    route: Literal["open", "guarded"] | None = None


class Notice(NamedTuple):
    """What a reader must know that the picture does not show."""

    # An `open` route that is not drawn, or the reason why the routes are `incomplete`.
    kind: Literal["open", "incomplete"]
    text: str


class Drawing(NamedTuple):
    form: Literal["flow", "neighbourhood", "map"]
    nodes: list[DrawnNode]
    edges: list[DrawnEdge]
    notices: tuple[Notice, ...] = ()


def is_drawable(ref: Ref) -> bool:
    return ref.kind in KINDS_WITH_A_BODY or ref.kind in MAPPED_KINDS


def declaration_at(program: Program, cursor: FileOffset) -> Ref | None:
    module = next((module for module in program.modules.values() if module.path == cursor.path), None)
    item = module and module.item_at(cursor.offset)
    return item.ref if item else None


class DrawingLocator:
    """Maps between a drawing and the current source. `current` is None if the entry file is gone."""

    def __init__(self, drawn: Program, current: Program | None) -> None:
        self._drawn, self._current = drawn, current
        self._edits: dict[Ref, _Edit | None] = {}

    def span_of(self, node: DrawnNode) -> FileSpan | None:
        return self.carried(node.owner, node.head)

    def carried(self, owner: Ref, head: Span) -> FileSpan | None:
        """Where a drawn span is now: at its declaration's name if it was edited, and None if that is gone."""
        edit = self._edit(owner)
        if edit is None:
            return None
        assert isinstance(edit.new.node, tree.Declaration)
        return edit.new.span(edit.moved(head, edit.old, edit.new) or edit.new.node.name)

    def node_at(self, drawing: Drawing, cursor: FileOffset) -> DrawnNode | None:
        """The innermost node at the cursor. Of two that start on one line, it is the first."""
        ref = declaration_at(self._current, cursor) if self._current else None
        edit = ref and self._edit(ref)
        if edit is None:
            return None
        offset = cursor.offset - edit.new.offset
        if not _has_code(edit.new.chunk.text, offset):
            # The block around it may start far away, and a view would jump there and back.
            return None
        at = edit.moved(Span(offset, offset), edit.new, edit.old) or Span(0, 0)
        around = (
            node
            for node in drawing.nodes
            if node.owner == ref and node.extent.start <= at.start <= node.extent.end
        )
        return max(around, key=lambda node: node.extent.start, default=None)

    def _edit(self, ref: Ref) -> _Edit | None:
        if ref not in self._edits:
            old, new = self._drawn.declared(ref), self._current.declared(ref) if self._current else None
            self._edits[ref] = _Edit(old, new) if old and new else None
        return self._edits[ref]


class _Edit:
    """Two versions of a declaration. Only their common start and common end count as untouched."""

    def __init__(self, old: Item, new: Item) -> None:
        self.old, self.new = old, new
        before, after = old.chunk.text, new.chunk.text
        self._same_start = len(before) if before == after else common_prefix_length(before, after)
        # An inserted line often starts like the one that it pushes down, so the end may claim it whole.
        line = before.rfind("\n", 0, self._same_start) + 1
        self._same_end = common_prefix_length(before[line:][::-1], after[line:][::-1])

    def moved(self, span: Span, source: Item, target: Item) -> Span | None:
        size = len(source.chunk.text)
        if span.start >= size - self._same_end:
            shift = len(target.chunk.text) - size
            return Span(span.start + shift, span.end + shift)
        return span if span.end <= self._same_start else None


def _has_code(text: str, offset: int) -> bool:
    """Whether the line at that offset is neither blank nor a comment."""
    line = text[text.rfind("\n", 0, offset) + 1 :].partition("\n")[0]
    return line.strip()[:1] not in ("", "#")
