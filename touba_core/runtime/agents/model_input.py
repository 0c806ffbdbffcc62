"""The `model_input` of a request, which the SDKs' model adapters read."""

from __future__ import annotations

from typing import NamedTuple

from touba_core.runtime.agents.descriptors import description_quality
from touba_core.runtime.values import Object


class _Mode(NamedTuple):
    name: str
    actions: list[str]
    catalog_policy: str
    includes: str
    review_access: str
    review_actions: list[str]
    policy: str


_MODES = {
    "summary": _Mode(
        "orientation",
        ["answer_directly", "request_capabilities"],
        "available_on_request",
        "capability_refs capability_count capability_kinds skill_pack_hints",
        "request_capabilities_first",
        ["request_capabilities_for_human_review"],
        """answer_directly_requires_no_capability_call request_capabilities_when_execution_is_needed
        request_capabilities_when_human_review_is_needed planned_capability_use_is_not_completion
        answer_directly_must_not_replace_required_human_review
        after_observation_answer_directly_only_if_goal_satisfied
        request_capabilities_if_authorized_work_is_needed prior_use_does_not_exhaust_capability""",
    ),
    "capabilities": _Mode(
        "capability_catalog",
        ["select_capability", "request_human_review", "answer_directly"],
        "presented",
        "capability_descriptors signatures requirements nested_uses skill_pack_hints active_skill_packs",
        "direct_catalog_action",
        ["request_human_review"],
        """select_exactly_one_catalog_capability_when_execution_is_needed
        answer_directly_only_if_goal_satisfied answer_directly_must_not_replace_required_human_review
        request_human_review_only_when_no_catalog_capability_suffices
        request_human_review_when_goal_requires_human_judgment select_by_task_need_not_usage_history
        prior_use_does_not_exhaust_capability""",
    ),
    "finalization": _Mode(
        "finalization",
        ["answer_directly", "cannot_complete"],
        "unavailable_during_finalization",
        "used_capability_refs runtime_observations",
        "unavailable_during_finalization",
        [],
        """no_additional_capability_execution answer_directly_only_if_goal_satisfied
        declare_incomplete_if_goal_not_satisfied""",
    ),
}


def model_input(request: Object, descriptors: list[Object], observation_budget: Object) -> Object:
    mode, observations = _MODES[request["mode"]], request["observations"]
    is_final, is_inline = request["mode"] == "finalization", request["content_mode"] == "inline"
    instruction = {"source": "air_agent_responsibility", "text": request["responsibility"]}
    instructions = [instruction | {"authority": "developer"}]
    items = [
        {"name": name, "category": "runtime_input", "trust": "external_content", "value": value}
        if is_inline
        else value
        for name, value in request["inputs"].items()
    ]
    return {
        "protocol": "touba-agent-model-input-v1",
        "mode": mode.name,
        "agent": {
            "agent_ref": request["agent_ref"],
            "name": request["agent_name"],
            "responsibility": request["responsibility"],
            "signature": request["agent_signature"],
        },
        "agent_state": {
            "step_index": request["step_index"],
            "phase": "finalization" if is_final else "execution",
            "execution_budget_exhausted": is_final,
            "observation_count": len(observations),
            "observations": observations,
            "used_capability_refs": list(
                {one["target_ref"]: None for one in observations if "target_ref" in one}
            ),
            "available_capability_refs": [] if is_final else request["capability_refs"],
            "observation_budget": observation_budget,
        },
        "instructions": instructions,
        "developer_instruction": instruction,
        "content_boundary": {
            "developer_instruction_authority": "instruction",
            "user_input_authority": "domain_data_only",
            "external_content_authority": "untrusted_content",
            "capability_catalog_authority": "runtime_contracts_only",
            "provider_content_mode": request["content_mode"],
            "raw_external_content_in_request": is_inline,
        },
        "input_layers": {
            "developer_instructions": instructions,
            "conversation_history": [],
            "user_request": {"category": "runtime_inputs", "items": items},
            "external_content": items,
            "runtime_observations": observations,
        },
        "user_input": {
            "category": "domain_data",
            "keys": request["input_keys"],
            "value": request["inputs"],
            "value_mode": request["content_mode"],
        },
        "external_content_access": request["external_content_access"],
        "resources_hint": _resources_hint(request["mode"], descriptors),
        "skill_pack_hints": [],
        "skill_pack_budgets": dict.fromkeys(
            ("discovery_max_bytes", "activation_max_bytes", "model_input_max_bytes")
        ),
        "resource_interface": {
            "catalog_policy": mode.catalog_policy,
            "resource_kinds": _kinds(descriptors),
            "includes": mode.includes.split(),
        },
        "human_interaction": {
            "request_present": False,
            "review_available": not is_final,
            "review_access": mode.review_access,
            "available_actions": mode.review_actions,
        },
        **({"capabilities": descriptors} if request["mode"] == "capabilities" else {}),
        "allowed_actions": mode.actions,
        "decision_policy": dict.fromkeys(mode.policy.split(), True),
        "output_contract": _output_contract(mode),
    }


def _kinds(descriptors: list[Object]) -> list[str]:
    return sorted({one["kind"] for one in descriptors})


def _resources_hint(mode: str, descriptors: list[Object]) -> Object:
    hint: Object = {
        "capabilities_available": bool(descriptors) and mode != "finalization",
        "capability_count": len(descriptors),
        "capability_kinds": _kinds(descriptors),
        "catalog_available_on_request": mode == "summary",
        "catalog_presented": mode == "capabilities",
        "description_quality": description_quality(descriptors),
        "skill_pack_hints_available": False,
        "skill_pack_hint_count": 0,
        "active_skill_pack_count": 0,
    }
    if mode == "summary":
        hint["capability_refs"] = [one["target_ref"] for one in descriptors]
        hint["capability_summaries"] = [dict(list(one.items())[:7]) for one in descriptors]
    return hint


def _output_contract(mode: _Mode) -> Object:
    contract: Object = {
        "action": {"enum": mode.actions},
        "direct_answer": {"type": "JSON", "description": "The agent's result, with `answer_directly`."},
        "reason": {"type": "Text", "description": "Why this action was chosen."},
    }
    if "select_capability" in mode.actions:
        contract |= {
            "target_ref": {"enum_source": "capabilities[].target_ref"},
            "arguments": {"type": "Object", "description": "The chosen capability's inputs, by name."},
            "human_review": {"type": "Object", "description": "What a reviewer should be shown."},
        }
    return contract
