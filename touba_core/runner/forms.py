"""Input forms: the schema and a sample of what a person must fill in, and checks of what they filled in."""

from __future__ import annotations

import json
from collections.abc import Iterator
from decimal import Decimal, InvalidOperation
from typing import Any, NamedTuple

from touba_core.air import model as air
from touba_core.base.refs import value_name
from touba_core.manifest import json_values
from touba_core.manifest.json_values import JsonPath, members_at
from touba_core.manifest.samples import sample_value
from touba_core.runner.errors import CannotRunError, InputError
from touba_core.runner.programs import CompiledProgram
from touba_core.runtime.errors import RunError
from touba_core.runtime.human.signers import read_decision
from touba_core.runtime.outcome import Wait
from touba_core.runtime.program import LoadedProgram, inputs_of, output_of
from touba_core.runtime.validation import Violation, first_violation, violations
from touba_core.runtime.value_types import TEXT, Schemas, closed
from touba_core.runtime.values import Object, Value, number, read_json, to_value


class Form(NamedTuple):
    schema: Object
    sample: Object

    def violation(self, value: Value) -> Violation | None:
        return first_violation(value, self.schema)

    def refilled(self, last: object) -> Object:
        """Fills the form with the last values as far as they still fit, and with samples for the rest."""
        filled = dict(self.sample)
        for name, value in members_at(last).items():
            if self.violation(filled | {name: value}) is None:
                filled[name] = value
        return filled


def entry_form(compiled: CompiledProgram, entry: str, manifest: object = None) -> Form:
    """Builds the form for an entry's inputs, or for the `payload` and `arguments` of a trigger's event."""
    program = compiled.loaded
    schemas = Schemas(program.types)
    if trigger := program.triggers.get(entry):
        schema, sample = _event(program, schemas, trigger, manifest)
    else:
        schema, sample = _arguments(program, schemas, inputs_of(program.callables[entry]))
    return Form(schemas.document(schema), sample)


def missing_inputs(compiled: CompiledProgram, entry: str | None, given: Object) -> tuple[Form, list[str]]:
    """Builds an entry's form, and lists the inputs that were not given.

    It lists none if the run will fail whatever is added: for an entry or an input that does not fit.
    """
    try:
        ref = compiled.entry(entry)
    except CannotRunError:
        return Form({}, {}), []
    form, named = entry_form(compiled, ref), {value_name(name): value for name, value in given.items()}
    is_wrong = any(one.path or one.unknown for one in violations(named, form.schema))
    can_start = ref not in compiled.loaded.triggers and not is_wrong
    return form, [name for name in form.sample if name not in named] if can_start else []


def typed_value(name: str, text: str, schema: Object) -> Value:
    """Reads the JSON that someone has typed for one value. Raises `InputError` if it does not fit exactly."""
    if wrong := next(iter(check_text(text, schema).violations), None):
        if schema.get("type") in ("integer", "number") and wrong.complaint.startswith("is not JSON"):
            raise InputError(f"`{name}` must be a number, with no spaces, commas or leading zeros.")
        raise InputError(wrong._replace(path=(name, *wrong.path)).sentence)
    return read_json(text)


def result_form(program: LoadedProgram, tool: str) -> Form:
    """Builds the form for the `value` that a tool would have returned. It is empty if the tool gives none."""
    schemas, output = Schemas(program.types), output_of(program.callables[tool])
    if output is None:
        return Form(closed({}), {})
    schema = schemas.document(closed({"value": schemas.of(output)}))
    return Form(schema, {"value": sample_value(output, program.types)})


def _arguments(program: LoadedProgram, schemas: Schemas, inputs: list[air.Input]) -> Form:
    samples = {one.name: sample_value(one.type_ref or "builtin:Text", program.types) for one in inputs}
    return Form(schemas.arguments(inputs), samples)


def _event(program: LoadedProgram, schemas: Schemas, trigger: air.Trigger, manifest: object) -> Form:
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
    # A request's body may hold more than is mapped, so its objects are left open.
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


