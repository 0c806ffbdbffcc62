"""One invocation of an agent."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal

from touba_core.air import model as air
from touba_core.runtime.frame import Frame
from touba_core.runtime.values import Object

if TYPE_CHECKING:
    from touba_core.runtime.agents.decisions import Decision

Mode = Literal["summary", "capabilities", "finalization"]


@dataclass
class AgentState:
    frame: Frame
    agent: air.Agent
    inputs: Object
    descriptors: list[Object]
    observations: list[Object] = field(default_factory=list)
    # None outside the provider's loop.
    step: int | None = None
    # The one that it is acting on. None while it is being asked.
    decision: Decision | None = None
    # A retry has brought another fixed decision than the one on record, which this invocation acts on.
    is_overruled: bool = False

    async def turn_to(self, decision: Decision | None) -> None:
        self.decision = decision
        await self.frame.reached()

    def emit(self, kind: str, **facts: object) -> None:
        present = {key: value for key, value in facts.items() if value is not None}
        self.frame.emit(f"agent_{kind}", {"agent_ref": self.agent.id, **present})
