"""The shape in which a model is asked for a decision, and the way back from its reply."""

from __future__ import annotations

import re

from touba_core.runtime.codes import Provider
from touba_core.runtime.endings import RunError
from touba_core.runtime.schemas import closed
from touba_core.runtime.values import Object, Value, read_json

_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems")
_LARGEST_BOUND = 256
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)


def wrapped(schema: Object) -> Object:
    """The APIs want an object at the root, and a decision is an `anyOf`. References count from the root."""
    decision = {key: value for key, value in schema.items() if key != "$defs"}
    return closed({"decision": decision}) | ({"$defs": schema["$defs"]} if "$defs" in schema else {})


def without_large_bounds(schema: Value) -> Value:
    """llama.cpp unrolls each bound, and drops its whole grammar over a large one. The runtime checks it."""
    if isinstance(schema, list):
        return list(map(without_large_bounds, schema))
    if not isinstance(schema, dict):
        return schema
    return {
        key: without_large_bounds(value)
        for key, value in schema.items()
        if not (key in _BOUNDS and isinstance(value, int) and value > _LARGEST_BOUND)
    }


def decision_in(reply: str) -> Value:
    """A model that is not held to the schema may add a code fence, or leave out the wrapper."""
    try:
        value = read_json(fenced[1] if (fenced := _FENCED.fullmatch(reply)) else reply)
    except ValueError:
        raise RunError(
            Provider.AgentDecisionProviderSchemaViolation, "The model's reply is not JSON."
        ) from None
    return value.get("decision", value) if isinstance(value, dict) else value
