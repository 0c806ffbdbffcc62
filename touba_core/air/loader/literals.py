"""The spelling of literals, in handles, constants and expressions."""

from __future__ import annotations

import datetime
import math
import re

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.type_refs import BOOLEAN, FLOAT, INT, TEXT
from touba_core.air.model import Constant, Expression

LITERAL_TYPES = {"literal_text": TEXT, "literal_boolean": BOOLEAN, "literal_int": INT, "literal_float": FLOAT}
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
