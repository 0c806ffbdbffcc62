"""What the author must fill in to start an entry or a trigger."""

from __future__ import annotations

from functools import lru_cache
from typing import Any, NamedTuple

from touba_core.air import model as air
from touba_core.air.loader import load
from touba_core.ide.running.misfits import misfit
from touba_core.manifest.json_values import members_at
from touba_core.manifest.samples import sample_value
from touba_core.runtime.program import Program, inputs_of, output_of
from touba_core.runtime.value_types import TEXT, Schemas, closed
from touba_core.runtime.values import Object


class Form(NamedTuple):
    schema: Object
    sample: Object

    def refilled(self, last: object) -> Object:
        """The last values, as far as they still fit, and samples for the rest."""
        filled = dict(self.sample)
        for name, value in members_at(last).items():
            if misfit(filled | {name: value}, self.schema) is None:
                filled[name] = value
        return filled


@lru_cache(maxsize=1)
def _loaded(text: str) -> Program:
    return Program(load(text))


def form_of(air_text: str, entry: str, manifest: object = None) -> Form:
    """For a trigger it is the part of an event that varies: its `payload` or its `arguments`."""
    program = _loaded(air_text)
    schemas = Schemas(program.types)
    if trigger := program.triggers.get(entry):
        schema, sample = _event(program, schemas, trigger, manifest)
    else:
        schema, sample = _arguments(program, schemas, inputs_of(program.callables[entry]))
    return Form(schemas.document(schema), sample)


def result_form(air_text: str, tool: str) -> Form:
    """The form for the `value` that a tool would have given. It has no field if the tool gives nothing."""
    program = _loaded(air_text)
    schemas, output = Schemas(program.types), output_of(program.callables[tool])
    if output is None:
        return Form(closed({}), {})
    schema = schemas.document(closed({"value": schemas.of(output)}))
    return Form(schema, {"value": sample_value(output, program.types)})


def _arguments(program: Program, schemas: Schemas, inputs: list[air.Input]) -> Form:
    samples = {one.name: sample_value(one.type_ref or "builtin:Text", program.types) for one in inputs}
    return Form(schemas.arguments(inputs), samples)


def _event(program: Program, schemas: Schemas, trigger: air.Trigger, manifest: object) -> Form:
    stated = members_at(manifest, "triggers", trigger.id, "payload", "map")
    paths = stated or (trigger.payload.map if trigger.payload else {})
    fixed = {argument.input for argument in trigger.arguments}
    inputs = inputs_of(program.callables[trigger.target_ref])
    parts = {}
    if mapped := [one for one in inputs if one.name in paths]:
        parts["payload"] = _payload(_arguments(program, schemas, mapped), paths)
    if rest := [one for one in inputs if one.name not in paths and one.name not in fixed]:
        parts["arguments"] = _arguments(program, schemas, rest)
    schema = closed({key: part.schema for key, part in parts.items()}, {"event_id": TEXT})
    return Form(schema, {key: part.sample for key, part in parts.items()})


def _payload(arguments: Form, paths: dict[str, Any]) -> Form:
    """A request's body may hold more than is mapped, so its objects are left open."""
    schema: Object = {}
    holder: Object = {}
    for name, value in arguments.sample.items():
        at, parent, key = schema, holder, "payload"
        for step in str(paths[name]).split(".")[1:]:
            at.setdefault("type", "object")
            at["required"] = list(dict.fromkeys([*at.get("required", ()), step]))
            at = at.setdefault("properties", {}).setdefault(step, {})
            parent[key] = inner = dict(members_at(parent, key))
            parent, key = inner, step
        at |= arguments.schema["properties"][name]
        parent[key] = value
    return Form(schema, holder["payload"])
