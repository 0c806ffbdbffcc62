"""The ids and the shape of definitions."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from touba_core.air.loader.errors import AirError, Contract, quoted
from touba_core.air.loader.literals import LITERAL_CODES
from touba_core.air.loader.root import Root
from touba_core.air.loader.shape import Raw, each, shaped, those_that_fit, unique_ids
from touba_core.air.loader.type_refs import declare
from touba_core.air.model import Definitions, Node, NonBlank, Part, Trigger

_READ_LATER = ("types", "agents")
_CALLABLE = ("functions", "tools", "skills", "strategies", "agents")


class _Identified(Part):
    id: NonBlank


class Interface(NamedTuple):
    """What a definition takes and gives."""

    types_by_handle: dict[str, str | None]
    input_count: int
    output_type: str | None

    def takes(self, count: int) -> bool:
        # A parameter may be declared twice, and a call then passes it once or twice.
        return count in (self.input_count, len(self.types_by_handle))

    def count_mismatch(self, call: Node) -> str:
        wanted, given = self.input_count, len(call.arguments)
        return f"The number of arguments must be {wanted} for {quoted(call.target_ref)}, not {given}."


def check_ids(root: Root) -> None:
    unique_ids(_ids(root))


def _ids(root: Root) -> Iterator[tuple[str, str]]:
    for key in Definitions.model_fields:
        entries = root.definitions.get(key, [])
        if not isinstance(entries, list):
            raise AirError(
                Contract.AirCollectionInvalid, f"$.definitions.{key}", f"`{key}` must be an array."
            )
        for entry, path in each(entries, f"$.definitions.{key}"):
            if key != "triggers" or those_that_fit(_Identified, [entry]):
                yield shaped(_Identified, entry, path).id, path
    for graph, path in each(root.execution_graphs, "$.execution_graphs"):
        yield shaped(_Identified, graph, path).id, path


def read_definitions(root: Root) -> Definitions:
    """All but the types and the agents, whose faults belong to later stages."""
    raw = {key: entries for key, entries in root.definitions.items() if key not in _READ_LATER}
    raw["triggers"] = those_that_fit(Trigger, raw.get("triggers", []))
    return shaped(Definitions, raw, "$.definitions", LITERAL_CODES)


def read_interfaces(root: Root) -> dict[str, Interface]:
    """By id. They are read raw, because calls are checked before the agents that they may target."""
    return {entry["id"]: _interface(entry) for key in _CALLABLE for entry in root.definitions.get(key, [])}


def _interface(definition: Raw) -> Interface:
    match definition.get("signature"):
        case {"inputs": list(inputs), "output_type": str() | None as output_type}:
            return Interface(_input_types(inputs), len(inputs), output_type)
    return Interface({}, 0, None)


def _input_types(inputs: list[object]) -> dict[str, str | None]:
    types: dict[str, str | None] = {}
    for entry in inputs:
        match entry:
            case {"name": str(name), "type_ref": str(type_ref)}:
                declare(types, f"value:{name}", type_ref)
    return types
