"""Decides whether a call still means what it did at the import, after its tool's input schema has changed.

Most servers ignore an argument that they no longer know, so a call with `dry_run` could run for real. A
result needs no such care: it is checked against the tool's type.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

_ANNOTATIONS = {"description", "title", "examples", "$comment", "$schema", "deprecated"}
# The keywords whose members are schemas under names of the server's choice, and those that hold data.
_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_DATA = {"const", "default", "enum"}


def changed_argument(then: Any, now: Any, arguments: Mapping[str, Any]) -> str | None:
    """Says which change of the schema touches a call with these arguments, as a clause. None if none does."""
    if then == now:
        return None
    then, now = _essence(then), _essence(now)
    before, after = (_member(schema, "properties", {}) for schema in (then, now))
    if any(name not in arguments for name in _member(now, "required", [])):
        return "it requires an argument that the call lacks"
    for name, schema in before.items():
        if name in arguments and after.get(name) != schema:
            return f"its argument `{name}` {'has another schema' if name in after else 'is gone'}"
        if name in after and _member(schema, "default") != _member(after[name], "default"):
            return f"its argument `{name}` has another default"
    # What is left, such as `$defs`, may bear on any argument. A definition that is new bears on none.
    for key in {*then, *now} - {"properties", "required", "additionalProperties"}:
        old, new = then.get(key), now.get(key)
        if key in ("$defs", "definitions") and isinstance(new, dict):
            new = {name: new.get(name) for name in _member(then, key, {})} or old
        if old != new:
            return "its arguments have another schema"
    return None


def _member(schema: Any, key: str, default: Any = None) -> Any:
    found = schema.get(key) if isinstance(schema, dict) else None
    return found if default is None or isinstance(found, type(default)) else default


def _essence(schema: Any) -> Any:
    """A schema without the keywords that only describe it."""
    if isinstance(schema, list):
        return [_essence(one) for one in schema]
    if not isinstance(schema, dict):
        return schema
    kept: dict[str, Any] = {}
    for key, value in schema.items():
        if key in _BY_NAME and isinstance(value, dict):
            kept[key] = {name: _essence(one) for name, one in value.items()}
        elif key in ("enum", "required") and isinstance(value, list):
            kept[key] = sorted(value, key=repr)
        elif key not in _ANNOTATIONS:
            kept[key] = value if key in _DATA else _essence(value)
    return kept
