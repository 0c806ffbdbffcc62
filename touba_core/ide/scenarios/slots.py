"""The places of a scenario that hold a ref or a value of the program, and what belongs in each."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from touba_core.base.places import Member, Ref
from touba_core.manifest.plain import members_at, string_at, value_at
from touba_core.manifest.problems import JsonPath
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.semantics.constraints import Constraints
from touba_core.semantics.declarations.triggers import payload_map
from touba_core.semantics.types import APPROVAL, APPROVAL_FIELDS, BOOLEAN, TEXT, UNKNOWN, Type
from touba_core.syntax import tree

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
