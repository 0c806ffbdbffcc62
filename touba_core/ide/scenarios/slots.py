"""The parameters, fields and members of enums that stand in a scenario's values."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from touba_core.air.loader.type_syntax import is_date
from touba_core.base.diagnostic import listing
from touba_core.base.spans import FileSpan, Member, Ref
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.ide.host.json_files import HostFile
from touba_core.ide.scenarios.scenario_files import program_of
from touba_core.manifest import json_values
from touba_core.manifest.json_values import JsonPath, members_at, string_at, value_at
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.project.snapshot import Snapshot
from touba_core.runtime.values import BEYOND_INT, is_beyond_int
from touba_core.semantics.declarations.triggers import payload_map
from touba_core.semantics.literals import SAFE_MAXIMUM, Constraints, Literal
from touba_core.semantics.types import (
    APPROVAL,
    APPROVAL_FIELDS,
    BOOLEAN,
    DATE,
    FLOAT,
    INT,
    TEXT,
    UNKNOWN,
    Type,
)
from touba_core.syntax import tree

# MERGED: The places of a scenario that hold a ref or a value of the program, and what belongs in each.


CALLABLES = ("tool", "agent", "skill", "strategy", "function")
ENTRIES = ("strategy", "trigger", "skill", "function", "tool")
KEYED_BY = {
    "tools": ("tool",),
    "agents": ("agent",),
    "choices": ("agent",),
    "approvals": ("strategy", "skill", "tool", "agent"),
    "questions": ("strategy", "skill"),
}


class Part(NamedTuple):
    """What one key of an object holds."""

    shape: Shape
    constraints: Constraints = Constraints()
    # The parameter or the field that the key names, and its file.
    member: Member | None = None
    home: Path | None = None


class Keys(NamedTuple):
    parts: dict[str, Part]
    may_lack_some: bool = False
    may_have_others: bool = False


Shape = Type | Keys


class Slot(NamedTuple):
    shape: Shape
    # The failures with which a run refuses a wrong value. A pattern has none.
    refusals: tuple[str, ...] = ()


def declared(program: Program, written: str | None) -> Item | None:
    ref = Ref.parse(written or "")
    item = ref and program.declaration(ref)
    return item if item and item.symbol and item.symbol.ref == ref else None


def keys_of(program: Program, shape: Shape) -> Keys | None:
    """None if it is no object."""
    if isinstance(shape, Keys):
        return shape
    if shape is UNKNOWN:
        return None
    if inner := shape.unwrapped("Optional"):
        return Keys({"present": Part(BOOLEAN), "value": Part(inner)}, may_lack_some=True)
    if shape == APPROVAL:
        return Keys({name: Part(found) for name, found in APPROVAL_FIELDS.items()})
    item = program.declaration(shape.declaration) if shape.declaration else None
    if not (item and (symbol := item.symbol)) or symbol.is_enum:
        return None
    parts = {
        name: Part(field.type, field.constraints, Member(symbol.ref, name), item.path)
        for name, field in symbol.fields.items()
    }
    return Keys(parts, bool(symbol.doubts), bool(symbol.doubts))


def slots(program: Program, scenario: object) -> Iterator[tuple[JsonPath, Slot]]:
    holders: list[JsonPath] = [(), ("expect",), *indexed(scenario, "expect", "calls")]
    for section in KEYED_BY:
        for ref in members_at(scenario, section):
            holders += [(section, ref)] if section == "choices" else indexed(scenario, section, ref)
    for holder in holders:
        callee = string_at(scenario, *holder, "to") or string_at(scenario, *holder, "call")
        for key in members_at(scenario, *holder):
            if slot := slot_at(program, (*holder, key), string_at(scenario, "entry"), callee):
                yield (*holder, key), slot


def indexed(scenario: object, *path: str) -> list[JsonPath]:
    found = value_at(scenario, *path)
    return [(*path, index) for index in range(len(found))] if isinstance(found, list) else []


def slot_at(program: Program, path: JsonPath, entry: str | None, callee: str | None) -> Slot | None:
    """`callee` is the `to` or the `call` beside the last key of the path."""
    start = declared(program, entry) if entry and entry.partition(":")[0] in ENTRIES else None
    is_trigger = bool(start and isinstance(start.node, tree.Trigger))
    target = _strategy_of(program, start) if is_trigger else start
    match path:
        case ("inputs",) if is_trigger:
            return Slot(_parameters(target, may_lack_some=True), ("TriggerPayloadInvalid",))
        case ("inputs",):
            return Slot(_parameters(target), ("EntryInputSchemaInvalid",))
        case ("payload",):
            return Slot(_payload(start, target), ("TriggerPayloadInvalid",))
        case ("expect", "result"):
            return Slot(_result(target))
        case ("expect", "calls", _, "arguments"):
            return Slot(_parameters(declared(program, callee)))
        case ("agents", _, _, "arguments") | ("choices", _, "arguments"):
            refusals = ("AgentCapabilityArgumentsInvalid", "AgentCapabilityNotAllowed")
            return Slot(_parameters(declared(program, callee)), refusals)
        case ("tools", str(ref), _, "value"):
            return Slot(_result(declared(program, ref)), ("ToolOutputSchemaInvalid",))
        case ("agents", str(ref), _, "answer"):
            return Slot(_result(declared(program, ref)), ("AgentInterfaceResultTypeMismatch",))
        case ("questions", _, _, "when"):
            return Slot(Keys({"prompt": Part(TEXT)}))
        case (_, str(ref), _, "when") if ref.startswith(("tool:", "agent:")):
            return Slot(_parameters(declared(program, ref)))
        case ("approvals", str(ref), _, "when"):
            return Slot(Keys({"context": Part(_context(declared(program, ref))), "role": Part(TEXT)}))
    return None


def _strategy_of(program: Program, item: Item | None) -> Item | None:
    sites = item.facts.sites if item and item.facts else ()
    return next((program.declaration(site.target) for site in sites if site.role == "call"), None)


def _parameters(item: Item | None, *, may_lack_some: bool = False) -> Shape:
    if not (item and (symbol := item.symbol) and isinstance(item.node, tree.Callable)):
        return UNKNOWN
    # An agent with no interface is told the inputs of the run.
    if symbol.ref.kind == "agent" and not symbol.parameters:
        return UNKNOWN
    parts = {
        name: Part(found, member=Member(symbol.ref, name), home=item.path)
        for name, found in symbol.parameters
    }
    is_unsure = symbol.is_unsure_of("takes")
    return Keys(parts, may_lack_some or is_unsure, is_unsure)


def _result(item: Item | None) -> Type:
    return (item and item.symbol and item.symbol.type) or UNKNOWN


def _payload(trigger: Item | None, strategy: Item | None) -> Shape:
    """The sender chooses the names on the way to each parameter, and a manifest may map others."""
    parameters = _parameters(strategy)
    if not (trigger and isinstance(trigger.node, tree.Trigger) and isinstance(parameters, Keys)):
        return UNKNOWN
    root = Keys({}, may_lack_some=True, may_have_others=True)
    for name, path in payload_map(trigger.node.every(tree.With)).items():
        holder, steps = root, path.split(".")[1:]
        for step in steps[:-1]:
            inner = holder.parts.setdefault(step, Part(root._replace(parts={}))).shape
            holder = inner if isinstance(inner, Keys) else root._replace(parts={})
        if steps and name in parameters.parts:
            holder.parts[steps[-1]] = Part(parameters.parts[name].shape)
    return root


def _context(item: Item | None) -> Type:
    """That of the declaration's approvals, if they agree."""
    if not (item and item.facts):
        return UNKNOWN
    approvals = (node for node in tree.descendants(item.node) if isinstance(node, tree.Approval))
    lines = (line for node in approvals for line in node.every(tree.With) if line.name.text == "context")
    types = {item.facts.types.get(line.value, UNKNOWN) for line in lines}
    return types.pop() if len(types) == 1 else UNKNOWN


