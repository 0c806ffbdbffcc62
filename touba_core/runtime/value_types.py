"""A program's types at run time: their JSON Schemas, and how a value that does not fit is reported."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from touba_core.air import model as air
from touba_core.air.loader.type_syntax import APPROVAL_FIELDS, type_as_source
from touba_core.base.diagnostic import listing
from touba_core.base.refs import element_type, optional_type, without_kind
from touba_core.runtime.errors import FailureCode, RunError
from touba_core.runtime.validation import BEYOND_INT, allowed_keys, violations
from touba_core.runtime.values import Object, Value, number, without_none

TEXT = {"type": "string"}

_BUILT_IN: dict[str, Object] = {
    "builtin:Text": TEXT,
    "builtin:Boolean": {"type": "boolean"},
    "builtin:Int": {"type": "integer"},
    "builtin:Float": {"type": "number"},
    "builtin:Date": {"type": "string", "format": "date"},
}


# The names that AIR and traces have for the constraints, by JSON Schema keyword.
_CONSTRAINTS = {
    "minimum": "min",
    "maximum": "max",
    "minLength": "min_length",
    "maxLength": "max_length",
    "minItems": "min_length",
    "maxItems": "max_length",
    "pattern": "format",
}
# The JSON types to which each of those keywords applies.
_KEYWORDS = {
    "integer": ("minimum", "maximum"),
    "number": ("minimum", "maximum"),
    "string": ("pattern", "minLength", "maxLength"),
    "array": ("minItems", "maxItems"),
}


class Mismatch:
    """A value that is not of its type, as a trace reports it: where and how, but none of the value's data."""

    def __init__(self, path: str, complaint: str, **details: object) -> None:
        self.sentence = f"`{path}` {complaint}."
        self.details: Object = {"schema_path": path, **details}

    def error(self, code: FailureCode, subject: str, **details: object) -> RunError:
        return RunError(code, f"{subject}: {self.sentence}", **self.details, **details)


class Types(dict[str, air.TypeDefinition]):
    """A program's types by ref, with the check of a run's values against them."""

    def __init__(self, declared: Iterable[air.TypeDefinition]) -> None:
        # These are constants, so a program with no types needs no validator for them.
        fields = [
            air.RecordField.model_construct(name=name, type_ref=ref) for name, ref in APPROVAL_FIELDS.items()
        ]
        approval = air.TypeDefinition.model_construct(id="builtin:Approval", name="Approval", fields=fields)
        super().__init__({one.id: _without_repeats(one) for one in (*declared, approval)})
        self._schemas: dict[str, Object] = {}

    def mismatch(self, value: Value, type_ref: str, path: str) -> Mismatch | None:
        return next(self.mismatches(value, type_ref, path), None)

    def mismatches(self, value: Value, type_ref: str, path: str) -> Iterator[Mismatch]:
        return _mismatches(value, self._schema(type_ref), path)

    def arguments_mismatch(
        self, given: Mapping[str, Value], inputs: list[air.Input], path: str
    ) -> Mismatch | None:
        schema = closed({parameter.name: self._schema(parameter.type_ref) for parameter in inputs})
        return next(_mismatches(dict(given), schema, path), None)

    def without_unknown_fields(self, value: Value, type_ref: str) -> Value:
        """Drops, at any depth, the fields that a type lacks. Any other misfit stays, for `mismatch`."""
        return _pruned(value, self._schema(type_ref))

    def _schema(self, type_ref: str) -> Object:
        """Gives the schema by which values are checked. Unlike those of `Schemas`, it may contain itself."""
        if type_ref not in self._schemas:
            # Records may nest without end, so they are filled in from a list, and shared only when complete.
            records: list[tuple[Object, air.TypeDefinition]] = []
            new: dict[str, Object] = {}
            self._outline(type_ref, new, records)
            for schema, declared in records:
                for field in declared.fields:
                    inner = self._outline(field.type_ref, new, records)
                    rules = _constraints(field, inner.get("type"))
                    schema["properties"][field.name] = (
                        inner | rules | {"x-field": field.name} if rules else inner
                    )
                    schema["required"].append(field.name)
            self._schemas.update(new)
        return self._schemas[type_ref]

    def _outline(
        self, ref: str, new: dict[str, Object], records: list[tuple[Object, air.TypeDefinition]]
    ) -> Object:
        """Builds the schema of a type, and adds each record in it to `records` with no fields yet."""
        if known := self._schemas.get(ref) or new.get(ref):
            return known
        declared = self.get(ref)
        schema = new[ref] = dict[str, Value]({"x-type": ref, "title": f"of type `{type_as_source(ref)}`"})
        if (inner := element_type(ref)) is not None:
            schema.update(type="array", items=self._outline(inner, new, records))
        elif (inner := optional_type(ref)) is not None:
            schema["x-optional"] = self._outline(inner, new, records)
        elif declared and declared.variants:
            names = [variant.name for variant in declared.variants]
            schema.update(type="string", enum=names, title=f"one of {listing(names, 'or')}")
        elif declared:
            schema.update(closed({}))
            records.append((schema, declared))
        else:
            # No value is of a type that the AIR does not define.
            schema.update(_BUILT_IN.get(ref, {"enum": []}))
        return schema


