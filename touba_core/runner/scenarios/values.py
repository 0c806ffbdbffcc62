"""The slots of a scenario that hold values of its program, the type of each, and the check of those values.

It reads the checker's symbols and not AIR, so it works while a source has errors.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from touba_core.base.codes import HostError, HostWarn
from touba_core.base.diagnostic import listing
from touba_core.base.refs import Ref, ref_kind
from touba_core.base.spans import Member
from touba_core.base.spelling import did_you_mean, nearest
from touba_core.manifest.json_values import JsonPath, Problem, members_at, string_at, value_at
from touba_core.project.module import Item
from touba_core.project.program import Program
from touba_core.runtime.validation import OPTIONAL_SHAPES, Violation, violations
from touba_core.runtime.values import Object, number
from touba_core.scenarios.text_patterns import placeholder_of, texts_with
from touba_core.semantics.declarations.triggers import payload_map
from touba_core.semantics.literals import Constraints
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

CALLABLES = ("tool", "agent", "skill", "strategy", "function")
ENTRIES = ("strategy", "trigger", "skill", "function", "tool")
KEYED_BY = {
    "tools": ("tool",),
    "agents": ("agent",),
    "choices": ("agent",),
    "approvals": ("strategy", "skill", "tool", "agent"),
    "questions": ("strategy", "skill"),
}

_SCALARS: dict[Type, Object] = {
    TEXT: {"type": "string"},
    BOOLEAN: {"type": "boolean"},
    INT: {"type": "integer"},
    FLOAT: {"type": "number"},
    DATE: {"type": "string", "format": "date"},
}


class ValueShape(NamedTuple):
    """What one key of an object holds."""

    shape: Shape
    constraints: Constraints = Constraints()
    # The parameter or the field that the key names, and its file.
    member: Member | None = None
    home: Path | None = None


class Keys(NamedTuple):
    parts: dict[str, ValueShape]
    may_lack_some: bool = False
    may_have_others: bool = False


Shape = Type | Keys


class Slot(NamedTuple):
    shape: Shape
    # The failures with which a run refuses a wrong value. A pattern has none.
    refusals: tuple[str, ...] = ()

    @property
    def is_pattern(self) -> bool:
        return not self.refusals


def declared(program: Program, written: str | None) -> Item | None:
    ref = Ref.parse(written or "")
    item = ref and program.declaration(ref)
    return item if item and item.symbol and item.symbol.ref == ref else None


def keys_of(program: Program, shape: Shape) -> Keys | None:
    """Lists the keys of a shape, or gives None if it is not an object."""
    if isinstance(shape, Keys):
        return shape
    if shape is UNKNOWN:
        return None
    if inner := shape.unwrapped("Optional"):
        return Keys({"present": ValueShape(BOOLEAN), "value": ValueShape(inner)}, may_lack_some=True)
    if shape == APPROVAL:
        return Keys({name: ValueShape(found) for name, found in APPROVAL_FIELDS.items()})
    item = program.declaration(shape.declaration) if shape.declaration else None
    if not (item and (symbol := item.symbol)) or symbol.is_enum:
        return None
    parts = {
        name: ValueShape(field.type, field.constraints, Member(symbol.ref, name), item.path)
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
                yield (*holder, key), _narrowed(program, scenario, (*holder, key)) or slot


def _narrowed(program: Program, scenario: object, path: JsonPath) -> Slot | None:
    """Finds an approval's `when` by its value, if that fits just one of several types of context."""
    match path:
        case ("approvals", str(ref), _, "when") if len(types := _contexts(declared(program, ref))) > 1:
            choices = map(_approval_slot, types)
            fitting = [slot for slot in choices if not any(value_problems(program, scenario, slot, path))]
            return fitting[0] if len(fitting) == 1 else None
    return None


def indexed(scenario: object, *path: str | int) -> list[JsonPath]:
    found = value_at(scenario, *path)
    return [(*path, index) for index in range(len(found))] if isinstance(found, list) else []


