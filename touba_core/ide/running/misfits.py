"""Why a value does not fit one of the runtime's schemas. It tells where and how, and never the value."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.type_syntax import is_date
from touba_core.base.diagnostic import listing, shortened
from touba_core.manifest.json_values import JsonPath
from touba_core.runtime.values import BEYOND_INT, Object, kind_of

_NOUNS = {
    "string": "a text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "`true` or `false`",
    "array": "a list",
    "object": "an object",
}
_BOUNDS = {
    "minimum": "be at least",
    "maximum": "be at most",
    "minLength": "have a length of at least",
    "maxLength": "have a length of at most",
    "minItems": "have a length of at least",
    "maxItems": "have a length of at most",
}


class Misfit(NamedTuple):
    path: JsonPath
    complaint: str
    # The value is of another kind altogether, so of several forms this is not the one that was meant.
    is_other_form: bool = False

    @property
    def sentence(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        subject = f"`{''.join(steps).removeprefix('.')}`" if self.path else "The file"
        return f"{subject} {self.complaint}."


def misfit(value: object, schema: Object, path: JsonPath = ()) -> Misfit | None:
    return next(misfits(value, schema, path), None)


def misfits(value: object, schema: Object, path: JsonPath = ()) -> Iterator[Misfit]:
    return _misfits(value, schema, path, schema.get("$defs", {}))


def _misfits(value: Any, schema: Object, path: JsonPath, named: Object) -> Iterator[Misfit]:
    if ref := schema.get("$ref"):
        schema = named[ref.rpartition("/")[2]] | schema
    kind, wanted = kind_of(value), schema.get("type")
    if forms := schema.get("anyOf"):
        yield from _of_nearest_form(value, forms, path, named)
    elif "enum" in schema and (kind != wanted or value not in schema["enum"]):
        words = listing((json.dumps(word, ensure_ascii=False) for word in schema["enum"]), "or")
        yield Misfit(path, f"must be {words}", is_other_form=kind != wanted or len(schema["enum"]) == 1)
    elif wanted and wanted != kind and (wanted, kind) != ("number", "integer"):
        yield Misfit(path, f"must be {_NOUNS[wanted]}", is_other_form=True)
    elif wanted == "object":
        yield from _of_members(value, schema, path, named)
    else:
        yield from _broken_rules(value, schema, path)
        for index, element in enumerate(value if wanted == "array" else ()):
            yield from _misfits(element, schema["items"], (*path, index), named)


def _of_nearest_form(value: Any, forms: list[Object], path: JsonPath, named: Object) -> Iterator[Misfit]:
    tried = [list(_misfits(value, form, path, named)) for form in forms]
    if not all(tried):
        return

    def distance(found: list[Misfit]) -> tuple[int, int]:
        tags = (one for one in found if len(one.path) == len(path) or one.path[len(path) :] in _TAGS)
        return sum(one.is_other_form for one in tags), len(found)

    yield from min(tried, key=distance)


# The keys by which the forms of an optional value, a reply and a decision are told apart.
_TAGS = {("present",), ("ok",), ("action",), ("target_ref",)}


def _of_members(value: Object, schema: Object, path: JsonPath, named: Object) -> Iterator[Misfit]:
    properties = schema.get("properties", {})
    for name in properties:
        if name in value:
            yield from _misfits(value[name], properties[name], (*path, name), named)
    if missing := [name for name in schema.get("required", ()) if name not in value]:
        yield Misfit(path, f"lacks {listing(missing)}")
    if schema.get("additionalProperties") is False and (unknown := value.keys() - properties.keys()):
        keys = f"may hold only {listing(properties)}" if properties else "must be empty"
        yield Misfit(path, f"{keys}, and has `{shortened(min(unknown))}`")


def _broken_rules(value: Any, schema: Object, path: JsonPath) -> Iterator[Misfit]:
    for rule in (rule for rule in _BOUNDS if rule in schema):
        measured = len(value) if isinstance(value, str | list) else value
        if measured < schema[rule] if rule.startswith("min") else measured > schema[rule]:
            yield Misfit(path, f"must {_BOUNDS[rule]} {schema[rule]}")
    if schema.get("type") == "integer" and abs(value) > SAFE_MAXIMUM:
        yield Misfit(path, BEYOND_INT)
    if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
        yield Misfit(path, "must be all digits")
    if schema.get("format") == "date" and not is_date(value):
        yield Misfit(path, "must be a day written as `YYYY-MM-DD`")
