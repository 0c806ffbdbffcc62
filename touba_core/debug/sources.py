"""Between a running program and the text that it was compiled from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from touba_core.air import model as air
from touba_core.base.places import FileSpan, Ref, Span
from touba_core.debug.edits import Edits
from touba_core.debug.errors import DebugError
from touba_core.debug.statements import head_end, statement_for_line, statements_of, visible_locals
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.module import Item, Module
from touba_core.project.program import Program
from touba_core.runtime.frame import Frame
from touba_core.semantics.facts import Local
from touba_core.syntax import tree


@dataclass(eq=False)
class Spot:
    """Where a run can be: at a statement, or at the name of an agent or a tool, which have none."""

    module: Module
    edits: Edits
    item: Item
    statement: tree.Node | None

    @property
    def span(self) -> FileSpan:
        if self.statement:
            return self.item.span(Span(self.statement.start, head_end(self.statement)))
        assert isinstance(self.item.node, tree.Callable)
        return self.item.span(Span(self.item.node.start, self.item.node.name.end))

    @cached_property
    def locals(self) -> dict[str, Local]:
        return visible_locals(self.item, self.statement)


class Sources:
    def __init__(self, program: Program) -> None:
        self.program = program
        self._modules = {module.path: module for module in program.modules.values()}
        self._edits = {path: Edits(module) for path, module in self._modules.items()}
        self._indexes: dict[Module, ByteIndex] = {}
        # By the ref of a declaration, and then by where each starts in its file.
        self._spots: dict[str, dict[int, Spot]] = {}
        self._by_node: dict[str, Spot | None] = {}

    def newly_edited(self) -> list[Path]:
        """The sources that have been saved with a change since the last call."""
        return [path for path, edits in self._edits.items() if edits.take_news()]

    def on_line(self, path: Path, line: int) -> Spot:
        """Where a breakpoint belongs that is on this line of the file as it is now."""
        if (module := self._modules.get(path)) is None:
            raise DebugError("This file is no part of the program that is being debugged.")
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
        """None where a step does not end."""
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
        # It is a step of the compiler's own, in an `if present` or a `match`.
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
        if module not in self._indexes:
            self._indexes[module] = ByteIndex(module.file)
        return self._indexes[module].offset(frame.node.source_ref.start_byte)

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
