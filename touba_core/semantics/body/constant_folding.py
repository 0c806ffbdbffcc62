"""Works out the values that depend on no input, to warn of operations that fail whenever they run.

The language folds nothing and accepts these programs, so everything here is a warning.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any, NamedTuple, assert_never

from touba_core.base.codes import Warn
from touba_core.base.diagnostic import Note
from touba_core.base.spans import Spanned
from touba_core.semantics import literals
from touba_core.semantics.context import Context
from touba_core.semantics.facts import Local
from touba_core.semantics.types import FLOAT, INT, NUMBERS, TEXT, Type
from touba_core.syntax import tree
from touba_core.syntax.tokens import Token


class KnownList(NamedTuple):
    """A list whose length is known. An element that depends on an input is None."""

    elements: list[Known | None]


Known = int | float | str | KnownList

# Each `bind` can double a text or a list, so longer ones count as unknown.
_MAX_LENGTH = 20_000


def _quotient(left: int, right: int) -> int:
    """Divides two integers and rounds toward zero, as Touba does. Python rounds down."""
    return abs(left) // abs(right) * (1 if (left < 0) == (right < 0) else -1)


_ARITHMETIC: dict[str, Callable[[Any, Any], int | float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "//": _quotient,
    "%": lambda left, right: left - right * _quotient(left, right),
}


def report_failure(
    c: Context, at: Spanned, reason: str, help: str | None = None, notes: list[Note] | None = None
) -> None:
    c.report(Warn.OperationAlwaysFails, at, f"This fails whenever it runs: {reason}.", help, notes or ())


class KnownValues:
    def __init__(self, c: Context) -> None:
        self._c = c
        self._values: dict[tree.Expression, Known] = {}
        self.locals: dict[Local, Known] = {}

    def of(self, expression: tree.Expression) -> Known | None:
        return self._values.get(expression)

    def bind(self, local: Local | None, expression: tree.Expression) -> None:
        if local and (value := self.of(expression)) is not None:
            self.locals[local] = value

    def fold(self, expression: tree.Expression, of_type: Type) -> None:
        """Records the value of an expression that has no error, once those of its parts are recorded."""
        value = self._value(expression, of_type)
        if value is None:
            return
        content = value.elements if isinstance(value, KnownList) else value
        if isinstance(content, (int, float)) or len(content) <= _MAX_LENGTH:
            self._values[expression] = value

    def _value(self, expression: tree.Expression, of_type: Type) -> Known | None:
        match expression:
            case tree.Name():
                return self._named(expression.token)
            case tree.Scalar():
                return _of_scalar(expression)
            case tree.FieldAccess():
                return None
            case tree.Binary():
                return self._binary(expression, of_type)
            case tree.Group():
                return self.of(expression.inner)
            case tree.ListLiteral():
                return KnownList([self.of(element) for element in expression.elements])
            case tree.Template():
                parts = [self.of(p.value) if isinstance(p, tree.Hole) else p.value for p in expression.parts]
                texts = [part for part in parts if isinstance(part, str)]
                return "".join(texts) if len(texts) == len(parts) else None
            case tree.BuiltinForm():
                return self._builtin(expression, of_type)
            case tree.Record() | tree.Copy() | tree.Not() | tree.NoneOf():
                return None
            case tree.Comprehension() | tree.ErrorNode():
                return None
            case _:
                assert_never(expression)

    def _named(self, name: Token) -> Known | None:
        if name.kind == "lower":
            meaning = self._c.facts.meanings.get(name)
            return self.locals.get(meaning) if isinstance(meaning, Local) else None
        constant = self._c.symbol(self._c.resolve(name.text).certain)
        return _of_literal(constant.value) if constant else None

    def _binary(self, binary: tree.Binary, of_type: Type) -> Known | None:
        if binary.left not in self._values:
            return None
        symbol = binary.operator.text
        match self.of(binary.left), self.of(binary.right):
            case str(left), str(right) if symbol == "++":
                return left + right
            case (int(left) | float(left), int(right) | float(right)) if symbol in _ARITHMETIC:
                # A zero divisor has a warning of its own.
                if right or symbol in ("+", "-", "*"):
                    return self._computed(binary.operator, symbol, left, right, of_type)
        return None

    def _builtin(self, form: tree.BuiltinForm, of_type: Type) -> Known | None:
        match form.keyword.text, *map(self.of, form.arguments):
            case "concat", KnownList(first), KnownList(second):
                return KnownList(first + second)
            case "sort", KnownList(elements):
                return KnownList([None] * len(elements))
            case "date", str(text) if not literals.is_date(text) and not literals.date_text(form):
                report_failure(self._c, form.arguments[0], "the text is not a day written as `YYYY-MM-DD`")
            case "sum", KnownList(elements):
                total: int | float | None = 0
                for element in elements:
                    if total is None or not isinstance(element, int | float):
                        return None
                    total = self._computed(form.keyword, "+", total, element, of_type)
                return total
        return None

    def _computed(self, at: Spanned, symbol: str, left: float, right: float, of_type: Type) -> float | None:
        if of_type == INT:
            result = _ARITHMETIC[symbol](left, right)
            if abs(result) <= literals.SAFE_MAXIMUM:
                return result
            report_failure(
                self._c, at, f"the result is outside the range of an `Int`, ±{literals.SAFE_MAXIMUM}"
            )
        elif of_type == FLOAT:
            result = _ARITHMETIC[symbol](float(left), float(right))
            if math.isfinite(result):
                return result
            report_failure(self._c, at, "the result is too large for a `Float`")
        return None


def _of_scalar(scalar: tree.Scalar) -> Known | None:
    if scalar.kind == "string":
        return scalar.value
    if scalar.kind == "bool" or not literals.is_in_range(scalar):
        return None
    return int(scalar.value) if scalar.kind == "int" else float(scalar.value)


def _of_literal(literal: literals.Literal | None) -> Known | None:
    if literal is None or literal.type not in (*NUMBERS, TEXT):
        return None
    if literal.type == INT:
        return int(literal.text)
    return float(literal.text) if literal.type == FLOAT else literal.text
