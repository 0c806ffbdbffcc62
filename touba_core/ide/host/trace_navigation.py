"""Finds the statement behind a node id in AIR or a trace, or behind a trace's event.

Ids count the nodes of a graph, so after any edit one may name another statement. We follow an id only when
the file is shown to come from the source as it is now.
"""

from __future__ import annotations

import json
import re
from functools import lru_cache
from typing import NamedTuple
from weakref import WeakKeyDictionary

from touba_core.base.refs import REF_PATTERN, Ref, module_of
from touba_core.base.spans import FileOffset, FileSpan
from touba_core.ide.host.json_files import declaration_of, host_file, modules_named
from touba_core.ide.names import matches_at, name_at
from touba_core.manifest import json_values
from touba_core.manifest.json_tree import JsonNode
from touba_core.project.byte_spans import ByteIndex
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile

# An approval's or an interaction's id ends in that of its node.
_ID = re.compile(
    rf"(?:\b(?:approval|interaction):graph:[\w:./]+?:|\bexpr:)?"
    rf"(?P<id>\b(?:node|expression|trace|failure):graph:(?P<owner>{REF_PATTERN.pattern}):\d+)",
    re.ASCII,
)
# The keys that say what an event outside any graph is about, the most specific first.
_SUBJECTS = ("tool_ref", "trigger_ref", "agent_ref", "target_ref", "entry_ref")
_HAS_ERRORS = "The source has errors"

_digests: WeakKeyDictionary[Program, str] = WeakKeyDictionary()


class TraceLink(NamedTuple):
    """The declaration, and if possible the statement, that a place in AIR or a trace refers to."""

    origin: FileSpan
    owner: Ref
    statement: FileSpan | None = None
    # Why the statement that the file names cannot be found.
    doubt: str | None = None


def step_at(snapshot: Snapshot, at: FileOffset) -> TraceLink | None:
    file = host_file(snapshot, at.path)
    if file is None or file.kind not in ("air", "trace") or file.root is None:
        return None
    around = list(file.root.at(at.offset).ancestors())
    for span, found in matches_at(snapshot, at, _ID):
        return _followed(snapshot, file, around, span, found)
    event = next((node for node in reversed(around) if node.get("sequence_index")), None)
    kind = event and event.get("kind")
    if file.kind != "trace" or event is None or kind is None or name_at(snapshot, at):
        return None
    here = around[0] if around[0].kind not in ("object", "array") else kind
    origin = FileSpan(at.path, here.start, here.end)
    if node := _ID.fullmatch(event.string_at("air_ref", "node_id")):
        return _followed(snapshot, file, around, origin, node)
    written = (
        event.string_at("air_ref", "owner_ref"),
        *(event.string_at("payload", key) for key in _SUBJECTS),
    )
    owner = next(filter(None, map(Ref.parse, written)), None)
    return TraceLink(origin, owner) if owner else None


def _followed(
    snapshot: Snapshot, file: HostFile, around: list[JsonNode], origin: FileSpan, written: re.Match[str]
) -> TraceLink | None:
    owner = Ref.parse(written["owner"])
    assert owner is not None
    item = declaration_of(snapshot, file.path, owner)
    if item is None:
        return TraceLink(origin, owner)
    program = _traced_program(snapshot, file, around) if file.kind == "trace" else snapshot.program(item.path)
    if isinstance(program, str) or program.errors:
        return _doubtful(origin, owner, program if isinstance(program, str) else _HAS_ERRORS)
    # Two entry files may share a module name, and the digest tells which one ran.
    item = program.declaration(owner)
    if item is None:
        return TraceLink(origin, owner)
    lowered = _lowered(program, owner)
    if file.kind == "air" and _without_places(_graphs(file.text).get(str(owner))) != _without_places(
        lowered["graph"]
    ):
        return _doubtful(origin, owner, f"`{owner.name}` has changed since this AIR was compiled")
    return TraceLink(origin, owner, _place(snapshot, item, lowered, written["id"]))


