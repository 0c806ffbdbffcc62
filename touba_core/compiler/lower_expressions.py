"""Lowers the expressions of one graph to handles and numbered entries."""

from __future__ import annotations

from typing import Any

from pydantic import JsonValue
from pydantic_core import to_json

from touba_core.air import model as air
from touba_core.base.spans import Spanned
from touba_core.compiler.checked_item import Source, local_handle, type_ref
from touba_core.semantics.literals import Constraints, Literal, is_empty_list, literal, read_constraints
from touba_core.semantics.symbols import Field
from touba_core.semantics.types import BOOLEAN, DATE, FLOAT, INT, TEXT, Type
from touba_core.syntax import tree

# MERGED: Lowers constants, enums and record types.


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


# MERGED: Lowers the expressions of one graph to handles and numbered entries.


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


class Expressions:
    def __init__(self, source: Source, graph_id: str) -> None:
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
        """Returns its handle."""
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
                return "list_comprehension", {"value_ref": local_handle(form.item.text), "operands": operands}
            case tree.Record():
                fields = self._source.symbol(self._source.ref(form.name)).fields
                return "construct_record", {"record_fields": self._fields(form, dict(fields))}
            case tree.Copy():
                return "copy_record", {
                    "operands": [lower(form.base)],
                    "record_fields": self._fields(form, {}),
                }
        raise AssertionError(f"a checked program holds no {type(form).__name__}")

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
