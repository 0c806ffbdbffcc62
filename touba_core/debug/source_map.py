"""Maps a running program to its source: where it can stop, what is visible there, and edited lines."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cache, cached_property
from pathlib import Path
from typing import assert_never

from touba_core.air import model as air
from touba_core.base.refs import Ref
from touba_core.base.spans import FileSpan, Span
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.disk import DiskEntry
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.runtime.frame import Frame
from touba_core.semantics.facts import Local
from touba_core.syntax import tree
from touba_core.syntax.chunk import LINE_BREAK
from touba_core.syntax.tokens import Token


class DebugError(Exception):
    """A debugger request was refused, and nothing has changed. The message is for the author."""


@dataclass(eq=False)
class Spot:
    """Where a run can be: at a statement, or at the name of an agent or a tool, which have none."""

    module: Module
    edits: LineMap
    item: Item
    statement: Steppable | None

    @property
    def span(self) -> FileSpan:
        if self.statement:
            return self.item.span(Span(self.statement.start, head_end(self.statement)))
        assert isinstance(self.item.node, tree.Callable)
        return self.item.span(Span(self.item.node.start, self.item.node.name.end))

    @cached_property
    def locals(self) -> dict[str, Local]:
        return visible_locals(self.item, self.statement)


class SourceMap:
    """Finds the spot for a line of source or for a running frame."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._modules = {module.path: module for module in program.modules.values()}
        self._edits = {path: LineMap(module) for path, module in self._modules.items()}
        self._index_of = cache(ByteIndex)
        # By the ref of a declaration, and then by where each starts in its file.
        self._spots: dict[str, dict[int, Spot]] = {}
        self._by_node: dict[str, Spot | None] = {}

    def newly_edited(self) -> list[Path]:
        """The sources that have been saved with a change since the last call."""
        return [path for path, edits in self._edits.items() if edits.has_unreported_change()]

    def on_line(self, path: Path, line: int) -> Spot:
        """Where a breakpoint belongs that is on this line of the file as it is now."""
        if (module := self._modules.get(path)) is None:
            raise DebugError("This file is not part of the program that is being debugged.")
        if (launched := self._edits[path].launched_line(line)) is None:
            raise DebugError("The program was launched without this line. Restart to use the breakpoint.")
        start, text = module.file.line(launched)
        item = module.item_at(start) if start < len(module.file.text) else None
        if not (item and item.symbol and isinstance(item.node, tree.Callable)):
            raise DebugError("There is no statement here.")
        ref = item.symbol.ref
        if ref.kind == "tool":
            raise DebugError("A tool has no statements. Set the breakpoint on a call of it.")
        if module is not self.program.entry and ref not in self.program.linked_refs:
            raise DebugError(f"The program never uses `{ref.name}`.")
        if ref.kind == "agent":
            return self.declaration(str(ref))
        start -= item.offset
        statement = statement_for_line(statements_of(item.node), start, start + len(text))
        if statement is None or (spot := self._spots_of(str(ref)).get(item.offset + statement.start)) is None:
            raise DebugError("There is no statement here.")
        return spot

    def stop_at(self, frame: Frame) -> Spot | None:
        """The spot at which a frame can be stopped, or None where a step does not end."""
        if frame.agent_state:
            return self.declaration(frame.ref) if frame.agent_state.decision else None
        if isinstance(frame.definition, air.Tool):
            return None if frame.caller else self.declaration(frame.ref)
        assert frame.node is not None
        if frame.node.id not in self._by_node:
            self._by_node[frame.node.id] = self._spots_of(frame.ref).get(self._offset(frame))
        return self._by_node[frame.node.id]

    def place_of(self, frame: Frame) -> Spot:
        if isinstance(frame.definition, air.Agent | air.Tool):
            return self.declaration(frame.ref)
        if spot := self.stop_at(frame):
            return spot
        # It is a node that the compiler added, in an `if present` or a `match`.
        offset = self._offset(frame)
        return next(
            spot
            for start, spot in reversed(self._spots_of(frame.ref).items())
            if spot.statement and start <= offset < spot.item.offset + spot.statement.end
        )

    def declaration(self, ref: str) -> Spot:
        return next(iter(self._spots_of(ref).values()))

    def _offset(self, frame: Frame) -> int:
        assert frame.node is not None
        assert frame.node.source_ref is not None
        module = self.declaration(frame.ref).module
        return self._index_of(module.file).offset(frame.node.source_ref.start_byte)

    def _spots_of(self, written: str) -> dict[int, Spot]:
        if written not in self._spots:
            ref = Ref.parse(written)
            item = ref and self.program.declaration(ref)
            if not (item and isinstance(item.node, tree.Callable)):
                raise DebugError("There is no statement here.")
            module, edits = self._modules[item.path], self._edits[item.path]
            spots = [Spot(module, edits, item, statement) for statement in (None, *statements_of(item.node))]
            self._spots[written] = {spot.span.start: spot for spot in spots}
        return self._spots[written]


