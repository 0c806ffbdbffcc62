"""JSON Schemas of what a person or a model may answer, from the Touba types."""

from __future__ import annotations

from touba_core.air import model as air
from touba_core.runtime.typecheck import Types
from touba_core.runtime.values import Object, number, without_none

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
