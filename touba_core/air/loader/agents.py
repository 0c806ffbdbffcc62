"""An agent's responsibility and signature. The contract gives these faults no code."""

from __future__ import annotations

from touba_core.air.loader.errors import AirError, quoted
from touba_core.air.loader.root import Root
from touba_core.air.loader.shape import each, shaped
from touba_core.air.model import Agent


def read_agents(root: Root) -> list[Agent]:
    return [_read_agent(*entry) for entry in each(root.definitions.get("agents", []), "$.definitions.agents")]


def _read_agent(raw: object, path: str) -> Agent:
    agent = shaped(Agent, raw, path, {"responsibility": None, "signature": None})
    if agent.signature and agent.signature.output_type is None:
        message = f"The agent {quoted(agent.name)} has a signature, so it must have an output type."
        raise AirError(None, f"{path}.signature.output_type", message)
    return agent