def slot_at(program: Program, path: JsonPath, entry: str | None, callee: str | None) -> Slot | None:
    """Finds the slot at a path. `callee` is the `to` or the `call` beside the path's last key."""
    start = declared(program, entry) if entry and ref_kind(entry) in ENTRIES else None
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
            return Slot(Keys({"prompt": ValueShape(TEXT)}))
        case (_, str(ref), _, "when") if ref_kind(ref) in ("tool", "agent"):
            return Slot(_parameters(declared(program, ref)))
        case ("approvals", str(ref), _, "when"):
            types = _contexts(declared(program, ref))
            return _approval_slot(types.pop() if len(types) == 1 else UNKNOWN)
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
        name: ValueShape(found, member=Member(symbol.ref, name), home=item.path)
        for name, found in symbol.parameters
    }
    is_unsure = symbol.is_unsure_of("takes")
    return Keys(parts, may_lack_some or is_unsure, is_unsure)


def _result(item: Item | None) -> Type:
    return (item and item.symbol and item.symbol.type) or UNKNOWN


def _payload(trigger: Item | None, strategy: Item | None) -> Shape:
    """Builds the shape of an event's payload. Its objects are open, since a manifest may map other keys."""
    parameters = _parameters(strategy)
    if not (trigger and isinstance(trigger.node, tree.Trigger) and isinstance(parameters, Keys)):
        return UNKNOWN
    root = Keys({}, may_lack_some=True, may_have_others=True)
    for name, path in payload_map(trigger.node.every(tree.With)).items():
        holder, steps = root, path.split(".")[1:]
        for step in steps[:-1]:
            inner = holder.parts.setdefault(step, ValueShape(root._replace(parts={}))).shape
            holder = inner if isinstance(inner, Keys) else root._replace(parts={})
        if steps and name in parameters.parts:
            holder.parts[steps[-1]] = ValueShape(parameters.parts[name].shape)
    return root


def _approval_slot(context: Type) -> Slot:
    return Slot(Keys({"context": ValueShape(context), "role": ValueShape(TEXT)}))


def _contexts(item: Item | None) -> set[Type]:
    """Collects the types of the contexts of a declaration's approvals."""
    if not (item and item.facts):
        return set()
    approvals = (node for node in tree.descendants(item.node) if isinstance(node, tree.Approval))
    lines = (line for node in approvals for line in node.every(tree.With) if line.name.text == "context")
    return {item.facts.types.get(line.value, UNKNOWN) for line in lines}


def enum_of(program: Program, part: ValueShape) -> Item | None:
    ref = part.shape.declaration if isinstance(part.shape, Type) else None
    item = ref and program.declaration(ref)
    return item if item and item.symbol and item.symbol.is_enum else None


def value_problems(program: Program, scenario: object, slot: Slot, path: JsonPath) -> Iterator[Problem]:
    """Checks the value in a slot. A slot that no run would refuse holds a pattern, which may omit keys."""
    value, placeholder = value_at(scenario, *path), placeholder_of(scenario) if slot.is_pattern else None
    open_texts = texts_with(placeholder, value) if placeholder else []
    schema = _schema(program, slot.shape, placeholder, open_texts, is_pattern=slot.is_pattern)
    code = HostWarn.ScenarioValueRefused if slot.refusals else HostError.ScenarioNeverMatches
    for found in violations(value, schema, path):
        at, given = found.path, value_at(value, *found.path[len(path) :])
        if found.keyword == "required":
            # A misspelt key is one mistake, though the key that was meant is missing too.
            meant = _misspelt_keys(members_at(given), found).values()
            if missing := [name for name in found.missing if name not in meant]:
                yield Problem(
                    code, at, f"{f'`{at[-1]}`' if len(at) == 1 else 'This'} lacks {listing(missing)}."
                )
        elif found.keyword == "additionalProperties":
            names = found.schema["properties"]
            known = f"Its keys are {listing(names)}." if names else "It takes none."
            for name, near in _misspelt_keys(members_at(given), found).items():
                help = did_you_mean(near) or known
                yield Problem(code, (*at, name), "This object has no such key.", help, True, wanted=near)
        else:
            is_member = isinstance(given, str) and found.schema.get("type") == "string"
            near = nearest(str(given), found.schema.get("enum", ())) if is_member else None
            yield Problem(code, at, f"This {found.complaint}.", did_you_mean(near), wanted=near)


