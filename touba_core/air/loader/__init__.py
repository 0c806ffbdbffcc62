"""Reads an AIR document from any source, and refuses one that breaks the contract.

The order of the checks is part of the contract, because only the first error is reported.
"""

from __future__ import annotations

from typing import NamedTuple

from touba_core.air.digest import digest
from touba_core.air.loader.definitions import (
    Root,
    check_enums,
    check_features,
    check_ids,
    check_module_id,
    check_tool_policies,
    read_agents,
    read_budgets,
    read_definitions,
    read_interfaces,
    read_root,
    read_trace_points,
    read_types,
)
from touba_core.air.loader.graphs import (
    check_functions,
    check_parallel_targets,
    check_strategy_calls,
    read_graph,
    typed_graph,
)
from touba_core.air.loader.operands import check_forms, check_values
from touba_core.air.loader.parsing import MAX_BYTES, AirError, Contract, each, parse, those_that_fit
from touba_core.air.model import Document, Import

__all__ = ["MAX_BYTES", "AirError", "Contract", "Loaded", "load"]


class Loaded(NamedTuple):
    document: Document
    # The digest of the JSON as it was given, including the keys that `document` leaves out.
    digest: str


def load(data: str | bytes) -> Loaded:
    """Checks a whole document, and raises `AirError` for its first error."""
    value = parse(data)
    root = read_root(value)
    try:
        # This comes before the stages so that none of them meets an infinite number.
        air_digest = digest(value)
    except ValueError as error:
        raise AirError(None, "$", f"The document cannot be read as JSON: {error}.") from None
    return Loaded(_read_document(root), air_digest)


def _read_document(root: Root) -> Document:
    check_features(root)
    check_tool_policies(root)
    budgets = read_budgets(root)
    check_ids(root)
    definitions, interfaces = read_definitions(root), read_interfaces(root)
    graphs = [read_graph(raw, path) for raw, path in each(root.execution_graphs, "$.execution_graphs")]
    check_enums(root, definitions, graphs)
    definitions = definitions.model_copy(update={"types": read_types(root)})
    check_forms(definitions, graphs)
    check_functions(definitions, graphs)
    check_strategy_calls(definitions, graphs, interfaces)
    trace_points = read_trace_points(root, graphs)
    check_module_id(root.module)
    check_values(definitions, graphs, interfaces)
    check_parallel_targets(definitions, graphs, interfaces)
    # Each part is valid already, and pydantic would take long to build a validator for the whole.
    return Document.model_construct(
        required_features=root.required_features,
        module=root.module,
        imports=those_that_fit(Import, root.imports),
        budgets=budgets,
        definitions=definitions.model_copy(update={"agents": read_agents(root)}),
        execution_graphs=list(map(typed_graph, graphs)),
        trace_points=trace_points,
    )