# MERGED: Walks a value of a scenario beside its type. It reads symbols, so it works while a source has
# MERGED: errors.


_MOST_DEPTH = 200
_SCALARS: dict[Type, tuple[Callable[[Any], object], str]] = {
    TEXT: (lambda value: isinstance(value, str), "a text"),
    BOOLEAN: (lambda value: isinstance(value, bool), "`true` or `false`"),
    INT: (lambda value: type(value) is int and abs(value) <= SAFE_MAXIMUM, "a whole number"),
    FLOAT: (lambda value: type(value) in (int, float), "a number"),
    DATE: (is_date, "a day written as `YYYY-MM-DD`"),
}


class Named(NamedTuple):
    """A parameter, a field or a member of an enum."""

    path: JsonPath
    is_on_key: bool
    member: Member
    home: Path


class Misfit(NamedTuple):
    path: JsonPath
    message: str
    is_on_key: bool = False
    # What was probably meant.
    wanted: str | None = None
    help: str | None = None


def enum_of(program: Program, part: Part) -> Item | None:
    ref = part.shape.declaration if isinstance(part.shape, Type) else None
    item = ref and program.declaration(ref)
    return item if item and item.symbol and item.symbol.is_enum else None


def walk(
    program: Program, value: object, part: Part, path: JsonPath, *, is_pattern: bool
) -> Iterator[Named | Misfit]:
    shape = part.shape
    if shape is UNKNOWN or len(path) > _MOST_DEPTH:
        return
    if keys := keys_of(program, shape):
        yield from _of_object(program, value, part, keys, path, is_pattern)
        return
    assert isinstance(shape, Type)
    broken = None
    if element := shape.unwrapped("List"):
        if not isinstance(value, list):
            yield Misfit(path, f"This must be a list, of `{element}`.")
            return
        for index, inner in enumerate(value):
            yield from walk(program, inner, Part(element), (*path, index), is_pattern=is_pattern)
        broken = part.constraints.broken_by_length(len(value))
    elif (enum := enum_of(program, part)) and (symbol := enum.symbol) and symbol.members:
        if isinstance(value, str) and value in symbol.members:
            yield Named(path, False, Member(symbol.ref, value), enum.path)
        elif not symbol.doubts:
            near = nearest(value, symbol.members) if isinstance(value, str) else None
            yield Misfit(
                path, f"This must be {listing(symbol.members, 'or')}.", False, near, did_you_mean(near)
            )
    elif shape in _SCALARS:
        holds, noun = _SCALARS[shape]
        written = value if isinstance(value, str) else json.dumps(value)
        broken = part.constraints.broken_by(Literal(shape, written)) if holds(value) else f"be {noun}"
        if shape == INT and is_beyond_int(value):
            yield Misfit(path, f"This {BEYOND_INT}.")
            return
    if broken:
        yield Misfit(path, f"This must {broken}.")


