"""JSON Schemas from the models. One may accept a file that the loader refuses, but never the reverse."""

from __future__ import annotations

from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import core_schema

from touba_core.air import model as air
from touba_core.air.loader.root import Root
from touba_core.manifest import model
from touba_core.manifest import project_model as around
from touba_core.manifest.descriptions import description_of
from touba_core.manifest.drafts import LANGUAGES, SDKS
from touba_core.manifest.fields import Closed, portable
from touba_core.manifest.shapes import KEYS_REFUSED_IN_PLANS, MODELS

Json = dict[str, Any]

# The newest draft of which VS Code knows every keyword.
_DRAFT = "http://json-schema.org/draft-07/schema#"
_KINDS: dict[str, tuple[type[BaseModel], str]] = {
    "manifest": (MODELS["manifest"], "Touba manifest"),
    "project": (MODELS["project"], "Touba project"),
    "secrets": (MODELS["secrets"], "Touba secrets profile"),
    "run-plan": (MODELS["run_plan"], "Touba run plan"),
    "fragment": (MODELS["fragment"], "Touba binding fragment"),
    "resources": (MODELS["resources"], "Touba resource bindings"),
    "air": (air.Document, "Touba AIR"),
}
KINDS = tuple(_KINDS)


def _when(key: str, values: list[str], then: Json) -> Json:
    return {"if": {"properties": {key: {"enum": values}}, "required": [key]}, "then": then}


def _sdk_rule(language: str, sdk: str) -> Json:
    spellings = [spelling for spelling, meant in LANGUAGES.items() if meant == language]
    return _when("language", spellings, {"properties": {"sdk": {"const": sdk}}})


# What the loaders check in code, as far as a schema can say it.
_RULES: dict[type[BaseModel], Json] = {
    model.EffectContract: {
        "allOf": [
            _when("kind", ["external_write"], {"required": ["retry_mode"]}),
            _when("kind", ["none"], {"properties": {"retry_mode": False, "compensation": False}}),
        ]
    },
    model.PayloadRule: {"minProperties": 1},
    around.Project: {"allOf": [_sdk_rule(language, sdk) for language, sdk in SDKS.items()]},
    around.SecretRecord: _when("source", ["dotenv", "touba_store"], {"required": ["path"]}),
    around.RunPlan: {"propertyNames": {"not": {"enum": list(KEYS_REFUSED_IN_PLANS)}}},
    air.Document: {
        "additionalProperties": False,
        "required": [key for key, field in Root.model_fields.items() if field.is_required()],
    },
    air.Definitions: {"additionalProperties": False},
}
_DISTINCT = {(model.PayloadRule, "allowed_values"), (around.Project, "entrypoints")}
# The loader of AIR passes over an entry of these arrays if it is malformed.
_FORGIVEN = {(air.Document, "imports"), (air.Definitions, "triggers")}


def json_schema(kind: str, *, describe_only: bool = False) -> Json:
    """With `describe_only` it accepts everything, and serves an editor's hover and completion alone."""
    return schema_of(*_KINDS[kind], describe_only=describe_only)


def schema_of(root: type[BaseModel], title: str, *, describe_only: bool) -> Json:
    generator = _MarkdownGenerator if describe_only else _Generator
    body = root.model_json_schema(ref_template="#/definitions/{model}", schema_generator=generator)
    definitions = body.pop("$defs")
    body = _unenforced(body) if describe_only else body
    return {"$schema": _DRAFT, "title": title, **body, "definitions": definitions}


def _unenforced(schema: Json) -> Json:
    """A condition that fails is no error, yet an editor still reads its keys and descriptions."""
    return {"if": schema, "then": True}


class _Generator(GenerateJsonSchema):
    description_keys: tuple[str, ...] = ("description",)

    def sort(self, value: Json, parent_key: str | None = None) -> Json:
        return value

    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def str_schema(self, schema: core_schema.StringSchema) -> Json:
        found = super().str_schema(schema)
        return found | {"pattern": portable(found["pattern"])} if "pattern" in found else found

    def datetime_schema(self, schema: core_schema.DatetimeSchema) -> Json:
        # The loader takes more than the format `date-time` does, such as a date alone.
        return {"type": "string"}

    def dict_schema(self, schema: core_schema.DictSchema) -> Json:
        found = super().dict_schema(schema)
        # Under `patternProperties`, a key that does not match would be let through with any value.
        for pattern, values in found.pop("patternProperties", {}).items():
            found |= {"propertyNames": {"pattern": pattern}, "additionalProperties": values}
        return found

    def model_schema(self, schema: core_schema.ModelSchema) -> Json:
        found, owner = super().model_schema(schema), schema["cls"]
        # These are the class's name and docstring, which are not written for users.
        found.pop("title", None)
        found.pop("description", None)
        found["properties"] = {
            key: self._description(owner, key) | _value(owner, key, value)
            for key, value in found["properties"].items()
        }
        return found | _RULES.get(owner, {})

    def _description(self, owner: type[BaseModel], key: str) -> Json:
        described = {field.alias or name: field.description for name, field in owner.model_fields.items()}
        text = description_of(owner, key) or described.get(key)
        return dict.fromkeys(self.description_keys, text) if text else {}


class _MarkdownGenerator(_Generator):
    # The second is VS Code's own, and a strict validator refuses a schema that has it.
    description_keys = ("description", "markdownDescription")


def _value(owner: type[BaseModel], key: str, generated: Json) -> Json:
    value = {word: part for word, part in generated.items() if (word, part) != ("default", None)}
    if issubclass(owner, Closed) and key not in owner.nullable and "anyOf" in value:
        # In these, None stands for a key that is left out, and `null` is refused.
        value |= value.pop("anyOf")[0]
    if (owner, key) in _DISTINCT:
        value["uniqueItems"] = True
    if (owner, key) in _FORGIVEN:
        value["items"] = _unenforced(value["items"])
    # A malformed location is never a reason to refuse AIR.
    return _unenforced(value) if key == "source_ref" else value
