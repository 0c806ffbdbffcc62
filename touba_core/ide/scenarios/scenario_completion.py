"""What can be typed in a scenario: paths, refs, and the keys and members of the program's values."""

from __future__ import annotations

from collections.abc import Iterable

from touba_core.ide.host.json_files import HostFile, host_files
from touba_core.ide.host.refs import sources_of
from touba_core.ide.scenarios.moves import relative
from touba_core.ide.scenarios.scenario_files import program_of
from touba_core.manifest.json_tree import JsonNode, TypingPlace
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runner.scenario_checks import uses_of
from touba_core.runner.scenario_values import (
    CALLABLES,
    ENTRIES,
    KEYED_BY,
    Part,
    declared,
    enum_of,
    keys_of,
    slot_at,
)
from touba_core.semantics.types import Type


def scenario_words(snapshot: Snapshot, file: HostFile, place: TypingPlace, offset: int) -> Iterable[str]:
    if place.path == ("program",) and not place.is_key and file.path.is_absolute():
        return [relative(path, file.path) for path in sources_of(snapshot, file.path) if path.is_absolute()]
    if place.path == ("manifest",) and not place.is_key and file.path.is_absolute():
        return [
            relative(one.path, file.path) for one in host_files(snapshot, file.path) if one.kind == "manifest"
        ]
    program = program_of(snapshot, file)
    if program is None:
        return ()
    match place.is_key, place.path:
        case True, (section,) if section in KEYED_BY:
            return _refs(program, KEYED_BY[section])
        case False, ("entry",):
            return _refs(program, ENTRIES)
        case False, ("expect", "never", "[]") | ("expect", "calls", "[]", "to"):
            return _refs(program, CALLABLES)
        case False, ("agents", ref, "[]", "call") | ("choices", ref, "call"):
            return uses_of(agent) if (agent := declared(program, ref)) else ()
    part = _part_at(program, file, place.path, _callee(file.root and file.root.at(offset)))
    if part and place.is_key:
        return keys.parts if (keys := keys_of(program, part.shape)) else ()
    enum = part and enum_of(program, part)
    return (enum and enum.symbol and enum.symbol.members) or ()


def _refs(program: Program, kinds: Iterable[str]) -> list[str]:
    refs = [ref for module in program.modules.values() for ref in module.scope.outline.refs]
    return [str(ref) for kind in kinds for ref in refs if ref.kind == kind]


def _callee(node: JsonNode | None) -> str | None:
    """The outermost, since a record may have a field `to` as well."""
    found = None
    while node:
        found = node.get("to") or node.get("call") or found
        node = node.parent
    return found.string if found else None


def _part_at(program: Program, file: HostFile, path: tuple[str, ...], callee: str | None) -> Part | None:
    part = None
    for depth, step in enumerate(path):
        if part is None:
            slot = slot_at(program, path[: depth + 1], file.string_at("entry"), callee)
            part = slot and Part(slot.shape)
        elif step == "[]" and isinstance(part.shape, Type) and (element := part.shape.unwrapped("List")):
            part = Part(element)
        elif (keys := keys_of(program, part.shape)) and step in keys.parts:
            part = keys.parts[step]
        else:
            return None
    return part
