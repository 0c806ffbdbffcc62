"""From flags to what the runtime takes."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from touba_core.base.diagnostic import listing, shortened
from touba_core.cli.run.flags import Flags
from touba_core.cli.run.refusals import bad_usage, object_from
from touba_core.manifest.model import RunLimits
from touba_core.runtime.cancellation import COMMAND_LINE, KILL_SWITCH, Cancellation
from touba_core.runtime.errors import Admission
from touba_core.runtime.options import Controls

_OPTIONS = {
    "--rehearse": "rehearse",
    "--manifest": "manifest",
    "--secrets": "secrets",
    "--resource-bindings": "resource_bindings",
    "--require-resource-bindings": "require_resource_bindings",
    "--effect-journal": "effect_journal",
    "--state": "trigger_state",
    "--model": "model",
    "--agent-decision-provider": "provider",
    "--agent-decision-provider-timeout-ms": "provider_timeout_ms",
    "--agent-decision-provider-max-retries": "provider_retries",
    "--agent-decision-provider-initial-mode": "provider_initial_mode",
    "--agent-decision-provider-content-mode": "provider_content_mode",
    "--max-agent-steps": "max_agent_steps",
    "--human-approval-host": "approval_host",
    "--human-approval-authority-timeout-ms": "approval_timeout_ms",
    "--max-loop-iterations": "max_loop_iterations",
    "--run-timeout-ms": "run_timeout_ms",
    "--trace-pure-functions": "pure_function_detail",
}
_PARALLEL_LIMITS = {
    "maxBranches": "max_branches",
    "maxConcurrency": "max_concurrency",
    "maxItems": "max_items",
    "maxExternalCalls": "max_external_calls",
}
_MAY_BE_ZERO = ("max_tool_calls", "max_agent_invocations", "max_provider_calls")


def options_from(flags: Flags, earlier: Mapping[str, Any]) -> dict[str, Any]:
    """Keys of `Options`, for the flags that were given. Budgets that no flag names stay as in `earlier`."""
    given = {key: flags[name] for name, key in _OPTIONS.items() if name in flags}
    options = {key: value.absolute() if isinstance(value, Path) else value for key, value in given.items()}
    if "model" in options:
        options["provider"] = None
    elif "provider" in options:
        options["model"] = None
    if (metadata := object_from(flags, "--agent-decision-provider-metadata")) is not None:
        if not all(isinstance(text, str) for text in metadata.values()):
            raise bad_usage("Each value of --agent-decision-provider-metadata-json must be a string.")
        options["provider_metadata"] = metadata
    for key, value in _limits(flags, "--parallel-limits", list(_PARALLEL_LIMITS)).items():
        options[_PARALLEL_LIMITS[key]] = value
    return options | {"limits": RunLimits(**{**earlier.get("limits", {}), **_budgets(flags)})}


def _budgets(flags: Flags) -> dict[str, int]:
    names = {f"--{key.replace('_', '-')}": key for key in RunLimits.model_fields}
    single = {key: flags[name] for name, key in names.items() if name in flags}
    return _limits(flags, "--run-limits", list(names.values())) | single


def _limits(flags: Flags, name: str, known: list[str]) -> dict[str, int]:
    limits = {}
    for key, value in (object_from(flags, name) or {}).items():
        if key not in known:
            raise bad_usage(
                f"{name}-json: touba-lsp has no limit `{shortened(key)}`. It has {listing(known)}."
            )
        least = 0 if key in _MAY_BE_ZERO else 1
        if type(value) is not int or value < least:
            raise bad_usage(f"{name}-json: `{key}` must be an integer from {least}.")
        limits[key] = value
    return limits


def controls_from(flags: Flags, cancellation: Cancellation) -> Controls:
    if "--kill-switch-enabled" in flags:
        cancellation.request(KILL_SWITCH)
    if "--cancel-before-dispatch" in flags or "--cancel" in flags:
        cancellation.request(COMMAND_LINE)

    def answers(name: str, code: Admission) -> dict[str, object]:
        return object_from(flags, f"--{name.replace('_', '-')}", code, name) or {}

    return Controls(
        human_decisions=answers("human_decisions", Admission.HumanDecisionsInvalid),
        user_inputs=answers("user_inputs", Admission.UserInputsInvalid),
        agent_decisions=answers("agent_decisions", Admission.AgentDecisionsInvalid),
        answers=object_from(flags, "--answers") or {},
        cancellation=cancellation,
        cancel_on_pause="--cancel-on-pause" in flags,
    )
