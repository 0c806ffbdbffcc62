"""The shape in which a model is asked for a decision, and the way back from its reply."""

from __future__ import annotations

import re

from touba_core.base.strict_json import RepeatedKeyError
from touba_core.runtime.agents.decisions import OTHER_ACTIONS, SELECT
from touba_core.runtime.codes import Provider
from touba_core.runtime.hosts import InvalidReplyError
from touba_core.runtime.schemas import closed, just
from touba_core.runtime.values import Object, Value, compact, read_json

_BOUNDS = ("minLength", "maxLength", "minItems", "maxItems")
_LARGEST_BOUND = 256
_FENCED = re.compile(r"\s*```(?:json)?(.*)```\s*", re.DOTALL)
# No field of a Touba record has a hyphen in its name.
_TAG = "is-"
_SELECTION_KEYS = {"action", "target_ref", "reason"}
_VIOLATION = Provider.AgentDecisionProviderSchemaViolation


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


def with_distinct_first_keys(schema: Value) -> Value:
    """Starts each branch of an `anyOf` with a key of its own, as OpenAI is reported to demand.

    The key is a tag that names the branch. Merely to reorder the keys would mislead a model that a grammar
    holds: by writing `present` first, as it sees in its inputs, it would be forced to go on with `false`.
    """
    if isinstance(schema, list):
        return list(map(with_distinct_first_keys, schema))
    if not isinstance(schema, dict):
        return schema
    copy = {key: with_distinct_first_keys(value) for key, value in schema.items()}
    if isinstance(branches := copy.get("anyOf"), list):
        copy["anyOf"] = [
            closed({_tag(one["properties"]): just(True)} | one["properties"]) for one in branches
        ]
    return copy


def _tag(properties: Object) -> str:
    [word] = next(properties[key] for key in ("target_ref", "action", "present") if key in properties)["enum"]
    if isinstance(word, bool):
        word = "present" if word else "absent"
    return _TAG + re.sub("[:/]", ".", word)


def _without_tags(value: Value) -> Value:
    if isinstance(value, list):
        return list(map(_without_tags, value))
    if not isinstance(value, dict):
        return value
    return {
        key: _without_tags(member)
        for key, member in value.items()
        if not (key.startswith(_TAG) and member is True)
    }


def decision_in(reply: str, schema: Object) -> Value:
    """A model that is not held to the schema may add a code fence, or leave out the wrapper."""
    try:
        value = _without_tags(read_json(fenced[1] if (fenced := _FENCED.fullmatch(reply)) else reply))
    except RepeatedKeyError as error:
        # Any other key is the model's own text, which no trace may hold.
        key = f"the key `{error.key}`" if f"{compact(error.key)}:" in compact(schema) else "a key"
        raise InvalidReplyError(_VIOLATION, f"The model's reply gives {key} twice in one object.") from None
    except ValueError:
        raise InvalidReplyError(_VIOLATION, "The model's reply is not JSON.") from None
    decision = value.get("decision", value) if isinstance(value, dict) else value
    if isinstance(decision, dict):
        _refuse_doubtful_selection(decision, (value.keys() | decision.keys()) - {"decision"})
    return decision


def _refuse_doubtful_selection(decision: Object, keys: set[str]) -> None:
    """Refuses a reply that the runtime would turn into a call which the model did not mean.

    For modules, the contract reads any unknown action as a selection, and takes missing arguments from the
    agent's inputs. A model that misspelt `arguments` would then pay the amount that it was asked to judge.
    """
    action = decision.get("action", SELECT)
    if action not in (SELECT, *OTHER_ACTIONS):
        raise InvalidReplyError(_VIOLATION, "The decision's `action` is not one of those offered.", decision)
    if action == SELECT and decision.get("arguments") is None and not keys <= _SELECTION_KEYS:
        message = "The decision must have a known `action`, and a selection has its inputs under `arguments`."
        raise InvalidReplyError(_VIOLATION, message, decision)