# The statements of a declaration, and the locals that are visible at each

# A `case` is left out. AIR tests one after the other, but the author means the one that is taken.
Steppable = tree.Statement | tree.Arm | tree.Fallback


def statements_of(declaration: tree.Callable) -> list[Steppable]:
    """The statements at which a run can stop, in the order of the text."""
    bodies = (clause for clause in declaration.clauses if isinstance(clause, tree.Do | tree.OnFailure))
    found = (node for body in bodies for node in tree.descendants(body) if isinstance(node, Steppable))
    # An `if` stops at each of its arms.
    stops = (node for node in found if not isinstance(node, tree.If | tree.ErrorNode))
    return sorted(stops, key=lambda node: node.start)


def statement_for_line(statements: list[Steppable], start: int, end: int) -> Steppable | None:
    """The statement that the line is a part of, or else the next one."""
    for statement in statements:
        if statement.start >= start or (statement.start <= end and start < head_end(statement)):
            return statement
    return None


def head_end(statement: Steppable) -> int:
    """Where a statement ends, not counting the blocks inside it."""
    match statement:
        case tree.Arm(condition=last) | tree.While(condition=last):
            return last.end
        case tree.Match(subject=last) | tree.For(collection=last):
            return last.end
        case tree.Approval() if outcomes := statement.every(tree.Outcome):
            before = (clause.end for clause in statement.clauses if clause.end <= outcomes[0].start)
            return max(before, default=statement.head.end)
        case tree.Bind() | tree.Call() | tree.Interaction() | tree.Parallel() | tree.Approval():
            return statement.end
        case tree.Give() | tree.Stop() | tree.Fallback() | tree.If() | tree.ErrorNode():
            return statement.end
        case _:
            assert_never(statement)


def visible_locals(item: Item, statement: tree.Node | None) -> dict[str, Local]:
    """The locals in scope at a statement. A frame cannot tell, since it keeps the values of ended blocks."""
    declaration, facts = item.node, item.facts
    assert isinstance(declaration, tree.Callable)
    if facts is None or facts.symbol is None:
        return {}
    taken = zip(declaration.parameters, facts.symbol.parameters, strict=False)
    visible = {written.name.text: Local(written.name, known.type, "takes") for written, known in taken}
    for name in _declared_before(declaration, statement.start) if statement else ():
        if isinstance(local := facts.meanings.get(name), Local):
            visible[name.text] = local
    return visible


def _declared_before(holder: tree.Node, offset: int) -> Iterator[Token]:
    if isinstance(holder, tree.For):
        yield holder.item
    elif isinstance(holder, tree.Arm) and holder.present:
        yield holder.present
    for child in holder.children():
        if child.end <= offset:
            yield from _names_bound_by(child)
        elif child.start < offset:
            yield from _declared_before(child, offset)


def _names_bound_by(node: tree.Node) -> Iterator[Token]:
    if isinstance(node, tree.Bind | tree.Into):
        yield node.name
    elif isinstance(node, tree.Invocation):
        yield from (into.name for into in node.every(tree.Into))


# Files that are saved during a run


class LineMap:
    """Maps lines between a file as it was launched and as it is now, so that breakpoints survive a save."""

    def __init__(self, module: Module) -> None:
        self._path = module.path
        self._launched = LINE_BREAK.split(module.file.text)
        self._reported = self._launched
        self._present = self._launched
        self._read: DiskEntry | None = None
        # Each block that differs or agrees: its lines as launched, and now.
        self._blocks: list[tuple[range, range]] = []

    def launched_line(self, line: int) -> int | None:
        """The launched line for a present one, or None if it has been added since."""
        for then, now in self._compared():
            if line in now:
                return _map_line(line, now, then) if then else None
        return len(self._launched)

    def present_line(self, line: int) -> int:
        """The present line for a launched one. For a deleted line, it is the line that follows."""
        return next(_map_line(line, then, now) for then, now in self._compared() if line in then)

    def has_unreported_change(self) -> bool:
        """Whether the file differs from the launched text in a way that no earlier call has reported."""
        self._compared()
        is_new = self._present not in (self._launched, self._reported)
        self._reported = self._present
        return is_new

    def _compared(self) -> list[tuple[range, range]]:
        entry = DiskEntry(self._path)
        if self._read is None or self._read.stamp != entry.stamp:
            self._present = LINE_BREAK.split(entry.text) if isinstance(entry.text, str) else self._launched
            self._read, self._blocks = entry, _blocks(self._launched, self._present)
        return self._blocks


def _blocks(then: list[str], now: list[str]) -> list[tuple[range, range]]:
    if then == now:
        return [(range(len(then)), range(len(now)))]
    changes = SequenceMatcher(None, then, now).get_opcodes()
    return [(range(*change[1:3]), range(*change[3:])) for change in changes]


def _map_line(line: int, own: range, other: range) -> int:
    return other.start + min(line - own.start, max(len(other) - 1, 0))
