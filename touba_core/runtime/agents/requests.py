"""Builds the `touba-agent-decision-v1` request that a provider gets."""

from __future__ import annotations

import re
from typing import NamedTuple

from touba_core.air import model as air
from touba_core.air.digest import digest
from touba_core.air.loader.type_syntax import innermost
from touba_core.base.refs import name_of, ref_kind
from touba_core.runtime.agents.decisions import Mode
from touba_core.runtime.frame import AgentState
from touba_core.runtime.program import CallableDefinition, LoadedProgram, inputs_of, output_of
from touba_core.runtime.value_types import Types
from touba_core.runtime.values import (
    Object,
    Value,
    compact,
    kind_of,
    refuse_if_huge,
    to_value,
    utf16,
    without_none,
)

_MAX_DESCRIPTION_LENGTH = 1000
_MAX_KEYWORDS = 16
# Records may share records, and each is written out wherever it stands.
_MAX_FIELDS = 5000
_WORD = re.compile(r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+")


def descriptor(program: LoadedProgram, ref: str) -> Object:
    """Describes one of an agent's capabilities to its provider."""
    target = program.callables.get(ref)
    if target is None:
        kind, name = ref_kind(ref), name_of(ref)
        undescribed = {"description_source": "absent", "source_description_present": False}
        return {
            "target_ref": ref,
            "kind": kind,
            "name": name,
            **undescribed,
            "uses": [],
            "memory_accesses": [],
        }
    source, text = _description(program, target)
    text = " ".join(text.split())[:_MAX_DESCRIPTION_LENGTH]
    words = (word.lower() for word in _WORD.findall(f"{target.name} {text}") if len(word) > 1)
    uses = target.uses if isinstance(target, air.Skill | air.Strategy | air.Agent) else []
    tool = target if isinstance(target, air.Tool) else None
    agent = target if isinstance(target, air.Agent) else None
    return without_none(
        target_ref=ref,
        kind=program.kind_of(ref),
        name=target.name,
        description=text,
        description_source=source,
        source_description_present=source == "source",
        selection_keywords=list(dict.fromkeys(words))[:_MAX_KEYWORDS],
        responsibility=agent and agent.responsibility,
        input_count=len(inputs_of(target)),
        output_type=output_of(target),
        signature=signature_descriptor(program.types, target.signature),
        uses=uses,
        uses_count=len(uses) or None,
        uses_kinds=sorted({ref_kind(used) for used in uses}) or None,
        callable_by=agent
        and [{"caller_ref": rule.caller_ref, "caller_kind": rule.caller_kind} for rule in agent.callable_by],
        required_capabilities=(tool and tool.required_capabilities) or None,
        required_secret_handles=(tool and tool.required_secrets) or None,
        memory_accesses=[
            {"memory_ref": one.memory_ref, "access": one.access}
            for one in (tool.memory_accesses if tool else ())
        ],
    )


def _description(program: LoadedProgram, target: CallableDefinition) -> tuple[str, str]:
    if target.description and target.description.strip():
        return "source", target.description
    if isinstance(target, air.Agent):
        return "responsibility", target.responsibility
    words = " ".join(_WORD.findall(target.name)).lower()
    inputs, output = ", ".join(one.name for one in inputs_of(target)), output_of(target)
    uses = target.uses if isinstance(target, air.Skill | air.Strategy) else []
    parts = (
        f"{program.kind_of(target.id)} {target.name}: {words}",
        f"inputs: {inputs}" if inputs else None,
        f"output: {output}" if output else None,
        f"nested uses: {len(uses)}" if uses else None,
    )
    return "generated", "; ".join(filter(None, parts))


def signature_descriptor(types: Types, signature: air.Signature | None) -> Object | None:
    if signature is None:
        return None
    room = iter(range(_MAX_FIELDS))

    def shape(type_ref: str, around: tuple[str, ...] = ()) -> Object:
        declared = types.get(innermost(type_ref))
        if declared is None or declared.id in around:
            return {}
        if declared.variants:
            return {"enum_values": [variant.name for variant in declared.variants]}
        return {
            "fields": [
                field(one, (*around, declared.id)) for one, _ in zip(declared.fields, room, strict=False)
            ]
        }

    def field(one: air.RecordField, around: tuple[str, ...]) -> Object:
        constraints = one.constraints and to_value(one.constraints.model_dump())
        return without_none(name=one.name, type_ref=one.type_ref, constraints=constraints) | shape(
            one.type_ref, around
        )

    inputs = [{"name": one.name, "type_ref": one.type_ref, **shape(one.type_ref)} for one in signature.inputs]
    output = {f"output_{key}": value for key, value in shape(signature.output_type or "").items()}
    return without_none(inputs=inputs, output_type=signature.output_type) | output


def description_quality(descriptors: list[Object]) -> Object:
    sources = [one["description_source"] for one in descriptors]
    missing = [one["target_ref"] for one in descriptors if not one["source_description_present"]]
    return without_none(
        capability_count=len(descriptors),
        **{
            f"{source}_description_count": sources.count(source)
            for source in ("source", "generated", "responsibility", "absent")
        },
        missing_source_description_count=len(missing),
        missing_source_description_refs=missing or None,
        production_recommendation="add_source_descriptions_for_agentic_selection"
        if missing
        else "source_descriptions_complete",
    )


class _Mode(NamedTuple):
    """What `model_input` says in one mode. `includes` and `policy` are lists of words."""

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
    """Builds the `model_input` of a request, which the SDKs' model adapters read."""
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


MAX_OBSERVATION_BYTES = 32768

_INTENT_NAMES = ("user_goal", "goal", "user_request", "request", "task", "objective")
_MAX_INTENT_LENGTH = 2000


def request_for(state: AgentState, mode: Mode, metadata: dict[str, str] | None) -> Object:
    run, agent = state.frame.run, state.agent
    is_inline = run.options.provider_content_mode == "inline"
    inputs, observations, refs = state.inputs, state.observations, []
    refuse_if_huge([inputs, observations])
    if not is_inline:
        inputs = {name: _opaque_input(name, value) for name, value in inputs.items()}
        observations = list(map(_opaque_observation, observations))
        kept = ("name", "step_index", "ref", "category", "trust", "summary", "metadata")
        refs = [{key: one[key] for key in kept if key in one} for one in (*inputs.values(), *observations)]
    request = {
        "protocol": "touba-agent-decision-v1",
        "mode": mode,
        "run_id": run.id,
        "invocation_id": state.frame.agent_invocation_id,
        "step_index": state.step,
        "agent_ref": agent.id,
        "agent_name": agent.name,
        "responsibility": agent.responsibility,
        "agent_signature": signature_descriptor(run.program.types, agent.signature),
        "input_keys": list(inputs),
        "inputs": inputs,
        "observations": list(observations),
        "capability_count": len(agent.uses),
        "capability_refs": agent.uses,
        "capabilities": state.descriptors if mode == "capabilities" else None,
        "content_mode": run.options.provider_content_mode,
        "content_refs": refs,
        "external_content_access": {
            "raw_content_in_provider_request": is_inline,
            "content_ref_count": len(refs),
            "full_content_request_policy": "inline_provider_request" if is_inline else "not_supported",
        },
        **without_none(provider_metadata=metadata),
    }
    budget = {
        "max_bytes": MAX_OBSERVATION_BYTES,
        "consumed_bytes": _size(observations),
        "content_mode": request["content_mode"],
    }
    return request | {"model_input": model_input(request, state.descriptors, budget)}


def _size(value: Value) -> int:
    return len(compact(value).encode())


def _described(value: Value) -> Object:
    metadata = without_none(
        value_kind=kind_of(value),
        digest=digest(value),
        approx_size_bytes=_size(value),
        string_length=len(utf16(value)) // 2 if isinstance(value, str) else None,
        array_length=len(value) if isinstance(value, list) else None,
        field_count=len(value) if isinstance(value, dict) else None,
    )
    summary = f"{metadata['value_kind']}; {metadata['approx_size_bytes']} bytes"
    return {"trust": "external_content", "summary": summary, "metadata": metadata}


def _opaque_input(name: str, value: Value) -> Object:
    entry = {
        "name": name,
        "ref": f"opaque:runtime_input/{name}",
        "category": "runtime_input",
        **_described(value),
    }
    is_short_text = isinstance(value, str) and value.strip() and len(value) <= _MAX_INTENT_LENGTH
    if name in _INTENT_NAMES and is_short_text:
        entry |= {"ref": f"visible:runtime_input/{name}", "trust": "user_intent", "value": value}
    return entry


def _opaque_observation(observation: Object) -> Object:
    ref = f"opaque:runtime_observation/{observation['step_index']}"
    entry = {key: value for key, value in observation.items() if key != "value"}
    if "arguments" in entry:
        entry["arguments"] = {
            "ref": f"{ref}/arguments",
            "metadata": _described(entry["arguments"])["metadata"],
        }
    return entry | {"ref": ref, "category": "runtime_observation", **_described(observation["value"])}
