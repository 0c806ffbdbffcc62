"""A `touba-agent-decision-v1` request."""

from __future__ import annotations

from touba_core.air.digest import digest
from touba_core.runtime.agents.descriptors import signature_descriptor
from touba_core.runtime.agents.model_input import model_input
from touba_core.runtime.agents.state import AgentState, Mode
from touba_core.runtime.values import Object, Value, compact, kind_of, refuse_if_huge, utf16, without_none

MOST_OBSERVATION_BYTES = 32768

_INTENT_NAMES = ("user_goal", "goal", "user_request", "request", "task", "objective")
_LONGEST_INTENT = 2000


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
        "max_bytes": MOST_OBSERVATION_BYTES,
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
    if name in _INTENT_NAMES and isinstance(value, str) and value.strip() and len(value) <= _LONGEST_INTENT:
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
