"""The one check of a value against a type, which is given as a JSON Schema.

It knows only the keywords that we generate. Schemas that never leave the process may also use `x-optional`,
for the type inside an optional value, and `title`, for the words that follow "must be".
"""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from types import MappingProxyType
from typing import Any, NamedTuple

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.type_syntax import is_date
from touba_core.base.diagnostic import listing, shortened
from touba_core.manifest.json_values import JsonPath
from touba_core.runtime.values import Object, Value, kind_of

OPTIONAL_SHAPES = '`{"present": false}` or `{"present": true, "value": …}`'
BEYOND_INT = f"is outside the range of `Int`, which is -{SAFE_MAXIMUM} to {SAFE_MAXIMUM}"

# The common cases of `kind_of`, for speed: every value of every call is checked.
_KINDS = {str: "string", int: "integer", dict: "object", list: "array"}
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
_CONSTRAINTS = frozenset({*_BOUNDS, "pattern"})
# The keys that tell the alternatives of an optional value, a reply or a decision apart.
_TAGS = {("present",), ("ok",), ("action",), ("target_ref",)}


class Violation(NamedTuple):
    """Where and how a value breaks its schema. It never holds the value, which may be confidential."""

    path: JsonPath
    complaint: str
    # The keyword that is broken, and the schema that has it.
    keyword: str = ""
    schema: Mapping[str, Any] = MappingProxyType({})
    # The JSON kind of the value.
    kind: str = ""
    # For `required` and `additionalProperties`, the object's missing and unknown keys.
    missing: Sequence[str] = ()
    unknown: Sequence[str] = ()

    @property
    def place(self) -> str:
        steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in self.path)
        return "".join(steps).removeprefix(".")

    @property
    def sentence(self) -> str:
        return f"{f'`{self.place}`' if self.path else 'The file'} {self.complaint}."


def is_optional(value: Value) -> bool:
    return isinstance(value, dict) and (
        (value.get("present") is True and value.keys() == {"present", "value"})
        or (value.get("present") is False and len(value) == 1)
    )


def allowed_keys(schema: Mapping[str, Any]) -> str:
    return f"may hold only {listing(names)}" if (names := schema.get("properties")) else "must be empty"


def first_violation(value: Value, schema: Object, path: JsonPath = ()) -> Violation | None:
    return next(violations(value, schema, path), None)


def violations(value: Value, schema: Object, path: JsonPath = ()) -> Iterator[Violation]:
    return _Checker(schema.get("$defs", {})).check(value, schema, path)


class _Checker:
    def __init__(self, definitions: Object) -> None:
        self._definitions = definitions
        self._seen: set[tuple[int, int]] = set()

    def check(self, value: Value, schema: Object, path: JsonPath) -> Iterator[Violation]:
        if ref := schema.get("$ref"):
            schema = self._definitions[ref.rpartition("/")[2]]
        if isinstance(value, (list, dict)):
            # Parts may be shared, so a value that was cheap to build could take for ever to walk.
            if (id(value), id(schema)) in self._seen:
                return
            self._seen.add((id(value), id(schema)))
        if "anyOf" in schema:
            yield from self._nearest_alternative(value, schema["anyOf"], path)
        elif complaint := _wrong_type(value, schema):
            yield Violation(path, complaint, "type", schema, kind_of(value))
        elif "x-optional" in schema:
            if value["present"]:
                yield from self.check(value["value"], schema["x-optional"], (*path, "value"))
        elif schema.get("type") == "object":
            yield from self._members(value, schema, path)
        else:
            if "items" in schema:
                for index, element in enumerate(value):
                    yield from self.check(element, schema["items"], (*path, index))
            if not _CONSTRAINTS.isdisjoint(schema):
                yield from _broken_constraints(value, schema, path)

    def _members(self, value: Object, schema: Object, path: JsonPath) -> Iterator[Violation]:
        properties = schema.get("properties", {})
        if value.keys() != properties.keys():
            missing = [name for name in schema.get("required", ()) if name not in value]
            is_closed = schema.get("additionalProperties") is False
            unknown = [name for name in value if is_closed and name not in properties]
            if missing:
                yield Violation(
                    path, f"lacks {listing(missing)}", "required", schema, "object", missing, unknown
                )
            if unknown:
                complaint = f"{allowed_keys(schema)}, and has `{shortened(min(unknown))}`"
                yield Violation(path, complaint, "additionalProperties", schema, "object", missing, unknown)
        for name, member in properties.items():
            if name in value:
                yield from self.check(value[name], member, (*path, name))

    def _nearest_alternative(self, value: Value, options: list[Object], path: JsonPath) -> list[Violation]:
        """Reports only against the alternative that the author most likely meant."""

        def is_another_alternative(found: Violation) -> bool:
            is_at_a_tag = len(found.path) == len(path) or found.path[len(path) :] in _TAGS
            is_other_kind = found.kind != found.schema.get("type") or len(found.schema.get("enum", ())) == 1
            return is_at_a_tag and found.keyword == "type" and is_other_kind

        tried = (list(_Checker(self._definitions).check(value, option, path)) for option in options)
        return min(tried, key=lambda found: (sum(map(is_another_alternative, found)), len(found)))


def _wrong_type(value: Value, schema: Object) -> str | None:
    if "x-optional" in schema:
        return None if is_optional(value) else f"must be {OPTIONAL_SHAPES}"
    kind, wanted, title = _KINDS.get(type(value)) or kind_of(value), schema.get("type"), schema.get("title")
    if "enum" in schema and (kind != wanted or value not in schema["enum"]):
        words = (json.dumps(word, ensure_ascii=False) for word in schema["enum"])
        return f"must be {title or listing(words, 'or')}"
    if schema.get("format") == "date" and not is_date(value):
        return "must be a day written as `YYYY-MM-DD`"
    if wanted and wanted != kind and (wanted, kind) != ("number", "integer"):
        return f"must be {title or _NOUNS[wanted]}"
    return BEYOND_INT if wanted == "integer" and abs(value) > SAFE_MAXIMUM else None


def _broken_constraints(value: Value, schema: Object, path: JsonPath) -> Iterator[Violation]:
    for keyword, words in _BOUNDS.items():
        if keyword in schema:
            measured = len(value) if isinstance(value, str | list) else value
            if measured < schema[keyword] if keyword.startswith("min") else measured > schema[keyword]:
                yield Violation(path, f"must {words} {schema[keyword]}", keyword, schema)
    if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
        yield Violation(path, "must be all digits", "pattern", schema)
