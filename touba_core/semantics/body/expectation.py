"""What the place of an expression asks of it."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.base.codes import Code, Error
from touba_core.base.diagnostic import Note
from touba_core.base.places import Anchor, Spanned
from touba_core.semantics.context import Context, note
from touba_core.semantics.remedies import Mismatch
from touba_core.semantics.types import APPROVAL, BOOLEAN, DATE, FLOAT, INT, TEXT, UNKNOWN, Type


class Expected(NamedTuple):
    type: Type
    # The declaration that asks for this type.
    origin: Spanned | Anchor | None = None
    code: Code = Error.IncompatibleExpressionType

    def inside(self, wrapper: str) -> Expected | None:
        inner = self.type.unwrapped(wrapper)
        return None if inner is None else Expected(inner, self.origin)


# For a value whose place is itself in error: nothing is asked of it, not even that `[]` get a type.
ANYTHING = Expected(UNKNOWN)
A_CONDITION = Expected(BOOLEAN)
SOME_TEXT = Expected(TEXT)


def report_mismatch(c: Context, at: Spanned, found: Type, expected: Expected) -> None:
    wanted = expected.type
    names = (wanted.qualified, found.qualified) if str(wanted) == str(found) else (wanted, found)
    notes: list[Note] = note(expected.origin, "The type is set here.") if expected.origin else []
    message = f"Expected `{names[0]}`, found `{names[1]}`."
    c.report(expected.code, at, message, conversion(found, wanted), notes, Mismatch(wanted))


def conversion(found: Type, wanted: Type) -> str | None:
    """How to get from one type to the other, where there is a usual way."""
    if wanted.unwrapped("Optional") == found:
        return "Wrap the value in `some(…)`."
    if found.unwrapped("Optional") == wanted:
        return "Open the optional first, with `if present … as name`."
    if found == APPROVAL and wanted in (TEXT, BOOLEAN):
        return "An approval is a record. Its `.decision` is `Text`, and only an approved run gets this far."
    if wanted == TEXT and found in (INT, FLOAT, BOOLEAN, DATE):
        return "Convert it with `text(…)`."
    if (found, wanted) == (TEXT, DATE):
        return "Convert it with `date(…)`."
    if (found, wanted) == (FLOAT, INT):
        return "A `Float` never narrows. `/` always gives one; `//` divides two `Int`s."
    if found.wrappers == wanted.wrappers and (found.name, wanted.name) == ("Int", "Float"):
        return "An `Int` widens to `Float` only on its own, not inside a list or an optional."
    if found.name == wanted.name and found.module != wanted.module:
        return "These are two different types that share a name."
    return None
