"""What a run plan or a profile asks of a run, and which of that we cannot honour."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from touba_core.base.diagnostic import listing, shortened
from touba_core.base.printable import is_plain
from touba_core.ide.running.entries import CannotRunError
from touba_core.manifest.json_values import members_at
from touba_core.manifest.project_files import RunPlan

_NO_LOCKS = "touba-lsp does not check supply-chain locks. Run it with the reference toolchain."


def unmet_in_profile(project: object, name: str) -> str | None:
    profile = members_at(project, "run_profiles", name)
    if name == "prod" or profile.get("require_supply_chain_lock") or profile.get("supply_chain_lock"):
        return f"The profile `{name}` demands a lock, and {_NO_LOCKS}"
    if profile.get("hardened_profile"):
        return f"The profile `{name}` has a `hardened_profile`, which touba-lsp does not offer."
    return None


def unmet_in_plan(plan: RunPlan, written: object) -> str | None:
    """The model drops the keys that it does not know, so they are looked for in what was `written`."""
    unknown = [key for key in members_at(written) if key not in RunPlan.model_fields]
    unknown += (f"outputs.{key}" for key in members_at(written, "outputs") if key != "mode")
    unknown += ["hardened_profile"] * bool(plan.hardened_profile)
    # Activations are read from the manifest, so this key can only repeat that one.
    unknown += ["trigger_manifest"] * (plan.trigger_manifest not in (None, plan.manifest))
    if unknown:
        return f"touba-lsp does not offer {listing(map(shortened, unknown))} in a plan."
    if plan.supply_chain_lock:
        return f"The plan has a `supply_chain_lock`, and {_NO_LOCKS}"
    return unmet_in_profile(None, "prod") if plan.profile == "prod" else None


def planned_file(folder: Path, name: object, key: str) -> Path:
    if not isinstance(name, str) or not is_plain(name):
        raise CannotRunError(f"`{key}` must be the path of one file.")
    return folder / name


def planned_files(plan: RunPlan, folder: Path) -> dict[str, Path]:
    """By the keys of `Options`."""
    resources = plan.resource_bindings
    if isinstance(resources, list) and len(resources) == 1:
        resources = resources[0]
    names = {"manifest": plan.manifest, "secrets": plan.secrets_profile, "resource_bindings": resources}
    return {key: planned_file(folder, name, key) for key, name in names.items() if name}


def planned_limits(plan: RunPlan) -> dict[str, Any]:
    """By the keys of `Options`."""
    limits = plan.run_limits.model_dump(exclude_none=True) if plan.run_limits else {}
    timeout = {"run_timeout_ms": limits.pop("timeout_ms")} if "timeout_ms" in limits else {}
    return {"limits": limits, **timeout}
