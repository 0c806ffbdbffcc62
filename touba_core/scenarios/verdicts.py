"""The verdict of a scenario as plain data, and which statements and branches the scenarios have covered."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.air import model as air
from touba_core.base.spans import FileSpan
from touba_core.compiler.linker import modules_by_source_id
from touba_core.manifest.json_values import JsonPath
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.program import Program


class UnmetExpectation(NamedTuple):
    # The path to the part of the scenario that does not hold.
    path: JsonPath
    message: str
    # The statement that it is about.
    node_id: str | None = None
    # What was expected and what was found.
    values: tuple[Any, Any] | None = None


class Verdict(NamedTuple):
    mismatches: list[UnmetExpectation]
    # A node's id, the role of one of its edges or "" for the node itself, and a count.
    visits: list[tuple[str, str, int]]
    seconds: float

    @classmethod
    def from_json(cls, value: list[Any]) -> Verdict:
        mismatches, visits, seconds = value
        return cls([UnmetExpectation(tuple(path), *rest) for path, *rest in mismatches], visits, seconds)


class StatementMap:
    """The places in a program's sources of the nodes of its AIR."""

    def __init__(self, program: Program, document: air.Document) -> None:
        modules = modules_by_source_id(program)
        indexes = {source_id: ByteIndex(module.file) for source_id, module in modules.items()}
        # The first line of each node's statement.
        self.spans: dict[str, FileSpan] = {}
        # For each node that is a statement, the name of each branch by its edge's role, if it has several.
        self.branches: dict[str, dict[str, str]] = {}
        for graph in document.execution_graphs:
            roles: dict[str, set[str]] = {}
            for edge in graph.edges:
                roles.setdefault(edge.from_node_id, set()).add(edge.role)
            modes = {path.trigger_node_id: path.mode for path in reversed(graph.failure_paths)}
            last_line = None
            for node in graph.nodes:
                place = node.source_ref
                assert place is not None
                module, start = (
                    modules[place.source_id],
                    indexes[place.source_id].offset(place.start_byte),
                )
                line_start, line = module.file.line(module.file.line_at(start)[0])
                self.spans[node.id] = FileSpan(module.path, start, line_start + len(line.rstrip()))
                # `if present` is two nodes on one line.
                if place.start_line != last_line:
                    self.branches[node.id] = _branches(
                        node.kind, roles.get(node.id, set()), modes.get(node.id)
                    )
                last_line = place.start_line


def _branches(kind: str, roles: set[str], failure_mode: str | None) -> dict[str, str]:
    if kind == "branch":
        return {"true": "true", "false": "false"}
    if kind == "loop":
        return {"loop_next": "a pass", "loop_exit": "the end of the loop"}
    if kind == "human_approval":
        others = {role: role for role in sorted(roles & {"rejected", "expired"})}
        return {"next": "approved", **others} if others else {}
    if "failure" in roles:
        return {"next": "success", "failure" if failure_mode == "stop" else "fallback": "failure"}
    return {}


@dataclass
class Covered:
    count: int = 0
    branches: Counter[str] = field(default_factory=Counter)


class Coverage:
    """Counts by place in the sources, so that programs which share a module add up."""

    def __init__(self) -> None:
        self._statements: dict[FileSpan, Covered] = {}

    def add(self, statements: StatementMap, verdict: Verdict) -> None:
        visits = {(node_id, role): count for node_id, role, count in verdict.visits}
        for node_id, branches in statements.branches.items():
            covered = self._statements.setdefault(statements.spans[node_id], Covered())
            covered.count += visits.get((node_id, ""), 0)
            for role, name in branches.items():
                covered.branches[name] += visits.get((node_id, role), 0)

    def by_file(self) -> dict[Path, dict[FileSpan, Covered]]:
        files: dict[Path, dict[FileSpan, Covered]] = {}
        for span in sorted(self._statements):
            files.setdefault(span.path, {})[span] = self._statements[span]
        return files