def _pruned(value: Value, schema: Object) -> Value:
    if isinstance(value, list) and "items" in schema:
        return [_pruned(element, schema["items"]) for element in value]
    if isinstance(value, dict) and "x-optional" in schema and "value" in value:
        return value | {"value": _pruned(value["value"], schema["x-optional"])}
    if isinstance(value, dict) and (fields := schema.get("properties")) is not None:
        return {name: _pruned(member, fields[name]) for name, member in value.items() if name in fields}
    return value


def _without_repeats(declared: air.TypeDefinition) -> air.TypeDefinition:
    """Keeps only the last of the fields that share a name."""
    return declared.model_copy(
        update={"fields": list({field.name: field for field in declared.fields}.values())}
    )


def _mismatches(value: Value, schema: Object, path: str) -> Iterator[Mismatch]:
    for found in violations(value, schema, (path,)):
        details: Object = {"expected_type_ref": found.schema.get("x-type")}
        complaint = found.complaint
        if found.keyword == "type":
            details["actual_type"] = kind = found.kind
            if complaint != BEYOND_INT:
                article = "" if kind == "null" else "an " if kind[0] in "aeiou" else "a "
                complaint += f", and is {article}{kind}"
        elif found.keyword in _CONSTRAINTS:
            details.update(field=found.schema["x-field"], constraint=_CONSTRAINTS[found.keyword])
        else:
            # An unknown key is data, so it is only counted.
            details.update(
                missing_fields=found.missing or None, unknown_field_count=len(found.unknown) or None
            )
            if not found.missing:
                complaint = f"{allowed_keys(found.schema)}, and has {len(found.unknown)} more"
            elif found.keyword == "additionalProperties":
                continue
        yield Mismatch(found.place, complaint, **details)


def _constraints(field: air.RecordField, json_type: str | None) -> Object:
    rules = field.constraints or air.Constraints()
    values = without_none(
        min=None if rules.min is None else number(rules.min),
        max=None if rules.max is None else number(rules.max),
        min_length=rules.min_length,
        max_length=rules.max_length,
        format="^[0-9]+$" if rules.format == "digits" else None,
    )
    keywords = _KEYWORDS.get(json_type or "", ())
    return {keyword: values[_CONSTRAINTS[keyword]] for keyword in keywords if _CONSTRAINTS[keyword] in values}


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
    """Builds the JSON Schemas of a person's or a model's answers. Each record appears once, under `$defs`."""

    def __init__(self, types: Types) -> None:
        self._types = types
        self._wanted: dict[str, str] = {}

    def of(self, type_ref: str | None) -> Object:
        if type_ref is None:
            return {}
        if (inner := element_type(type_ref)) is not None:
            return {"type": "array", "items": self.of(inner)}
        if (inner := optional_type(type_ref)) is not None:
            forms = [{"present": just(False)}, {"present": just(True), "value": self.of(inner)}]
            return {"anyOf": list(map(closed, forms))}
        declared = self._types.get(type_ref)
        if declared is None:
            return _BUILT_IN.get(type_ref, {})
        if declared.variants:
            return {"type": "string", "enum": [variant.name for variant in declared.variants]}
        name = self._wanted.setdefault(type_ref, without_kind(type_ref).replace("/", "."))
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
        schema = self.of(field.type_ref)
        return schema | _constraints(field, schema.get("type"))
