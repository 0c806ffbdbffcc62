"""Lowers the expressions of one graph to handles and numbered entries."""

from __future__ import annotations

from typing import Any, assert_never

from pydantic import JsonValue
from pydantic_core import to_json

from touba_core.air import model as air
from touba_core.base.refs import value_handle
from touba_core.base.spans import Spanned
from touba_core.compiler.checked_item import CheckedItem, type_ref
from touba_core.semantics.literals import Literal
from touba_core.semantics.symbols import Field
from touba_core.semantics.types import BOOLEAN, DATE, FLOAT, INT, TEXT, Type
from touba_core.syntax import tree

_OPERATORS = {
    "+": "add",
    "-": "subtract",
    "*": "multiply",
    "/": "divide",
    "//": "integer_divide",
    "%": "modulo",
    "++": "text_concat",
    "==": "equal",
    "!=": "not_equal",
    "<": "less_than",
    ">": "greater_than",
    "<=": "less_than_or_equal",
    ">=": "greater_than_or_equal",
    "and": "and",
    "or": "or",
}
_BUILTIN_FORMS: dict[str, air.ExpressionKind] = {
    "text": "text_conversion",
    "date": "date_conversion",
    "some": "optional_some",
    "sum": "list_sum",
    "sort": "list_sort",
    "concat": "list_concat",
    "join": "text_join",
}
_LITERAL_KINDS = {TEXT: "string", BOOLEAN: "bool", INT: "int"}


class ExpressionBuilder:
    def __init__(self, source: CheckedItem, graph_id: str) -> None:
        self._source = source
        self._graph_id = graph_id
        self.entries: list[air.Expression] = []

    def add(self, kind: air.ExpressionKind, of_type: Type, at: Spanned, **keys: Any) -> str:
        entry = air.Expression(
            id=f"expression:{self._graph_id}:{len(self.entries) + 1}",
            kind=kind,
            type_ref=type_ref(of_type),
            source_ref=self._source.loc(at),
            **keys,
        )
        self.entries.append(entry)
        return f"expr:{entry.id}"

    def lower(self, expression: tree.Expression) -> str:
        """Adds the entries that an expression needs, and returns its handle."""
        value = tree.without_parentheses(expression)
        if isinstance(value, tree.Scalar | tree.Name):
            return self._source.handle(value)
        if isinstance(value, tree.Template):
            return self._template(value)
        kind, keys = self._form(value)
        return self.add(kind, self._source.facts.types[value], value, **keys)

    def _form(self, form: tree.Expression) -> tuple[air.ExpressionKind, dict[str, object]]:
        lower = self.lower
        match form:
            # A constant has no fields, so only an enum is written with a capital before a dot.
            case tree.FieldAccess(base=tree.Name(token=qualifier)) if qualifier.kind == "upper":
                return "enum_value", {"literal_text": form.name.text}
            case tree.FieldAccess():
                return "field_access", {"operands": [lower(form.base)], "field_name": form.name.text}
            case tree.Not():
                return "unary_op", {"operator": "not", "operands": [lower(form.operand)]}
            case tree.Binary():
                operands = [lower(form.left), lower(form.right)]
                return "binary_op", {"operator": _OPERATORS[form.operator.text], "operands": operands}
            case tree.BuiltinForm():
                step = -1 if form in self._source.facts.typed_from_the_right else 1
                operands = list(map(lower, form.arguments[::step]))[::step]
                return _BUILTIN_FORMS[form.keyword.text], {"operands": operands}
            case tree.NoneOf():
                return "optional_none", {}
            case tree.ListLiteral():
                return "construct_list", {"operands": list(map(lower, form.elements))}
            case tree.Comprehension():
                collection = lower(form.collection)
                condition = [lower(form.condition)] if form.condition else []
                operands = [collection, lower(form.value), *condition]
                return "list_comprehension", {"value_ref": value_handle(form.item.text), "operands": operands}
            case tree.Record():
                fields = self._source.symbol(self._source.ref(form.name)).fields
                return "construct_record", {"record_fields": self._fields(form, dict(fields))}
            case tree.Copy():
                return "copy_record", {
                    "operands": [lower(form.base)],
                    "record_fields": self._fields(form, {}),
                }
            case tree.Scalar() | tree.Name() | tree.Template() | tree.Group() | tree.ErrorNode():
                raise AssertionError(f"`lower` passes on no {type(form).__name__}")
            case _:
                assert_never(form)

    def _template(self, template: tree.Template) -> str:
        so_far = "literal:string:"
        for part in template.parts:
            operands = [so_far, self.lower(part.value if isinstance(part, tree.Hole) else part)]
            so_far = self.add("binary_op", TEXT, part, operator="text_concat", operands=operands)
        return so_far

    def _fields(self, form: tree.Record | tree.Copy, declared: dict[str, Field]) -> list[air.FieldValue]:
        written = {setting.name.text: setting.value for setting in form.settings}
        values = []
        for name in sorted(written.keys() | declared.keys()):
            handle = self.lower(written[name]) if name in written else self._default(declared[name], form)
            values.append(air.FieldValue(name=name, value_ref=handle))
        return values

    def _default(self, field: Field, at: Spanned) -> str:
        value = field.default
        if value is None:
            return self.add(
                "construct_list" if field.type.unwrapped("List") else "optional_none", field.type, at
            )
        if field.type == DATE:
            return self.add("date_conversion", DATE, at, operands=[f"literal:string:{value.text}"])
        if field.type == FLOAT:
            return f"literal:float:{to_json(json_value(value)).decode()}"
        return f"literal:{_LITERAL_KINDS[field.type]}:{value.text}"


def json_value(value: Literal) -> JsonValue:
    if value.type == BOOLEAN:
        return value.text == "true"
    if value.type == INT:
        return int(value.text)
    return float(value.text) if value.type == FLOAT else value.text
