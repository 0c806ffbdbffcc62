"""What a program needs from its host: tool bindings, grants, secrets, triggers and limits."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

from touba_core.air.traversal import reachable
from touba_core.base.refs import ref_kind

if TYPE_CHECKING:
    from touba_core.air import model as air


class ToolNeeds(NamedTuple):
    # None if an error hides them.
    parameters: tuple[str, ...] | None
    grants: tuple[str, ...]
    secrets: tuple[str, ...]
    # Pairs of a memory's ref and `read` or `write`.
    memories: tuple[tuple[str, str], ...]


class TriggerNeeds(NamedTuple):
    source_kind: str
    limits: Mapping[str, int]
    # The parameters of the strategy that it runs. None if an error hides them.
    parameters: tuple[str, ...] | None
    payload_map: Mapping[str, str]


@dataclass
class Needs:
    """The requirements of one program. Tools, agents and triggers are keyed by their refs."""

    tools: dict[str, ToolNeeds] = field(default_factory=dict)
    # For each agent, every handle that it must be allowed, with a tool that needs it.
    agents: dict[str, dict[str, str]] = field(default_factory=dict)
    triggers: dict[str, TriggerNeeds] = field(default_factory=dict)
    run_limits: dict[str, int] = field(default_factory=dict)


def needs_of(document: air.Document) -> Needs:
    definitions = document.definitions
    tools = {tool.id: _tool_needs(tool) for tool in definitions.tools}
    owners: list[air.Skill | air.Strategy | air.Agent]
    owners = [*definitions.skills, *definitions.strategies, *definitions.agents]
    uses = {owner.id: owner.uses for owner in owners}
    parameters = {strategy.id: _names(strategy.signature) for strategy in definitions.strategies}
    return Needs(
        tools,
        {
            agent.id: secrets_in_reach(agent.id, lambda ref: uses.get(ref, ()), tools.get)
            for agent in definitions.agents
        },
        {
            trigger.id: TriggerNeeds(
                trigger.event.kind,
                trigger.limits.model_dump(exclude={"source_ref"}),
                parameters.get(trigger.target_ref),
                trigger.payload.map if trigger.payload else {},
            )
            for trigger in definitions.triggers
        },
        {name: limit.value for name, limit in document.budgets.run.items()} if document.budgets else {},
    )


def _tool_needs(tool: air.Tool) -> ToolNeeds:
    memories = [(access.memory_ref, access.access) for access in tool.memory_accesses]
    return tool_needs(_names(tool.signature), tool.required_capabilities, tool.required_secrets, memories)


def tool_needs(
    parameters: tuple[str, ...] | None,
    capabilities: list[str],
    secrets: list[str],
    memories: list[tuple[str, str]],
) -> ToolNeeds:
    # A host demands these even of hand-edited AIR that does not list them.
    implied = [f"memory_{access}" for _, access in memories]
    if secrets:
        implied.append("secret_read")
    grants = tuple(dict.fromkeys([*capabilities, *implied]))
    return ToolNeeds(parameters, grants, tuple(dict.fromkeys(secrets)), tuple(dict.fromkeys(memories)))


def _names(signature: air.Signature | None) -> tuple[str, ...]:
    return tuple(given.name for given in signature.inputs) if signature else ()


def secrets_in_reach(
    agent: str, uses_of: Callable[[str], Iterable[str]], tool_named: Callable[[str], ToolNeeds | None]
) -> dict[str, str]:
    """Maps each secret that an agent can reach to a tool that needs it.

    The search follows `uses` and stops at other agents, since each of those has a scope of its own.
    """
    handles: dict[str, str] = {}
    for ref in reachable([agent], lambda owner: (one for one in uses_of(owner) if ref_kind(one) != "agent")):
        for handle in tool.secrets if (tool := tool_named(ref)) else ():
            handles.setdefault(handle, ref)
    return handles
