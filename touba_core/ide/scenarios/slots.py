"""Finds the parameters, fields and enum members that are named in a scenario's values."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from touba_core.base.spans import FileSpan, Member
from touba_core.manifest.json_tree import JsonNode
from touba_core.manifest.json_values import parse_or_none
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile, program_of
from touba_core.runner.scenario_values import Part, enum_of, keys_of, slots
from touba_core.semantics.types import Type


def members_in(snapshot: Snapshot, file: HostFile, word: str) -> Iterator[tuple[FileSpan, Member, Path]]:
    """Yields each place where `word` names a member, with that member and the file that declares it."""
    program, root = program_of(snapshot, file), file.root
    if not (program and root):
        return
    for path, slot in slots(program, parse_or_none(file.text)):
        for string, member, home in _members(program, root.trail(path)[-1], Part(slot.shape)):
            if member.name == word:
                yield FileSpan(file.path, string.start + 1, string.end - 1), member, home


def _members(program: Program, node: JsonNode, part: Part) -> Iterator[tuple[JsonNode, Member, Path]]:
    if keys := keys_of(program, part.shape):
        for name, inner in keys.parts.items():
            if value := node.get(name):
                if value.key and inner.member and inner.home:
                    yield value.key, inner.member, inner.home
                yield from _members(program, value, inner)
    elif isinstance(part.shape, Type) and (element := part.shape.unwrapped("List")):
        for value in node.elements if node.kind == "array" else ():
            yield from _members(program, value, Part(element))
    elif (enum := enum_of(program, part)) and enum.symbol and node.string in (enum.symbol.members or ()):
        yield node, Member(enum.symbol.ref, node.string or ""), enum.path
