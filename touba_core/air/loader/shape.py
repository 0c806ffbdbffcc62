"""Turns raw JSON into parts of the model, and pydantic's complaints into contract errors."""

from __future__ import annotations

import json
from collections.abc import Container, Iterable, Iterator, Mapping
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from touba_core.air.loader.errors import AirError, Contract, quoted

Raw = dict[str, Any]
T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

_COMPLAINTS = {
    "missing": "is missing",
    "extra_forbidden": "is not a key that this object may have",
    "model_type": "must be an object",
    "dict_type": "must be an object",
    "list_type": "must be an array",
    "string_type": "must be a string",
    "string_pattern_mismatch": "must not be blank",
    "int_type": "must be an integer",
    "float_type": "must be a number",
    "bool_type": "must be `true` or `false`",
}


def shaped(
    model: type[Model], raw: object, path: str, codes: Mapping[str, Contract | None] | None = None
) -> Model:
    """`codes` names the keys under which a fault has a code of its own."""
    try:
        return model.model_validate(raw)
    except ValidationError as error:
        raise _refusal(error.errors(include_url=False)[0], path, codes or {}) from None


def _refusal(fault: ErrorDetails, path: str, codes: Mapping[str, Contract | None]) -> AirError:
    kind, steps, found = fault["type"], fault["loc"], fault["input"]
    for step in steps:
        path = child(path, step)
    complaint = _COMPLAINTS.get(kind, f"is not valid: {fault['msg']}")
    code = Contract.MachineTypeMismatch
    subject = "The document" if path == "$" else quoted(path.rpartition(".")[2])
    if kind == "extra_forbidden":
        # The last step is the unknown key, which could be any text.
        code, subject, steps = Contract.MachineExtensionUnknown, quoted(str(steps[-1])), steps[:-1]
    elif kind == "literal_error":
        complaint = f"must be {fault['ctx']['expected']}".replace("'", "`")
        if isinstance(found, str) and found.strip():
            code, complaint = Contract.MachineEnumUnknown, f"is {quoted(found)}, but {complaint}"
    own_code = next((codes[step] for step in steps if isinstance(step, str) and step in codes), code)
    return AirError(own_code, path, f"{subject} {complaint}.")


def those_that_fit(model: type[Model], entries: Iterable[object]) -> list[Model]:
    """For the arrays whose contents may not fail a load. An entry of another shape is left out."""
    parts = []
    for entry in entries:
        try:
            parts.append(model.model_validate(entry))
        except ValidationError:
            continue
    return parts


def child(path: str, step: str | int) -> str:
    return (
        f"{path}.{step}" if isinstance(step, str) and step.isidentifier() else f"{path}[{json.dumps(step)}]"
    )


def each(items: Iterable[T], path: str) -> Iterator[tuple[T, str]]:
    """The elements of the array at `path`, each with its own path."""
    return ((item, f"{path}[{index}]") for index, item in enumerate(items))


def refuse_unknown_keys(keys: Iterable[str], known: Container[str], path: str) -> None:
    for key in keys:
        if key not in known:
            message = f"{quoted(key)} {_COMPLAINTS['extra_forbidden']}."
            raise AirError(Contract.MachineExtensionUnknown, child(path, key), message)


def unique_ids(owners: Iterable[tuple[str, str]]) -> set[str]:
    """Takes each id with the path of the object that bears it."""
    first_paths: dict[str, str] = {}
    for id, path in owners:
        if id in first_paths:
            message = f"The id {quoted(id)} is already that of `{first_paths[id]}`."
            raise AirError(Contract.DuplicateAirId, f"{path}.id", message)
        first_paths[id] = path
    return set(first_paths)
