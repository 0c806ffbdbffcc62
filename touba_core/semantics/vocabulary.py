"""The fixed words of the language that are not keywords, each with what it stands for."""

from __future__ import annotations

from touba_core.base.refs import DeclarationKind

CAPABILITIES = {
    "network": "Lets the tool's handler use the network.",
    "network_local": "Lets the tool's handler use the local network.",
    "filesystem_read": "Lets the tool's handler read files.",
    "filesystem_write": "Lets the tool's handler write files.",
    "process": "Lets the tool's handler start processes.",
    "external_api": "Lets the tool's handler call an external service.",
    "secret_read": "Lets the tool receive the secrets that its `secrets` line names.",
    "human_approval": "Marks the tool as involving a human's approval. Only `human.approve` enforces one.",
    "memory_read": "Lets the tool read the memories that its `uses memory` lines name.",
    "memory_write": "Lets the tool write the memories that its `uses memory` lines name.",
}

RUN_LIMITS = {
    "max_run_ms": "The most time that a run may be active, in milliseconds. Pauses do not count.",
    "max_steps": "The most steps that a run may take. Each statement and each test of a loop is one.",
    "max_tool_calls": "The most tool calls that a run may make, refused ones included.",
    "max_agent_invocations": "The most times that a run may enter an agent.",
    "max_provider_calls": "The most requests that a run may send to a model, retries included.",
}
RUN_LIMITS_FROM_ONE = ("max_run_ms", "max_steps")

TRIGGER_LIMITS = {
    "max_runs_per_day": "The most events that this trigger accepts in one UTC day.",
    "timeout_ms": "How long each run may last, in milliseconds.",
}

POLICY_ARGUMENTS = {
    "role": "The role that the signer must hold. Plain text in quotes.",
    "timeout_ms": "How long the request stays open before it expires, in milliseconds: 30 days at most.",
    "distinct_from": 'Who the signer may not be: `"initiator"`, `"previous"` or `"initiator_and_previous"`.',
    "exclude_signers": "The name of a rule by which the approval host excludes signers.",
}
APPROVAL_ARGUMENTS = {"context": "The value that the signer is shown. Any type.", **POLICY_ARGUMENTS}
DISTINCT_FROM = ("initiator", "previous", "initiator_and_previous")

INTERACTION_ARGUMENTS = {"message": "The `Text` to show.", "prompt": "The question, as `Text`."}

MEMORY_ACCESSES = {
    "read": "Reading the memory.",
    "write": "Writing the memory. It does not include reading it.",
}

EVENT_KINDS = {
    "schedule": 'Starts a run at an interval, such as `"every 15m"`. The units are `s`, `m`, `h` and `d`.',
    "request": "Starts a run for each HTTP request with this method and path.",
}
HTTP_METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")

IMPORT_KINDS: dict[str, DeclarationKind] = {
    "type": "type",
    "define": "constant",
    "function": "function",
    "tool": "tool",
    "skill": "skill",
    "agent": "agent",
    "strategy": "strategy",
    "memory": "memory",
}
CALLABLE_KINDS = ("function", "tool", "skill", "strategy", "agent")
CALLER_KINDS: dict[str, DeclarationKind] = {"strategy": "strategy", "agent": "agent"}


def import_word(kind: DeclarationKind) -> str:
    return "define" if kind == "constant" else kind
