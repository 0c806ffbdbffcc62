"""Diagnostics, quick fixes, references and completion in scenarios.

This module loads pydantic, so other features import it only once they meet a scenario.
"""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from touba_core.base.spans import FileSpan, Member
from touba_core.ide.edits import Action, Change, Edit
from touba_core.ide.host.context import refs_by_kind
from touba_core.ide.host.json_files import host_files, sources_of
from touba_core.manifest.json_tree import JsonNode, TypingPlace
from touba_core.manifest.json_values import parse_or_none
from touba_core.project.program import Program, Report
from touba_core.project.snapshot import Snapshot
from touba_core.runner.json_files import HostFile, file_report, program_of, relative
from touba_core.runner.scenarios.checks import scenario_problems, uses_of
from touba_core.runner.scenarios.values import (
    CALLABLES,
    ENTRIES,
    KEYED_BY,
    Slot,
    ValueShape,
    declared,
    enum_of,
    keys_of,
    slot_at,
    slots,
)
from touba_core.scenarios.text_patterns import PLACEHOLDER_KEY
from touba_core.semantics.types import DATE, TEXT, Type

_POLICY_TEXTS = (("[]", "policy", "role"), ("[]", "policy", "exclude_signers"))


def scenario_diagnostics(snapshot: Snapshot, file: HostFile) -> list[Report]:
    return [file_report(file, problem) for problem in scenario_problems(snapshot, file)]


def scenario_actions(snapshot: Snapshot, file: HostFile, lines: FileSpan) -> Iterator[Action]:
    for problem in scenario_problems(snapshot, file):
        report = file_report(file, problem)
        if isinstance(problem.wanted, str) and lines.start <= report.span.start <= lines.end:
            change = Change([Edit(report.span, json.dumps(problem.wanted))])
            yield Action(f"Change to `{problem.wanted}`", change, fixes=report, is_preferred=True)


def members_in(snapshot: Snapshot, file: HostFile, word: str) -> Iterator[tuple[FileSpan, Member, Path]]:
    """Yields each place where `word` names a member, with that member and the file that declares it."""
    program, root = program_of(snapshot, file), file.root
    if not (program and root):
        return
    for path, slot in slots(program, parse_or_none(file.text)):
        for string, member, home in _members(program, root.trail(path)[-1], ValueShape(slot.shape)):
            if member.name == word:
                yield FileSpan(file.path, string.start + 1, string.end - 1), member, home


def _members(program: Program, node: JsonNode, part: ValueShape) -> Iterator[tuple[JsonNode, Member, Path]]:
    if keys := keys_of(program, part.shape):
        for name, inner in keys.parts.items():
            if value := node.get(name):
                if value.key and inner.member and inner.home:
                    yield value.key, inner.member, inner.home
                yield from _members(program, value, inner)
    elif isinstance(part.shape, Type) and (element := part.shape.unwrapped("List")):
        for value in node.elements if node.kind == "array" else ():
            yield from _members(program, value, ValueShape(element))
    elif (enum := enum_of(program, part)) and enum.symbol and node.string in (enum.symbol.members or ()):
        yield node, Member(enum.symbol.ref, node.string or ""), enum.path


def _reply_ids(file: HostFile) -> Iterator[str]:
    for section in KEYED_BY:
        by_ref = file.root and file.root.get(section)
        for replies in by_ref.members.values() if by_ref else ():
            yield from (
                name for reply in replies.elements if (node := reply.get("id")) and (name := node.string)
            )


def scenario_words(snapshot: Snapshot, file: HostFile, place: TypingPlace, offset: int) -> Iterable[str]:
    """The paths, refs, ids, keys or enum members that can be typed at this place of a scenario."""
    if place.path == ("program",) and not place.is_key and file.path.is_absolute():
        return [relative(path, file.path) for path in sources_of(snapshot, file.path) if path.is_absolute()]
    if place.path == ("manifest",) and not place.is_key and file.path.is_absolute():
        return [
            relative(one.path, file.path) for one in host_files(snapshot, file.path) if one.kind == "manifest"
        ]
    if place.path[2:] == ("[]", "after", "[]") and not place.is_key:
        return _reply_ids(file)
    placeholders = [text] if (text := file.string_at(PLACEHOLDER_KEY)) else []
    if not place.is_key and (place.path == ("expect", "messages", "[]") or place.path[2:] in _POLICY_TEXTS):
        return placeholders
    program = program_of(snapshot, file)
    if program is None:
        return ()
    outlines = (module.scope.outline for module in program.modules.values())
    match place.is_key, place.path:
        case True, (section,) if section in KEYED_BY:
            return refs_by_kind(outlines, KEYED_BY[section])
        case False, ("entry",):
            return refs_by_kind(outlines, ENTRIES)
        case False, ("expect", "never", "[]") | ("expect", "calls", "[]", "to"):
            return refs_by_kind(outlines, CALLABLES)
        case False, ("agents", ref, "[]", "call") | ("choices", ref, "call"):
            return uses_of(agent) if (agent := declared(program, ref)) else ()
    if not (found := _part_at(program, file, place.path, _callee(file.root and file.root.at(offset)))):
        return ()
    slot, part = found
    if place.is_key:
        return keys.parts if (keys := keys_of(program, part.shape)) else ()
    enum = enum_of(program, part)
    members = (enum and enum.symbol and enum.symbol.members) or ()
    return [*members, *(placeholders if slot.is_pattern and (enum or part.shape in (TEXT, DATE)) else ())]


def _callee(node: JsonNode | None) -> str | None:
    """The `to` or `call` around a node. The outermost counts, since a record may have a field `to`."""
    callees = (
        [found for one in node.ancestors() if (found := one.get("to") or one.get("call"))] if node else []
    )
    return callees[-1].string if callees else None


def _part_at(
    program: Program, file: HostFile, path: tuple[str, ...], callee: str | None
) -> tuple[Slot, ValueShape] | None:
    slot, part = None, None
    for depth, step in enumerate(path):
        if part is None:
            slot = slot_at(program, path[: depth + 1], file.string_at("entry"), callee)
            part = slot and ValueShape(slot.shape)
        elif step == "[]" and isinstance(part.shape, Type) and (element := part.shape.unwrapped("List")):
            part = ValueShape(element)
        elif (keys := keys_of(program, part.shape)) and step in keys.parts:
            part = keys.parts[step]
        else:
            return None
    return (slot, part) if slot and part else None
