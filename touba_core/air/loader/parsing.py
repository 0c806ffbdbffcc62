"""From the bytes of a file to parts of the AIR model, and the errors that refuse a document."""

from __future__ import annotations

import codecs
import json
from collections.abc import Container, Iterable, Iterator, Mapping
from enum import auto
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails, from_json

from touba_core.air import model as air
from touba_core.air.model import Constant, Definitions, Expression, FlatNode
from touba_core.base.codes import Code
from touba_core.base.diagnostic import shortened
from touba_core.base.strict_json import repeated_keys


class Contract(Code):
    """The rule that a document breaks. Hosts match on these names, so they are those of the reference."""

    MachineVersionUnsupported = auto()
    MachineTypeMismatch = auto()
    MachineExtensionUnknown = auto()
    MachineEnumUnknown = auto()
    AirFeatureUnsupported = auto()
    AirFeatureRequired = auto()
    AirBudgetInvalid = auto()
    AirCollectionInvalid = auto()
    DuplicateAirId = auto()
    AirModuleIdentityInvalid = auto()
    AirReferenceUnresolved = auto()
    AirLiteralInvalid = auto()
    AirExpressionInvalid = auto()
    AirExpressionTypeInvalid = auto()
    AirExpressionCycle = auto()
    AirRecordFieldsNonCanonical = auto()
    AirRecordCopyInvalid = auto()
    AirEnumInvalid = auto()
    AirEnumValueInvalid = auto()
    AirFieldConstraintInvalid = auto()
    AirFieldDefaultInvalid = auto()
    AirDateInvalid = auto()
    AirListInvalid = auto()
    AirOptionalInvalid = auto()
    AirFunctionGraphInvalid = auto()
    AirFunctionNotPure = auto()
    AirFunctionTargetInvalid = auto()
    AirStrategyTargetInvalid = auto()
    AirStrategyArgumentsInvalid = auto()
    InvalidParallelContract = auto()
    InvalidHumanApprovalPolicy = auto()
    InvalidHumanApprovalOutcome = auto()


class AirError(Exception):
    """An invalid AIR document. `code` is None where the contract names none, as for text that is not JSON."""

    def __init__(self, code: Contract | None, path: str, message: str) -> None:
        super().__init__(code, path, message)
        self.code = code
        self.path = path
        self.message = message

    def __str__(self) -> str:
        return self.message

    @property
    def runtime_code(self) -> str:
        is_version = self.code is Contract.MachineVersionUnsupported
        return "UnsupportedAirSchemaVersion" if is_version else "InvalidAirDocument"

    @property
    def in_full(self) -> str:
        return f"{self.code or self.runtime_code} at {self.path}: {self.message}"


def quoted(text: str | None) -> str:
    """Quotes text from the document for a message, and shortens it if it is long."""
    return f"`{shortened(text, 160)}`" if text else "nothing"


# A program of a thousand lines compiles to less than a megabyte.
MAX_BYTES = 256 * 2**20


def parse(data: str | bytes) -> object:
    # A lone surrogate is let through here so that it is refused like any other bad UTF-8.
    encoded = data.encode(errors="surrogatepass") if isinstance(data, str) else data
    if len(encoded) > MAX_BYTES:
        raise AirError(None, "$", f"The document is larger than the limit of {MAX_BYTES // 2**20} MiB.")
    try:
        text = encoded.decode()
    except UnicodeDecodeError as error:
        raise AirError(None, "$", f"The document is not UTF-8: see byte {error.start}.") from None
    try:
        # This parser stops at 200 levels of nesting, so later steps cannot run out of stack.
        value = from_json(encoded.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False)
    except ValueError as error:
        raise AirError(None, "$", f"The document cannot be read as JSON: {error}.") from None
    text = text.removeprefix("\ufeff")
    for repeat in repeated_keys(text):
        line = text.count("\n", 0, repeat.start) + 1
        raise AirError(None, "$", f"The document is ambiguous: on line {line}, {repeat.complaint()}.")
    return value


# Raw JSON to parts of the model

Raw = dict[str, Any]
T = TypeVar("T")
Model = TypeVar("Model", bound=BaseModel)

_COMPLAINTS = {
    "missing": "is missing",
    "extra_forbidden": "is not a known key of this object",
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
    """Validates raw JSON as a model. `codes` gives the keys whose errors have a code of their own."""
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
    """Validates each entry and drops the invalid ones, for arrays whose contents must never fail a load."""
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
    """Refuses a repeated id, and returns all of them. Each id comes with the path of its object."""
    first_paths: dict[str, str] = {}
    for id, path in owners:
        if id in first_paths:
            message = f"The id {quoted(id)} is already used by `{first_paths[id]}`."
            raise AirError(Contract.DuplicateAirId, f"{path}.id", message)
        first_paths[id] = path
    return set(first_paths)


# The parts of a document, each with its JSON path


class FlatGraph(air.Graph):
    """A graph as the checks read it, before each node is given the class of its kind."""

    nodes: list[FlatNode]  # type: ignore[assignment]


def each_constant(definitions: Definitions) -> Iterator[tuple[Constant, str]]:
    return each(definitions.constants, "$.definitions.constants")


def each_graph(graphs: list[FlatGraph]) -> Iterator[tuple[FlatGraph, str]]:
    return each(graphs, "$.execution_graphs")


def each_node(graphs: list[FlatGraph]) -> Iterator[tuple[FlatGraph, FlatNode, str]]:
    for graph, path in each_graph(graphs):
        for node, at in each(graph.nodes, f"{path}.nodes"):
            yield graph, node, at


def each_expression(graphs: list[FlatGraph]) -> Iterator[tuple[Expression, str]]:
    for graph, path in each_graph(graphs):
        yield from each(graph.expressions, f"{path}.expressions")
