"""The built-in types, type compatibility, and the spelling of literals. A type of None is unknown."""

from __future__ import annotations

import datetime
import math
import re
from collections.abc import MutableMapping

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.parsing import AirError, Contract, quoted
from touba_core.air.model import Constant, Expression
from touba_core.base.refs import TypeRef, element_type

TEXT = "builtin:Text"
BOOLEAN = "builtin:Boolean"
INT = "builtin:Int"
FLOAT = "builtin:Float"
DATE = "builtin:Date"
APPROVAL = "builtin:Approval"
BUILTINS = (TEXT, BOOLEAN, INT, FLOAT, DATE, APPROVAL)
LIST = "list:"
OPTIONAL = "optional:"

# Only ever inferred: AIR drops the declared type of a `bind`, so a name bound to an Int may be a Float.
INT_OR_FLOAT = f"{INT} or {FLOAT}"

APPROVAL_FIELDS = {
    **dict.fromkeys(("decision", "request_id", "run_id", "accepted_at"), TEXT),
    "subject_ref": OPTIONAL + TEXT,
    "attested_roles": LIST + TEXT,
    "comment": OPTIONAL + TEXT,
}

_WRAPPERS = re.compile(f"^(?:{LIST}|{OPTIONAL})++")


def type_as_source(type_ref: str) -> str:
    """A type as it is written in source, such as `List of Order`."""
    parsed = TypeRef.parse(type_ref)
    return " of ".join([*map(str.title, parsed.wrappers), parsed.name])


def innermost(type_ref: str) -> str:
    return _WRAPPERS.sub("", type_ref)


def element_of(type_ref: str | None) -> str | None:
    return element_type(type_ref) if type_ref else None


def declare(types: MutableMapping[str, str | None], handle: str, type_ref: str | None) -> None:
    """Records a handle's type. AIR has no scopes, so a name with two different types has an unknown one."""
    if types.setdefault(handle, type_ref) != type_ref:
        types[handle] = None


def may_be(found: str | None, *wanted: str) -> bool:
    if found == INT_OR_FLOAT:
        return INT in wanted or FLOAT in wanted
    return found is None or found in wanted


def may_fit(found: str | None, wanted: str) -> bool:
    return may_be(found, wanted) or (found, wanted) == (INT, FLOAT)


LITERAL_TYPES = {"literal_text": TEXT, "literal_boolean": BOOLEAN, "literal_int": INT, "literal_float": FLOAT}
# By the kind in a literal's handle.
HANDLE_TYPES = {"string": TEXT, "bool": BOOLEAN, "int": INT, "float": FLOAT, "number": FLOAT}
LITERAL_CODES = dict.fromkeys(LITERAL_TYPES, Contract.AirLiteralInvalid)

_INT = re.compile(r"-?[0-9]+")
_FLOAT = re.compile(r"-?[0-9]+(\.[0-9]+)?([eE][+-]?[0-9]+)?")
_DATE = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}")


def check_spelling(type_ref: str, spelling: str, path: str) -> None:
    # Python refuses to make an int of thousands of digits, and a double holds every safe integer.
    if type_ref == INT and not (_INT.fullmatch(spelling) and abs(float(spelling)) <= SAFE_MAXIMUM):
        wanted = f"An Int is written in digits and lies within ±{SAFE_MAXIMUM}"
    elif type_ref == FLOAT and not (_FLOAT.fullmatch(spelling) and math.isfinite(float(spelling))):
        wanted = "A Float is a finite decimal number"
    elif type_ref == BOOLEAN and spelling not in ("true", "false"):
        wanted = "A Boolean is `true` or `false`"
    else:
        return
    raise AirError(Contract.AirLiteralInvalid, path, f"{wanted}, but this is {quoted(spelling)}.")


def check_literal(holder: Constant | Expression, path: str) -> None:
    keys = [key for key in LITERAL_TYPES if getattr(holder, key) is not None]
    if len(keys) != 1:
        message = f"{quoted(holder.id)} must hold one literal, but holds {len(keys)}."
        raise AirError(Contract.AirLiteralInvalid, path, message)
    if isinstance(spelling := getattr(holder, keys[0]), str):
        check_spelling(LITERAL_TYPES[keys[0]], spelling, f"{path}.{keys[0]}")


def is_date(value: object) -> bool:
    if not isinstance(value, str) or not _DATE.fullmatch(value):
        return False
    try:
        datetime.date.fromisoformat(value)
    except ValueError:
        return False
    return True
