"""Enums, and the values that claim to be their members."""

from __future__ import annotations

import re
from collections.abc import Mapping

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.root import Root
from touba_core.air.loader.shape import Raw, each, shaped
from touba_core.air.loader.walk import each_constant, each_expression
from touba_core.air.model import Constant, Definitions, Expression, Graph, TypeDefinition

_MEMBER = re.compile(r"[a-z_][A-Za-z0-9_]*")


def check_enums(root: Root, definitions: Definitions, graphs: list[Graph]) -> None:
    types = each(root.definitions.get("types", []), "$.definitions.types")
    enums = {raw["id"]: _members(raw, path) for raw, path in types if "variants" in raw}
    for constant, path in each_constant(definitions):
        if constant.type_ref in enums:
            _check_member(constant, enums, path)
    for expression, path in each_expression(graphs):
        if expression.kind == "enum_value":
            _check_member(expression, enums, path)
        elif expression.kind in ("literal_text", "construct_record") and expression.type_ref in enums:
            message = f"A `{expression.kind}` cannot make a member of the enum {quoted(expression.type_ref)}."
            raise AirError(Contract.AirEnumValueInvalid, f"{path}.type_ref", message)


def _members(raw: Raw, path: str) -> set[str]:
    if raw.get("fields"):
        raise AirError(Contract.AirEnumInvalid, f"{path}.fields", "A type has fields or variants, not both.")
    enum = shaped(TypeDefinition, raw, path)
    if not enum.variants:
        raise AirError(Contract.AirEnumInvalid, f"{path}.variants", "An enum must have at least one variant.")
    members: set[str] = set()
    for variant, at in each(enum.variants, f"{path}.variants"):
        if not _MEMBER.fullmatch(variant.name):
            message = (
                f"A variant is a name that starts in lower case or with `_`, not {quoted(variant.name)}."
            )
            raise AirError(Contract.AirEnumInvalid, f"{at}.name", message)
        if variant.name in members:
            message = f"The variant {quoted(variant.name)} is listed twice."
            raise AirError(Contract.AirEnumInvalid, f"{at}.name", message)
        members.add(variant.name)
    return members


def _check_member(value: Constant | Expression, enums: Mapping[str, set[str]], path: str) -> None:
    if value.type_ref not in enums:
        message = f"{quoted(value.type_ref)} is not an enum of this document."
        raise AirError(Contract.AirEnumValueInvalid, f"{path}.type_ref", message)
    if value.literal_text not in enums[value.type_ref]:
        message = f"Expected a member of {quoted(value.type_ref)}, found {quoted(value.literal_text)}."
        raise AirError(Contract.AirEnumValueInvalid, f"{path}.literal_text", message)
