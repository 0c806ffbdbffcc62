"""Lists, comprehensions and the built-in forms such as `sum(…)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from touba_core.base.codes import Code, Error
from touba_core.semantics import literals
from touba_core.semantics.body.expectation import A_CONDITION, ANYTHING, SOME_TEXT, Expected, conversion
from touba_core.semantics.context import Context
from touba_core.semantics.types import BOOLEAN, DATE, FLOAT, INT, NUMBERS, TEXT, UNKNOWN, Type
from touba_core.syntax import tree

if TYPE_CHECKING:
    from touba_core.semantics.body.expressions import Typer


def list_literal(t: Typer, form: tree.ListLiteral, expected: Expected | None, if_unknown: Code) -> Type:
    element = expected.inside("List") if expected else None
    if not form.elements and element is None:
        if expected:
            message, help = f"Expected `{expected.type}`, found an empty list.", None
        else:
            message = "Nothing here says what this empty list would hold."
            help = "Give it a type first, as in `bind empty as List of Text = []`."
        t.c.report(Error.InvalidExpressionOperandType, form, message, help)
        return UNKNOWN
    has_error = False
    for value in form.elements:
        found = t.check(value, element, if_unknown)
        has_error |= found is UNKNOWN
        element = element or Expected(found, value)
    return UNKNOWN if has_error or element is None else element.type.wrapped("List")


def comprehension(t: Typer, form: tree.Comprehension, expected: Expected | None) -> Type:
    item = t.element_of(form.collection)
    mark = t.locals.mark()
    t.locals.declare(form.item, item, "comprehension")
    if form.condition:
        t.check(form.condition, A_CONDITION, Error.InvalidBranchCondition)
    found = t.check(form.value, expected.inside("List") if expected else None)
    t.locals.end_block(mark)
    return found.wrapped("List")


def has_text(c: Context, found: Type) -> bool:
    if found in (UNKNOWN, TEXT, BOOLEAN, INT, FLOAT, DATE):
        return True
    symbol = c.symbol(found.declaration)
    return symbol is not None and symbol.is_enum


def _refuse(
    t: Typer, form: tree.BuiltinForm, takes: str, found: Type, at: tree.Expression | None = None
) -> Type:
    message = f"`{form.keyword.text}` takes {takes}, not `{found}`."
    help = conversion(found, found.unwrapped("Optional") or UNKNOWN)
    t.c.report(Error.InvalidExpressionOperandType, at or form.arguments[0], message, help)
    return UNKNOWN


def _text(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    found = t.check(form.arguments[0])
    if not has_text(t.c, found):
        _refuse(t, form, "a text, a number, a boolean, a date or a member of an enum", found)
    return TEXT


def _date(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    t.check(form.arguments[0], SOME_TEXT, if_unknown)
    if flaw := literals.date_flaw(form):
        t.c.report(Error.InvalidExpressionOperandType, form.arguments[0], flaw)
    return DATE


def _some(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    inner = expected.inside("Optional") if expected else None
    return t.check(form.arguments[0], inner, if_unknown).wrapped("Optional")


def _sum(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    found = t.check(
        form.arguments[0], Expected(expected.type.wrapped("List"), expected.origin) if expected else None
    )
    element = found.unwrapped("List")
    if element is not None and element in (UNKNOWN, *NUMBERS):
        return element
    return _refuse(t, form, "a list of `Int` or of `Float`", found)


def _sort(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    found = t.check(form.arguments[0], expected)
    if found.unwrapped("List") in (UNKNOWN, TEXT, *NUMBERS):
        return found
    return _refuse(t, form, "a list of `Int`, of `Float` or of `Text`", found)


def _concat(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    first, second = form.arguments
    if expected is None and literals.is_empty_list(first):
        first, second = second, first
        t.c.facts.typed_from_the_right += (form,)
    found = t.check(first, expected)
    if found is UNKNOWN or not found.unwrapped("List"):
        t.check(second, ANYTHING)
        return found if found is UNKNOWN else _refuse(t, form, "two lists", found, first)
    t.check(second, expected or Expected(found, first))
    return found


def _join(t: Typer, form: tree.BuiltinForm, expected: Expected | None, if_unknown: Code) -> Type:
    t.check(form.arguments[0], Expected(TEXT.wrapped("List")), if_unknown)
    t.check(form.arguments[1], SOME_TEXT, if_unknown)
    return TEXT


BUILTIN_FORMS: dict[str, Callable[[Typer, tree.BuiltinForm, Expected | None, Code], Type]] = {
    "text": _text,
    "date": _date,
    "some": _some,
    "sum": _sum,
    "sort": _sort,
    "concat": _concat,
    "join": _join,
}