def _of_object(
    program: Program, value: object, part: Part, keys: Keys, path: JsonPath, is_pattern: bool
) -> Iterator[Named | Misfit]:
    is_optional = isinstance(part.shape, Type) and part.shape.unwrapped("Optional")
    if is_optional and not _is_optional(value, is_pattern):
        yield Misfit(path, 'This must be `{"present": false}` or `{"present": true, "value": …}`.')
        return
    if not isinstance(value, dict):
        yield Misfit(path, f"This must be an object{f' with {listing(keys.parts)}' if keys.parts else ''}.")
        return
    missing = [name for name in keys.parts if name not in value]
    for name, inner in value.items():
        if found := keys.parts.get(name):
            if found.member and found.home:
                yield Named((*path, name), True, found.member, found.home)
            yield from walk(program, inner, found, (*path, name), is_pattern=is_pattern)
        elif not keys.may_have_others:
            near = nearest(name, missing)
            # A misspelt key is one mistake, though the key that was meant is missing too.
            missing = [other for other in missing if other != near]
            known = f"Its keys are {listing(keys.parts)}." if keys.parts else "It takes none."
            yield Misfit(
                (*path, name), "This object has no such key.", True, near, did_you_mean(near) or known
            )
    if missing and not (is_pattern or keys.may_lack_some):
        yield Misfit(path, f"{f'`{path[-1]}`' if len(path) == 1 else 'This'} lacks {listing(missing)}.")


def _is_optional(value: object, is_pattern: bool) -> bool:
    if not isinstance(value, dict) or not value.keys() <= {"present", "value"}:
        return False
    if value.get("present") is False:
        return "value" not in value
    return is_pattern or len(value) == 2


# MERGED: The parameters, fields and members of enums that stand in a scenario's values.


def members_in(snapshot: Snapshot, file: HostFile, word: str) -> Iterator[tuple[FileSpan, Member, Path]]:
    """Each place where `word` is one, with the file that declares it."""
    # Imported here to keep pydantic out of the server's start-up.

    program, root = program_of(snapshot, file), file.root
    try:
        scenario = json_values.parse(file.text)
    except json_values.NotJsonError:
        return
    if not (program and root):
        return
    for path, slot in slots(program, scenario):
        for found in walk(
            program, json_values.value_at(scenario, *path), Part(slot.shape), path, is_pattern=True
        ):
            if isinstance(found, Named) and found.member.name == word:
                node = root.trail(found.path)[-1]
                string = (node.key if found.is_on_key else None) or node
                yield FileSpan(file.path, string.start + 1, string.end - 1), found.member, found.home
