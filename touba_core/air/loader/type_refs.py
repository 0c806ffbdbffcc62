"""Type refs as strings. Where a type is inferred, None means that it is not known."""

from __future__ import annotations

import re
from collections.abc import MutableMapping

TEXT = "builtin:Text"
BOOLEAN = "builtin:Boolean"
INT = "builtin:Int"
FLOAT = "builtin:Float"
DATE = "builtin:Date"
APPROVAL = "builtin:Approval"
BUILTINS = (TEXT, BOOLEAN, INT, FLOAT, DATE, APPROVAL)
LIST = "list:"
OPTIONAL = "optional:"

# Never in a document. AIR drops the declared type of a `bind`, so a name bound to an Int may be a Float.
INT_OR_FLOAT = f"{INT} or {FLOAT}"

APPROVAL_FIELDS = {
    **dict.fromkeys(("decision", "request_id", "run_id", "accepted_at"), TEXT),
    "subject_ref": OPTIONAL + TEXT,
    "attested_roles": LIST + TEXT,
    "comment": OPTIONAL + TEXT,
}

_WRAPPERS = re.compile(f"^(?:{LIST}|{OPTIONAL})++")


def written(type_ref: str) -> str:
    """As in source: `List of Order`."""
    *prefixes, name = type_ref.split(":")
    return " of ".join([*(wrapper.title() for wrapper in prefixes[:-1]), name.rpartition("/")[2]])


def innermost(type_ref: str) -> str:
    return _WRAPPERS.sub("", type_ref)


def element_of(type_ref: str | None) -> str | None:
    return type_ref.removeprefix(LIST) if type_ref and type_ref.startswith(LIST) else None


def declare(types: MutableMapping[str, str | None], handle: str, type_ref: str | None) -> None:
    """AIR has no scopes, so a name that is given two different types has an unknown one."""
    if types.setdefault(handle, type_ref) != type_ref:
        types[handle] = None


def may_be(found: str | None, *wanted: str) -> bool:
    if found == INT_OR_FLOAT:
        return INT in wanted or FLOAT in wanted
    return found is None or found in wanted


def may_fit(found: str | None, wanted: str) -> bool:
    return may_be(found, wanted) or (found, wanted) == (INT, FLOAT)
