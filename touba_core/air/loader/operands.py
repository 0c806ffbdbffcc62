"""Checks the values of a graph: its handles, and the keys, order and types of its expressions."""

from __future__ import annotations

import re
from collections import ChainMap
from collections.abc import Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from typing import NamedTuple, assert_never

from touba_core.air.loader.definitions import Interface
from touba_core.air.loader.parsing import (
    AirError,
    Contract,
    FlatGraph,
    each,
    each_constant,
    each_expression,
    each_graph,
    quoted,
)
from touba_core.air.loader.type_syntax import (
    APPROVAL,
    APPROVAL_FIELDS,
    BOOLEAN,
    BUILTINS,
    DATE,
    FLOAT,
    HANDLE_TYPES,
    INT,
    INT_OR_FLOAT,
    LIST,
    LITERAL_TYPES,
    OPTIONAL,
    TEXT,
    check_literal,
    check_spelling,
    declare,
    element_of,
    innermost,
    is_date,
    may_be,
    may_fit,
)
from touba_core.air.model import Constant, Definitions, Expression, FlatNode, TypeDefinition
from touba_core.base.refs import LiteralHandle, optional_type, ref_kind, value_handle


def check_values(
    definitions: Definitions, graphs: list[FlatGraph], interfaces: Mapping[str, Interface]
) -> None:
    for constant, path in each_constant(definitions):
        check_literal(constant, path)
    constants = {constant.id: constant.type_ref for constant in definitions.constants}
    types = _TypeChecker(definitions.types)
    for graph, path in each_graph(graphs):
        _check_graph(graph, _Handles(graph, constants, interfaces), types, path)


def _check_graph(graph: FlatGraph, handles: _Handles, types: _TypeChecker, path: str) -> None:
    expressions = list(each(graph.expressions, f"{path}.expressions"))
    for expression, at in expressions:
        _check_expression(expression, at)
        for handle, place in _handles_of_expression(expression, at):
            handles.check(handle, place)
    _check_no_cycle(graph, path)
    for expression, at in expressions:
        types.check(expression, handles, at)
    for node, at in each(graph.nodes, f"{path}.nodes"):
        for handle, place in _handles_of_node(node, at):
            handles.check(handle, place)
        _check_computed_timeout(node, handles, at)


def _check_computed_timeout(node: FlatNode, handles: _Handles, path: str) -> None:
    timeout = node.approval_policy.timeout_ms_ref if node.approval_policy else None
    if timeout and not may_be(found := handles.type_of(timeout), INT):
        message = f"A timeout is an Int, not {quoted(found)}."
        raise AirError(Contract.InvalidHumanApprovalPolicy, f"{path}.approval_policy.timeout_ms_ref", message)


# Handles

_HAS_NEXT = "loop_has_next:"


class _Handles:
    """What the handles of one graph name, and what is known of their types."""

    def __init__(
        self, graph: FlatGraph, constants: Mapping[str, str], interfaces: Mapping[str, Interface]
    ) -> None:
        self._constants = constants
        self._interfaces = interfaces
        owner = interfaces.get(graph.owner_ref)
        self._types: ChainMap[str, str | None] = ChainMap(
            {f"expr:{expression.id}": expression.type_ref for expression in graph.expressions},
            owner.types_by_handle if owner else {},
        )
        for node in graph.nodes:
            self._declare_names_of(node)
        # An enclosing comprehension is numbered later, and its item may be what an inner one runs over.
        for expression in reversed(graph.expressions):
            if expression.kind == "list_comprehension" and expression.value_ref:
                self._declare_item(expression.value_ref, expression.operands[0])

    def type_of(self, handle: str) -> str | None:
        if literal := _literal(handle):
            return literal[0]
        return self._types.get(handle) or self._constants.get(handle)

    def check(self, handle: str, path: str) -> None:
        if literal := _literal(handle):
            check_spelling(*literal, path)
        elif handle not in self._types and handle not in self._constants:
            message = f"{quoted(handle)} names no value, constant or expression that this graph can use."
            raise AirError(
                Contract.AirReferenceUnresolved, path, message if handle else "The handle is empty."
            )

    def _declare_item(self, item: str, collection: str) -> None:
        if ref_kind(item) == "value":
            declare(self._types, item, element_of(self.type_of(collection)))

    def _declare_names_of(self, node: FlatNode) -> None:
        if node.kind == "loop" and len(node.arguments) > 1:
            self._declare_item(node.arguments[1], node.arguments[0])
        if node.item_binding and node.collection_ref is not None:
            self._declare_item(node.item_binding, node.collection_ref)
        if node.result_binding:
            declare(self._types, value_handle(node.result_binding), self._result_type(node))

    def _result_type(self, node: FlatNode) -> str | None:
        match node.kind:
            case "bind":
                found = self.type_of(node.arguments[0])
                return INT_OR_FLOAT if found == INT else found
            case "user_interaction":
                return TEXT
            case "human_approval":
                return APPROVAL
            case "parallel_call":
                output = self._output_type(node)
                return None if output is None else LIST + output
            case "call_function" | "call_tool" | "call_skill" | "call_strategy" | "call_agent" | "fallback":
                return self._output_type(node)
            case "give" | "stop" | "branch" | "loop":
                # These bind nothing, but hand-edited AIR may still give one a result and a target.
                return self._output_type(node)
            case _:
                assert_never(node.kind)

    def _output_type(self, node: FlatNode) -> str | None:
        target = self._interfaces.get(node.target_ref or "")
        return target.output_type if target else None


