"""Builds the simplest JSON value that a type allows."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping

from touba_core.air import model as air
from touba_core.base.refs import element_type, optional_type

# A type may demand an endless or enormous value. What lies past these bounds is left out.
_MAX_VALUES = 2000
_MAX_DEPTH = 32
_MAX_TEXT_LENGTH = 1000

_ABSENT = {"present": False}
_APPROVAL = {
    "decision": "rejected",
    "request_id": "",
    "run_id": "",
    "accepted_at": "1970-01-01T00:00:00.000Z",
    "subject_ref": _ABSENT,
    "attested_roles": [],
    "comment": _ABSENT,
}
_FIXED: dict[str, object] = {
    "builtin:Boolean": False,
    "builtin:Date": "1970-01-01",
    "builtin:Approval": _APPROVAL,
}


def sample_value(type_ref: str, types: Mapping[str, air.TypeDefinition]) -> object:
    """The simplest value of a type. `types` is keyed by ref."""
    return _sample(type_ref, air.Constraints(), types, iter(range(_MAX_VALUES)), 0)


def _sample(
    type_ref: str,
    bounds: air.Constraints,
    types: Mapping[str, air.TypeDefinition],
    budget: Iterator[int],
    depth: int,
) -> object:
    def inner(inner_ref: str, constraints: air.Constraints | None = None) -> object:
        return _sample(inner_ref, constraints or air.Constraints(), types, budget, depth + 1)

    if depth > _MAX_DEPTH:
        return None
    if optional_type(type_ref) is not None:
        return _ABSENT
    if (element := element_type(type_ref)) is not None:
        count = zip(range(bounds.min_length or 0), budget, strict=False)
        return [inner(element) for _ in count]
    if type_ref == "builtin:Text":
        return _text(bounds)
    if type_ref in ("builtin:Int", "builtin:Float"):
        highest = math.inf if bounds.max is None else bounds.max
        number = float(min(max(0, bounds.min or 0), highest))
        return int(number) if number.is_integer() else number
    if definition := types.get(type_ref):
        if definition.variants:
            return definition.variants[0].name
        fields = zip(definition.fields, budget, strict=False)
        return {field.name: inner(field.type_ref, field.constraints) for field, _ in fields}
    return _FIXED.get(type_ref)


def _text(bounds: air.Constraints) -> str:
    word, filler = ("0", "0") if bounds.format == "digits" else ("sample", "x")
    return word.ljust(min(bounds.min_length or 0, _MAX_TEXT_LENGTH), filler)[: bounds.max_length]
