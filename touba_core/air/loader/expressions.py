"""The keys of each kind of expression, and the order in which expressions depend on each other."""

from __future__ import annotations

from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.forms import check_operand_count
from touba_core.air.loader.handles import handles_of_expression
from touba_core.air.loader.literals import LITERAL_TYPES, check_literal
from touba_core.air.loader.shape import each
from touba_core.air.loader.types import OPERATORS
from touba_core.air.model import Expression, Graph

_COMMON_KEYS = {"id", "kind", "type_ref", "source_ref"}
# A kind that is not listed has only operands.
_OWN_KEYS: dict[str, tuple[str, ...]] = {
    **{kind: (kind,) for kind in ("value_ref", *LITERAL_TYPES)},
    "enum_value": ("literal_text",),
    "field_access": ("operands", "field_name"),
    "unary_op": ("operator", "operands"),
    "binary_op": ("operator", "operands"),
    "construct_record": ("record_fields",),
    "copy_record": ("operands", "record_fields"),
    "list_comprehension": ("value_ref", "operands"),
}
_OPERAND_COUNTS = {
    **dict.fromkeys(("field_access", "unary_op", "text_conversion", "list_sum", "list_sort"), 1),
    "binary_op": 2,
}


def check_expression(expression: Expression, path: str) -> None:
    kind = expression.kind
    if foreign := expression.model_fields_set.difference(_COMMON_KEYS, _OWN_KEYS.get(kind, ("operands",))):
        key = min(foreign)
        raise AirError(Contract.AirExpressionInvalid, f"{path}.{key}", f"`{kind}` has no use for `{key}`.")
    if kind in _OPERAND_COUNTS:
        check_operand_count(expression, (_OPERAND_COUNTS[kind],), Contract.AirExpressionInvalid, path)
    if kind == "copy_record":
        check_operand_count(expression, (1,), Contract.AirRecordCopyInvalid, path)
    if kind in LITERAL_TYPES:
        check_literal(expression, path)
    if kind in ("unary_op", "binary_op"):
        _check_operator(expression, path)
    if kind == "field_access" and not expression.field_name:
        raise AirError(Contract.AirExpressionInvalid, f"{path}.field_name", "`field_name` is missing.")
    if kind == "value_ref" and expression.value_ref is None:
        raise AirError(Contract.AirExpressionInvalid, f"{path}.value_ref", "`value_ref` is missing.")
    for (before, _), (field, at) in pairwise(each(expression.record_fields, f"{path}.record_fields")):
        if before.name >= field.name:
            message = (
                f"Fields are sorted and given once, but {quoted(field.name)} follows {quoted(before.name)}."
            )
            raise AirError(Contract.AirRecordFieldsNonCanonical, f"{at}.name", message)


def _check_operator(expression: Expression, path: str) -> None:
    operator = expression.operator
    if operator not in OPERATORS or (operator == "not") != (expression.kind == "unary_op"):
        message = f"Expected an operator of `{expression.kind}`, found {quoted(operator)}."
        raise AirError(Contract.AirExpressionInvalid, f"{path}.operator", message)


def check_no_cycle(graph: Graph, path: str) -> None:
    indexes = {f"expr:{expression.id}": index for index, expression in enumerate(graph.expressions)}
    needs = {
        index: [indexes[handle] for handle, _ in handles_of_expression(expression, path) if handle in indexes]
        for index, expression in enumerate(graph.expressions)
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        first = min(error.args[1])
        message = f"{quoted(graph.expressions[first].id)} depends on its own value."
        raise AirError(Contract.AirExpressionCycle, f"{path}.expressions[{first}]", message) from None
