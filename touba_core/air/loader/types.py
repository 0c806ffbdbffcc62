"""The types of expressions. Each states its own, so none is inferred from another's operands.

Only a type that is known to be wrong is refused: what AIR does not record, the compiler has checked.
"""

from __future__ import annotations

from typing import NamedTuple

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.handles import Handles
from touba_core.air.loader.literals import LITERAL_TYPES
from touba_core.air.loader.type_refs import (
    APPROVAL,
    APPROVAL_FIELDS,
    BOOLEAN,
    BUILTINS,
    FLOAT,
    INT,
    LIST,
    OPTIONAL,
    TEXT,
    element_of,
    innermost,
    may_be,
    may_fit,
)
from touba_core.air.model import Expression, TypeDefinition

_NUMBERS = (INT, FLOAT)
_COMPARISONS = (
    "equal",
    "not_equal",
    "less_than",
    "greater_than",
    "less_than_or_equal",
    "greater_than_or_equal",
)
_LIST_OPERANDS = {
    "list_sum": (LIST + INT, LIST + FLOAT),
    "list_sort": (LIST + INT, LIST + FLOAT, LIST + TEXT),
}


class _Operator(NamedTuple):
    # Empty for any.
    takes: tuple[str, ...]
    # None where it depends on the operands.
    gives: str | None


OPERATORS = {
    **dict.fromkeys(("add", "subtract", "multiply"), _Operator(_NUMBERS, None)),
    "divide": _Operator(_NUMBERS, FLOAT),
    **dict.fromkeys(("integer_divide", "modulo"), _Operator((INT,), INT)),
    "text_concat": _Operator((TEXT,), TEXT),
    **dict.fromkeys(("and", "or", "not"), _Operator((BOOLEAN,), BOOLEAN)),
    **dict.fromkeys(_COMPARISONS, _Operator((), BOOLEAN)),
}


class Types:
    def __init__(self, definitions: list[TypeDefinition]) -> None:
        self._known = {*BUILTINS, *(definition.id for definition in definitions)}
        # A field may be declared twice, so it has a set of types.
        self._records = {APPROVAL: {name: {type_ref} for name, type_ref in APPROVAL_FIELDS.items()}}
        for definition in definitions:
            if not definition.variants:
                fields = self._records[definition.id] = {}
                for field in definition.fields:
                    fields.setdefault(field.name, set()).add(field.type_ref)

    def check(self, expression: Expression, handles: Handles, path: str) -> None:
        stated = expression.type_ref
        if innermost(stated) not in self._known:
            message = f"{quoted(stated)} is not a type of this document."
            raise AirError(Contract.AirExpressionTypeInvalid, f"{path}.type_ref", message)
        operands = [handles.type_of(operand) for operand in expression.operands]
        _check_operands(expression, operands, path)
        if expression.kind == "field_access":
            self._check_field_exists(expression, operands[0], path)
        if not self._may_give_stated_type(expression, operands, handles):
            message = f"This `{expression.operator or expression.kind}` cannot give {quoted(stated)}."
            raise AirError(Contract.AirExpressionTypeInvalid, f"{path}.type_ref", message)

    def _check_field_exists(self, access: Expression, base: str | None, path: str) -> None:
        if base in self._records and access.field_name not in self._records[base]:
            message = f"{quoted(base)} has no field {quoted(access.field_name)}."
            raise AirError(Contract.AirReferenceUnresolved, f"{path}.field_name", message)

    def _may_give_stated_type(
        self, expression: Expression, operands: list[str | None], handles: Handles
    ) -> bool:
        stated, first = expression.type_ref, operands[0] if operands else None
        match expression.kind:
            case "value_ref":
                return may_fit(handles.type_of(expression.value_ref or ""), stated)
            case kind if kind in LITERAL_TYPES:
                return may_fit(LITERAL_TYPES[kind], stated)
            case "unary_op" | "binary_op":
                return stated in _results(OPERATORS[expression.operator or ""], operands)
            case "field_access":
                return (
                    first not in self._records or stated in self._records[first][expression.field_name or ""]
                )
            case "text_conversion":
                return stated == TEXT
            case "construct_record" | "copy_record":
                return stated in self._records and may_be(first, stated)
            case "optional_some":
                return may_fit(first, stated.removeprefix(OPTIONAL))
            case "optional_value":
                return may_be(first, OPTIONAL + stated)
            case "list_sum":
                return stated in _NUMBERS and may_be(element_of(first), stated)
            case "list_sort":
                return stated in _LIST_OPERANDS["list_sort"] and may_be(first, stated)
        return True


def _check_operands(expression: Expression, operands: list[str | None], path: str) -> None:
    name = expression.operator or expression.kind
    takes = OPERATORS[name].takes if name in OPERATORS else _LIST_OPERANDS.get(name, ())
    for index, found in enumerate(operands):
        if takes and not may_be(found, *takes):
            message = f"`{name}` takes {' or '.join(map(quoted, takes))}, not {quoted(found)}."
            raise AirError(Contract.AirExpressionTypeInvalid, f"{path}.operands[{index}]", message)


def _results(operator: _Operator, operands: list[str | None]) -> tuple[str, ...]:
    if operator.gives:
        return (operator.gives,)
    if FLOAT in operands:
        return (FLOAT,)
    return (INT,) if operands == [INT, INT] else _NUMBERS