class TextCheck(NamedTuple):
    violations: list[Violation]
    # A run would get exactly the value that was typed, whether or not it has the right type.
    is_exact: bool


class _NumberText(str):
    """A JSON number as it was typed."""


def check_text(text: str, schema: Object) -> TextCheck:
    """Checks the JSON that someone has typed into a form, before anything has rounded its numbers."""
    text = text.removeprefix("\ufeff")
    try:
        json_values.parse(text)
        value = read_json(text)
    except json_values.AmbiguousJsonError as error:
        return TextCheck([Violation(one.path, "is given twice") for one in error.repeats], is_exact=False)
    except json_values.NotJsonError as error:
        line = text.count("\n", 0, error.offset) + 1
        complaint = f"is not JSON at line {line}: {str(error).rstrip('.')}"
        return TextCheck([Violation((), complaint)], is_exact=False)
    except (ValueError, OverflowError) as error:
        return TextCheck([Violation((), f"cannot be used: {error}")], is_exact=False)
    typed = json.loads(text, parse_int=_NumberText, parse_float=_NumberText)
    wrong, rounded = list(violations(value, schema)), list(_rounded_numbers(typed, ()))
    blamed = {one.path for one in wrong}
    return TextCheck([*wrong, *(one for one in rounded if one.path not in blamed)], is_exact=not rounded)


def _rounded_numbers(typed: object, path: JsonPath) -> Iterator[Violation]:
    if isinstance(typed, _NumberText) and not _is_exact(typed):
        rounded = number(float(typed))
        yield Violation(path, f"has more digits than a number can hold, and would become {rounded}")
    elif isinstance(typed, dict | list):
        for key, member in typed.items() if isinstance(typed, dict) else enumerate(typed):
            yield from _rounded_numbers(member, (*path, key))


def _is_exact(written: str) -> bool:
    try:
        return Decimal(written) == Decimal(repr(float(written)))
    except InvalidOperation:
        return False


class Mistake(NamedTuple):
    start: int
    end: int
    message: str


class Filled(NamedTuple):
    # Empty if the file holds no value at all. A value of the wrong type can be sent, to see it refused.
    values: list[Value]
    mistake: Mistake | None = None


def read_filled(text: str, schema: Object, key: str | None = None) -> Filled:
    """Reads a form file that a person has filled in. With a `key`, only the value under it counts."""
    try:
        json_values.parse(text)
        value = read_json(text.removeprefix("\ufeff"))
    except json_values.AmbiguousJsonError as error:
        return Filled([], Mistake(error.offset, error.repeats[0].end, str(error)))
    except json_values.NotJsonError as error:
        return Filled([], Mistake(error.offset, min(error.offset + 1, len(text)), str(error)))
    except (ValueError, OverflowError) as error:
        return Filled([], Mistake(0, 1, f"The file cannot be used: {error}."))
    if key and key not in members_at(value):
        return Filled([], Mistake(0, 1, f"The file lacks `{key}`."))
    value = value[key] if key else value
    if (wrong := first_violation(value, schema, (key,) if key else ())) is None:
        return Filled([value])
    # Imported here because only a mistake needs positions.
    from touba_core.manifest.json_tree import parse_json

    root = parse_json(text)
    assert root is not None
    node = root.trail(wrong.path)[-1]
    end = node.start + 1 if node.kind in ("object", "array") else node.end
    return Filled([value], Mistake(node.start, end, wrong.sentence))


def as_value(parsed: object) -> Value:
    """Converts parsed JSON to a run's value, or raises `InputError` to say why it cannot be one."""
    try:
        return to_value(parsed)
    except ValueError as error:
        raise InputError(f"This cannot be used: {error}.") from None


def needs_evidence(wait: Wait, answer: Value, *, is_rehearsal: bool) -> bool:
    """Whether an answer to an approval must bring evidence. Raises `InputError` if it is no decision."""
    try:
        decision = read_decision(answer, is_played=is_rehearsal).decision
    except RunError as error:
        raise InputError(str(error)) from None
    return wait.kind == "approval" and wait.context["needs_evidence"] and decision in ("approved", "rejected")
