"""Which operands each operator takes, and what it gives."""

from __future__ import annotations

from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, FLOAT, INT, NUMBERS, TEXT, Type

DIVISIONS = ("/", "//", "%")
EQUALITIES = ("==", "!=")

_ORDERINGS = ("<", "<=", ">", ">=")
_OPERANDS = {
    **dict.fromkeys(("+", "-", "*", "/"), "two numbers"),
    **dict.fromkeys(("//", "%"), "two `Int`s"),
    **dict.fromkeys(_ORDERINGS, "two numbers or two dates"),
    **dict.fromkeys(EQUALITIES, "two numbers, or two values of one type that is not optional"),
    **dict.fromkeys(("and", "or"), "two `Boolean`s"),
    "++": "two `Text`s",
}


def result_of(operator: str, left: Type, right: Type) -> Type | None:
    are_numbers = left in NUMBERS and right in NUMBERS
    if operator in EQUALITIES:
        return BOOLEAN if are_numbers or (left == right and not left.unwrapped("Optional")) else None
    if operator in _ORDERINGS:
        return BOOLEAN if are_numbers or left == right == DATE else None
    if operator in ("and", "or"):
        return BOOLEAN if left == right == BOOLEAN else None
    if operator == "++":
        return TEXT if left == right == TEXT else None
    if operator != "/" and left == right == INT:
        return INT
    return FLOAT if are_numbers and operator not in ("//", "%") else None


def refusal(operator: str, left: Type, right: Type) -> tuple[str, str | None]:
    """The message and the advice for operands that the operator does not take."""
    shown = (left.qualified, right.qualified) if left != right and str(left) == str(right) else (left, right)
    message = f"`{operator}` takes {_OPERANDS[operator]}, not `{shown[0]}` and `{shown[1]}`."
    if left.unwrapped("Optional") or right.unwrapped("Optional"):
        return message, "Open an optional first, with `if present … as name`."
    if APPROVAL in (left, right):
        return message, "An approval is a record. Its `.decision` is `Text`."
    if operator in ("+", "++") and left.unwrapped("List") and right.unwrapped("List"):
        return message, "Join two lists with `concat(a, b)`."
    if operator == "+" and TEXT in (left, right):
        return message, "Join texts with `++`, or write a template."
    if operator == "++" and TEXT in (left, right):
        return message, "Convert the other side with `text(…)`."
    return message, None
