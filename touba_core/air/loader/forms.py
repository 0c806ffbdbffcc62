"""Dates, lists and optionals: what can be told of them without knowing the types of operands."""

from __future__ import annotations

import re
from typing import NamedTuple

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.literals import LITERAL_TYPES, is_date
from touba_core.air.loader.type_refs import BOOLEAN, DATE, LIST, OPTIONAL, TEXT
from touba_core.air.loader.walk import each_constant, each_expression
from touba_core.air.model import Constant, Definitions, Expression, Graph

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


def check_forms(definitions: Definitions, graphs: list[Graph]) -> None:
    for constant, path in each_constant(definitions):
        if constant.type_ref == DATE and not is_date(constant.literal_text):
            message = (
                f"Expected a day of the calendar as `YYYY-MM-DD`, found {quoted(constant.literal_text)}."
            )
            raise AirError(Contract.AirDateInvalid, f"{path}.literal_text", message)
        _refuse_optional(constant, "constant", path)
    for expression, path in each_expression(graphs):
        if form := _FORMS.get(expression.kind):
            _check_form(expression, form, path)
        elif expression.kind in LITERAL_TYPES or expression.kind == "construct_record":
            _refuse_optional(expression, f"`{expression.kind}`", path)


def _refuse_optional(value: Constant | Expression, noun: str, path: str) -> None:
    if value.type_ref.startswith(OPTIONAL):
        raise AirError(Contract.AirOptionalInvalid, f"{path}.type_ref", f"A {noun} cannot be optional.")


def _check_form(expression: Expression, form: _Form, path: str) -> None:
    kind, type_ref = expression.kind, expression.type_ref
    if form.operand_counts:
        check_operand_count(expression, form.operand_counts, form.code, path)
    is_wrapper = form.result in (LIST, OPTIONAL)
    if form.result and not (type_ref.startswith(form.result) if is_wrapper else type_ref == form.result):
        message = f"`{kind}` gives `{form.result}{'…' if is_wrapper else ''}`, not {quoted(type_ref)}."
        raise AirError(form.code, f"{path}.type_ref", message)
    if kind == "list_comprehension" and not _ITEM.fullmatch(expression.value_ref or ""):
        raise AirError(form.code, f"{path}.value_ref", "A comprehension's item must be `value:` and a name.")


def check_operand_count(expression: Expression, counts: tuple[int, ...], code: Contract, path: str) -> None:
    if len(expression.operands) not in counts:
        wanted, given = " or ".join(map(str, counts)), len(expression.operands)
        message = f"The number of operands must be {wanted} for `{expression.kind}`, not {given}."
        raise AirError(code, f"{path}.operands", message)
