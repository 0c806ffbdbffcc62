"""The limits of a run."""

from __future__ import annotations

from touba_core.air.digest import SAFE_MAXIMUM
from touba_core.air.loader.errors import AirError, Contract
from touba_core.air.loader.root import Root
from touba_core.air.loader.shape import refuse_unknown_keys, shaped
from touba_core.air.model import Budgets

_MINIMUMS = {
    "max_agent_invocations": 0,
    "max_provider_calls": 0,
    "max_run_ms": 1,
    "max_steps": 1,
    "max_tool_calls": 0,
}


def read_budgets(root: Root) -> Budgets | None:
    if "budgets" not in root.model_fields_set:
        return None
    match root.budgets:
        case {"run": dict(limits)}:
            refuse_unknown_keys(limits, _MINIMUMS, "$.budgets.run")
    budgets = shaped(Budgets, root.budgets, "$.budgets", {"value": Contract.AirBudgetInvalid})
    for name, limit in budgets.run.items():
        path = f"$.budgets.run.{name}"
        if not _MINIMUMS[name] <= limit.value <= SAFE_MAXIMUM:
            message = f"`{name}` must be from {_MINIMUMS[name]} to {SAFE_MAXIMUM}."
            raise AirError(Contract.AirBudgetInvalid, f"{path}.value", message)
        if not isinstance(root.budgets["run"][name].get("source_ref"), dict):
            message = f"`{name}` must have a `source_ref` object, which says where the limit was set."
            raise AirError(Contract.AirBudgetInvalid, f"{path}.source_ref", message)
    return budgets
