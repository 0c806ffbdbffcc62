"""The facts of a manifest, resource bindings, a run plan and a scenario, even if it does not load."""

from __future__ import annotations

from pydantic import BaseModel

from touba_core.base.codes import HostError
from touba_core.manifest.json_values import Problem, members_at, string_at, strings_at, value_at
from touba_core.manifest.model import Manifest
from touba_core.manifest.project_files import ResourceBindings, RunPlan
from touba_core.manifest.validation import validated
from touba_core.runtime.values import Object
from touba_core.scenarios.file_format import Scenario
from touba_core.scenarios.replies import SECTIONS


def manifest_facts(manifest: object) -> Object:
    return {
        "run_limits": scalars(manifest, "run_limits"),
        "bindings": [_binding(ref, binding) for ref, binding in members_at(manifest, "bindings").items()],
        "agent_secret_scopes": [
            {"ref": ref, "secrets": _handles(manifest, "agent_secret_scopes", ref)}
            for ref in members_at(manifest, "agent_secret_scopes")
        ],
        "triggers": [
            {
                "ref": ref,
                "enabled": value_at(activation, "enabled") is True,
                "source": string_at(activation, "source", "kind"),
                "limits": scalars(activation, "limits"),
            }
            for ref, activation in members_at(manifest, "triggers").items()
        ],
        "problems": _problems(Manifest, manifest),
    }


def _binding(ref: str, binding: object) -> Object:
    memories, policy = value_at(binding, "memories"), value_at(binding, "approval_policy")
    return {
        "ref": ref,
        "handler": " ".join(
            [string_at(binding, "handler", "command") or "", *_texts(binding, "handler", "args")]
        ),
        "cwd": string_at(binding, "handler", "cwd"),
        "effect": string_at(binding, "effect_contract", "kind") or "not reviewed",
        "retry_mode": string_at(binding, "effect_contract", "retry_mode"),
        "grants": _texts(binding, "grants"),
        "secrets": _handles(binding, "secrets"),
        "memories": [
            f"{string_at(one, 'access')} {string_at(one, 'ref')}"
            for one in (memories if isinstance(memories, list) else ())
        ],
        "needs_approval": policy is not None,
        "approval_policy": scalars(policy),
        "needs_sandbox": value_at(binding, "sandbox", "required") is True,
        "limits": {
            key: value
            for key, value in scalars(binding).items()
            if key in ("timeout_ms", "max_payload_bytes")
        },
        "constrained": [
            f"{side} {path}"
            for side in ("input", "output")
            for path in members_at(binding, "payload_constraints", side)
        ],
        # A report gets passed around, so it has the names alone.
        "configuration": list(members_at(binding, "configuration", "values")),
    }


def resource_facts(bindings: object) -> Object:
    return {
        "required": _texts(bindings, "required_resources"),
        "resources": [
            {
                "ref": ref,
                "kind": string_at(resource, "kind"),
                "provider": string_at(resource, "provider"),
                "active": value_at(resource, "active") is not False,
                "grants": _texts(resource, "grants"),
                "secrets": _handles(resource, "secrets"),
                "required_secrets": _handles(resource, "required_secrets"),
                "config": list(members_at(resource, "config")),
            }
            for ref, resource in members_at(bindings, "resources").items()
        ],
        "problems": _problems(ResourceBindings, bindings),
    }


def plan_facts(plan: object) -> Object:
    named = (
        "entry_ref",
        "profile",
        "air",
        "manifest",
        "secrets_profile",
        "supply_chain_lock",
        "trigger_manifest",
    )
    entries = value_at(plan, "entries")
    return {
        **{key: string_at(plan, key) for key in named},
        "resource_bindings": [
            *filter(None, [string_at(plan, "resource_bindings")]),
            *_texts(plan, "resource_bindings"),
        ],
        "hardened": bool(value_at(plan, "hardened_profile")),
        "output": string_at(plan, "outputs", "mode"),
        "run_limits": scalars(plan, "run_limits"),
        "entries": [
            {"ref": string_at(entry, "entry_ref"), "air": string_at(entry, "air")}
            for entry in (entries if isinstance(entries, list) else ())
        ],
        "problems": _problems(RunPlan, plan),
    }


def scenario_facts(scenario: object) -> Object:
    """A report gets passed around, so it has none of the values."""
    return {
        **{key: string_at(scenario, key) for key in ("description", "program", "manifest", "entry")},
        **{key: list(members_at(scenario, key)) for key in ("inputs", *SECTIONS.values(), "choices")},
        "run_limits": scalars(scenario, "limits"),
        **{key: string_at(scenario, "expect", key) for key in ("status", "reason")},
        "never": _texts(scenario, "expect", "never"),
        "problems": _problems(Scenario, scenario, HostError.ScenarioInvalid),
    }


def scalars(value: object, *path: str) -> Object:
    return {key: one for key, one in members_at(value, *path).items() if isinstance(one, str | int)}


def _texts(value: object, *path: str) -> list[str]:
    return [text for _, text in strings_at(value, *path)]


def _handles(value: object, *path: str) -> list[str]:
    """What is no handle may be a secret's value that was pasted in its place."""
    return [
        text if text.isidentifier() and text.isupper() else "(not a handle)" for text in _texts(value, *path)
    ]


def _problems(model: type[BaseModel], value: object, *code: HostError) -> list[str]:
    found = validated(model, value, *code)
    return list(map(worded, found)) if isinstance(found, list) else []


def worded(problem: Problem) -> str:
    place = ".".join(map(str, problem.path))
    return f"{problem.code} at {place}: {problem.message} {problem.help or ''}".strip()
