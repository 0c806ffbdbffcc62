"""Lowers constants, enums and record types."""

from __future__ import annotations

from typing import Any

from pydantic import JsonValue

from touba_core.air import model as air
from touba_core.compiler.source import Source, type_ref
from touba_core.semantics.constraints import Constraints, read_constraints
from touba_core.semantics.literals import Literal, is_empty_list, literal
from touba_core.semantics.types import BOOLEAN, FLOAT, INT
from touba_core.syntax import tree


def identity(source: Source, declaration: tree.Declaration) -> dict[str, Any]:
    """The keys that every definition has."""
    ref = source.own_symbol.ref
    return {"id": str(ref), "name": ref.name, "source_ref": source.loc(declaration)}


def constant(source: Source, declaration: tree.Constant) -> air.Constant:
    value = source.own_symbol.value
    keys: dict[str, Any]
    if value is None:
        assert isinstance(declaration.value, tree.FieldAccess)
        keys = {"literal_text": declaration.value.name.text}
    elif value.type == BOOLEAN:
        keys = {"literal_boolean": json_value(value)}
    else:
        keys = {{INT: "literal_int", FLOAT: "literal_float"}.get(value.type, "literal_text"): value.text}
    declared = type_ref(source.written_type(declaration.type))
    return air.Constant(**identity(source, declaration), type_ref=declared, **keys)


def enum(source: Source, declaration: tree.Enum) -> air.TypeDefinition:
    variants = [air.Variant(name=name.text, source_ref=source.loc(name)) for name in declaration.members]
    return air.TypeDefinition(**identity(source, declaration), variants=variants)


def record_type(source: Source, declaration: tree.RecordType) -> air.TypeDefinition:
    fields = [_field(source, field) for field in declaration.fields]
    return air.TypeDefinition(**identity(source, declaration), fields=fields)


def _field(source: Source, field: tree.Field) -> air.RecordField:
    field_type = source.written_type(field.type)
    constraints = read_constraints(field, field_type)
    assert isinstance(constraints, Constraints)
    return air.RecordField(
        name=field.name.text,
        type_ref=type_ref(field_type),
        constraints=_constraints(constraints) if field.constraints else None,
        default=_default(field.default) if field.default else None,
        source_ref=source.loc(field),
    )


def _constraints(constraints: Constraints) -> air.Constraints:
    shortest, longest = constraints.length or (None, None)
    return air.Constraints(
        format="digits" if constraints.digits_only else None,
        max=constraints.maximum,
        max_length=longest,
        min=constraints.minimum,
        min_length=shortest,
    )


def _default(default: tree.Expression) -> JsonValue:
    if value := literal(tree.without_parentheses(default)):
        return json_value(value)
    return [] if is_empty_list(default) else {"present": False}


def json_value(value: Literal) -> JsonValue:
    if value.type == BOOLEAN:
        return value.text == "true"
    if value.type == INT:
        return int(value.text)
    return float(value.text) if value.type == FLOAT else value.text