def statement_of(
    snapshot: Snapshot, program: Program, owner: Ref, node_id: str, graph: object
) -> FileSpan | None:
    """The span of a node. None unless `graph`, from stored AIR, is still what its owner compiles to."""
    item = program.declared(owner)
    if item is None or program.errors:
        return None
    lowered = _lowered(program, owner)
    is_same = _without_places(graph) == _without_places(lowered["graph"])
    return _place(snapshot, item, lowered, node_id) if is_same else None


def _doubtful(origin: FileSpan, owner: Ref, reason: str) -> TraceLink:
    return TraceLink(origin, owner, doubt=f"{reason}, so this leads only to the declaration.")


@lru_cache(maxsize=1)
def _lowered(program: Program, owner: Ref) -> dict[str, object]:
    # Imported here to keep pydantic out of the server's start-up.
    from touba_core.compiler.lower_declarations import ModuleLowering

    module = program.modules[owner.module]
    lowered = ModuleLowering(module, module.path.parent).declaration(owner.name)
    return {
        "graph": lowered.graph and lowered.graph.model_dump(),
        "trace_points": [point.model_dump() for point in lowered.trace_points],
    }


def _place(snapshot: Snapshot, item: Item, lowered: dict[str, object], wanted: str) -> FileSpan | None:
    arrays = [
        json_values.value_at(lowered, "graph", key) for key in ("nodes", "expressions", "failure_paths")
    ]
    parts = (
        part for array in (*arrays, lowered["trace_points"]) if isinstance(array, list) for part in array
    )
    place = next((part.get("source_ref") for part in parts if part["id"] == wanted), None)
    if place is None:
        return None
    file = snapshot.source(item.path)
    start, end = map(ByteIndex(file).offset, (place["start_byte"], place["end_byte"]))
    # AIR lets a block reach to the next line of code, past blank lines and comments.
    last = max(leaf.end for leaf in item.chunk.leaves if leaf.text.strip() and item.offset + leaf.end <= end)
    return FileSpan(item.path, start, item.offset + last)


def _traced_program(snapshot: Snapshot, file: HostFile, around: list[JsonNode]) -> Program | str:
    """The program that a trace ran, or else the reason why it cannot be found."""
    # In a trace that is cut short, the events have no object around them.
    run = next((found for node in (*around, file.root) if node and (found := node.get("run"))), None)
    if run is None or not (digest := run.string_at("air_digest")):
        return "The trace does not say which AIR it ran"
    entries = modules_named(snapshot, file.path, module_of(run.string_at("module_ref")))
    programs = [snapshot.program(entry.path) for entry in entries]
    for program in programs:
        if not program.errors and _digest_of(program) == digest:
            return program
    if any(program.errors for program in programs):
        return _HAS_ERRORS
    return "The trace's `air_digest` does not match the current source"


def _digest_of(program: Program) -> str:
    from touba_core.air.digest import digest
    from touba_core.compiler.linker import program_text

    if program not in _digests:
        _digests[program] = digest(json.loads(program_text(program)))
    return _digests[program]


@lru_cache(maxsize=1)
def _graphs(text: str) -> dict[str | None, object]:
    """The execution graphs of an AIR text, by their owners' refs."""
    graphs = json_values.value_at(json_values.parse_or_none(text), "execution_graphs")
    return (
        {json_values.string_at(graph, "owner_ref"): graph for graph in graphs}
        if isinstance(graphs, list)
        else {}
    )


def _without_places(graph: object) -> list[list[dict[str, object]]]:
    arrays = (json_values.value_at(graph, key) for key in ("nodes", "expressions", "failure_paths"))
    return [
        [
            {key: value for key, value in json_values.members_at(part).items() if key != "source_ref"}
            for part in array
        ]
        for array in arrays
        if isinstance(array, list) and array
    ]