def _misspelt_keys(given: Object, found: Violation) -> dict[str, str | None]:
    """Maps each unknown key of an object to the missing key that was probably meant."""
    names = found.schema["properties"]
    missing, meant = [name for name in names if name not in given], {}
    for name in found.unknown:
        meant[name] = near = nearest(name, missing)
        missing = [other for other in missing if other != near]
    return meant


def _schema(
    program: Program, root: Shape, placeholder: str | None, open_texts: Sequence[str], *, is_pattern: bool
) -> Object:
    """Builds the schema of a shape. That of a recursive record contains itself.

    `open_texts` have the placeholder, so they fit any text or date. Only the placeholder alone fits an enum,
    since a rename could not follow a part of a member's name.
    """
    records: dict[Type, Object] = {}
    unfilled: list[tuple[Object, Keys]] = []

    def of(part: ValueShape) -> Object:
        shape, rules = part.shape, part.constraints
        if shape is UNKNOWN:
            return {}
        if isinstance(shape, Type):
            if shape in records:
                return records[shape]
            if inner := shape.unwrapped("Optional"):
                return _optional(of(ValueShape(inner)), is_pattern=is_pattern)
            if element := shape.unwrapped("List"):
                items = {"type": "array", "items": of(ValueShape(element)), "title": f"a list of `{element}`"}
                return items | dict(zip(("minItems", "maxItems"), rules.length or (), strict=False))
            if shape in _SCALARS:
                exact = _SCALARS[shape] | _scalar_rules(rules)
                if open_texts and shape in (TEXT, DATE) and exact != _SCALARS[TEXT]:
                    return {"anyOf": [exact, {"type": "string", "enum": open_texts}]}
                return exact
        if keys := keys_of(program, shape):
            schema: Object = {}
            unfilled.append((schema, keys))
            return records.setdefault(shape, schema) if isinstance(shape, Type) else schema
        if (
            (enum := enum_of(program, part))
            and (symbol := enum.symbol)
            and symbol.members
            and not symbol.doubts
        ):
            allowed = [*symbol.members, *([placeholder] if placeholder else [])]
            return {"type": "string", "enum": allowed, "title": listing(symbol.members, "or")}
        return {}

    whole = of(ValueShape(root))
    for schema, keys in unfilled:
        schema.update(
            type="object",
            title=f"an object with {listing(keys.parts)}" if keys.parts else None,
            properties={name: of(part) for name, part in keys.parts.items()},
            required=[] if is_pattern or keys.may_lack_some else list(keys.parts),
            additionalProperties=keys.may_have_others,
        )
    return whole


def _optional(inner: Object, *, is_pattern: bool) -> Object:
    if not is_pattern:
        return {"x-optional": inner}
    partial = {"type": "object", "title": OPTIONAL_SHAPES, "additionalProperties": False}
    present = {"present": {"type": "boolean", "enum": [True]}, "value": inner}
    absent = {"present": {"type": "boolean", "enum": [False]}}
    return {"anyOf": [partial | {"properties": present}, partial | {"properties": absent}]}


def _scalar_rules(rules: Constraints) -> Object:
    bounds = {"minimum": rules.minimum, "maximum": rules.maximum}
    return {
        **{keyword: number(bound) for keyword, bound in bounds.items() if bound is not None},
        **dict(zip(("minLength", "maxLength"), rules.length or (), strict=False)),
        **({"pattern": "^[0-9]+$"} if rules.digits_only else {}),
    }
