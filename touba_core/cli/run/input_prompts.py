"""Asks a person in the terminal for the inputs that a run was not given, a record field by field."""

from __future__ import annotations

from pathlib import Path

from touba_core.base.diagnostic import listing, shortened
from touba_core.base.terminal import END_OF_INPUT, shell_command
from touba_core.cli.console import one_line, say
from touba_core.cli.run.prompts import Keyboard
from touba_core.runner.errors import InputError
from touba_core.runner.files import read_text
from touba_core.runner.forms import Form, typed_value
from touba_core.runner.types import Object, Value

_BOOLEANS = dict.fromkeys(("yes", "y", "true"), True) | dict.fromkeys(("no", "n", "false"), False)
_KINDS = {"string": "text", "integer": "whole number", "number": "number", "boolean": "yes or no"}


async def ask_for_inputs(form: Form, given: Object, missing: list[str]) -> Object:
    """Returns all the inputs. Raises `EOFError` at Ctrl-D."""
    say((f"Type the missing inputs. {END_OF_INPUT} starts nothing.", "faint"))
    asker, inputs = _Asker(form.schema), dict(given)
    for name in missing:
        inputs[name] = await asker.value(name, form.schema["properties"][name], form.sample[name])
    say((f"The same inputs as a flag: --inputs-json {shell_command([one_line(inputs)])}", "faint"))
    return inputs


class _Asker:
    def __init__(self, document: Object) -> None:
        self._records: Object = document.get("$defs", {})
        self._keyboard = Keyboard()

    async def value(self, name: str, schema: Object, sample: Value, inside: tuple[str, ...] = ()) -> Value:
        """Asks until the value fits its type, since a typo must not cost the inputs typed so far."""
        # A record may hold itself.
        if (ref := schema.get("$ref")) and ref not in inside:
            fields, samples = self._records[ref.rpartition("/")[2]]["properties"], sample or {}
            return {
                key: await self.value(f"{name}.{key}", field, samples.get(key), (*inside, ref))
                for key, field in fields.items()
            }
        inner = schema["anyOf"][1]["properties"]["value"] if "anyOf" in schema else None
        kind = f"{_kind(inner, None)}, or Enter for none" if inner is not None else _kind(schema, sample)
        while True:
            line = await self._keyboard.line(f"{name} ({kind})")
            try:
                if inner is None:
                    return self._read(name, line, schema)
                if not line.strip():
                    return {"present": False}
                return {"present": True, "value": self._read(name, line, inner)}
            except InputError as error:
                say((f"  {error}", "bad"))

    def _read(self, name: str, line: str, schema: Object) -> Value:
        text, kind = line.strip(), schema.get("type")
        if not text:
            raise InputError('Type a value. An empty text is "".' if kind == "string" else "Type a value.")
        if kind == "boolean":
            if text.lower() not in _BOOLEANS:
                raise InputError("Type yes or no.")
            return _BOOLEANS[text.lower()]
        if kind == "string":
            is_quoted = text[0] == text[-1] == '"' and '"' not in text[1:-1].replace('\\"', "")
            text = text if is_quoted and len(text) > 1 else one_line(text)
        elif text.startswith("@"):
            text = read_text(Path(text[1:].strip()))
        return typed_value(name, text, schema | {"$defs": self._records})


def _kind(schema: Object, sample: Value) -> str:
    if "enum" in schema:
        return listing(schema["enum"], "or", max_shown=12).replace("`", "")
    if schema.get("format") == "date":
        return "YYYY-MM-DD"
    example = "" if sample is None else f", such as {shortened(one_line(sample), 60)}"
    return _KINDS.get(schema.get("type", "")) or f"JSON or @FILE{example}"
