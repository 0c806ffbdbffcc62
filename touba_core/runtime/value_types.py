"""JSON Schemas of what a person or a model may answer, from the Touba types."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping

from touba_core.air import model as air
from touba_core.air.loader.type_syntax import APPROVAL_FIELDS, is_date, written
from touba_core.base.diagnostic import listing
from touba_core.runtime.errors import FailureCode, RunError
from touba_core.runtime.values import (
    BEYOND_INT,
    Object,
    Value,
    is_beyond_int,
    is_number,
    kind_of,
    number,
    without_none,
)

# MERGED: Whether a value is of a type. A mismatch tells where and how, and never the value.


_DIGITS = re.compile(r"[0-9]+")


class Mismatch:
    def __init__(self, path: str, complaint: str, **details: object) -> None:
        self.sentence = f"`{path}` {complaint}."
        self.details: Object = {"schema_path": path, **details}

    def error(self, code: FailureCode, subject: str, **details: object) -> RunError:
        return RunError(code, f"{subject}: {self.sentence}", **self.details, **details)


def is_optional(value: Value) -> bool:
    return isinstance(value, dict) and (
        (value.get("present") is True and value.keys() == {"present", "value"})
        or (value.get("present") is False and len(value) == 1)
    )


_SCALARS = {
    "builtin:Text": lambda value: isinstance(value, str),
    "builtin:Boolean": lambda value: isinstance(value, bool),
    "builtin:Int": lambda value: type(value) is int,
    "builtin:Float": is_number,
    "builtin:Date": is_date,
}


class Types(dict[str, air.TypeDefinition]):
    def __init__(self, declared: Iterable[air.TypeDefinition]) -> None:
        fields = [air.RecordField(name=name, type_ref=ref) for name, ref in APPROVAL_FIELDS.items()]
        approval = air.TypeDefinition(id="builtin:Approval", name="Approval", fields=fields)
        super().__init__(
            {definition.id: _without_repeats(definition) for definition in (*declared, approval)}
        )

    def mismatch(self, value: Value, type_ref: str, path: str) -> Mismatch | None:
        return next(self.mismatches(value, type_ref, path), None)

    def mismatches(self, value: Value, type_ref: str, path: str) -> Iterator[Mismatch]:
        return self._mismatches(value, type_ref, path, set())

    def arguments_mismatch(
        self, given: Mapping[str, Value], inputs: list[air.Input], path: str
    ) -> Mismatch | None:
        wanted = {parameter.name: parameter.type_ref for parameter in inputs}
        found = (self.mismatch(given[name], ref, f"{path}.{name}") for name, ref in wanted.items())
        return _wrong_keys(given, wanted, path) or next(filter(None, found), None)

    def _mismatches(
        self, value: Value, ref: str, path: str, seen: set[tuple[int, str]]
    ) -> Iterator[Mismatch]:
        if isinstance(value, list | dict):
            # A part that is shared is checked once.
            if (id(value), ref) in seen:
                return
            seen.add((id(value), ref))
        wrapper, _, inner = ref.partition(":")
        declared = self.get(ref)
        if wrapper == "list" and isinstance(value, list):
            for index, element in enumerate(value):
                yield from self._mismatches(element, inner, f"{path}[{index}]", seen)
        elif wrapper == "optional" and is_optional(value):
            if value["present"]:
                yield from self._mismatches(value["value"], inner, f"{path}.value", seen)
        elif declared and not declared.variants and isinstance(value, dict):
            if wrong := _wrong_keys(value, {field.name: field for field in declared.fields}, path, ref):
                yield wrong
                return
            for field in declared.fields:
                at = f"{path}.{field.name}"
                yield from self._mismatches(value[field.name], field.type_ref, at, seen)
                yield from _broken_constraints(value[field.name], field, at)
        elif not (_SCALARS[ref](value) if ref in _SCALARS else _is_member(value, declared)):
            complaint = f"must be {_expected(ref, declared)}, and is {_found(value)}"
            if ref == "builtin:Int" and is_beyond_int(value):
                complaint = BEYOND_INT
            yield Mismatch(path, complaint, expected_type_ref=ref, actual_type=kind_of(value))


def _without_repeats(declared: air.TypeDefinition) -> air.TypeDefinition:
    """Of two fields with one name, the last holds."""
    return declared.model_copy(
        update={"fields": list({field.name: field for field in declared.fields}.values())}
    )


def _is_member(value: Value, declared: air.TypeDefinition | None) -> bool:
    return declared is not None and any(value == variant.name for variant in declared.variants)


def _expected(ref: str, declared: air.TypeDefinition | None) -> str:
    if declared and declared.variants:
        return f"one of {listing((variant.name for variant in declared.variants), 'or')}"
    if ref.startswith("optional:"):
        return '`{"present": false}` or `{"present": true, "value": …}`'
    return "a day written as `YYYY-MM-DD`" if ref == "builtin:Date" else f"of type `{written(ref)}`"


def _found(value: Value) -> str:
    kind = kind_of(value)
    return "null" if value is None else f"{'an' if kind[0] in 'aeiou' else 'a'} {kind}"


def _wrong_keys(
    given: Mapping[str, Value], wanted: Mapping[str, object], path: str, ref: str | None = None
) -> Mismatch | None:
    """An unknown key is data, so it is only counted."""
    missing, unknown = [name for name in wanted if name not in given], len(given.keys() - wanted.keys())
    details: Object = {
        "expected_type_ref": ref,
        "missing_fields": missing or None,
        "unknown_field_count": unknown or None,
    }
    if missing:
        return Mismatch(path, f"lacks {listing(missing)}", **details)
    if unknown:
        keys = f"may hold only {listing(wanted)}" if wanted else "must be empty"
        return Mismatch(path, f"{keys}, and has {unknown} more", **details)
    return None


def _broken_constraints(value: Value, field: air.RecordField, path: str) -> Iterator[Mismatch]:
    rules = field.constraints
    if rules is None:
        return
    length = len(value) if isinstance(value, str | list) else None
    amount = value if is_number(value) else None
    for name, bound, measured, words in (
        ("min", rules.min, amount, "be at least"),
        ("max", rules.max, amount, "be at most"),
        ("min_length", rules.min_length, length, "have a length of at least"),
        ("max_length", rules.max_length, length, "have a length of at most"),
    ):
        if (
            bound is not None
            and measured is not None
            and (measured < bound if "min" in name else measured > bound)
        ):
            complaint = f"must {words} {bound:.15g}"
            yield Mismatch(
                path, complaint, expected_type_ref=field.type_ref, field=field.name, constraint=name
            )
    if rules.format == "digits" and isinstance(value, str) and not _DIGITS.fullmatch(value):
        yield Mismatch(
            path,
            "must be all digits",
            expected_type_ref=field.type_ref,
            field=field.name,
            constraint="format",
        )


# MERGED: JSON Schemas of what a person or a model may answer, from the Touba types.


TEXT = {"type": "string"}

_BUILT_IN: dict[str, Object] = {
    "builtin:Text": TEXT,
    "builtin:Boolean": {"type": "boolean"},
    "builtin:Int": {"type": "integer"},
    "builtin:Float": {"type": "number"},
    "builtin:Date": {"type": "string", "format": "date"},
}


def closed(properties: Object, optional: Object | None = None) -> Object:
    return {
        "type": "object",
        "properties": properties | (optional or {}),
        "required": list(properties),
        "additionalProperties": False,
    }


def just(word: str | bool) -> Object:
    return {"type": "string" if isinstance(word, str) else "boolean", "enum": [word]}


class Schemas:
    """Each record stands once under `$defs`, since records may nest without end."""

    def __init__(self, types: Types) -> None:
        self._types = types
        self._wanted: dict[str, str] = {}

    def of(self, type_ref: str | None) -> Object:
        if type_ref is None:
            return {}
        wrapper, _, inner = type_ref.partition(":")
        if wrapper == "list":
            return {"type": "array", "items": self.of(inner)}
        if wrapper == "optional":
            forms = [{"present": just(False)}, {"present": just(True), "value": self.of(inner)}]
            return {"anyOf": list(map(closed, forms))}
        declared = self._types.get(type_ref)
        if declared is None:
            return _BUILT_IN.get(type_ref, {})
        if declared.variants:
            return {"type": "string", "enum": [variant.name for variant in declared.variants]}
        name = self._wanted.setdefault(type_ref, type_ref.partition(":")[2].replace("/", "."))
        return {"$ref": f"#/$defs/{name}"}

    def arguments(self, inputs: list[air.Input]) -> Object:
        return closed({parameter.name: self.of(parameter.type_ref) for parameter in inputs})

    def document(self, root: Object) -> Object:
        definitions: Object = {}
        while missing := [(ref, name) for ref, name in self._wanted.items() if name not in definitions]:
            for ref, name in missing:
                definitions[name] = closed(
                    {field.name: self._field(field) for field in self._types[ref].fields}
                )
        return root | ({"$defs": definitions} if definitions else {})

    def _field(self, field: air.RecordField) -> Object:
        rules = field.constraints or air.Constraints()
        unit = "Items" if field.type_ref.startswith("list:") else "Length"
        return self.of(field.type_ref) | without_none(
            minimum=None if rules.min is None else number(rules.min),
            maximum=None if rules.max is None else number(rules.max),
            pattern="^[0-9]+$" if rules.format else None,
            **{f"min{unit}": rules.min_length, f"max{unit}": rules.max_length},
        )
