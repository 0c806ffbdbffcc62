"""Gives each expression its type."""

from __future__ import annotations

from touba_core.base.codes import Code, Error, Warn
from touba_core.base.diagnostic import with_article
from touba_core.base.places import Ref, Site
from touba_core.base.remedies import respelt
from touba_core.base.spelling import did_you_mean
from touba_core.semantics import literals
from touba_core.semantics.body import forms, operators, records
from touba_core.semantics.body.expectation import Expected, conversion, report_mismatch
from touba_core.semantics.body.known_values import KnownValues, report_failure
from touba_core.semantics.body.locals import Locals
from touba_core.semantics.context import Context, declared_here
from touba_core.semantics.remedies import TypeAsValue
from touba_core.semantics.symbols import Symbol
from touba_core.semantics.types import APPROVAL, BOOLEAN, BUILTINS, SCALAR_TYPES, TEXT, UNKNOWN, Type
from touba_core.semantics.vocabulary import CALLABLE_KINDS, CALLER_KINDS
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token

_FOREIGN_CONSTANTS = {"True": "true", "False": "false", "None": "none(Type)"}


class Typer:
    def __init__(self, c: Context, locals_: Locals) -> None:
        self.c = c
        self.locals = locals_
        self.known = KnownValues(c)

    def check(
        self,
        expression: tree.Expression,
        expected: Expected | None = None,
        code_if_unknown: Code = Error.InvalidGiveValue,
    ) -> Type:
        """The expression's own type, or UNKNOWN if it has an error or does not fit.

        The reference picks the code for an unknown local by its position, so the caller passes it down.
        """
        if (probe := self.c.probe) and probe.expression is expression:
            probe.visible, probe.expected = list(self.locals.visible.values()), expected and expected.type
        found: Type
        match expression:
            case tree.Name(token=name):
                is_local = name.kind == "lower"
                found = self.locals.read(name, code_if_unknown) if is_local else self.constant(name)
            case tree.Scalar():
                found = check_scalar(self.c, expression)
            case tree.FieldAccess():
                found = records.field_access(self, expression)
            case tree.Binary():
                found = self._binary(expression)
            case tree.Group():
                found = self.check(expression.inner, expected, code_if_unknown)
            case tree.Not():
                found = self._not(expression)
            case tree.Template():
                found = self._template(expression)
            case tree.Record():
                found = records.record(self, expression)
            case tree.Copy():
                found = records.copy(self, expression)
            case tree.ListLiteral():
                found = forms.list_literal(self, expression, expected, code_if_unknown)
            case tree.Comprehension():
                found = forms.comprehension(self, expression, expected)
            case tree.BuiltinForm():
                found = forms.BUILTIN_FORMS[expression.keyword.text](
                    self, expression, expected, code_if_unknown
                )
            case tree.NoneOf():
                found = self.c.written_type(expression.type).wrapped("Optional")
            case tree.ErrorNode():
                found = UNKNOWN
        self.c.facts.types[expression] = found
        if expected and not found.fits(expected.type):
            report_mismatch(self.c, expression, found, expected)
            return UNKNOWN
        if found is not UNKNOWN:
            self.known.work_out(expression, found)
        return found

    def element_of(self, collection: tree.Expression) -> Type:
        found = self.check(collection, None, Error.InvalidLoopCollection)
        element = found.unwrapped("List")
        if element is None:
            help = conversion(found, found.unwrapped("Optional") or UNKNOWN)
            self.c.report(Error.InvalidLoopCollection, collection, f"Expected a list, found `{found}`.", help)
        return element or UNKNOWN

    def constant(self, name: Token, code: Code = Error.UnsupportedExpression) -> Type:
        c = self.c
        resolution = c.find(name)
        symbol = c.symbol(resolution.certain)
        if symbol and symbol.ref.kind == "constant":
            c.refers(Site("value", symbol.ref), name)
            return symbol.type or UNKNOWN
        if symbol:
            message = f"`{name.text}` is {with_article(symbol.noun)}, not a value."
            remedy = TypeAsValue(Type(name.text, symbol.ref.module)) if symbol.ref.kind == "type" else None
            c.report(
                code,
                name,
                message,
                _value_from(symbol, self.locals.owner),
                [declared_here(symbol.ref)],
                remedy,
            )
        elif name.text in BUILTINS:
            c.report(
                code, name, f"`{name.text}` is a type, not a value.", remedy=TypeAsValue(BUILTINS[name.text])
            )
        elif name.text in _FOREIGN_CONSTANTS:
            meant = _FOREIGN_CONSTANTS[name.text]
            spelling = respelt(meant) if meant.isidentifier() else None
            c.report(code, name, f"There is no `{name.text}`.", did_you_mean(meant), remedy=spelling)
        elif not c.is_in_damage(name.text):
            c.report_wrong_name(name, resolution, ("constant", "type"), "a value", code)
        return UNKNOWN

    def known_value(self, expression: tree.Expression) -> literals.Literal | None:
        """The value of a literal or a constant, in parentheses or not."""
        inner = tree.without_parentheses(expression)
        if isinstance(inner, tree.Name) and inner.token.kind == "upper":
            symbol = self.c.symbol(self.c.resolve(inner.token.text).certain)
            return symbol.value if symbol else None
        return literals.literal(inner)

    def _binary(self, binary: tree.Binary) -> Type:
        left, right = self.check(binary.left), self.check(binary.right)
        operator = binary.operator.text
        result = UNKNOWN if UNKNOWN in (left, right) else operators.result_of(operator, left, right)
        if result is None:
            message, help = operators.refusal(operator, left, right)
            self.c.report(Error.InvalidExpressionOperandType, binary.operator, message, help)
        elif operator in operators.EQUALITIES and result is not UNKNOWN:
            self._check_equality(binary.operator, left)
        if operator in operators.DIVISIONS:
            self._check_divisor(binary.right)
        return result or UNKNOWN

    def _check_equality(self, operator: Token, operand: Type) -> None:
        """The language accepts any one type on both sides, but a run compares only scalars."""
        symbol = self.c.symbol(operand.declaration)
        if operand.wrappers:
            noun, help = (
                "lists",
                'Compare what matters, such as `join(a, ",")` or `sum(a)`, or go through one with `for`.',
            )
        elif operand == APPROVAL or (symbol and not symbol.is_enum):
            noun, help = "records", "Compare their fields one by one."
        else:
            return
        report_failure(self.c, operator, f"`{operator.text}` cannot compare two {noun}", help)

    def _check_divisor(self, divisor: tree.Expression) -> None:
        if self.known.of(divisor) != 0:
            return
        inner = tree.without_parentheses(divisor)
        if isinstance(inner, tree.Scalar):
            self.c.report(Error.StaticExpressionDivisionByZero, divisor, "This divides by zero.")
        else:
            subject = f"`{inner.token.text}`" if isinstance(inner, tree.Name) else "The divisor"
            message = f"{subject} is zero, so this division always fails."
            self.c.report(Warn.DivisionByZeroConstant, divisor, message)

    def _not(self, negation: tree.Not) -> Type:
        found = self.check(negation.operand)
        if found is UNKNOWN or found == BOOLEAN:
            return found
        message = f"`not` takes a `Boolean`, not `{found}`."
        help = "`not` binds tighter than a comparison. To negate one, write `not (a == b)`."
        self.c.report(Error.InvalidExpressionOperandType, negation, message, help)
        return UNKNOWN

    def _template(self, template: tree.Template) -> Type:
        for part in template.parts:
            if isinstance(part, tree.Hole) and not (found := self.check(part.value)).fits(TEXT):
                message = f"A hole in a template takes `Text`, not `{found}`."
                help = (
                    "Convert it with `text(…)`." if forms.has_text(self.c, found) else conversion(found, TEXT)
                )
                self.c.report(Error.InvalidExpressionOperandType, part, message, help)
        return TEXT


def check_scalar(c: Context, scalar: tree.Scalar) -> Type:
    if not literals.is_in_range(scalar):
        is_int = scalar.kind == "int"
        message = (
            f"An `Int` is {literals.SAFE_MAXIMUM} at most." if is_int else "This is too large for a `Float`."
        )
        c.report(Error.InvalidNumericLiteral, scalar, message)
    return SCALAR_TYPES[scalar.kind]


def _value_from(symbol: Symbol, owner: Ref) -> str | None:
    name = symbol.ref.name
    if symbol.members:
        return f"Name one of its members, as in `{name}.{symbol.members[0]}`."
    if symbol.ref.kind == "type":
        return f"Name a local of that type, or build one with `record {name} {{…}}`."
    if symbol.ref.kind in CALLABLE_KINDS:
        is_pure = owner.kind != "function" or symbol.ref.kind == "function"
        if not is_pure or (symbol.ref.kind == "agent" and owner.kind not in CALLER_KINDS):
            return f"A {owner.kind} cannot call it either. Take its result as a parameter."
        return "Call it on a line of its own, and name its result with `into`."
    return None