def _literal(handle: str) -> tuple[str, str] | None:
    """The type and the spelling of a literal's handle, or None for any other handle."""
    match LiteralHandle.parse(handle):
        case (word, spelling) if word in HANDLE_TYPES:
            return HANDLE_TYPES[word], spelling
    return None


def _handles_of_node(node: FlatNode, path: str) -> Iterator[tuple[str, str]]:
    yield from each(node.context_refs, f"{path}.context_refs")
    if node.approval_policy and node.approval_policy.timeout_ms_ref is not None:
        yield node.approval_policy.timeout_ms_ref, f"{path}.approval_policy.timeout_ms_ref"
    if node.collection_ref is not None:
        yield node.collection_ref, f"{path}.collection_ref"
    yield from each(node.arguments, f"{path}.arguments")
    if (condition := node.condition_ref) is not None:
        yield condition.removeprefix(_HAS_NEXT) if node.kind == "loop" else condition, f"{path}.condition_ref"


def _handles_of_expression(expression: Expression, path: str) -> Iterator[tuple[str, str]]:
    if expression.value_ref is not None:
        yield expression.value_ref, f"{path}.value_ref"
    yield from each(expression.operands, f"{path}.operands")
    for field, at in each(expression.record_fields, f"{path}.record_fields"):
        yield field.value_ref, f"{at}.value_ref"


# Dates, lists and optionals: the checks that need no operand's type

_ITEM = re.compile(r"value:[A-Za-z_][A-Za-z0-9_]*")


class _Form(NamedTuple):
    code: Contract
    # A type, a wrapper that the type must start with, or None for any.
    result: str | None
    # None for any.
    operand_counts: tuple[int, ...] | None


_FORMS = {
    "date_conversion": _Form(Contract.AirDateInvalid, DATE, (1,)),
    "construct_list": _Form(Contract.AirListInvalid, LIST, None),
    "list_comprehension": _Form(Contract.AirListInvalid, LIST, (2, 3)),
    "list_concat": _Form(Contract.AirListInvalid, LIST, (2,)),
    "text_join": _Form(Contract.AirListInvalid, TEXT, (2,)),
    "optional_some": _Form(Contract.AirOptionalInvalid, OPTIONAL, (1,)),
    "optional_none": _Form(Contract.AirOptionalInvalid, OPTIONAL, (0,)),
    "optional_present": _Form(Contract.AirOptionalInvalid, BOOLEAN, (1,)),
    "optional_value": _Form(Contract.AirOptionalInvalid, None, (1,)),
}


def check_forms(definitions: Definitions, graphs: list[FlatGraph]) -> None:
    for constant, path in each_constant(definitions):
        if constant.type_ref == DATE and not is_date(constant.literal_text):
            message = f"Expected a valid date as `YYYY-MM-DD`, found {quoted(constant.literal_text)}."
            raise AirError(Contract.AirDateInvalid, f"{path}.literal_text", message)
        _refuse_optional(constant, "constant", path)
    for expression, path in each_expression(graphs):
        if form := _FORMS.get(expression.kind):
            _check_form(expression, form, path)
        elif expression.kind in LITERAL_TYPES or expression.kind == "construct_record":
            _refuse_optional(expression, f"`{expression.kind}`", path)


def _refuse_optional(value: Constant | Expression, noun: str, path: str) -> None:
    if ref_kind(value.type_ref) == "optional":
        raise AirError(Contract.AirOptionalInvalid, f"{path}.type_ref", f"A {noun} cannot be optional.")


def _check_form(expression: Expression, form: _Form, path: str) -> None:
    kind, type_ref = expression.kind, expression.type_ref
    if form.operand_counts:
        _check_operand_count(expression, form.operand_counts, form.code, path)
    is_wrapper = form.result in (LIST, OPTIONAL)
    if form.result and not (type_ref.startswith(form.result) if is_wrapper else type_ref == form.result):
        message = f"`{kind}` gives `{form.result}{'…' if is_wrapper else ''}`, not {quoted(type_ref)}."
        raise AirError(form.code, f"{path}.type_ref", message)
    if kind == "list_comprehension" and not _ITEM.fullmatch(expression.value_ref or ""):
        raise AirError(form.code, f"{path}.value_ref", "A comprehension's item must be `value:` and a name.")


def _check_operand_count(expression: Expression, counts: tuple[int, ...], code: Contract, path: str) -> None:
    if len(expression.operands) not in counts:
        wanted, given = " or ".join(map(str, counts)), len(expression.operands)
        message = f"The number of operands must be {wanted} for `{expression.kind}`, not {given}."
        raise AirError(code, f"{path}.operands", message)


