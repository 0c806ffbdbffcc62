"""The settings that a binding passes to its handler, with the schema that they must fit."""

from __future__ import annotations

import json
import math
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from touba_core.manifest.fields import Closed, Count, Finite, RuleError, matching, refuse_crossed_bounds

_MOST_STRING_BYTES = 4096
_MOST_BYTES = 16 * 1024
_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "string": ((str,), "a string"),
    "boolean": ((bool,), "`true` or `false`"),
    "integer": ((int,), "an integer"),
    "number": ((int, float), "a number"),
}

FieldName = Annotated[
    str,
    matching(
        r"(?!(constructor|prototype)$)[A-Za-z][A-Za-z0-9_]{0,63}",
        "A name is a letter and up to 63 letters, digits or `_`, but not `constructor` or `prototype`.",
    ),
]


def _size(text: str) -> int:
    return len(text.encode(errors="replace"))


class Setting(Closed):
    type: Literal["string", "boolean", "integer", "number"]
    required: bool = False
    max_bytes: Count | None = None
    min: Finite | None = None
    max: Finite | None = None

    @model_validator(mode="after")
    def _bounds_are_in_order(self) -> Self:
        refuse_crossed_bounds(self, "min", "max")
        return self

    def complaint(self, value: Any) -> str | None:
        types, noun = _TYPES[self.type]
        if type(value) not in types or value in (math.inf, -math.inf):
            return f"The schema says that this is {noun}."
        if isinstance(value, str):
            most = _MOST_STRING_BYTES if self.max_bytes is None else min(self.max_bytes, _MOST_STRING_BYTES)
            if _size(value) > most:
                return f"This must be at most {most} bytes long."
            return "This must hold no NUL character." if "\0" in value else None
        if self.min is not None and value < self.min:
            return "This is below the `min` of its field."
        return "This is above the `max` of its field." if self.max is not None and value > self.max else None


class Schema(Closed):
    schema_version: Literal["touba-handler-configuration-v1"]
    fields: Annotated[dict[FieldName, Setting], Field(max_length=64)]


class Configuration(Closed):
    # pydantic's models have a method named `schema`.
    declared: Schema = Field(alias="schema")
    values: dict[str, Any]

    @model_validator(mode="after")
    def _values_fit(self) -> Self:
        fields = self.declared.fields
        for name, value in self.values.items():
            if name not in fields:
                raise RuleError("The schema declares no such field.", "values", name, is_on_key=True)
            if complaint := fields[name].complaint(value):
                raise RuleError(complaint, "values", name)
        for name, field in fields.items():
            if field.required and name not in self.values:
                raise RuleError(f"The schema requires a value for `{name}`.", "values", name)
        if _size(json.dumps(self.values, ensure_ascii=False, separators=(",", ":"))) > _MOST_BYTES:
            raise RuleError("The values must fit in 16 KiB.", "values", is_on_key=True)
        return self
