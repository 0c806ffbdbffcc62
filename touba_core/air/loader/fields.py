"""The constraints and the defaults of record fields."""

from __future__ import annotations

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.literals import is_date
from touba_core.air.loader.root import Root
from touba_core.air.loader.shape import each, shaped
from touba_core.air.loader.type_refs import BOOLEAN, DATE, FLOAT, INT, LIST, OPTIONAL, TEXT
from touba_core.air.model import Constraints, RecordField, TypeDefinition

_CODES = {"constraints": Contract.AirFieldConstraintInvalid, "default": Contract.AirFieldDefaultInvalid}


def read_types(root: Root) -> list[TypeDefinition]:
    types = []
    for raw, path in each(root.definitions.get("types", []), "$.definitions.types"):
        types.append(shaped(TypeDefinition, raw, path, _CODES))
        for field, at in each(types[-1].fields, f"{path}.fields"):
            if field.constraints:
                _check_constraints(field.constraints, field.type_ref, f"{at}.constraints")
            if "default" in field.model_fields_set and (rule := _rule_broken_by_default(field)):
                message = f"The default of {quoted(field.name)} must {rule}."
                raise AirError(Contract.AirFieldDefaultInvalid, f"{at}.default", message)
    return types


def _check_constraints(constraints: Constraints, type_ref: str, path: str) -> None:
    for key, value in constraints:
        if value is not None and (flaw := _constraint_flaw(key, value, type_ref)):
            raise AirError(Contract.AirFieldConstraintInvalid, f"{path}.{key}", f"`{key}` {flaw}.")
    for lower, upper in (("min", "max"), ("min_length", "max_length")):
        low, high = getattr(constraints, lower), getattr(constraints, upper)
        if low is not None and high is not None and low > high:
            message = f"`{lower}` is above `{upper}`, so no value can meet both."
            raise AirError(Contract.AirFieldConstraintInvalid, path, message)


def _constraint_flaw(key: str, value: str | float, type_ref: str) -> str | None:
    if isinstance(value, str):
        suits = type_ref == TEXT
        flaw = None if value == "digits" else "must be `digits`"
    elif key in ("min_length", "max_length"):
        suits = type_ref == TEXT or type_ref.startswith(LIST)
        flaw = None if 0 <= value <= SAFE_MAXIMUM else f"must be from 0 to {SAFE_MAXIMUM}"
    else:
        suits = type_ref in (INT, FLOAT)
        flaw = "must be a whole number on an Int" if type_ref == INT and value % 1 else None
    return flaw if suits else f"does not apply to {quoted(type_ref)}"


def _rule_broken_by_default(field: RecordField) -> str | None:
    default, limits = field.default, field.constraints or Constraints()
    if not _is_default_of(field.type_ref, default):
        return f"be one that a field of type {quoted(field.type_ref)} can have"
    if isinstance(default, str) and limits.format and not (default.isascii() and default.isdigit()):
        return "be one or more digits"
    if isinstance(default, str | list):
        return _broken_bound("have a length of", len(default), limits.min_length, limits.max_length)
    if isinstance(default, int | float):
        return _broken_bound("be", default, limits.min, limits.max)
    return None


def _is_default_of(type_ref: str, default: object) -> bool:
    match default:
        case bool():
            return type_ref == BOOLEAN
        case int():
            return type_ref == FLOAT or (type_ref == INT and abs(default) <= SAFE_MAXIMUM)
        case float():
            return type_ref == FLOAT
        case str():
            return type_ref == TEXT or (type_ref == DATE and is_date(default))
        case []:
            return type_ref.startswith(LIST)
        case {"present": False, **others}:
            return type_ref.startswith(OPTIONAL) and not others
    return False


def _broken_bound(verb: str, measure: float, low: float | None, high: float | None) -> str | None:
    if low is not None and measure < low:
        return f"{verb} at least {low}"
    if high is not None and measure > high:
        return f"{verb} at most {high}"
    return None