# The keys of each kind of expression, and cycles among expressions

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


def _check_expression(expression: Expression, path: str) -> None:
    kind = expression.kind
    if foreign := expression.model_fields_set.difference(_COMMON_KEYS, _OWN_KEYS.get(kind, ("operands",))):
        key = min(foreign)
        raise AirError(Contract.AirExpressionInvalid, f"{path}.{key}", f"`{kind}` does not take `{key}`.")
    if kind in _OPERAND_COUNTS:
        _check_operand_count(expression, (_OPERAND_COUNTS[kind],), Contract.AirExpressionInvalid, path)
    if kind == "copy_record":
        _check_operand_count(expression, (1,), Contract.AirRecordCopyInvalid, path)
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
                f"Fields must be sorted and unique, but {quoted(field.name)} follows {quoted(before.name)}."
            )
            raise AirError(Contract.AirRecordFieldsNonCanonical, f"{at}.name", message)


def _check_operator(expression: Expression, path: str) -> None:
    operator = expression.operator
    if operator not in _OPERATORS or (operator == "not") != (expression.kind == "unary_op"):
        message = f"Expected an operator of `{expression.kind}`, found {quoted(operator)}."
        raise AirError(Contract.AirExpressionInvalid, f"{path}.operator", message)


def _check_no_cycle(graph: FlatGraph, path: str) -> None:
    indexes = {f"expr:{expression.id}": index for index, expression in enumerate(graph.expressions)}
    needs = {
        index: [
            indexes[handle] for handle, _ in _handles_of_expression(expression, path) if handle in indexes
        ]
        for index, expression in enumerate(graph.expressions)
    }
    try:
        TopologicalSorter(needs).prepare()
    except CycleError as error:
        first = min(error.args[1])
        message = f"{quoted(graph.expressions[first].id)} depends on its own value."
        raise AirError(Contract.AirExpressionCycle, f"{path}.expressions[{first}]", message) from None


# Types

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


_OPERATORS = {
    **dict.fromkeys(("add", "subtract", "multiply"), _Operator(_NUMBERS, None)),
    "divide": _Operator(_NUMBERS, FLOAT),
    **dict.fromkeys(("integer_divide", "modulo"), _Operator((INT,), INT)),
    "text_concat": _Operator((TEXT,), TEXT),
    **dict.fromkeys(("and", "or", "not"), _Operator((BOOLEAN,), BOOLEAN)),
    **dict.fromkeys(_COMPARISONS, _Operator((), BOOLEAN)),
}


class _TypeChecker:
    """Refuses only a type that is known to be wrong: the compiler has checked what AIR does not record."""

    def __init__(self, definitions: list[TypeDefinition]) -> None:
        self._known = {*BUILTINS, *(definition.id for definition in definitions)}
        # A field may be declared twice, so it has a set of types.
        self._records = {APPROVAL: {name: {type_ref} for name, type_ref in APPROVAL_FIELDS.items()}}
        for definition in definitions:
            if not definition.variants:
                fields = self._records[definition.id] = {}
                for field in definition.fields:
                    fields.setdefault(field.name, set()).add(field.type_ref)

    def check(self, expression: Expression, handles: _Handles, path: str) -> None:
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
        self, expression: Expression, operands: list[str | None], handles: _Handles
    ) -> bool:
        stated, first = expression.type_ref, operands[0] if operands else None
        match expression.kind:
            case "value_ref":
                return may_fit(handles.type_of(expression.value_ref or ""), stated)
            case "literal_text" | "literal_boolean" | "literal_int" | "literal_float":
                return may_fit(LITERAL_TYPES[expression.kind], stated)
            case "unary_op" | "binary_op":
                return stated in _results(_OPERATORS[expression.operator or ""], operands)
            case "field_access":
                return (
                    first not in self._records or stated in self._records[first][expression.field_name or ""]
                )
            case "text_conversion":
                return stated == TEXT
            case "construct_record" | "copy_record":
                return stated in self._records and may_be(first, stated)
            case "optional_some":
                return may_fit(first, optional_type(stated) or stated)
            case "optional_value":
                return may_be(first, OPTIONAL + stated)
            case "list_sum":
                return stated in _NUMBERS and may_be(element_of(first), stated)
            case "list_sort":
                return stated in _LIST_OPERANDS["list_sort"] and may_be(first, stated)
            # `check_enums` and `check_forms` have judged the rest.
            case "enum_value" | "date_conversion" | "optional_none" | "optional_present":
                return True
            case "construct_list" | "list_comprehension" | "list_concat" | "text_join":
                return True
            case _:
                assert_never(expression.kind)


def _check_operands(expression: Expression, operands: list[str | None], path: str) -> None:
    name = expression.operator or expression.kind
    takes = _OPERATORS[name].takes if name in _OPERATORS else _LIST_OPERANDS.get(name, ())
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
