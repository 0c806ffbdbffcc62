"""Respells a name that starts with the wrong case, as `fetch_order` does where a declaration is named."""

from __future__ import annotations

import re

# What other languages call Touba's built-in types.
TYPES_BY_FOREIGN_NAME = {
    "String": "Text",
    "Str": "Text",
    "Bool": "Boolean",
    "Integer": "Int",
    "Number": "Float",
    "Double": "Float",
    "Decimal": "Float",
}

_START_OF_INNER_WORD = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])")


def pascal_case(name: str) -> str | None:
    """`FetchOrder` for `fetch_order` and `fetchOrder`. None if no letter can start it."""
    respelt = "".join(word[:1].upper() + word[1:] for word in name.split("_"))
    return respelt if respelt[:1].isalpha() else None


def snake_case(name: str) -> str:
    """`order_id` for `OrderId`, `OrderID` and `ORDER_ID`."""
    return _START_OF_INNER_WORD.sub("_", name).lower()
