"""Sorts the cases of a union into branches, each of which may have a Touba type of its own."""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import replace

from touba_core.manifest.mcp.record import Scalar, Shape
from touba_core.runner.mcp_import.names import lower_name, member_spelling, numbered
from touba_core.runner.mcp_import.schemas import Case, Node, scalar_key

_NUMBERS = {"integer", "number"}
_TYPE_LABELS = {"string": "text", "array": "list"}
_NUMBER_BOUNDS = {
    "minimum": "at least",
    "exclusiveMinimum": "more than",
    "maximum": "at most",
    "exclusiveMaximum": "less than",
    "multipleOf": "a multiple of",
}


def is_number_or_text(cases: Sequence[Case]) -> bool:
    """Whether the union is a number or its digits, as pydantic's `Decimal` and many ids are.

    A text with fixed values, as in `int | Literal["all"]`, or with a format, as a time has, holds no number.
    """
    texts = [case for case in cases if case.type == "string"]
    others = {case.type for case in cases} - {"string"}
    is_open = any(
        case.values is None and all(one == "decimal" for one in case.all("format")) for case in texts
    )
    return is_open and bool(others) and others <= _NUMBERS


def number_as_text_note(cases: Sequence[Case], *, is_result: bool) -> str:
    if is_result:
        return "The server gives a number or a text. A number arrives as its digits."
    numbers = [case for case in cases if case.type in _NUMBERS]
    example = "12.50" if any(case.type == "number" for case in numbers) else "12"
    note = (
        f'The server takes a number or a text. It is sent as text, such as "{example}", so no digit is lost.'
    )
    bounds = [
        f"{words} {json.dumps(bound)}"
        for keyword, words in _NUMBER_BOUNDS.items()
        for bound in numbers[0].numbers(keyword)
        if all(bound in case.numbers(keyword) for case in numbers)
    ]
    return f"{note} A number must be {' and '.join(bounds)}." if bounds else note


def branches(cases: Sequence[Case]) -> dict[str, list[Case]]:
    """Groups the cases that one type can hold without allowing a mix of them, each group under a label."""
    groups: dict[object, list[Case]] = {}
    for case in cases:
        groups.setdefault(_contents(case), []).append(case)
    if len(groups) == 1:
        return {"": list(cases)}
    shared = set.intersection(*({node.pointer for node in case.nodes} for case in cases))
    tag = _tag([group[0] for group in groups.values() if group[0].type == "object"])
    found: dict[str, list[Case]] = {}
    for group in groups.values():
        own = [_as_branch(case, shared, tag) for case in group]
        others = [case for other in groups.values() if other is not group for case in other]
        found[next(one for one in numbered(lower_name(_label(own, others, tag))) if one not in found)] = own
    return found


def list_for_both(shapes: Sequence[Shape]) -> Shape | None:
    """The list, if the union is one value or a list of such values. A list of one then says the same."""
    if len(shapes) == 2:
        for one, many in (shapes, reversed(shapes)):
            if many.kind == "list" and many.item == one and (many.low or 0) <= 1:
                return many
    return None


def _contents(case: Case) -> object:
    if case.type not in ("object", "array"):
        return "number" if case.type in _NUMBERS else case.type
    nodes = [node for nodes in case.properties().values() for node in nodes]
    if not nodes:
        nodes = [*case.schemas_at("additionalProperties"), *case.schemas_at("items"), *case.tuple_items()]
    return case.type, frozenset(node.pointer for node in nodes)


def _tag(objects: Sequence[Case]) -> str | None:
    """The key by which a server tells the objects of a union apart: each has its own fixed value there."""
    fixed = [_fixed_values(case) for case in objects]
    for key in sorted(fixed[0]) if len(fixed) > 1 else ():
        if len({scalar_key(values[key]) for values in fixed if key in values}) == len(fixed):
            return key
    return None


def _fixed_values(case: Case) -> dict[str, Scalar]:
    found = {}
    for key, nodes in case.properties().items():
        match nodes[-1].schema:
            case {"const": value} | {"enum": [value]} if isinstance(value, Scalar):
                found[key] = value
    return found


def _as_branch(case: Case, shared: set[str], tag: str | None) -> Case:
    # The definition that holds the whole union names the union, and not each branch.
    nodes = [replace(node, definition=None) if node.pointer in shared else node for node in case.nodes]
    # pydantic does not list a tag with a default as required, yet cannot pick the branch without it.
    if case.type == "object" and tag is not None:
        nodes.append(Node({"required": [tag]}, nodes[-1].pointer))
    return replace(case, nodes=tuple(nodes))


def _label(group: Sequence[Case], others: Sequence[Case], tag: str | None) -> str:
    """What sets a branch apart. It avoids the branch's position, since a server may reorder its union."""
    case = group[0]
    if tag is not None and isinstance(value := _fixed_values(case).get(tag), str):
        return member_spelling(value)
    if definition := next((node.definition for node in case.nodes if node.definition), None):
        return definition
    if case.type == "object" and any(other.type == "object" for other in others):
        taken = {key for other in others for key in other.properties()}
        if own := [key for key in case.properties() if key not in taken]:
            return min(own, key=lambda key: (key not in case.required(), key))
    if len(group) == 1 and case.values and len(case.values) == 1:
        return member_spelling(case.values[0])
    if case.type == "array" and any(other.type == "array" for other in others):
        kinds = (node.schema.get("type") for node in case.schemas_at("items"))
        if kind := next((kind for kind in kinds if isinstance(kind, str)), None):
            return f"{_TYPE_LABELS.get(kind, kind)} list"
    return "number" if case.type in _NUMBERS else _TYPE_LABELS.get(case.type, case.type)
